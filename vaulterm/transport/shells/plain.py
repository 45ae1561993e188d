"""Running a shell that ends with its connection, also on a server that has no sh."""

import time
from collections.abc import Callable

from vaulterm.base.patterns import regex
from vaulterm.base.timer import Timer
from vaulterm.config.models import Host
from vaulterm.transport.errors import CommandRefused, MachineError, TerminalRefused
from vaulterm.transport.machines.machine import ShellExit
from vaulterm.transport.shells.channel import ChannelOpener
from vaulterm.transport.shells.startup.session import StartupSession

FAILED_START_SECONDS = 10.0  # an unused shell that ends sooner may have failed for want of sh
HOLD_SECONDS = 2.0  # a server without sh ends the session this soon after its error
MAX_HELD_BYTES = 64 * 1024
_EXEC_ERROR = regex(rb"""['"]exec['"]""")  # Windows quotes the first word of the line


class PlainShellRunner:
    """Runs a plain shell, and gives up its folder, command or terminal if the server needs that."""

    def __init__(self, session: StartupSession, opener: ChannelOpener) -> None:
        self.was_used = False  # the latest shell is known to have worked: it had keys, say
        self._session = session
        self._plan = session.plan
        self._opener = opener

    async def run(self, host: Host) -> ShellExit:
        opener = self._opener
        if opener.limits.forbids_folder and opener.launcher.needs_sh_only_for_folder(host):
            self._plan.folder = None
        try:
            return await self._run_as_planned(host)
        except CommandRefused:
            if self._plan.command or not self._plan.folder:
                raise
            self._plan.folder = None
        except TerminalRefused:
            if host.ssh.request_tty != "auto":
                raise
            self._drop_terminal()
        return await self._run_as_planned(host)

    def drop_command(self, reason: str) -> None:
        """Go on with a login shell, or raise MachineError if the pane was only for the command."""
        problem = f"The command was not run: {reason}."
        if not self._plan.shell_follows:
            raise MachineError(problem)
        self._plan.command = ()
        self._plan.folder = None
        self._session.listener.show_notice(problem)

    def _drop_terminal(self) -> None:
        """Go on with no terminal, as ssh does unless the config demands one."""
        self._plan.with_terminal = False
        notice = "The server refused a terminal, so this session has none."
        self._session.listener.show_notice(notice)

    async def _run_as_planned(self, host: Host) -> ShellExit:
        from vaulterm.transport.machines.ssh_terminal import TerminalChannel

        session, plan, opener = self._session, self._plan, self._opener

        def on_start() -> None:
            if channel.lacks_terminal:
                self._drop_terminal()
            session.attach_new_shell(host, channel, opener.probe_target())

        def may_lack_sh() -> bool:
            is_young = time.monotonic() - started_at < FAILED_START_SECONDS
            return is_young and not self.was_used and opener.limits.may_lack_sh

        line = await opener.launcher.plain_command_line(host)
        had_command = bool(plan.command)
        needs_sh = had_command or opener.launcher.needs_sh_only_for_folder(host)
        started_at = time.monotonic()
        self.was_used = False
        output = _ExecErrorFilter(session.output_received, may_lack_sh)
        channel = TerminalChannel(on_start, output.feed if needs_sh else session.output_received)
        channel.needs_terminal = host.ssh.request_tty != "auto"
        async with opener.open(host, channel, line, pty=plan.with_terminal):
            started_at = time.monotonic()
            ending = await channel.wait()
        # Windows and network devices accept any command line, and then fail. A command of the
        # user's may also end at once, so there it takes Windows' error to show that sh is missing.
        printed_exec_error = ending.exit_code == 1 and output.held
        if needs_sh and may_lack_sh() and (printed_exec_error or not had_command):
            output.held.clear()
            opener.record_failed_command()
            plan.folder = None
            if had_command:
                self.drop_command(f"{host.label} has no sh")
            return ending if ending.link_lost else await self._run_as_planned(host)
        output.release()
        if ending.link_lost and channel.output_ended and opener.limits.plain_only:
            return ShellExit(0)  # a device answers `exit` by ending the connection
        return ending


class _ExecErrorFilter:
    """Holds back what looks like the error of a server without sh, until the session goes on."""

    def __init__(self, show: Callable[[bytes], None], applies: Callable[[], bool]) -> None:
        self.held = bytearray()
        self._show = show
        self._applies = applies
        self._timer = Timer(self.release)

    def feed(self, data: bytes) -> None:
        if self._applies() and (self.held or _EXEC_ERROR.search(data)):
            self.held += data
            self._timer.schedule(HOLD_SECONDS if len(self.held) < MAX_HELD_BYTES else 0)
        else:
            self.release()
            self._show(data)

    def release(self) -> None:
        self._timer.cancel()
        held, self.held = bytes(self.held), bytearray()
        if held:
            self._show(held)
