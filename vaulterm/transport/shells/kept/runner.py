"""Starting or rejoining a pane's kept session, once for each connection."""

import asyncio
from typing import TYPE_CHECKING

from vaulterm.config.models import Host
from vaulterm.transport.errors import CommandRefused
from vaulterm.transport.machines.machine import ShellExit
from vaulterm.transport.shells.channel import ChannelOpener
from vaulterm.transport.shells.kept.sessions import KeptIdentity, NotKept, SessionsToEnd
from vaulterm.transport.shells.startup.session import StartupSession

if TYPE_CHECKING:
    from vaulterm.transport.shells.kept.shell import KeptShell

SESSION_GONE = "The kept session is gone from the server, so this is a new shell."


class KeptShellRunner:
    """Remembers which kept session is a pane's, and runs a KeptShell that is joined to it."""

    def __init__(
        self, session: StartupSession, opener: ChannelOpener, to_end: SessionsToEnd
    ) -> None:
        name = session.plan.request.kept_id
        self.identity = KeptIdentity(name) if name else None
        self.shell: KeptShell | None = None  # while one runs
        self._session = session
        self._opener = opener
        self._to_end = to_end

    @property
    def has_started(self) -> bool:
        """Whether the kept session is known to have had a shell."""
        return bool(self.identity and self.identity.started)

    def is_wanted(self, host: Host) -> bool:
        """Whether a new shell is to be a kept one."""
        plan, limits = self._session.plan, self._opener.limits
        if plan.request.transient or limits.plain_only:
            return False
        if host.keep_session is not None:
            return host.keep_session
        worth_trying = bool(plan.command) or not limits.lacks_sh
        return plan.request.keep_by_default() and worth_trying

    def end_later(self) -> None:
        """Queue the kept session to be ended, since the server has not confirmed its end."""
        if self.identity:
            self._to_end.add(self.identity)
            self.identity = None

    async def run(self, host: Host) -> ShellExit | None:
        """Run the kept shell. None means that there is none, and a plain one is to run instead."""
        is_rejoin = self.has_started
        try:
            return await self._join(host, is_rejoin)
        except NotKept as reason:
            if is_rejoin and self.identity:  # the server has not said that the session is gone
                return ShellExit(problem=f"The kept session could not be attached: {reason}.")
            self.identity = None
            self._opener.limits.lacks_sh = reason.lacks_sh
            unsupported = reason.lacks_sh or reason.lacks_tmux
            if str(reason) and (host.keep_session or not unsupported):
                notice = f"This shell on {host.name} is not kept: {reason}."
                self._session.listener.show_notice(notice)
            elif is_rejoin:
                self._session.listener.show_notice(SESSION_GONE)
            return None

    async def _join(self, host: Host, is_rejoin: bool) -> ShellExit:
        from vaulterm.transport.shells.kept.shell import KeptShell

        session, opener, launcher = self._session, self._opener, self._opener.launcher

        def on_start() -> None:
            identity.started = True
            if shell.resumed:
                session.attach(shell, opener.probe_target(shell.pid), resumed=True)
            else:
                session.attach_new_shell(host, shell, opener.probe_target(shell.pid))
            if is_rejoin and not shell.resumed:
                session.listener.show_notice(SESSION_GONE)
            elif shell.resumed and not is_rejoin:
                obstacle = "the connection was lost as the shell started"
                session.announce_skipped_startup(host, obstacle)

        identity = self.identity = self.identity or KeptIdentity()
        if not is_rejoin:
            session.repeat_state()  # the name must be saved before the kept session exists
        shell = self.shell = KeptShell(
            identity,
            session.plan.size,
            on_start,
            session.output_received,
            session.redraw_received,
            session.listener.show_notice,
        )
        # Always built, since a container's launcher then notes how the probe finds the shell.
        launch = launcher.launch_line(host, VAULTERM_KEPT="1")
        scrollback, note = session.plan.request.scrollback, launcher.container_note()
        line = shell.command_line(scrollback, launch if self.is_wanted(host) else "", note)
        try:
            async with opener.open(host, shell.channel, line, pty=False, is_rejoin=is_rejoin):
                shell.connection = opener.pooled.connection
                try:
                    return await shell.wait()
                except asyncio.CancelledError:
                    session.detach()
                    if not session.keep_on_close:
                        await shell.end()
                    raise
        except CommandRefused:
            raise NotKept("it runs no commands", lacks_tmux=False, lacks_sh=True) from None
        finally:
            self.shell = None
            if not identity.started and opener.channel is shell.channel:
                opener.record_failed_command()
            if shell.is_gone:
                self.identity = None
            elif shell.is_ending:
                self.end_later()
