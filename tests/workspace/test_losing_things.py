"""Nothing ends in silence, and what happened while the link was down is told on return."""

import asyncio

import pytest

from tests.support.app import save_host
from tests.support.engines import tail_text
from tests.support.headless import at_prompt, headless, text_of
from tests.support.kept import keeping_sshd, sockets, tmux
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.pane.pane import PaneStart

BUILD = "#!/bin/sh\nuntil [ -e go ]; do sleep .05; done; rm go; printf '%b' \"$2\"; exit $1\n"


@pytest.fixture
def sshd(tmp_path):
    with keeping_sshd(tmp_path) as server:
        (server.home / "make").write_text(BUILD)
        (server.home / "make").chmod(0o755)
        yield server


@pytest.fixture
def proxy(sshd):
    with FaultyProxy(sshd.port) as proxy:
        yield proxy


async def hidden_build(registry, ending="0"):
    pane = await at_prompt(registry, "web")
    pane.write(f"./make {ending}\r".encode())
    await until(lambda: pane.status.kind == "build", lambda: f"{pane.state}\n{pane.status}")
    await at_prompt(registry, "local")
    return pane


async def finish_build(sshd):
    (sshd.home / "go").touch()
    await until(lambda: tmux(sshd, "list-panes", "-F", "#{pane_current_command}") == "bash\n")


async def marked(pane):
    return await until(lambda: pane.status.mark, lambda: f"{pane.state}\n{pane.status}")


@pytest.mark.parametrize(
    ("reports", "ending", "mark"),
    [(True, "2", "failed"), (True, "0", "done"), (False, "0", "done")],
)
async def test_a_command_that_ends_while_the_link_is_down_is_marked(
    registry, sshd, proxy, reports, ending, mark
):
    save_host(sshd, port=proxy.port, keep_session=True, shell_integration=reports)
    pane = await hidden_build(registry, ending)
    proxy.refuse()
    proxy.cut()
    await until(lambda: not pane.connected)
    await finish_build(sshd)
    assert pane.status.mark is None
    proxy.restore()
    assert await marked(pane) == mark


async def test_a_bell_while_the_link_is_down_is_marked(registry, sshd, proxy):
    save_host(sshd, port=proxy.port, keep_session=True)
    pane = await hidden_build(registry, r"0 '\a'; sleep 600")
    proxy.refuse()
    proxy.cut()
    (sshd.home / "go").touch()
    await until(lambda: tmux(sshd, "show-options", "-gqv", "@rang"))
    proxy.restore()
    await until(lambda: pane.status.reason == "bell", lambda: pane.status)
    assert pane.status.mark == "waiting"


async def test_a_command_that_fails_after_quit_is_marked_at_the_next_launch(sshd):
    save_host(sshd, keep_session=True, shell_integration=True)
    async with headless() as before:
        await hidden_build(before, "2")
    await finish_build(sshd)
    async with headless() as after:
        await after.app.layout.restore()
        pane = next(after.workspace.panes())
        assert (await marked(pane), pane.status.exit_code) == ("failed", 2)


@pytest.mark.parametrize("reports", [True, False])
async def test_a_build_that_a_lost_link_ends_has_failed(registry, sshd, proxy, reports):
    save_host(sshd, port=proxy.port, keep_session=False, shell_integration=reports)
    pane = await hidden_build(registry)
    proxy.cut()
    await until(lambda: sshd.logins() == 2 and pane.status.kind == "shell" and pane.status.settled)
    assert pane.status.mark == "failed"
    assert "lost" in pane.status.note


async def test_a_pane_s_own_command_that_a_lost_link_ends_has_failed(registry, sshd, proxy):
    host = sshd.host(port=proxy.port)
    pane = registry.window.open_tab(host, PaneStart(remote_command="./make 0")).focused
    await until(lambda: pane.status.kind == "build")
    await at_prompt(registry, "local")
    proxy.cut()
    assert await marked(pane) == "failed" and pane.ended


@pytest.mark.parametrize("link_is_down", [True, False])
async def test_a_build_that_ends_with_its_kept_session_has_failed(
    registry, sshd, proxy, link_is_down
):
    save_host(sshd, port=proxy.port, keep_session=True)
    pane = await hidden_build(registry)
    if link_is_down:  # as when the server restarts
        proxy.refuse()
        proxy.cut()
    tmux(sshd, "kill-server")
    proxy.restore()
    assert await marked(pane) == "failed"


@pytest.mark.parametrize(
    ("line", "warning"),
    [("vim -u NONE\r", "vim (suspended)"), ("sleep 600 &\r", "sleep (in the background)")],
)
async def test_close_and_quit_ask_about_jobs(registry, sshd, line, warning):
    require("vim")
    save_host(sshd, keep_session=False)
    window, pane = registry.window, await at_prompt(registry, "web")
    pane.write(line.encode())
    if "vim" in line:
        await until(lambda: "~\n~" in text_of(pane))
        pane.write(b"\x1a")
    await until(lambda: pane.status.jobs and not pane.busy, lambda: pane.status)
    window.answers += [False, False]
    await registry.run("pane.close", (), window)
    await registry.run("app.quit", (), window)
    assert [warning in text for text in window.texts] == [True, True]
    assert not pane.closed and not registry.app.ending.is_set()


async def test_quit_asks_about_a_transfer_and_leaves_no_part_of_it(sshd, proxy, home):
    save_host(sshd, port=proxy.port, keep_session=True)
    (home / "large").write_bytes(bytes(50_000_000))
    async with headless() as registry:
        await at_prompt(registry, "web")
        proxy.bandwidth = 20e6
        sending = asyncio.create_task(registry.run("file.send", ["large"]))
        await until(lambda: list(sshd.home.glob("*.part")))
        registry.window.answers.append(True)
        await registry.run("app.quit", (), registry.window)
        assert "This ends sending large." in registry.window.texts[0]
    await asyncio.gather(sending, return_exceptions=True)
    assert not list(sshd.home.glob("*large*"))


async def test_a_split_deletes_no_line(registry):
    registry.window.resize(Rect(0, 0, 140, 30))
    pane = await at_prompt(registry)
    pane.write(b"seq -f %096.0f 9000\r")
    await until(lambda: "09000\n" in text_of(pane))
    await registry.run("split.right")
    assert pane.emulator.size[0] < 96
    await registry.run("pane.close")
    assert pane.emulator.size[0] == 140
    lines = tail_text(pane.emulator, 20_000).split("\n")
    assert [int(line) for line in lines if line.isdigit()] == list(range(1, 9001))


async def test_a_session_that_another_computer_left_is_offered(sshd, proxy):
    save_host(sshd, port=proxy.port, keep_session=True)
    async with headless() as other:
        name = (await at_prompt(other, "web")).session.kept_id
    await until(lambda: tmux(sshd, "list-clients") == "")
    async with headless() as registry:
        pane = await at_prompt(registry, "web")
        (offer,) = await until(lambda: registry.window.said("web has a kept session that nobody"))
        proxy.cut()
        await until(lambda: pane.state.resumed and pane.status.kind == "shell")
        assert registry.window.said("kept session that") == [offer]
        offer.action()
        attached = await until(lambda: registry.workspace.find_kept_pane(name))
        await until(lambda: attached.state.resumed)
        assert not offer.text
        await registry.run("session.end", ["web", name])
        assert len(sockets(sshd)) == len(list(registry.workspace.panes())) == 1
