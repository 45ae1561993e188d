"""A shell on a server, begun again whenever the link to it is lost."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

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
from vaulterm.transport.machines.connections import PooledConnection
from vaulterm.transport.machines.machine import ShellExit, Terminal
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.probe.supervisor import ProbeSupervisor
from vaulterm.transport.session import Redraw, SessionListener, SessionRequest, SessionState
from vaulterm.transport.shells.exec_error_filter import ExecErrorFilter
from vaulterm.transport.shells.idle_check import IdleCheck
from vaulterm.transport.shells.kept.sessions import KeptIdentity, NotKept, SessionsToEnd
from vaulterm.transport.shells.startup import commands
from vaulterm.transport.shells.startup.session import StartupSession

if TYPE_CHECKING:
    from vaulterm.transport.machines.ssh_terminal import TerminalChannel
    from vaulterm.transport.shells.kept.shell import KeptShell

LOGIN_RETRY_SECONDS = 3.0
FAILED_START_SECONDS = 10.0  # an unused shell that ends sooner may have failed for want of sh
KEPT_SESSION_GONE = "The kept session is gone from the server, so this is a new shell."


class RemoteSession(StartupSession):
    """Opens a plain or a kept shell on a host's link, and again after each reconnection."""

    _pooled: PooledConnection  # on which the latest channel was opened
    _in_container = False

    def __init__(
        self,
        machine: SshMachine,
        to_end: SessionsToEnd,
        request: SessionRequest,
        listener: SessionListener,
    ) -> None:
        super().__init__(request, listener)
        self.machine = machine
        self._link, self._limits = machine.link, machine.link.limits
        self._pool = machine.connections
        self._to_end = to_end
        self._channel: TerminalChannel | None = None
        self._kept_shell: KeptShell | None = None
        self._unwatch_login: Callable[[], None] = lambda: None
        self._idle_check = IdleCheck()
        self._if_no_probe: Callable[[], None] | None = None  # until a shell's first report
        self._restarting = False
        self._had_keys = False  # in the latest plain shell
        self._kept = KeptIdentity(request.kept_id) if request.kept_id else None

    @property
    def kept_id(self) -> str | None:
        return self._kept.name if self._kept else None

    @property
    def paste_mode_unknown(self) -> bool:
        shell = self._kept_shell
        return shell is not None and shell is self._terminal and shell.paste_mode_unknown

    @property
    def round_trip(self) -> float | None:
        return self._channel.round_trip if self._channel else None

    @property
    def _host(self) -> Host:
        return self._link.host

    @property
    def _shell_supervisor(self) -> ProbeSupervisor:
        return self._pooled.supervisor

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
        super().write(data)
        self._idle_check.keys_typed(data)
        self._had_keys = True

    async def restart_if_idle(self) -> bool:
        channel = self._channel
        if not (channel and self.ready) or self._kept or self._ends_with_command:
            return False
        probed = self._probed
        probed.awaits_prompt = True
        try:
            if not await self._idle_check.is_idle(self.refresh) or self._terminal is not channel:
                return False
        finally:
            probed.awaits_prompt = False
        self._restarting = True
        self._detach()
        self._set_state(SessionState("connecting"))
        channel.close()
        return True

    async def _run(self) -> ShellExit:
        release = self._link.hold(retry_first_login=self._has_kept_shell)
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
        # Until the shell has started, since a full connection leads to a further login.
        self._unwatch_login = self._link.watch_login(
            self._listener.output_received, self._login_asked
        )
        try:
            # asyncssh loads during the first login, so the modules that need it are imported later.
            await self._link.connection()
            return await self._run_shell(self._host)
        except ServerHungUp:
            return ShellExit(link_lost=True)
        except ConnectError as error:
            # The link retries neither a further login, nor the one that a launch begins early.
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
        """Run the kind of shell that is asked for, or else the next best that the server allows."""
        self._without_terminal = host.ssh.request_tty in ("no", "false")
        if self._limits.plain_only:
            self._accept_server_limits(host)
        if own_command := self._request.remote_command:
            host = replace(host, ssh=replace(host.ssh, remote_command=own_command))
        elif host.ssh.no_session and not (self._command or self._kept):
            return await self._run_without_shell()
        elif (self._wants_kept_shell(host) or self._kept) and not self._without_terminal:
            expected = self._has_kept_shell
            try:
                return await self._run_kept_shell(host)
            except NotKept as reason:
                if expected and self._kept:  # the server has not said that it is gone
                    return ShellExit(problem=f"The kept session could not be attached: {reason}.")
                self._kept, self._limits.lacks_sh = None, reason.lacks_sh
                unsupported = reason.lacks_sh or reason.lacks_tmux
                if str(reason) and (host.keep_session or not unsupported):
                    self._listener.show_notice(f"This shell on {host.name} is not kept: {reason}.")
                elif expected:
                    self._listener.show_notice(KEPT_SESSION_GONE)
        if self._only_folder_needs_sh(host) and self._limits.forbids_folder:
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

    def _wants_kept_shell(self, host: Host) -> bool:
        if self._request.transient or self._limits.plain_only:
            return False
        if host.keep_session is not None:
            return host.keep_session
        worth_trying = bool(self._command) or not self._limits.lacks_sh
        return self._request.keep_by_default() and worth_trying

    def _accept_server_limits(self, host: Host) -> None:
        """Give up what the server cannot do, and say so."""
        limits = self._limits
        if not self._has_kept_shell:
            self._kept = None
        if limits.notice_due:
            limits.notice_due = False
            self._listener.show_notice(
                f"This server {limits.description}, so its panes are plain terminals. "
                "`vaulterm doctor` tests a host again."
            )
        if self._command and limits.non_unix_kind:
            self._skip_command(f"{host.label} is {limits.non_unix_kind}, and has no sh")

    def _skip_command(self, why: str) -> None:
        problem = f"The command was not run: {why}."
        if not self._shell_follows:
            raise MachineError(problem)
        self._command, self._folder = (), None
        self._listener.show_notice(problem)

    def _only_folder_needs_sh(self, host: Host) -> bool:
        """Whether the next shell needs sh only to start in its folder."""
        other_reason = self._command or host.ssh.remote_command or self._in_container
        return bool(self._folder) and not other_reason

    def _wants_integration(self) -> bool:
        return super()._wants_integration() and not self._limits.non_unix_kind

    def _go_without_terminal(self) -> None:
        """Go on with no terminal, as ssh does unless the config demands one."""
        self._without_terminal = True
        self._listener.show_notice("The server refused a terminal, so this session has none.")

    async def _run_without_shell(self) -> ShellExit:
        from vaulterm.transport.machines.ssh_terminal import NO_SHELL_NOTICE, NoShell

        terminal = NoShell(await self._link.connection())
        self._attach(terminal, None)
        self._listener.output_received(NO_SHELL_NOTICE)
        try:
            return await terminal.wait()
        finally:
            self._detach()

    async def _run_plain_shell(self, host: Host) -> ShellExit:
        from vaulterm.transport.machines.ssh_terminal import TerminalChannel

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

        command, self._had_keys = self._plain_command_line(host), False
        program = self._command  # which is forgotten once it has started
        needs_sh, began = bool(program) or self._only_folder_needs_sh(host), time.monotonic()
        output = ExecErrorFilter(self._output_received, may_have_failed)
        channel = TerminalChannel(started, output.feed if needs_sh else self._output_received)
        channel.needs_terminal = host.ssh.request_tty != "auto"
        async with self._open_channel(host, channel, command, terminal=not self._without_terminal):
            began = time.monotonic()
            ending = await channel.wait()
        if may_have_failed() and (not program or (ending.exit_code == 1 and output.held)):
            # Windows and network devices accept any command, and then fail.
            output.held.clear()
            self._limits.record_risky_request(self._pooled.connection)
            self._folder = None
            if program:
                self._skip_command(f"{host.label} has no sh")
            return ending if ending.link_lost else await self._run_plain_shell(host)
        output.release()
        if ending.link_lost and channel.output_ended and self._limits.plain_only:
            return ShellExit(0)  # a device answers `exit` by ending the connection
        return ending

    async def _run_kept_shell(self, host: Host) -> ShellExit:
        from vaulterm.transport.shells.kept.shell import KeptShell

        def started() -> None:
            expected, kept.started = kept.started, True
            if shell.resumed:
                self._attach(shell, self._shell_supervisor, resumed=True)
                self._if_no_probe = shell.replay_command_start
            else:
                self._attach_new_shell(host, shell)
            shell.resize(*self._size)
            self._watch(shell.pid)
            if expected and not shell.resumed:
                self._listener.show_notice(KEPT_SESSION_GONE)
            elif shell.resumed and not expected:
                self._note_skipped(host, "the connection was lost as the shell started")

        kept = self._kept = self._kept or KeptIdentity()
        if self._state and not kept.started:
            self._listener.state_changed(self._state)  # so that its name is saved first
        shell = self._kept_shell = KeptShell(
            kept,
            self._size,
            started,
            self._output_received,
            self._redraw_received,
            self._listener.show_notice,
        )
        launch = self._launch_line(host, VAULTERM_KEPT="1")
        launch = launch if self._wants_kept_shell(host) else ""
        command = shell.command_line(self._request.scrollback, launch, self._container_note())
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
                self._limits.record_risky_request(self._pooled.connection)
            if shell.gone:
                self._kept = None
            elif shell.ending:
                self._end_kept_later()

    @contextlib.asynccontextmanager
    async def _open_channel(
        self, host: Host, channel: "TerminalChannel", command: str | None, *, terminal: bool
    ) -> AsyncIterator[None]:
        async def open_channel(pooled: PooledConnection) -> None:
            self._pooled, self._channel = pooled, channel
            variables = commands.ssh_variables(self._request, host)
            size = self._size if terminal else None
            try:
                await channel.open(pooled.connection, command, variables, size)
            except ChannelRefused:
                if command and not self._has_kept_shell:
                    self._limits.record_risky_request(pooled.connection)
                raise

        def hang_up() -> None:
            self._detach()
            channel.close()

        with_probe = self._smart and not self._in_container
        async with self._pool.shell_slot(open_channel, hang_up, with_probe=with_probe):
            yield

    def _plain_command_line(self, host: Host) -> str | None:
        """None for a plain login, which also prints the server's greeting."""
        if self._command or self._in_container or self._only_folder_needs_sh(host):
            return self._launch_line(host)
        return host.ssh.remote_command

    def _launch_line(self, host: Host, **more_variables: str) -> str:
        variables = commands.launch_variables(self._request, host) | more_variables
        return commands.login_line(self._request, host, self._command, self._folder, variables)

    def _container_note(self) -> str:
        """What a new kept session records of the container that its shell is in."""
        return ""

    def _attach(
        self, terminal: Terminal, supervisor: ProbeSupervisor | None, *, resumed: bool = False
    ) -> None:
        self._unwatch_login()
        self._idle_check.unsubmitted, self._if_no_probe = 0, None
        super()._attach(terminal, supervisor, resumed=resumed)

    def _redraw_received(self, redraw: Redraw) -> None:
        self._probed.output_received(redraw.data)
        self._listener.redraw_received(redraw)

    def _on_report(self, report: ProcessReport | ProcessesUnknown) -> None:
        if_no_probe, self._if_no_probe = self._if_no_probe, None
        if isinstance(report, ProcessReport):
            self._idle_check.process_report_received(report)
        elif if_no_probe:
            if_no_probe()
        super()._on_report(report)
