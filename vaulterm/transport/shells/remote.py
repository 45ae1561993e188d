"""A shell on a server, begun again whenever the link to it is lost."""

import asyncio
import contextlib
import fnmatch
import time
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from vaulterm.base.patterns import regex
from vaulterm.base.timer import Timer
from vaulterm.config.models import Host
from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.errors import (
    ChannelRefused,
    CommandRefused,
    ConnectError,
    MachineError,
    ServerHungUp,
    TerminalRefused,
)
from vaulterm.transport.machines.connections import ShellConnection
from vaulterm.transport.machines.machine import ShellExit, Terminal
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.probe.monitor import ProbeMonitor
from vaulterm.transport.session import (
    LOOK_AFTER_ENTER_SECONDS,
    Redraw,
    SessionListener,
    SessionRequest,
    SessionState,
)
from vaulterm.transport.shells.kept.sessions import (
    KeptIdentity,
    NotKept,
    SessionsToEnd,
    container_note,
)
from vaulterm.transport.shells.startup.commands import (
    inherited_variables,
    login_command,
    pane_variables,
)
from vaulterm.transport.shells.startup.prompt import UnsubmittedKeys, waiting_shell
from vaulterm.transport.shells.startup.session import StartupSession

if TYPE_CHECKING:
    from vaulterm.transport.machines.ssh_terminal import Channel

LOGIN_RETRY_SECONDS = 3.0
FRESH_REPORT_SECONDS = 5.0
FAILED_START_SECONDS = 10.0
COMPLAINT = regex(rb"""['"]exec['"]""")  # Windows quotes the first word of our command line
COMPLAINT_SECONDS = 2.0  # a server with no sh ends the session this soon after its complaint
MAX_COMPLAINT_BYTES = 64 * 1024
TERMINAL_VARIABLES = ("TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")
KEPT_SESSION_GONE = "The kept session is gone from the server, so this is a new shell."


class ComplaintFilter:
    """Holds output back once it looks like the complaint of a server that has no sh."""

    def __init__(self, show: Callable[[bytes], None], applies: Callable[[], bool]) -> None:
        self._show, self._applies = show, applies
        self.held = bytearray()
        self._timer = Timer(self.release)

    def feed(self, data: bytes) -> None:
        if self._applies() and (self.held or COMPLAINT.search(data)):
            self.held += data
            self._timer.within(COMPLAINT_SECONDS if len(self.held) < MAX_COMPLAINT_BYTES else 0)
        else:
            self.release()
            self._show(data)

    def drop(self) -> bytes:
        """Returns what was held."""
        self._timer.cancel()
        held, self.held = bytes(self.held), bytearray()
        return held

    def release(self) -> None:
        if held := self.drop():
            self._show(held)


