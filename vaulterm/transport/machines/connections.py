"""A host's connections: one, until the server's session limit forces another."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import TYPE_CHECKING, Any

from vaulterm.base.tasks import TaskOwner
from vaulterm.transport.errors import (
    ChannelRefused,
    ConnectError,
    MachineError,
    MachineUnreachable,
    NoFreeSession,
    ServerHungUp,
)
from vaulterm.transport.probe.monitor import PROBE_OFF, ProbeMonitor
from vaulterm.transport.probe.ports import PortTable, read_port_table
from vaulterm.transport.probe.process_sources import ProcessSource, open_process_source
from vaulterm.transport.probe.script import NOT_RUN
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.ssh.server_limits import close_blamelessly

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

# A server frees a closed shell's session only once the process has gone.
FREEING_SECONDS = 1.0
RETRY_SECONDS = 0.1
# Commands are short as a rule, so waiting for one to end is better than a further login.
COMMAND_WAIT_SECONDS = 3.0
FULL_SECONDS = 300.0  # a server logs each refusal, so background work does not ask again sooner
SPARE_SECONDS = 60.0  # a further connection stays open this long after its last command
RETEST_PAUSES = (0.0, 60.0, 600.0, 3600.0, 86400.0)  # between tests of a server that has hung up
RETEST_LOGIN_SECONDS = 30.0


class ShellConnection:
    """One connection, with a count of its sessions and the probe for its shells."""

    def __init__(
        self, connection: "SSHClientConnection", monitor: ProbeMonitor, *, extra: bool
    ) -> None:
        self.connection = connection
        self.extra = extra
        self.monitor = monitor
        self.shells = 0
        self.commands = 0
        self.command_changed_at = -COMMAND_WAIT_SECONDS  # when one last started or ended
        self.commands_opening: list[float] = []  # when each was asked for
        self._spare: asyncio.TimerHandle | None = None
        self.full = False
        self.used = False  # it has been asked for a session
        self.shell_closed_at = -FREEING_SECONDS

    def remove_shell(self) -> None:
        self.shells -= 1
        if not self.shells:
            self.monitor.stop()
        self._close_if_unused()

    def count_command(self, change: int, spare_seconds: float = SPARE_SECONDS) -> None:
        self.commands += change
        if self._spare:
            self._spare.cancel()
        if self.extra:
            loop = asyncio.get_running_loop()
            self._spare = loop.call_later(spare_seconds, self._close_if_unused)

    def may_have_room_soon(self, asked_at: float) -> bool:
        """Whether a session that was asked for then, and refused, is worth asking for again."""
        if any(since < asked_at for since in self.commands_opening):
            return True
        now = time.monotonic()
        wait = COMMAND_WAIT_SECONDS if self.commands else FREEING_SECONDS
        return now - self.shell_closed_at < FREEING_SECONDS or now - self.command_changed_at < wait

    def _close_if_unused(self) -> None:
        if self.extra and not (self.shells or self.commands):
            self.full = True
            close_blamelessly(self.connection)


class ShellConnectionPool:
    """Finds each of a host's shells and commands a connection with room."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._limits = link.limits
        self._probing = link.host.probe
        self._pooled: list[ShellConnection] = []
        self._logging_in = asyncio.Lock()
        self._full_until = 0.0
        self._retesting = TaskOwner()
        self._times_blamed = 0  # when that began

    @contextlib.asynccontextmanager
    async def place(
        self,
        open_channel: Callable[[ShellConnection], Coroutine[Any, Any, None]],
        close_channel: Callable[[], None],
        *,
        with_probe: bool,
    ) -> AsyncIterator[None]:
        """Open a shell's channel on the first connection with room, until the block ends."""
        was_plain = self._limits.plain
        while True:
            pooled = await self._connection_with_room()
            if self._limits.hangs_up and self._limits.plain and not was_plain:
                raise ServerHungUp(f"{self._link.host.name} {self._limits.description}.")
            pooled.shells += 1
            self._use(pooled)
            asked_at = time.monotonic()
            try:
                with pooled.monitor.shells_changing():
                    # The probe asks right after the first shell: early enough to get a session,
                    # but never one that a terminal needs.
                    opening = asyncio.create_task(open_channel(pooled))
                    opening.add_done_callback(lambda task: task.cancelled() or task.exception())
                    if with_probe:
                        pooled.monitor.start()
                    await asyncio.shield(opening)
                break
            except ChannelRefused:
                await self._refused(pooled, asked_at)
            except BaseException:
                close_channel()
                self._session_closed(pooled)
                pooled.remove_shell()
                raise
        self._plan_retest()
        try:
            yield
        finally:
            close_channel()
            self._session_closed(pooled)
            pooled.full, pooled.shell_closed_at = False, time.monotonic()
            self._full_until = 0.0
            pooled.remove_shell()
            pooled.monitor.retry()

    @contextlib.asynccontextmanager
    async def command_slot(
        self, open_channel: Callable[[ShellConnection], Coroutine[Any, Any, None]], *, log_in: bool
    ) -> AsyncIterator["SSHClientConnection"]:
        """Open a command's channel wherever there is room. With `log_in`, room is made."""
        pooled = await self._open_command(open_channel, log_in)
        try:
            yield pooled.connection
        finally:
            self._session_closed(pooled)
            pooled.count_command(-1, 0 if self._limits.one_session else SPARE_SECONDS)
            pooled.command_changed_at = time.monotonic()

    async def _open_command(
        self, open_channel: Callable[[ShellConnection], Coroutine[Any, Any, None]], log_in: bool
    ) -> ShellConnection:
        name, own = self._link.host.name, None
        full = NoFreeSession(f"{name} has no session free for a command.")
        if not log_in and (self._limits.one_session or time.monotonic() < self._full_until):
            raise full
        while True:
            if not self._link.login:
                raise MachineUnreachable(f"The connection to {name} was lost.")
            known = list(self._open_connections(self._link.login.connection))
            tried = list(filter(self._takes_sessions, known))
            for pooled in filter(self._takes_sessions, tried):
                pooled.count_command(1)
                self._use(pooled)
                pooled.commands_opening.append(asked_at := time.monotonic())
                try:
                    await open_channel(pooled)
                except BaseException as error:
                    pooled.count_command(-1)
                    if not isinstance(error, ChannelRefused):
                        raise
                else:
                    pooled.command_changed_at = time.monotonic()
                    return pooled
                finally:
                    pooled.commands_opening.remove(asked_at)
            if any(pooled.may_have_room_soon(asked_at) for pooled in tried):
                await asyncio.sleep(RETRY_SECONDS)
            elif not log_in:
                self._full_until = time.monotonic() + FULL_SECONDS
                raise full
            elif own and not (own.shells or own.commands):
                raise MachineError(f"{name} lets you log in but refuses a session.")
            else:
                async with self._logging_in:
                    if all(each in known for each in filter(self._takes_sessions, self._pooled)):
                        own = self._new_pooled(await self._link.extra_connection(), extra=True)
                        own.count_command(0)
                        self._pooled.append(own)

    async def probe(self) -> ProcessSource:
        """The probe of any connection that has one. They all see the same machine."""
        monitors = [pooled.monitor for pooled in self._pooled if pooled.shells]
        problem = MachineError("The session is not connected.")
        for monitor in sorted(monitors, key=lambda monitor: monitor.source is None):
            try:
                return await monitor.wait_for_source()
            except MachineError as error:
                problem = error
        raise problem

    def host_changed(self) -> None:
        """Start or stop the probes, if the host's `probe` has changed."""
        if self._probing != self._link.host.probe:
            self._probing = self._link.host.probe
            self._restart_probes()

    async def close(self) -> None:
        await self._retesting.close()
        await asyncio.gather(*(pooled.monitor.close() for pooled in self._pooled))

    def _restart_probes(self) -> None:
        for pooled in self._pooled:
            pooled.monitor.restart()

    def _plan_retest(self) -> None:
        """The likelier a verdict is to be wrong, the sooner it is tested."""
        limits = self._limits
        planned = self._retesting and self._times_blamed == limits.times_blamed
        if limits.hangs_up and not (limits.kind or planned):
            self._times_blamed = limits.times_blamed
            first = 0 if limits.in_doubt else 1 if limits.times_blamed else 2
            self._retesting.cancel()
            self._retesting.start(self._retest(RETEST_PAUSES[first:]))

    async def _retest(self, pauses: tuple[float, ...]) -> None:
        """Undo a verdict that a bad link has caused, while the host has shells."""
        for pause in pauses:
            await asyncio.sleep(pause)
            if not (self._limits.hangs_up and any(pooled.shells for pooled in self._pooled)):
                return
            if await _bears_sessions(self._link):
                self._limits.clear()
                self._restart_probes()
                return

    def _new_pooled(self, connection: "SSHClientConnection", *, extra: bool) -> ShellConnection:
        return ShellConnection(
            connection, ProbeMonitor(lambda: self._run_probe(connection)), extra=extra
        )

    @contextlib.asynccontextmanager
    async def _run_probe(self, connection: "SSHClientConnection") -> AsyncIterator[ProcessSource]:
        yield await start_probe(self._link, connection)

    def _takes_sessions(self, pooled: ShellConnection) -> bool:
        return not (pooled.used and self._limits.one_session)

    def _use(self, pooled: ShellConnection) -> None:
        if pooled.used:
            self._limits.at_risk(pooled.connection)
        pooled.used = True
        pooled.connection.set_extra_info(one_session=self._limits.one_session)

    def _session_closed(self, pooled: ShellConnection) -> None:
        if pooled.shells + pooled.commands > 1 and not pooled.connection.is_closed():
            self._limits.session_closed(pooled.connection)

    async def _refused(self, pooled: ShellConnection, asked_at: float) -> None:
        lost = pooled.connection.is_closed()
        refuses_all = pooled.extra and pooled.shells == 1 and not pooled.commands
        pooled.remove_shell()
        if lost or pooled.may_have_room_soon(asked_at):
            await asyncio.sleep(RETRY_SECONDS)
        elif refuses_all:
            raise MachineError(f"{self._link.host.name} lets you log in but refuses a session.")
        else:
            pooled.full = True

    def _open_connections(self, main: "SSHClientConnection") -> list[ShellConnection]:
        self._pooled = [each for each in self._pooled if not each.connection.is_closed()]
        if all(pooled.connection is not main for pooled in self._pooled):
            self._pooled.insert(0, self._new_pooled(main, extra=False))
        return self._pooled

    async def _connection_with_room(self) -> ShellConnection:
        self._open_connections(await self._link.connection())
        if pooled := self._first_with_room():
            return pooled
        async with self._logging_in:
            if not (pooled := self._first_with_room()):
                # What filled it may have been a file transfer, which will end unseen.
                for idle in self._pooled:
                    idle.full = idle.full and (idle.extra or idle.shells > 0)
                pooled = self._new_pooled(await self._link.extra_connection(), extra=True)
                self._pooled.append(pooled)
        return pooled

    def _first_with_room(self) -> ShellConnection | None:
        usable = (each for each in self._pooled if not each.connection.is_closed())
        return next(
            (pooled for pooled in filter(self._takes_sessions, usable) if not pooled.full), None
        )


