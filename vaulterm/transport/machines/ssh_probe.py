"""Starting the probe on a server, and retesting one that seemed to hang up on extra sessions."""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from vaulterm.transport.errors import ConnectError, MachineError
from vaulterm.transport.probe.queries.port_table import PortTable, read_port_table
from vaulterm.transport.probe.script_client import NOT_RUN
from vaulterm.transport.probe.sources.via_script import ProcessSource, open_process_source
from vaulterm.transport.probe.supervisor import PROBE_OFF
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.ssh.server_limits import close_without_blame

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

RETEST_PAUSES = (0.0, 60.0, 600.0, 3600.0, 86400.0)
RETEST_LOGIN_SECONDS = 30.0
BEING_TESTED = "After a lost connection, the server is being tested with a second channel."


async def start_probe(link: Link, connection: "SSHClientConnection") -> ProcessSource:
    """Start the probe. Raises MachineError if the host or its server does not allow one."""
    from vaulterm.transport.machines.ssh_pipes import start_remote_script

    limits = link.limits
    if limits.verdict_in_doubt:
        raise MachineError(BEING_TESTED)
    if limits.plain_only:
        raise MachineError(f"{NOT_RUN}: it {limits.description}.")
    if not (link.host.probe and link.host.smart_panes):
        raise MachineError(PROBE_OFF)
    if problem := connection.get_extra_info("sh_problem"):
        raise MachineError(problem)
    limits.record_risky_request(connection)
    try:
        script = await start_remote_script(connection, lambda: limits.on_sh_missing(connection))
        if script.problem:
            raise MachineError(script.problem)
    except MachineError as error:
        if limits.may_lack_sh:  # a device logs each request that it does not know
            connection.set_extra_info(sh_problem=str(error))
        raise
    limits.on_sh_answered(connection)
    return await open_process_source(script)


def plan_retest(link: Link) -> None:
    """Schedule a retest of a server that seemed to hang up: the more doubt, the sooner."""
    limits = link.limits
    if limits.hangs_up and not (limits.non_unix_kind or limits.retest_tasks):
        pauses = list(RETEST_PAUSES)
        if not limits.verdict_in_doubt:
            pauses = pauses[1:] if limits.blamed_in_this_run else pauses[2:]
        limits.retest_tasks.start(_retest_server(link, pauses))


async def _retest_server(link: Link, pauses: list[float]) -> None:
    for pause in pauses:
        await asyncio.sleep(pause)
        if not link.login:
            return
        if await _survives_sessions(link):
            link.limits.clear_verdict()
            return


async def _survives_sessions(link: Link) -> bool:
    """Open three sessions and end one, on a connection whose loss disturbs no pane."""
    from vaulterm.transport.machines.ssh_pipes import start_remote_script

    try:
        async with asyncio.timeout(RETEST_LOGIN_SECONDS):
            connection = await link.extra_connection()
    except (ConnectError, TimeoutError):
        return False
    connection.set_extra_info(one_session=True)
    try:
        with contextlib.suppress(MachineError):
            scripts = [await start_remote_script(connection, lambda: None) for _ in range(3)]
            scripts[-1].close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(link.limits.retest_seconds):
                await connection.wait_closed()
        return not connection.is_closed()
    finally:
        close_without_blame(connection)


class LinkPorts:
    """Reads the port table of a host that has no panes, with a probe started at first use."""

    def __init__(self) -> None:
        self._source: ProcessSource | None = None
        self._refused_on: object = None  # this connection is not asked for a probe again
        self._starting = asyncio.Lock()

    async def read(self, link: Link, accepted_on: int | None) -> PortTable | None:
        """The port table, or None if it cannot be read. Never waits for a login."""
        with contextlib.suppress(MachineError):
            async with self._starting:
                if self._source and (self._source.script.problem or not link.host.probe):
                    self.close()
                source = self._source or await self._start(link)
            return await read_port_table(source, accepted_on) if source else None
        return None

    def close(self) -> None:
        if self._source:
            self._source.script.close()
            self._source = None

    async def _start(self, link: Link) -> ProcessSource | None:
        if link.login is None or (connection := link.login.connection) is self._refused_on:
            return None
        if link.limits.hangs_up:
            if link.limits.verdict_in_doubt:
                plan_retest(link)
            return None
        self._refused_on = connection
        self._source = await start_probe(link, connection)
        self._refused_on = None
        return self._source
