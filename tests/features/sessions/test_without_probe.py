"""A kept pane's status after a cut link, on a host that has no probe."""

import pytest

from tests.support.app import save_host
from tests.support.headless import text_of
from tests.support.kept import keeping_sshd, tmux
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until

PROGRAM = "sh -c 'echo go$?; until [ -e stop ]; do sleep .05; done'; echo end$?"
BUILTINS = "echo go$?; until [ -e stop ]; do read -t .05 || :; done; echo end$?"


@pytest.mark.parametrize(
    ("line", "integration", "ends_while_away"),
    [
        (PROGRAM, False, False),
        (BUILTINS, True, False),
        (BUILTINS, False, True),
        (BUILTINS, False, False),
    ],
)
async def test_it_is_running_for_as_long_as_its_command(
    registry, tmp_path, line, integration, ends_while_away
):
    async def becomes(state):
        await until(
            lambda: pane.status.state == state and pane.status.settled,
            lambda: f"{pane.status}\n{text_of(pane)}",
        )

    with keeping_sshd(tmp_path) as sshd, FaultyProxy(sshd.port) as proxy:
        options = {"keep_session": True, "probe": False, "shell_integration": integration}
        save_host(sshd, port=proxy.port, **options)
        pane = registry.workspace.find_pane(await registry.run("tab.new", ["web"]))
        await until(lambda: pane.session.ready and text_of(pane).strip())
        pane.write(f"{line}\r".encode())
        await until(lambda: "go0" in text_of(pane))
        await until(lambda: b"?2004l".hex() in tmux(sshd, "show-options", "-w", "@modes"))
        await becomes("running")
        proxy.refuse()
        proxy.cut()
        await until(lambda: not pane.connected)
        if ends_while_away:
            (sshd.home / "stop").touch()
            await until(lambda: "end0" in tmux(sshd, "capture-pane", "-p"))
        proxy.restore()
        await until(lambda: pane.state.resumed)
        if ends_while_away:
            pane.write(b"typed")
            await until(lambda: "typed" in text_of(pane))
        else:
            await until(lambda: "the prompt has not returned" in str(pane.sensor.explain()))
            await becomes("running")
            assert pane.status.mark is None
            (sshd.home / "stop").touch()
        await until(lambda: "end0" in text_of(pane))
        await becomes("idle")
        assert pane.status.mark in (None, "done")