async def _bears_sessions(link: Link) -> bool:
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
        close_blamelessly(connection)


async def start_probe(link: Link, connection: "SSHClientConnection") -> ProcessSource:
    """Raises MachineError if the host or its server does not allow one."""
    from vaulterm.transport.machines.ssh_pipes import start_remote_script

    limits = link.limits
    if limits.in_doubt:
        raise MachineError(
            "After a lost connection, the server is being tested with a second channel."
        )
    if limits.plain:
        raise MachineError(f"{NOT_RUN}: it {limits.description}.")
    if not (link.host.probe and link.host.smart_panes):
        raise MachineError(PROBE_OFF)
    if problem := connection.get_extra_info("sh_problem"):
        raise MachineError(problem)
    limits.at_risk(connection)
    try:
        script = await start_remote_script(connection, lambda: limits.sh_did_not_answer(connection))
        if script.problem:
            raise MachineError(script.problem)
    except MachineError as error:
        if limits.may_lack_sh:  # a device logs each request that it does not know
            connection.set_extra_info(sh_problem=str(error))
        raise
    limits.sh_answered(connection)
    return await open_process_source(script)


class LinkPorts:
    """Reads the table with a probe started at first use, unless the connection has refused one."""

    def __init__(self) -> None:
        self._source: ProcessSource | None = None
        self._refused_on: object = None
        self._starting = asyncio.Lock()

    async def read(self, link: Link, accepted_on: int | None) -> PortTable | None:
        """None if it cannot be told. It never logs in for this."""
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
        self._refused_on = connection
        self._source = await start_probe(link, connection)
        self._refused_on = None
        return self._source
