"""A shell on a server, begun again whenever the link to it is lost."""

import asyncio
import contextlib
import fnmatch
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from vaulterm.config.models import Host
from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.probe.monitor import Monitor
from vaulterm.transport.probe.script import ProbeError
from vaulterm.transport.session import (
    Redraw,
    SessionError,
    SessionListener,
    SessionRequest,
    SessionState,
)
from vaulterm.transport.shells.backend import (
    Backend,
    CommandRefused,
    Ending,
    NotKept,
    TerminalRefused,
)
from vaulterm.transport.shells.base import ShellSession
from vaulterm.transport.shells.carriers import Carrier, CarrierPool
from vaulterm.transport.shells.kept.claim import Claim, is_name
from vaulterm.transport.shells.kept.leftovers import Leftovers
from vaulterm.transport.shells.kept.listing import list_unattached
from vaulterm.transport.shells.startup.commands import (
    inherited_variables,
    login_command,
    pane_variables,
)
from vaulterm.transport.shells.startup.opening import Opening, Wiring, skipped
from vaulterm.transport.ssh.link import Link

if TYPE_CHECKING:
    from vaulterm.transport.shells.channel import Channel

LOGIN_RETRY_SECONDS = 3.0
KEPT_SESSION_GONE = "The kept session is gone from the server, so this is a new shell."


