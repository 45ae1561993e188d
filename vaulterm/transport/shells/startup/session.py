"""A session whose shells are sent the integration line and the startup snippet."""

from abc import abstractmethod
from functools import partial

from vaulterm.config.models import Host
from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.machines.machine import Terminal
from vaulterm.transport.probe.supervisor import ProbeSupervisor
from vaulterm.transport.session import Session
from vaulterm.transport.shells.startup.typer import StartupCallbacks, StartupTyper


class StartupSession(Session):
    """Passes input and output through a StartupTyper, until that has finished."""

    _typer: StartupTyper | None = None
    _without_terminal = False

    @property
    @abstractmethod
    def _host(self) -> Host: ...

    @property
    @abstractmethod
    def _shell_supervisor(self) -> ProbeSupervisor:
        """The probe that can see the latest shell."""

    @property
    def ready(self) -> bool:
        return super().ready and not (self._typer and self._typer.holding)

    @property
    def _ends_with_command(self) -> bool:
        return bool(self._request.remote_command) or not self._shell_follows

    def write(self, data: bytes) -> None:
        if not self._typer:
            self._send(data.replace(b"\r", b"\n") if self._without_terminal else data)
        elif self._has_room(self._typer.held_bytes + len(data)):
            self._typer.write(data)

    def set_smart(self, on: bool) -> None:
        super().set_smart(on)
        if self._typer and not on:
            self._typer.process_report_received(ProcessesUnknown("Smart panes are off."))

    def _attach_new_shell(self, host: Host, terminal: Terminal) -> None:
        after_program = bool(self._command)
        obstacle = None
        if host.ssh.remote_command and not after_program:
            obstacle = "this host has a RemoteCommand"
        elif self._without_terminal:
            obstacle = "this session has no terminal"
        elif self._shell_follows and (self._wants_integration() or host.startup):
            callbacks = StartupCallbacks(
                send=self._send,
                show=self._listener.output_received,
                note=self._listener.show_notice,
                request_report=self.refresh,
                columns=lambda: self._size[0],
                wants_integration=self._wants_integration,
                finished=partial(self._typing_finished, host),
            )
            self._typer = StartupTyper(
                callbacks, host.startup, probed=self._smart, after_program=after_program
            )
        self._attach(terminal, self._shell_supervisor)
        self._probed.awaits_prompt = bool(self._typer) and not after_program
        if obstacle and not self._ends_with_command:
            self._note_skipped(host, obstacle)

    def _note_skipped(self, host: Host, obstacle: str) -> None:
        line = self._wants_integration()
        if line and host.startup:
            what = "Shell integration and the startup snippet were"
        else:
            what = "Shell integration was" if line else "The startup snippet was"
        if line or host.startup:
            self._listener.show_notice(f"{what} skipped: {obstacle}.")

    def _wants_integration(self) -> bool:
        return self._smart and self._host.shell_integration

    def _typing_finished(self, host: Host, obstacle: str | None) -> None:
        if obstacle:
            self._note_skipped(host, obstacle)
        self._typer, self._probed.awaits_prompt = None, False
        self._listener.startup_finished()

    def _detach(self) -> None:
        if self._typer:
            self._typer.cancel()
            self._typer, self._probed.awaits_prompt = None, False
        super()._detach()

    def _output_received(self, data: bytes) -> None:
        self._probed.output_received(data)
        if self._typer:
            self._typer.output_received(data)
        elif self._without_terminal:
            self._listener.output_received(data.replace(b"\n", b"\r\n"))
        else:
            self._listener.output_received(data)

    def _watch(self, pid: int | None = None) -> None:
        """Have the probe watch the shell that was just attached, and find it if need be."""
        self._probed.pid = pid
        self._shell_supervisor.add(self._probed)

    def _on_report(self, report: ProcessReport | ProcessesUnknown) -> None:
        if self._typer:
            self._typer.process_report_received(report)
        super()._on_report(report)
