"""Opening the SSH channel of a pane's shell, and the command line that starts the shell on it."""

import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from vaulterm.config.models import Host
from vaulterm.transport.errors import ChannelRefused
from vaulterm.transport.machines.connections import PooledConnection
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.scripts import script_command, sh_command
from vaulterm.transport.session import ProbeTarget, ShellPlan
from vaulterm.transport.shells.startup import commands
from vaulterm.transport.shells.startup.session import StartupSession

if TYPE_CHECKING:
    from vaulterm.transport.machines.ssh_terminal import TerminalChannel


class ShellLauncher:
    """Says how to start a shell on the host itself. A subclass does so for a container."""

    in_container = False

    def __init__(self, plan: ShellPlan) -> None:
        self._plan = plan

    def needs_sh_only_for_folder(self, host: Host) -> bool:
        other_reason = self._plan.command or host.ssh.remote_command or self.in_container
        return bool(self._plan.folder) and not other_reason

    async def plain_command_line(self, host: Host) -> str | None:
        """The line for a shell that is not kept. None is a login, which prints the greeting."""
        if self._plan.command or self.needs_sh_only_for_folder(host):
            return self.launch_line(host)
        return host.ssh.remote_command

    def launch_line(self, host: Host, **more_variables: str) -> str:
        """The line that runs the command, then the login shell; or else the RemoteCommand."""
        plan = self._plan
        first, folder = host.ssh.remote_command, plan.folder
        if plan.command:
            first = sh_command(commands.run_first_script(plan, folder, '"$SHELL" -l'))
        elif first:
            folder = None  # ssh would run a RemoteCommand in the home folder
        variables = commands.launch_variables(plan.request, host) | more_variables
        assignments = (f"{name}={value}" for name, value in variables.items())
        return script_command("launch.sh", folder or "", first or "", *assignments)

    def container_note(self) -> str:
        """What a new kept session records of the container that its shell is in."""
        return ""

    def probe_target(self, on_host: ProbeTarget) -> ProbeTarget:
        """Where the probe finds the shell, given the process that was started on the host."""
        return on_host


class ChannelOpener:
    """Opens a session's channels, one after another."""

    pooled: PooledConnection  # the connection of the latest channel

    def __init__(self, machine: SshMachine, session: StartupSession) -> None:
        self.limits = machine.link.limits
        self.launcher = ShellLauncher(session.plan)
        self.channel: TerminalChannel | None = None  # the latest
        self._pool = machine.connections
        self._session = session

    def probe_target(self, pid: int | None = None) -> ProbeTarget:
        return self.launcher.probe_target(ProbeTarget(self.pooled.supervisor, pid))

    def record_failed_command(self) -> None:
        """Have the server blamed if it now hangs up, as some do after any command."""
        self.limits.record_risky_request(self.pooled.connection)

    @contextlib.asynccontextmanager
    async def open(
        self,
        host: Host,
        channel: "TerminalChannel",
        command: str | None,
        *,
        pty: bool,
        is_rejoin: bool = False,
    ) -> AsyncIterator[None]:
        """Open the channel. Leaving the block detaches the session and closes the channel."""
        plan = self._session.plan

        async def open_on(pooled: PooledConnection) -> None:
            self.pooled = pooled
            self.channel = channel
            variables = commands.ssh_variables(plan.request, host)
            size = plan.size if pty else None
            try:
                await channel.open(pooled.connection, command, variables, size)
            except ChannelRefused:
                if command and not is_rejoin:
                    self.record_failed_command()
                raise

        def hang_up() -> None:
            self._session.detach()
            channel.close()

        with_probe = plan.smart and not self.launcher.in_container
        async with self._pool.shell_slot(open_on, hang_up, with_probe=with_probe):
            yield
