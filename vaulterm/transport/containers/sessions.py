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
from vaulterm.transport.probe.supervisor import ProbeSupervisor
from vaulterm.transport.scripts import quoted, sh_command
from vaulterm.transport.session import SessionListener, SessionRequest
from vaulterm.transport.shells.kept.sessions import ContainerNote, SessionsToEnd, container_of
from vaulterm.transport.shells.remote import RemoteSession
from vaulterm.transport.shells.startup.commands import (
    launch_variables,
    pane_variables,
    run_first_script,
)
from vaulterm.transport.shells.startup.session import StartupSession

_NOT_STARTED = (1, 125, 126, 127, 128, 255)  # what the runtimes exit with if there is no sh


class _ContainerSession(StartupSession):
    """What the sessions of local and of remote containers share."""

    machine: ContainerMachine
    _container: ContainerInfo | None = None  # of the latest shell
    _mark = ""  # by which the probe inside finds the latest shell

    @property
    def _host(self) -> Host:
        return self.machine.host

    @property
    def _shell_supervisor(self) -> ProbeSupervisor:
        return self.machine.supervisor

    def _watch(self, pid: int | None = None) -> None:
        self._probed.marker = self._mark  # the process outside is only the runtime's client
        super()._watch()

    def _shell_argv(self, variables: dict[str, str], instead: str | None) -> list[str]:
        assert self._container
        self._mark = self.kept_id or secrets.token_hex(8)
        arguments = ["-c", instead] if instead else []
        if self._command:
            script = run_first_script(self._request, self._command, self._folder, '"$SHELL"')
            arguments = ["-i", "-c", sh_command(script)]
        variables = dict(self._host.env) | variables
        return self.machine.shell_argv(
            self._container, self._mark, self._size, self._folder, variables, arguments
        )

    async def _with_cause(self, ending: ShellExit) -> ShellExit:
        """Blame the container if it has stopped or gone, or has no sh."""
        if ending.link_lost or ending.problem or ending.exit_code == 0:
            return ending
        cause = await self.machine.why_ended(self._container)
        if not cause and ending.exit_code in _NOT_STARTED and not self._probed.pid:
            try:
                await self.machine.run(["true"], log_in=False)
            except MachineError as error:
                cause = error if isinstance(error, ContainerLacksSh) else None
        return ShellExit(problem=str(cause)) if cause else ending


class LocalContainerSession(_ContainerSession):
    """A shell in a container on this computer."""

    def __init__(
        self, machine: ContainerMachine, request: SessionRequest, listener: SessionListener
    ) -> None:
        super().__init__(request, listener)
        self.machine = machine

    async def _run(self) -> ShellExit:
        release, line = self.machine.hold(), self._request.remote_command
        host = replace(self._host, ssh=replace(self._host.ssh, remote_command=line))
        try:
            self._container = await self.machine.find_for_new_shell()
            argv, size = self._shell_argv(pane_variables(self._request), line), self._size
            async with self.machine.outside.open_terminal(
                argv, size, self._output_received
            ) as terminal:
                try:
                    self._attach_new_shell(host, terminal)
                    self._watch()
                    ending = await terminal.wait()
                finally:
                    self._detach()
            return await self._with_cause(ending)
        finally:
            release()


class RemoteContainerSession(_ContainerSession, RemoteSession):
    """A shell in a container on a host. It reconnects and is kept like the host's own shells."""

    _in_container = True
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

    async def _run(self) -> ShellExit:
        release = self.machine.hold()
        try:
            return await super()._run()
        finally:
            release()

    async def _run_shell(self, host: Host) -> ShellExit:
        before = self._container
        try:
            await self._find_container()
        except MachineUnreachable:
            if self.machine.connected:
                raise
            return ShellExit(link_lost=True)
        returning = self._state and self._state.connection == "reconnecting"
        if returning and before and self._container and before.id != self._container.id:
            self._listener.show_notice(
                f"{self.machine.label} has been replaced by another of that name."
            )
        ending = await super()._run_shell(replace(host, ssh=replace(host.ssh, request_tty="force")))
        if self._container is None and not ending.link_lost:
            await self.machine.find_running()
        return await self._with_cause(ending)

    async def _find_container(self) -> None:
        if not self._has_kept_shell:
            self._kept_in = None
        elif kept_in := self._kept_in or await self._read_container_note():
            self._kept_in = kept_in
            await self.machine.return_to(kept_in)
        try:
            self._container = await self.machine.find_for_new_shell()
        except ContainerError:
            if not self._has_kept_shell:
                raise
            self._container = None  # the kept shell may still have output to show

    def _container_note(self) -> str:
        if not (at := self._container):
            return ""
        run = (at.runtime, at.name, at.id, at.started, at.context)
        return " ".join(ContainerNote(self._host.address, self._host.user, *run))

    async def _read_container_note(self) -> ContainerInfo | None:
        note = await container_of(self.machine.outside, self.kept_id or "")
        runtime = next((each for each in RUNTIMES if each == note.runtime), None)
        if not (runtime and all(map(CONTAINER_NAME.fullmatch, (note.name, note.id)))):
            return None
        run = (runtime, note.name, note.id, "running", note.started)
        return ContainerInfo(*run, image="", published={}, context=note.context)

    def _attach(
        self, terminal: Terminal, supervisor: ProbeSupervisor | None, *, resumed: bool = False
    ) -> None:
        self._container = self._kept_in = (self._kept_in if resumed else None) or self._container
        super()._attach(terminal, supervisor, resumed=resumed)

    async def _run_plain_shell(self, host: Host) -> ShellExit:
        self._container = self._container or await self.machine.find_for_new_shell()
        return await super()._run_plain_shell(host)

    def _launch_line(self, host: Host, **more_variables: str) -> str:
        if self._container is None:
            self._mark = self.kept_id or ""
            return ""
        variables = launch_variables(self._request, host) | more_variables
        return sh_command(f"exec {quoted(self._shell_argv(variables, host.ssh.remote_command))}")
