"""A pane's shell on a server, started again whenever the link to the server is lost."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from vaulterm.config.models import Host
from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.errors import ConnectError, ServerHungUp
from vaulterm.transport.machines.machine import ShellExit, Terminal
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.session import ProbeTarget, SessionListener, SessionRequest, SessionState
from vaulterm.transport.shells.channel import ChannelOpener
from vaulterm.transport.shells.idle_check import IdleCheck
from vaulterm.transport.shells.kept.runner import KeptShellRunner
from vaulterm.transport.shells.kept.sessions import SessionsToEnd
from vaulterm.transport.shells.plain import PlainShellRunner
from vaulterm.transport.shells.startup.session import StartupSession

LOGIN_RETRY_SECONDS = 3.0


class RemoteSession(StartupSession):
    """Waits for a host's link, has a plain or a kept shell run on it, and repeats after a loss."""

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
        self._opener = ChannelOpener(machine, self)
        self._plain = PlainShellRunner(self, self._opener)
        self._kept = KeptShellRunner(self, self._opener, to_end)
        self._idle_check = IdleCheck()
        self._unwatch_login: Callable[[], None] = lambda: None
        self._restarting = False

    @property
    def kept_id(self) -> str | None:
        return self._kept.identity.name if self._kept.identity else None

    @property
    def paste_mode_unknown(self) -> bool:
        return bool(self._terminal and self._kept.shell and self._kept.shell.paste_mode_unknown)

    @property
    def round_trip(self) -> float | None:
        return self._opener.channel.round_trip if self._opener.channel else None

    def start(self) -> None:
        if self._task and not self._terminal:
            self._link.retry_now()
        super().start()

    def write(self, data: bytes) -> None:
        if self._state.question is not None:
            self._link.answer_login(data)
            return
        super().write(data)
        self._idle_check.input_received(data)
        self._plain.was_used = True

    async def restart_if_idle(self) -> bool:
        channel = self._opener.channel
        if not (channel and self.ready) or self.kept_id or self.plan.ends_with_command:
            return False
        is_idle = await self._idle_check.is_idle(self._probed, self.refresh)
        if not is_idle or self._terminal is not channel:
            return False
        self._restarting = self._plain.was_used = True
        self.detach()
        self._set_state(SessionState("connecting"))
        channel.close()
        return True

    async def _run(self) -> ShellExit:
        release = self._link.hold(retry_first_login=self._kept.has_started)
        unsubscribe = self._link.changed.connect(self._on_link_change)
        try:
            self._on_link_change()
            while True:
                self._restarting = False
                ending = await self._connect_and_run()
                if self._restarting:
                    continue
                if not ending.link_lost:
                    return ending
                lost = f"The connection to {self._link.host.name} was lost."
                if self.plan.ends_with_command:  # only the user may run the command a second time
                    return ShellExit(problem=lost)
                self._set_state(SessionState("reconnecting", self._link.problem or lost))
        except asyncio.CancelledError:
            if not self.keep_on_close:
                self._kept.end_later()
            raise
        finally:
            unsubscribe()
            release()

    async def _connect_and_run(self) -> ShellExit:
        # Watch until the shell is attached, since a full connection leads to a further login.
        self._unwatch_login = self._link.watch_login(
            self.listener.output_received, self._on_login_question
        )
        try:
            # asyncssh loads during the first login, so the modules that need it are imported later.
            await self._link.connection()
            return await self._run_shell(self.machine.host)
        except ServerHungUp:
            return ShellExit(link_lost=True)
        except ConnectError as error:
            # The link retries neither a further login, nor the one that a launch begins early.
            had_shell = self._state.connection == "reconnecting" or self._kept.has_started
            if not (error.retryable and had_shell):
                raise
        finally:
            self._unwatch_login()
        await asyncio.sleep(LOGIN_RETRY_SECONDS)
        return ShellExit(link_lost=True)

    async def _run_shell(self, host: Host) -> ShellExit:
        """Run the kind of shell that is asked for, or else the next best that the server allows."""
        plan, kept = self.plan, self._kept
        plan.with_terminal = host.ssh.request_tty not in ("no", "false")
        if self._link.limits.plain_only:
            self._accept_plain_only_server(host)
        if remote_command := plan.request.remote_command:
            host = replace(host, ssh=replace(host.ssh, remote_command=remote_command))
        elif host.ssh.no_session and not (plan.command or kept.identity):
            return await self._run_without_shell()
        elif plan.with_terminal and (kept.identity or kept.is_wanted(host)):
            return await kept.run(host) or await self._plain.run(host)
        return await self._plain.run(host)

    def _accept_plain_only_server(self, host: Host) -> None:
        """Give up what the server cannot do, and tell the user."""
        limits = self._link.limits
        if not self._kept.has_started:
            self._kept.identity = None
        if limits.notice_due:
            limits.notice_due = False
            self.listener.show_notice(
                f"This server {limits.description}, so its panes are plain terminals. "
                "`vaulterm doctor` tests a host again."
            )
        if self.plan.command and limits.non_unix_kind:
            self._plain.drop_command(f"{host.label} is {limits.non_unix_kind}, and has no sh")

    async def _run_without_shell(self) -> ShellExit:
        from vaulterm.transport.machines.ssh_terminal import NO_SHELL_NOTICE, NoShell

        terminal = NoShell(await self._link.connection())
        self.attach(terminal, None)
        self.listener.output_received(NO_SHELL_NOTICE)
        try:
            return await terminal.wait()
        finally:
            self.detach()

    def attach(
        self, terminal: Terminal, target: ProbeTarget | None, *, resumed: bool = False
    ) -> None:
        self._unwatch_login()
        self._idle_check.unsubmitted = 0
        super().attach(terminal, target, resumed=resumed)

    def _on_login_question(self, question: str | None) -> None:
        self._set_state(replace(self._state, question=question))

    def _on_link_change(self) -> None:
        if self._link.state == "reconnecting" and not self._terminal:
            question = self._state.question
            self._set_state(SessionState("reconnecting", self._link.problem, question=question))

    def _on_report(self, report: ProcessReport | ProcessesUnknown) -> None:
        if self._kept.shell:
            self._kept.shell.process_report_received(report)
        if isinstance(report, ProcessReport):
            self._idle_check.process_report_received(report)
        super()._on_report(report)
