"""A pane's shell in a container: the runtime's `exec -it` outside, and the probe inside."""

import secrets

from msgspec.structs import replace

from vaulterm.config.hosts.targets import CONTAINER_NAME
from vaulterm.config.models import Host
from vaulterm.transport.containers.descriptions import ContainerInfo
from vaulterm.transport.containers.exec import ContainerLacksSh
from vaulterm.transport.containers.machine import ContainerMachine
from vaulterm.transport.containers.runtimes import RUNTIMES, ContainerError
from vaulterm.transport.errors import MachineError, MachineUnreachable
from vaulterm.transport.machines.machine import ShellExit, Terminal
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.scripts import sh_command, shell_join
from vaulterm.transport.session import ProbeTarget, Session, SessionListener, SessionRequest
from vaulterm.transport.shells.channel import ShellLauncher
from vaulterm.transport.shells.kept.sessions import ContainerNote, SessionsToEnd, container_of
from vaulterm.transport.shells.remote import RemoteSession
from vaulterm.transport.shells.startup.commands import (
    launch_variables,
    pane_variables,
    run_first_script,
)
from vaulterm.transport.shells.startup.session import StartupSession

_NO_SH_EXIT_CODES = (1, 125, 126, 127, 128, 255)  # of the various runtimes


class _ContainerLauncher(ShellLauncher):
    """Builds the command that starts a shell in a container, on this computer or on a host."""

    in_container = True

    def __init__(self, machine: ContainerMachine, session: Session) -> None:
        super().__init__(session.plan)
        self.container: ContainerInfo | None = None  # of the latest shell
        self.mark = ""  # by which the probe inside finds the latest shell
        self._machine = machine
        self._session = session

    def shell_argv(self, variables: dict[str, str], remote_command: str | None) -> list[str]:
        assert self.container
        plan = self._plan
        self.mark = self._session.kept_id or secrets.token_hex(8)
        arguments = ["-c", remote_command] if remote_command else []
        if plan.command:
            arguments = ["-i", "-c", sh_command(run_first_script(plan, plan.folder, '"$SHELL"'))]
        variables = dict(self._machine.host.env) | variables
        return self._machine.shell_argv(
            self.container, self.mark, plan.size, plan.folder, variables, arguments
        )

    async def plain_command_line(self, host: Host) -> str:
        self.container = self.container or await self._machine.find_for_new_shell()
        return self.launch_line(host)

    def launch_line(self, host: Host, **more_variables: str) -> str:
        if self.container is None:
            self.mark = self._session.kept_id or ""
            return ""
        variables = launch_variables(self._plan.request, host) | more_variables
        return sh_command(f"exec {shell_join(self.shell_argv(variables, host.ssh.remote_command))}")

    def container_note(self) -> str:
        if not (info := self.container):
            return ""
        host = self._machine.host
        run = (info.runtime, info.name, info.id, info.started, info.context)
        return " ".join(ContainerNote(host.address, host.user, *run))

    def probe_target(self, on_host: ProbeTarget | None = None) -> ProbeTarget:
        """The probe inside, since the process on the host is only the runtime's client."""
        return ProbeTarget(self._machine.supervisor, marker=self.mark)

    async def with_cause(self, ending: ShellExit, shell_pid: int | None) -> ShellExit:
        """Give the container as the cause if it has stopped or gone, or has no sh."""
        if ending.link_lost or ending.problem or ending.exit_code == 0:
            return ending
        cause = await self._machine.why_ended(self.container)
        if not cause and ending.exit_code in _NO_SH_EXIT_CODES and not shell_pid:
            try:
                await self._machine.run(["true"], log_in=False)
            except MachineError as error:
                cause = error if isinstance(error, ContainerLacksSh) else None
        return ShellExit(problem=str(cause)) if cause else ending


class LocalContainerSession(StartupSession):
    """A shell in a container on this computer."""

    machine: ContainerMachine

    def __init__(
        self, machine: ContainerMachine, request: SessionRequest, listener: SessionListener
    ) -> None:
        super().__init__(request, listener)
        self.machine = machine

    async def _run(self) -> ShellExit:
        machine, request = self.machine, self.plan.request
        host = machine.host
        host = replace(host, ssh=replace(host.ssh, remote_command=request.remote_command))
        launcher = _ContainerLauncher(machine, self)
        release = machine.hold()
        try:
            launcher.container = await machine.find_for_new_shell()
            argv = launcher.shell_argv(pane_variables(request), request.remote_command)
            opening = machine.outside.open_terminal(argv, self.plan.size, self.output_received)
            async with opening as terminal:
                try:
                    self.attach_new_shell(host, terminal, launcher.probe_target())
                    ending = await terminal.wait()
                finally:
                    self.detach()
            return await launcher.with_cause(ending, self._probed.pid)
        finally:
            release()


class RemoteContainerSession(RemoteSession):
    """A shell in a container on a host. It reconnects and is kept like the host's own shells."""

    machine: ContainerMachine
    _kept_in: ContainerInfo | None = None  # the kept shell's container, as it was at its start

    def __init__(
        self,
        machine: ContainerMachine,
        outside: SshMachine,
        to_end: SessionsToEnd,
        request: SessionRequest,
        listener: SessionListener,
    ) -> None:
        super().__init__(outside, to_end, request, listener)
        self.machine = machine
        self._launcher = self._opener.launcher = _ContainerLauncher(machine, self)

    async def _run(self) -> ShellExit:
        release = self.machine.hold()
        try:
            return await super()._run()
        finally:
            release()

    async def _run_shell(self, host: Host) -> ShellExit:
        launcher = self._launcher
        before = launcher.container
        try:
            found = launcher.container = await self._find_container()
        except MachineUnreachable:
            if self.machine.connected:
                raise
            return ShellExit(link_lost=True)
        was_replaced = before and found and before.id != found.id
        if was_replaced and self._state.connection == "reconnecting":
            notice = f"{self.machine.label} has been replaced by another of that name."
            self.listener.show_notice(notice)
        ending = await super()._run_shell(replace(host, ssh=replace(host.ssh, request_tty="force")))
        if launcher.container is None and not ending.link_lost:
            await self.machine.find_running()
        return await launcher.with_cause(ending, self._probed.pid)

    async def _find_container(self) -> ContainerInfo | None:
        if not self._kept.has_started:
            self._kept_in = None
        elif kept_in := self._kept_in or await self._read_container_note():
            self._kept_in = kept_in
            await self.machine.return_to(kept_in)
        try:
            return await self.machine.find_for_new_shell()
        except ContainerError:
            if not self._kept.has_started:
                raise
            return None  # the kept shell may still have output to show

    async def _read_container_note(self) -> ContainerInfo | None:
        note = await container_of(self.machine.outside, self.kept_id or "")
        runtime = next((each for each in RUNTIMES if each == note.runtime), None)
        if not (runtime and all(map(CONTAINER_NAME.fullmatch, (note.name, note.id)))):
            return None
        run = (runtime, note.name, note.id, "running", note.started)
        return ContainerInfo(*run, image="", published={}, context=note.context)

    def attach(
        self, terminal: Terminal, target: ProbeTarget | None, *, resumed: bool = False
    ) -> None:
        if resumed and self._kept_in:
            self._launcher.container = self._kept_in
        self._kept_in = self._launcher.container
        super().attach(terminal, target, resumed=resumed)
