"""Which ports a host listens on, whoever opened them."""

import asyncio
import contextlib
import re
from typing import TYPE_CHECKING

from vaulterm.base.text import clean
from vaulterm.smart.events import Listener
from vaulterm.transport.probe.script import ANSWER_SECONDS, ProbeError
from vaulterm.transport.scripts import script_command
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

if TYPE_CHECKING:
    from vaulterm.transport.probe.machines import Machine

MAX_ANSWER_BYTES = 256 * 1024
_PORT_AND_NAME = re.compile(r"^([0-9A-F]{1,4}) (.+)$", re.MULTILINE)


def panes_on(workspace: Workspace, host_name: str) -> list[Pane]:
    """The connected ones."""
    panes = workspace.panes()
    return [pane for pane in panes if pane.connected and pane.host and pane.host.name == host_name]


async def port_programs(workspace: Workspace, host_name: str) -> dict[int, str]:
    """The name of each listener that the account may see. It reads every process, so ask seldom."""
    link = workspace.links.find(host_name)
    if link is None or link.state != "connected":
        return {}
    from vaulterm.transport.ssh.adapter import asyncssh

    answer = b""
    with contextlib.suppress(asyncssh.Error, OSError):
        async with asyncio.timeout(ANSWER_SECONDS):
            process: asyncssh.SSHClientProcess[bytes] = await (
                await link.connection()
            ).create_process(
                script_command("port-programs.sh"),
                stdin=asyncssh.DEVNULL,
                stderr=asyncssh.DEVNULL,
                encoding=None,
            )
            with contextlib.closing(process):
                while len(answer) < MAX_ANSWER_BYTES and (data := await process.stdout.read(4096)):
                    answer += data
    rows = _PORT_AND_NAME.findall(answer.decode(errors="replace"))
    return {int(port, 16): clean(name, 40) for port, name in rows}


class HostPorts:
    """Asks the probe of one of the host's panes. A tunnel that outlives them gets its own."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._own: Machine | None = None
        self._refused_on: object = None

    async def read(self, host_name: str) -> list[Listener] | None:
        """None if it cannot be told. It never logs in for this."""
        panes = panes_on(self._workspace, host_name)
        if panes or not self._workspace.smart:
            self.close()
        if not self._workspace.smart:
            return None
        if panes:
            return await panes[0].session.inspector.listeners() or None
        try:
            machine = self._own or await self._start_probe(host_name)
            return (await machine.all_listeners() or None) if machine else None
        except ProbeError:
            self.close()
            return None

    def close(self) -> None:
        if self._own:
            self._own.script.close()
            self._own = None

    async def _start_probe(self, host_name: str) -> "Machine | None":
        link = self._workspace.links.find(host_name)
        if link is None or link.state != "connected":
            return None
        from vaulterm.transport.probe.channel import start_remote_script
        from vaulterm.transport.probe.machines import meet_machine

        connection = await link.connection()
        if connection is not self._refused_on:
            self._refused_on = connection
            with contextlib.suppress(ProbeError):
                self._own = await meet_machine(await start_remote_script(connection))
                self._refused_on = None
        return self._own