class RemoteSession(StartupSession):
    """Opens a plain or a kept shell on a host's link, and again after each reconnection."""

    _pooled: ShellConnection  # on which the latest channel was opened
    _probes_host = True

    def __init__(
        self,
        machine: SshMachine,
        to_end: SessionsToEnd,
        request: SessionRequest,
        listener: SessionListener,
    ) -> None:
        super().__init__(request, listener)
        self.machine = machine
        self._link = machine.link
        self._pool = machine.connections
        self._limits = machine.link.limits
        self._to_end = to_end
        self._channel: Channel | None = None
        self._unwatch_login: Callable[[], None] = lambda: None
        self._unsubmitted = UnsubmittedKeys()
        self._reports: asyncio.Queue[ProcessReport] | None = None  # while one is awaited
        self._restarting = False
        self._had_keys = False  # the latest plain shell has
        self._kept = KeptIdentity(request.kept_id) if request.kept_id else None

    @property
    def kept_id(self) -> str | None:
        return self._kept.name if self._kept else None

    @property
    def round_trip(self) -> float | None:
        return self._channel.round_trip if self._channel else None

    @property
    def _host(self) -> Host:
        return self._link.host

    @property
    def _shell_monitor(self) -> ProbeMonitor:
        return self._pooled.monitor

    @property
    def _has_kept_shell(self) -> bool:
        return bool(self._kept and self._kept.started)

    def start(self) -> None:
        if self._task and not self._terminal:
            self._link.retry_now()
        super().start()

    def write(self, data: bytes) -> None:
        if self._state and self._state.question is not None:
            self._link.answer_login(data)
            return
        self._unsubmitted.add(data)
        self._had_keys = True
        super().write(data)

    async def restart_if_idle(self) -> bool:
        channel = self._channel
        if not (channel and self.ready) or self._kept or self._ends_with_command:
            return False
        report = await self._fresh_report()
        idle = report and waiting_shell(report) and not (report.foreground or report.jobs)
        if not idle or self._unsubmitted or self._terminal is not channel:
            return False
        self._restarting = True
        self._detach()
        self._set_state(SessionState("connecting"))
        channel.close()
        return True

    async def _fresh_report(self) -> ProcessReport | None:
        """A report that was asked for after the shell had time to start the last line entered."""
        await asyncio.sleep(LOOK_AFTER_ENTER_SECONDS)
        since, probed = time.monotonic(), self._probed
        reports = self._reports = asyncio.Queue()
        probed.awaits_prompt = True
        self.refresh()
        try:
            async with asyncio.timeout(FRESH_REPORT_SECONDS):
                while (report := await reports.get()).asked_at < since:
                    self.refresh()
                return report
        except TimeoutError:
            return None
        finally:
            self._reports, probed.awaits_prompt = None, False

    async def _run(self) -> ShellExit:
        release = self._link.hold(patient=self._has_kept_shell)
        unsubscribe = self._link.subscribe(self._link_changed)
        try:
            self._link_changed()
            while (ending := await self._connect_and_run()).link_lost or self._restarting:
                if self._restarting:
                    self._restarting = False
                    continue
                lost = f"The connection to {self._link.host.name} was lost."
                if self._ends_with_command:  # only the user may run it a second time
                    return ShellExit(problem=lost)
                self._set_state(SessionState("reconnecting", self._link.problem or lost))
            return ending
        except asyncio.CancelledError:
            if not self._keep:
                self._end_kept_later()
            raise
        finally:
            self._restarting = False
            unsubscribe()
            release()

    def _end_kept_later(self) -> None:
        """Have the kept session ended later, since the server has not confirmed its end."""
        if self._kept:
            self._to_end.add(self._kept)
            self._kept = None

    async def _connect_and_run(self) -> ShellExit:
        # Until a shell starts: a further login, for want of room, may ask too.
        self._unwatch_login = self._link.watch_login(
            self._listener.output_received, self._login_asked
        )
        try:
            # The library loads during the first login; the modules that need it, after that.
            await self._link.connection()
            return await self._run_shell(self._host)
        except ServerHungUp:
            return ShellExit(link_lost=True)
        except ConnectError as error:
            # Not every login is the link's to retry: a further one, or one that was begun ahead.
            returning = self._state and self._state.connection == "reconnecting"
            if not (error.retryable and (returning or self._has_kept_shell)):
                raise
        finally:
            self._unwatch_login()
        await asyncio.sleep(LOGIN_RETRY_SECONDS)
        return ShellExit(link_lost=True)

    def _login_asked(self, question: str | None) -> None:
        if self._state:
            self._set_state(replace(self._state, question=question))

    def _link_changed(self) -> None:
        if self._link.state == "reconnecting" and not self._terminal:
            question = self._state.question if self._state else None
            self._set_state(SessionState("reconnecting", self._link.problem, question=question))

    async def _run_shell(self, host: Host) -> ShellExit:
        self._without_terminal = host.ssh.request_tty in ("no", "false")
        if self._limits.plain:
            self._go_plain(host)
        if own_command := self._request.remote_command:
            host = replace(host, ssh=replace(host.ssh, remote_command=own_command))
        elif host.ssh.no_session and not (self._command or self._kept):
            return await self._run_no_shell()
        elif (self._keeps(host) or self._kept) and not self._without_terminal:
            expected = self._has_kept_shell
            try:
                return await self._run_kept_shell(host)
            except NotKept as reason:
                why = str(reason)
                if expected and self._kept:  # the server has not said that it is gone
                    return ShellExit(problem=f"The kept session could not be attached: {why}.")
                self._kept, self._limits.lacks_sh = None, reason.lacks_sh
                if why and (host.keep_session or not (reason.lacks_sh or reason.lacks_tmux)):
                    self._listener.noted(f"This shell on {host.name} is not kept: {why}.")
                elif expected:
                    self._listener.noted(KEPT_SESSION_GONE)
        if self._folder_alone_needs_sh(host) and self._limits.allows_no_folder:
            self._folder = None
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

    def _keeps(self, host: Host) -> bool:
        if self._request.transient or self._limits.plain:
            return False
        if host.keep_session is not None:
            return host.keep_session
        return self._request.keep_by_default() and (
            bool(self._command) or not self._limits.lacks_sh
        )

    def _go_plain(self, host: Host) -> None:
        """Give up what the server cannot do, and say so."""
        limits = self._limits
        if not self._has_kept_shell:
            self._kept = None
        if limits.just_learnt:
            limits.just_learnt = False
            self._listener.noted(
                f"This server {limits.description}, so its panes are plain terminals. "
                "`vaulterm doctor` tests a host again."
            )
        if self._command and limits.kind:
            self._skip_command(f"{host.label} is {limits.kind}, and has no sh")

    def _skip_command(self, why: str) -> None:
        problem = f"The command was not run: {why}."
        if not self._shell_follows:
            raise MachineError(problem)
        self._command, self._folder = (), None
        self._listener.noted(problem)

    def _folder_alone_needs_sh(self, host: Host) -> bool:
        """But for its folder, the next shell would be a plain login."""
        other_reason = self._command or host.ssh.remote_command or not self._probes_host
        return bool(self._folder) and not other_reason

    def _wants_line(self) -> bool:
        return super()._wants_line() and not self._limits.kind

    def _go_without_terminal(self) -> None:
        """Go on with no terminal, as ssh does unless the config demands one."""
        self._without_terminal = True
        self._listener.noted("The server refused a terminal, so this session has none.")

    async def _run_no_shell(self) -> ShellExit:
        from vaulterm.transport.machines.ssh_terminal import NO_SHELL_NOTICE, NoShell

        terminal = NoShell(await self._link.connection())
        self._attach(terminal, None)
        self._listener.output_received(NO_SHELL_NOTICE)
        try:
            return await terminal.wait()
        finally:
            self._detach()

    async def _run_plain_shell(self, host: Host) -> ShellExit:
        from vaulterm.transport.machines.ssh_terminal import Channel

        def started() -> None:
            if channel.lacks_terminal:
                self._go_without_terminal()
            self._attach_new_shell(host, channel)
            channel.resize(*self._size)
            if not self._without_terminal:
                self._watch()
            elif self._smart:
                self._probed.report_unknown("This session has no terminal.")

        def may_have_failed() -> bool:
            unused = time.monotonic() - began < FAILED_START_SECONDS and not self._had_keys
            return needs_sh and unused and self._limits.may_lack_sh and not self._restarting

        output = ComplaintFilter(self._output_received, may_have_failed)
        channel = Channel(started, output.feed)
        channel.needs_terminal = host.ssh.request_tty != "auto"
        command, self._had_keys = self._plain_command(host), False
        program = self._command  # which is forgotten once it has started
        needs_sh, began = bool(program) or self._folder_alone_needs_sh(host), time.monotonic()
        async with self._open_channel(host, channel, command, terminal=not self._without_terminal):
            began = time.monotonic()
            ending = await channel.wait()
        if may_have_failed() and (not program or (ending.exit_code == 1 and output.held)):
            # Windows and network devices accept any command, and then fail.
            output.drop()
            self._limits.at_risk(self._pooled.connection)
            self._folder = None
            if program:
                self._skip_command(f"{host.label} has no sh")
            return ending if ending.link_lost else await self._run_plain_shell(host)
        output.release()
        if ending.link_lost and channel.output_ended and self._limits.plain:
            return ShellExit(0)  # a device answers `exit` by ending the connection
        return ending

    async def _run_kept_shell(self, host: Host) -> ShellExit:
        from vaulterm.transport.shells.kept.shell import KeptShell

        def started() -> None:
            expected, kept.started = kept.started, True
            if shell.resumed:
                self._attach(shell, self._shell_monitor, resumed=True)
            else:
                self._attach_new_shell(host, shell)
            shell.resize(*self._size)
            self._watch(shell.pid)
            if expected and not shell.resumed:
                self._listener.noted(KEPT_SESSION_GONE)
            elif shell.resumed and not expected:
                self._say_skipped(host, "the connection was lost as the shell started")

        kept = self._kept = self._kept or KeptIdentity()
        if self._state and not kept.started:
            self._listener.state_changed(self._state)  # so that its name is saved first
        token = kept.next_token()
        shell = KeptShell(
            token,
            self._size,
            kept.backlog,
            started,
            self._output_received,
            self._screen_replaced,
            self._listener.noted,
        )
        variables = self._launch_variables(host) | {"VAULTERM_KEPT": "1"}
        launch = self._login_command(variables, host.ssh.remote_command)
        command = kept.command(
            token,
            self._size,
            self._request.scrollback,
            launch if self._keeps(host) else "",
            container_note(host),
        )
        try:
            async with self._open_channel(host, shell.channel, command, terminal=False):
                shell.connection = self._pooled.connection
                try:
                    return await shell.wait()
                except asyncio.CancelledError:
                    self._detach()
                    if not self._keep:
                        await shell.end()
                    raise
        except CommandRefused:
            raise NotKept("it runs no commands", lacks_tmux=False, lacks_sh=True) from None
        finally:
            if not kept.started and self._channel is shell.channel:
                self._limits.at_risk(self._pooled.connection)
            if shell.gone:
                self._kept = None
            elif shell.ending:
                self._end_kept_later()

    @contextlib.asynccontextmanager
    async def _open_channel(
        self, host: Host, channel: "Channel", command: str | None, *, terminal: bool
    ) -> AsyncIterator[None]:
        async def open_channel(pooled: ShellConnection) -> None:
            self._pooled, self._channel = pooled, channel
            size = self._size if terminal else None
            try:
                await channel.open(pooled.connection, command, self._variables(host), size)
            except ChannelRefused:
                if command and not self._has_kept_shell:
                    self._limits.at_risk(pooled.connection)
                raise

        def hang_up() -> None:
            self._detach()
            channel.close()

        async with self._pool.place(
            open_channel, hang_up, with_probe=self._smart and self._probes_host
        ):
            yield

    def _plain_command(self, host: Host) -> str | None:
        command = None if self._command else host.ssh.remote_command
        # With neither, it is a plain login, which also prints the server's greeting.
        if not command and (self._folder or self._command):
            command = self._login_command(self._launch_variables(host))
        return command

    def _login_command(self, variables: dict[str, str], instead: str | None = None) -> str:
        return login_command(
            self._folder,
            self._command,
            variables,
            instead,
            shell_follows=self._shell_follows,
            folder_optional=self._request.folder_optional,
        )

    def _variables(self, host: Host) -> dict[str, str]:
        sent = {
            name: value
            for name, value in inherited_variables().items()
            if any(fnmatch.fnmatchcase(name, pattern) for pattern in host.ssh.send_env)
        }
        marker = {"LC_VAULTERM_PANE": self._request.marker}
        return sent | pane_variables(self._request) | dict(host.env) | marker

    def _launch_variables(self, host: Host) -> dict[str, str]:
        """Variables to set at launch, because tmux replaces them and a server may drop them."""
        own = {name: host.env[name] for name in TERMINAL_VARIABLES if name in host.env}
        return pane_variables(self._request) | own

    def _attach(
        self, terminal: Terminal, monitor: ProbeMonitor | None, *, resumed: bool = False
    ) -> None:
        self._unwatch_login()
        self._unsubmitted.clear()
        super()._attach(terminal, monitor, resumed=resumed)

    def _screen_replaced(self, redraw: Redraw) -> None:
        self._probed.output_received(redraw.data)
        self._listener.screen_replaced(redraw)

    def _reported(self, report: ProcessReport | ProcessesUnknown) -> None:
        if isinstance(report, ProcessReport):
            if report.foreground and report.asked_at > self._unsubmitted.typed_at:
                self._unsubmitted.clear()  # they were for that program
            if self._reports:
                self._reports.put_nowait(report)
        super()._reported(report)
