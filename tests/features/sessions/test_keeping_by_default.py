"""What is kept without being asked for, and the offer to keep the rest."""

import pytest

from tests.support.app import config_file, save_host
from tests.support.headless import at_prompt, headless, text_of
from tests.support.kept import keeping_sshd, sockets, tmux
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.transport.shells.kept.sessions import can_keep


@pytest.fixture
def programs(tmp_path):
    folder = tmp_path / "programs"
    folder.mkdir()
    for name in ("codex", "npm"):
        (folder / name).write_text('#!/bin/sh\necho "started $$"; while sleep 1; do :; done\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def sshd(tmp_path, programs):
    with keeping_sshd(tmp_path, env={"PATH": f"{programs}:/usr/bin:/bin"}) as server:
        (server.home / ".profile").write_text(f"PATH={programs}:$PATH\n")
        yield server


def hide_tmux(programs):
    (programs / "tmux").write_text("#!/bin/sh\n")
    (programs / "tmux").chmod(0o755)


async def agent_tab(registry):
    pane = registry.workspace.find_pane(await registry.run("agent.new", ["codex", "web", "~"]))
    await until(lambda: pane.status.agent and "started" in text_of(pane), lambda: text_of(pane))
    return pane


async def offer_in(window):
    return (await until(lambda: window.said("Keep sessions on"), lambda: window.notices))[-1]


async def relaunched(registry):
    await registry.app.layout.restore()
    pane = next(registry.workspace.panes())
    await until(lambda: pane.connected)
    return pane


@pytest.mark.parametrize("settings", ["", "keep_session: false\n"])
async def test_an_agent_outlives_a_cut_and_a_relaunch(sshd, settings):
    config_file("settings.yaml").write_text(settings)
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port)
        async with headless() as before:
            pane = await agent_tab(before)
            started = text_of(pane).strip()
            proxy.cut()
            await until(lambda: pane.state.resumed)
            assert not (await at_prompt(before, "web")).session.kept_id
        async with headless() as after:
            pane = await relaunched(after)
            await until(lambda: pane.status.agent and text_of(pane).strip() == started)
        tmux(sshd, "kill-server")
        async with headless() as after_a_restart:
            pane = await relaunched(after_a_restart)
            assert pane.session.kept_id and not pane.state.resumed


async def test_an_agent_closed_offline_before_a_quit_ends_at_the_next_connection(sshd):
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port)
        async with headless() as before:
            pane = await agent_tab(before)
            proxy.refuse()
            proxy.cut()
            await until(lambda: not pane.connected)
            before.workspace.close_pane(pane)
        assert sockets(sshd)
        proxy.restore()
        async with headless() as after:
            await at_prompt(after, "web")
            record = after.app.stores.paths.closed_sessions_file
            await until(lambda: not sockets(sshd) and "vt-" not in record.read_text())
            assert not after.window.said("nobody is attached")


@pytest.mark.parametrize("obstacle", ["host", "group", "no tmux"])
async def test_an_agent_just_runs_where_it_cannot_be_kept(sshd, programs, obstacle):
    config_file("hosts.yaml").write_text("groups:\n  g: {keep_session: false}\nhosts:\n")
    save_host(sshd, **{"host": {"keep_session": False}, "group": {"group": "g"}}.get(obstacle, {}))
    if obstacle == "no tmux":
        hide_tmux(programs)
    async with headless() as registry:
        pane = await agent_tab(registry)
        assert await can_keep(pane.machine) == (obstacle != "no tmux")
        assert not (pane.session.kept_id or sockets(sshd) or registry.window.notices)


@pytest.mark.parametrize(
    ("button", "file"), [("action", "hosts.yaml"), ("all_hosts", "settings.yaml")]
)
async def test_accepting_keeps_the_idle_pane_where_it_was(registry, sshd, button, file):
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port)
        save_host(sshd, "other")
        pane = await at_prompt(registry, "web")
        offer = await offer_in(registry.window)
        pane.write(b"cd /usr\r")
        await until(lambda: pane.cwd == "/usr")
        getattr(offer, button)()
        await until(lambda: pane.state.connection == "connecting")
        pane.write(b"echo $VAULTERM_KEPT$PWD\r")
        await until(lambda: "\n1/usr" in text_of(pane), lambda: text_of(pane))
        assert pane.session.kept_id and pane.status.mark is None
        assert "keep_session: true" in config_file(file).read_text()
        other = await at_prompt(registry, "other")
        assert bool(other.session.kept_id) == (button == "all_hosts")


@pytest.mark.parametrize("keys", ["sleep 600\r", "sleep 600 &\r", "read x\r", "bash\r", "echo ha"])
async def test_accepting_spares_a_pane_that_has_just_come_into_use(registry, sshd, keys):
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port)
        pane = await at_prompt(registry, "web")
        offer, shell = await offer_in(registry.window), pane.report.shell.pid
        proxy.delay = 0.15
        pane.write(keys.encode())
        offer.action()
        await until(lambda: registry.window.said("One that is in use is left running"))
        assert pane.connected and not pane.session.kept_id and pane.report.shell.pid == shell


async def test_accepting_spares_a_command_of_several_lines_that_is_unfinished(registry, sshd):
    save_host(sshd)
    pane = await at_prompt(registry, "web")
    offer = await offer_in(registry.window)
    pane.write(b"cat >notes <<END\rprecious\r")
    await until(
        lambda: text_of(pane).rstrip().endswith("precious\n>") and pane.status.state == "idle"
    )
    offer.action()
    await until(lambda: registry.window.said("One that is in use is left running"))
    assert not pane.session.kept_id


async def test_never_ends_every_offer_and_agents_are_still_kept(registry, sshd):
    save_host(sshd)
    save_host(sshd, "other")
    await at_prompt(registry, "web")
    first = await offer_in(registry.window)
    await at_prompt(registry, "other")
    await until(lambda: registry.window.said("Keep sessions on other"))
    first.never()
    await until(lambda: not registry.window.said("Keep sessions"))
    assert "keep_session: false" in config_file("settings.yaml").read_text()
    assert (await agent_tab(registry)).session.kept_id


async def test_the_offer_waits_for_a_window_and_comes_once(sshd):
    save_host(sshd)
    async with headless() as registry:
        registry.app.windows.remove(registry.window)
        pane = await at_prompt(registry, "web")
        assert await can_keep(pane.machine) and not registry.app.windows.unattended.held
        await offer_in(window := registry.attach())
        assert await can_keep((await at_prompt(registry, "web")).machine)
        assert len(window.said("Keep sessions")) == 1
    async with headless() as registry:
        assert await can_keep((await at_prompt(registry, "web")).machine)
        assert not registry.window.notices


@pytest.mark.parametrize("looking", [False, True])
async def test_a_server_that_restarted_between_launches_fails_its_command_by_name(sshd, looking):
    save_host(sshd, keep_session=True)
    async with headless() as before:
        pane = await at_prompt(before, "web")
        pane.write(b"npm run dev\r")
        await until(lambda: pane.status.program == "npm run dev")
    tmux(sshd, "kill-server")
    async with headless() as after:
        after.window.set_focus(looking)
        pane = await relaunched(after)
        await until(lambda: pane.status.kind == "shell" and pane.status.settled)
        assert pane.status.note == "npm run dev failed while you were away"
        assert pane.status.mark == (None if looking else "failed")
        assert len(after.window.notifications) == (not looking)
