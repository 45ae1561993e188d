"""A host's connections: one, until the server's session limit forces another."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

from vaulterm.base.timer import Timer
from vaulterm.transport.errors import (
    ChannelRefused,
    LinkLostError,
    MachineError,
    NoFreeSession,
    ServerHungUp,
)
from vaulterm.transport.machines.ssh_probe import plan_retest, start_probe
from vaulterm.transport.probe.sources.via_script import ProcessSource
from vaulterm.transport.probe.supervisor import ProbeSupervisor
from vaulterm.transport.ssh.link import Link
from vaulterm.transport.ssh.server_limits import close_without_blame

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

# A server frees a closed shell's session only once the process has gone.
FREEING_SECONDS = 1.0
RETRY_SECONDS = 0.1
# Commands are short as a rule, so waiting for one to end is better than a further login.
COMMAND_WAIT_SECONDS = 3.0
FULL_SECONDS = 300.0  # a server logs each refusal, so background work does not ask again sooner
SPARE_SECONDS = 60.0  # a further connection stays open this long after its last command


class PooledConnection:
    """One connection, with a count of its sessions and the probe for its shells."""

    def __init__(self, link: Link, connection: "SSHClientConnection", *, extra: bool) -> None:
        self.connection = connection
        self.extra = extra  # a further login, which is closed when it is unused
        self.supervisor = ProbeSupervisor(self._run_probe)
        self.shells = 0
        self.commands = 0
        self.used = False  # a session has been requested on it
        self.full = False  # a shell was refused, and none has closed since
        self.shell_closed_at = -FREEING_SECONDS
        self.command_changed_at = -COMMAND_WAIT_SECONDS  # when a command last started or ended
        self.commands_opening: list[float] = []  # when each was asked for
        self._link = link
        self._closing = False
        self._idle_timer = Timer(self._close_if_unused)
        if extra:
            self._idle_timer.schedule(SPARE_SECONDS)

    def accepts(self, *, shell: bool) -> bool:
        """Whether this connection is likely to accept another session."""
        if self._closing or self.connection.is_closed():
            return False
        if self.used and self._link.limits.one_session:
            return False
        # With no shell on it, what filled it may have been a file transfer, which ends unseen.
        return not (shell and self.full and (self.shells or self.extra))

    def may_have_room_soon(self, asked_at: float) -> bool:
        """Whether a session that was asked for then, and refused, is worth asking for again."""
        if self.connection.is_closed() or any(at < asked_at for at in self.commands_opening):
            return True
        now = monotonic()
        wait = COMMAND_WAIT_SECONDS if self.commands else FREEING_SECONDS
        return now - self.shell_closed_at < FREEING_SECONDS or now - self.command_changed_at < wait

    def on_session_opening(self) -> None:
        limits = self._link.limits
        if self.used:
            limits.record_risky_request(self.connection)
        self.used = True
        self.connection.set_extra_info(one_session=limits.one_session)

    def on_session_closing(self) -> None:
        if self.shells + self.commands > 1 and not self.connection.is_closed():
            self._link.limits.on_session_closed(self.connection)

    def remove_shell(self) -> None:
        self.shells -= 1
        if not self.shells:
            self.supervisor.stop()
        self._close_if_unused()

    def remove_command(self) -> None:
        self.commands -= 1
        if self.extra:
            self._idle_timer.cancel()
            self._idle_timer.schedule(0 if self._link.limits.one_session else SPARE_SECONDS)

    def _close_if_unused(self) -> None:
        if self.extra and not (self.shells or self.commands):
            self._closing = True
            close_without_blame(self.connection)

    @contextlib.asynccontextmanager
    async def _run_probe(self) -> AsyncIterator[ProcessSource]:
        yield await start_probe(self._link, self.connection)


T = TypeVar("T")
# Opens a channel on the connection, or raises ChannelRefused.
OpenChannel = Callable[[PooledConnection], Coroutine[Any, Any, T]]


class ConnectionPool:
    """Finds each of a host's shells and commands a connection with room."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._limits = link.limits
        self._probing = link.host.probe
        self._pooled: list[PooledConnection] = []
        self._logging_in = asyncio.Lock()
        self._full_until = 0.0
        link.limits.cleared.connect(self._restart_probes)

    @contextlib.asynccontextmanager
    async def shell_slot(
        self,
        open_channel: OpenChannel[None],
        close_channel: Callable[[], None],
        *,
        with_probe: bool,
    ) -> AsyncIterator[None]:
        """Open a shell's channel on the first connection with room, until the block ends."""
        was_plain = self._limits.plain_only

        async def open_shell(pooled: PooledConnection) -> None:
            if self._limits.hangs_up and self._limits.plain_only and not was_plain:
                raise ServerHungUp(f"{self._link.host.name} {self._limits.description}.")
            pooled.shells += 1
            pooled.on_session_opening()
            try:
                with pooled.supervisor.shells_changing():
                    # The probe asks right after the first shell: early enough to get a session,
                    # but never one that a terminal needs.
                    opening = asyncio.create_task(open_channel(pooled))
                    opening.add_done_callback(lambda task: task.cancelled() or task.exception())
                    if with_probe:
                        pooled.supervisor.start()
                    await asyncio.shield(opening)
            except BaseException as error:
                if not isinstance(error, ChannelRefused):
                    close_channel()
                    pooled.on_session_closing()
                pooled.remove_shell()
                raise

        pooled, _ = await self._open_session(open_shell, shell=True, log_in=True)
        plan_retest(self._link)
        try:
            yield
        finally:
            close_channel()
            pooled.on_session_closing()
            pooled.full = False
            pooled.shell_closed_at = monotonic()
            self._full_until = 0.0
            pooled.remove_shell()
            pooled.supervisor.retry()

    @contextlib.asynccontextmanager
    async def command_slot(
        self, open_channel: Callable[["SSHClientConnection"], Awaitable[T]], *, log_in: bool
    ) -> AsyncIterator[T]:
        """Yield a command's channel, opened where there is room. `log_in` allows a new login."""

        async def open_command(pooled: PooledConnection) -> T:
            pooled.commands += 1
            pooled.on_session_opening()
            pooled.commands_opening.append(asked_at := monotonic())
            try:
                return await open_channel(pooled.connection)
            except BaseException:
                pooled.remove_command()
                raise
            finally:
                pooled.commands_opening.remove(asked_at)

        if not log_in and (self._limits.one_session or monotonic() < self._full_until):
            raise NoFreeSession(self._link.host.name)
        pooled, opened = await self._open_session(open_command, shell=False, log_in=log_in)
        pooled.command_changed_at = monotonic()
        try:
            yield opened
        finally:
            pooled.on_session_closing()
            pooled.remove_command()
            pooled.command_changed_at = monotonic()

    async def probe(self) -> ProcessSource:
        """The probe of any connection that has one. They all see the same machine."""
        supervisors = [pooled.supervisor for pooled in self._pooled if pooled.shells]
        problem = MachineError("The session is not connected.")
        for supervisor in sorted(supervisors, key=lambda supervisor: supervisor.source is None):
            try:
                return await supervisor.wait_for_source()
            except MachineError as error:
                problem = error
        raise problem

    def on_host_changed(self) -> None:
        """Start or stop the probes, if the host's `probe` has changed."""
        if self._probing != self._link.host.probe:
            self._probing = self._link.host.probe
            self._restart_probes()

    async def close(self) -> None:
        await asyncio.gather(*(pooled.supervisor.close() for pooled in self._pooled))

    def _restart_probes(self) -> None:
        for pooled in self._pooled:
            pooled.supervisor.restart()

    async def _open_session(
        self, open_channel: OpenChannel[T], *, shell: bool, log_in: bool
    ) -> tuple[PooledConnection, T]:
        """Ask each connection in turn. If all refuse, wait for room or log in once more."""
        name = self._link.host.name
        while True:
            if not (shell or self._link.login):  # only a shell waits for a lost link
                raise LinkLostError(name)
            refused: dict[PooledConnection, float] = {}  # and when each was asked
            for pooled in self._live_connections(await self._link.connection()):
                if not pooled.accepts(shell=shell):
                    continue
                is_new_login = pooled.extra and not pooled.used
                asked_at = monotonic()
                try:
                    return pooled, await open_channel(pooled)
                except ChannelRefused:
                    refused[pooled] = asked_at
                if not pooled.may_have_room_soon(asked_at):
                    if is_new_login:
                        raise MachineError(f"{name} lets you log in but refuses a session.")
                    pooled.full |= shell
            if any(pooled.may_have_room_soon(asked_at) for pooled, asked_at in refused.items()):
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if not log_in:
                self._full_until = monotonic() + FULL_SECONDS
                raise NoFreeSession(name)
            async with self._logging_in:
                # Whoever held the lock before may have made room for this session too.
                untried = (each for each in self._pooled if each not in refused)
                if not any(each.accepts(shell=shell) for each in untried):
                    connection = await self._link.extra_connection()
                    self._pooled.append(PooledConnection(self._link, connection, extra=True))

    def _live_connections(self, main: "SSHClientConnection") -> list[PooledConnection]:
        """The open connections in the order to try: unused ones, the main one, then the rest."""
        self._pooled = [each for each in self._pooled if not each.connection.is_closed()]
        if all(pooled.connection is not main for pooled in self._pooled):
            self._pooled.insert(0, PooledConnection(self._link, main, extra=False))
        return sorted(self._pooled, key=lambda pooled: pooled.used)
