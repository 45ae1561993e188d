import pytest

from tests.support.app import save_host
from tests.support.headless import text_of
from tests.support.waiting import until
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import PaneStart


@pytest.mark.parametrize("host", ["web", "local"])
async def test_no_agent_tab_opens_for_what_is_not_a_folder(registry, sshd, home, host):
    save_host(sshd)
    for each in (home, sshd.home):
        (each / "file").touch()
        (each / "link").symlink_to("nowhere")
    for folder in ("~/missing", "missing", "/no/such", "~/file", "~/link"):
        with pytest.raises(CommandError, match="Nothing was started"):
            await registry.run("agent.new", ["codex", host, folder])
    assert not registry.workspace.tabs


@pytest.mark.parametrize("kind", ["local", "plain", "kept"])
async def test_a_command_runs_in_its_folder_or_not_at_all(registry, sshd, tmp_path, kind):
    save_host(sshd, keep_session=kind == "kept")
    (sshd.home / ".bash_profile").write_text("cd /\n")
    host = None if kind == "local" else await registry.app.stores.hosts.resolve("web")
    folder, ran = tmp_path / "it's here", tmp_path / "ran"
    start = PaneStart(str(folder), ("sh", "-c", f"pwd >{ran}"))
    pane = registry.window.open_tab(host, start).focused
    await until(lambda: pane.ended and "cannot be" in text_of(pane), lambda: text_of(pane))
    assert pane.state.exit_code == 1 and not ran.exists()

    folder.mkdir()
    registry.window.open_tab(host, start)
    await until(lambda: ran.exists() and ran.read_text())
    assert ran.read_text() == f"{folder}\n"
    await registry.run("pane.close")