class RemoteSession(ShellSession):
    """Opens a plain or a kept shell on a host's link, and again after each reconnection."""

    _carrier: Carrier  # on which the latest channel was opened

    def __init__(
        self,
        link: Link,
        pool: CarrierPool,
        leftovers: Leftovers,
        request: SessionRequest,
        listener: SessionListener,
    ) -> None:
        super().__init__(request, listener)
        self._link = link
        self._pool = pool
        self._leftovers = leftovers
        self._opening: Opening | None = None
        self._channel: Channel | None = None
        self._unwatch_login: Callable[[], None] = lambda: None
        self._without_terminal = False
        self._claim = Claim(request.kept_id) if request.kept_id else None

    @property
    def kept_id(self) -> str | None:
        return self._claim.name if self._claim else None

    @property
    def round_trip(self) -> float | None:
        return self._channel.round_trip if self._channel else None

    @property
    def ready(self) -> bool:
        return super().ready and not (self._opening and self._opening.holding)

    @property
    def _has_kept_shell(self) -> bool:
        return bool(self._claim and self._claim.started)

    def start(self) -> None:
        if self._task and not self._backend:
            self._link.retry_now()
        super().start()

    def write(self, data: bytes) -> None:
        if self._state and self._state.question is not None:
            self._link.answer_login(data)
        elif not self._opening:
            self._send(data.replace(b"\r", b"\n") if self._without_terminal else data)
        elif self._has_room(self._opening.held_bytes + len(data)):
            self._opening.write(data)

    def set_smart(self, on: bool) -> None:
        super().set_smart(on)
        if self._opening and not on:
            self._opening.processes_seen(ProcessesUnknown("Smart panes are off."))

    async def unattached_sessions(self) -> list[str]:
        return [name for name in await self._unattached() if name not in self._leftovers]

    async def _unattached(self) -> list[str]:
        with contextlib.suppress(ProbeError):
            script = (await self._machine()).script
            script.load("inspect.sh")
            script.load("sessions.sh")
            return list(filter(is_name, await script.ask_in_background(["kept_unattached"])))
        with contextlib.suppress(SessionError, ConnectError):
            if self._claim:  # so the host is known to run commands
                return await list_unattached(self._link)
        return []

    async def _run(self) -> Ending:
        release = self._link.hold(patient=self._has_kept_shell)
        unsubscribe = self._link.subscribe(self._link_changed)
        try:
            self._link_changed()
            while (ending := await self._connect_and_run()).link_lost:
                lost = f"The connection to {self._link.host.name} was lost."
                if self._request.remote_command:  # only the user may run it a second time
                    return Ending(problem=lost)
                self._change(SessionState("reconnecting", self._link.problem or lost))
            return ending
        except asyncio.CancelledError:
            if not self._keep:
                self._leave_claim()
            raise
        finally:
            unsubscribe()
            release()

    def _leave_claim(self) -> None:
        """Its session is to end, though the server has not said that it did."""
        claim, self._claim = self._claim, None
        if claim:
            self._leftovers.add(claim)

    async def _connect_and_run(self) -> Ending:
        # Until a shell starts: a further login, for want of room, may ask too.
        self._unwatch_login = self._link.watch_login(self._listener.output_received, self._asked)
        try:
            # The library loads during the first login; the modules that need it, after that.
            await self._link.connection()
            return await self._run_shell(self._link.host)
        except ConnectError as error:
            # Not every login is the link's to retry: a further one, or one that was begun ahead.
            returning = self._state and self._state.connection == "reconnecting"
            if not (error.passing and (returning or self._has_kept_shell)):
                raise
        finally:
            self._unwatch_login()
        await asyncio.sleep(LOGIN_RETRY_SECONDS)
        return Ending(link_lost=True)

    def _asked(self, question: str | None) -> None:
        if self._state:
            self._change(replace(self._state, question=question))

    def _link_changed(self) -> None:
        if self._link.state == "reconnecting" and not self._backend:
            question = self._state.question if self._state else None
            self._change(SessionState("reconnecting", self._link.problem, question=question))

    async def _run_shell(self, host: Host) -> Ending:
        self._without_terminal = host.ssh.request_tty in ("no", "false")
        if own_command := self._request.remote_command:
            host = replace(host, ssh=replace(host.ssh, remote_command=own_command))
        elif host.ssh.no_session and not (self._command or self._claim):
            return await self._run_no_shell()
        elif (host.keep_session or self._claim) and not self._without_terminal:
            expected = self._has_kept_shell
            try:
                return await self._run_kept_shell(host)
            except (NotKept, CommandRefused) as reason:
                why = str(reason) if isinstance(reason, NotKept) else "it runs no commands"
                if expected and self._claim:  # the server has not said that it is gone
                    return Ending(problem=f"The kept session could not be attached: {why}.")
                self._claim = None
                if why:
                    self._listener.noted(f"This shell on {host.name} is not kept: {why}.")
                elif expected:
                    self._listener.noted(KEPT_SESSION_GONE)
        try:
            return await self._run_plain_shell(host)
        except CommandRefused:
            if self._command or not self._folder:
                raise
            self._folder = None
        except TerminalRefused:
            if host.ssh.request_tty != "auto":
                raise
            self._go_without_terminal()
        return await self._run_plain_shell(host)

    def _go_without_terminal(self) -> None:
        """As ssh does, unless the config demands one."""
        self._without_terminal = True
        self._listener.noted("The server refused a terminal, so this session has none.")

    async def _run_no_shell(self) -> Ending:
        from vaulterm.transport.shells.no_shell import NOTICE, NoShell

        backend = NoShell(await self._link.connection())
        self._attach(backend, None)
        self._listener.output_received(NOTICE)
        try:
            return await backend.wait()
        finally:
            self._detach()

    async def _run_plain_shell(self, host: Host) -> Ending:
        from vaulterm.transport.shells.channel import Channel

        def started() -> None:
            if channel.lacks_terminal:
                self._go_without_terminal()
            self._begin(host, channel)
            channel.resize(*self._size)
            if not self._without_terminal:
                self._carrier.monitor.add(self._watch)
            elif self._smart:
                self._watch.report_unknown("This session has no terminal.")

        channel = Channel(started, self._output_received)
        channel.needs_terminal = host.ssh.request_tty != "auto"
        command = None if self._command else host.ssh.remote_command
        # With neither, it is a plain login, which also prints the server's greeting.
        if not command and (self._folder or self._command):
            command = login_command(self._folder, self._command, pane_variables(self._request))
        async with self._opened(host, channel, command, terminal=not self._without_terminal):
            return await channel.wait()

    async def _run_kept_shell(self, host: Host) -> Ending:
        from vaulterm.transport.shells.kept.shell import KeptShell

        def started() -> None:
            expected, claim.started = claim.started, True
            if shell.resumed:
                self._attach(shell, self._carrier.monitor, resumed=True)
            else:
                self._begin(host, shell)
            shell.resize(*self._size)
            self._watch.pid = shell.pid
            self._carrier.monitor.add(self._watch)
            if expected and not shell.resumed:
                self._listener.noted(KEPT_SESSION_GONE)
            elif shell.resumed and not expected:
                self._say_skipped(host, "the connection was lost as the shell started")

        claim = self._claim = self._claim or Claim()
        if self._state and not claim.started:
            self._listener.state_changed(self._state)  # so that its name is saved first
        token = claim.next_token()
        shell = KeptShell(
            token, self._size, claim.backlog, started, self._output_received, self._screen_replaced
        )
        variables = pane_variables(self._request) | {"VAULTERM_KEPT": "1"}
        launch = login_command(self._folder, self._command, variables, host.ssh.remote_command)
        command = claim.command(
            token, self._size, self._request.scrollback, launch if host.keep_session else ""
        )
        try:
            async with self._opened(host, shell.channel, command, terminal=False):
                shell.connection = self._carrier.connection
                try:
                    return await shell.wait()
                except asyncio.CancelledError:
                    self._detach()
                    if not self._keep:
                        await shell.end()
                    raise
        finally:
            if shell.gone:
                self._claim = None
            elif shell.ending:
                self._leave_claim()

    @contextlib.asynccontextmanager
    async def _opened(
        self, host: Host, channel: "Channel", command: str | None, *, terminal: bool
    ) -> AsyncIterator[None]:
        async def open_channel(carrier: Carrier) -> None:
            self._carrier, self._channel = carrier, channel
            size = self._size if terminal else None
            await channel.open(carrier.connection, command, self._variables(host), size)

        def hang_up() -> None:
            self._detach()
            channel.close()

        async with self._pool.place(open_channel, hang_up, with_probe=self._smart):
            yield

    def _variables(self, host: Host) -> dict[str, str]:
        sent = {
            name: value
            for name, value in inherited_variables().items()
            if any(fnmatch.fnmatchcase(name, pattern) for pattern in host.ssh.send_env)
        }
        marker = {"LC_VAULTERM_PANE": self._request.marker}
        return sent | pane_variables(self._request) | dict(host.env) | marker

    def _begin(self, host: Host, backend: Backend) -> None:
        after_program = bool(self._command)
        obstacle = None
        if host.ssh.remote_command and not after_program:
            obstacle = "this host has a RemoteCommand"
        elif self._without_terminal:
            obstacle = "this session has no terminal"
        elif self._wants_line() or host.startup:
            wiring = Wiring(
                send=self._send,
                show=self._listener.output_received,
                note=self._listener.noted,
                look=self.refresh,
                columns=lambda: self._size[0],
                wants_line=self._wants_line,
                finished=self._end_opening,
            )
            self._opening = Opening(
                wiring, host.startup, probed=self._smart, after_program=after_program
            )
        self._attach(backend, self._carrier.monitor)
        self._watch.awaits_prompt = bool(self._opening) and not after_program
        if obstacle and not self._request.remote_command:
            self._say_skipped(host, obstacle)

    def _say_skipped(self, host: Host, obstacle: str) -> None:
        if sentence := skipped(self._wants_line(), host.startup, obstacle):
            self._listener.noted(sentence)

    def _wants_line(self) -> bool:
        return self._smart and self._link.host.shell_integration

    def _end_opening(self) -> None:
        self._opening, self._watch.awaits_prompt = None, False

    def _attach(self, backend: Backend, monitor: Monitor | None, *, resumed: bool = False) -> None:
        self._unwatch_login()
        super()._attach(backend, monitor, resumed=resumed)

    def _detach(self) -> None:
        if self._opening:
            self._opening.cancel()
            self._end_opening()
        super()._detach()

    def _output_received(self, data: bytes) -> None:
        self._watch.output_received(data)
        if self._opening:
            self._opening.output_received(data)
        elif self._without_terminal:
            self._listener.output_received(data.replace(b"\n", b"\r\n"))
        else:
            self._listener.output_received(data)

    def _screen_replaced(self, redraw: Redraw) -> None:
        self._watch.output_received(redraw.data)
        self._listener.screen_replaced(redraw)

    def _reported(self, report: ProcessReport | ProcessesUnknown) -> None:
        if self._opening:
            self._opening.processes_seen(report)
        super()._reported(report)
