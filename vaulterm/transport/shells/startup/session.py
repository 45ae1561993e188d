"""A session whose shells are sent the integration line and the startup snippet."""

from functools import partial
from typing import TYPE_CHECKING

from vaulterm.config.models import Host
from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.machines.machine import Terminal
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.session import ProbeTarget, Redraw, Session
from vaulterm.transport.shells.startup.typer import StartupTyper

if TYPE_CHECKING:
    from vaulterm.transport.containers.machine import ContainerMachine


class StartupSession(Session):
    """Passes input and output through a StartupTyper, until that has finished.

    The code that runs its shells calls `attach_new_shell` (or `attach`, to resume one), then
    `output_received` and `redraw_received`, and at last `detach`.
    """

    machine: "SshMachine | ContainerMachine"
    _typer: StartupTyper | None = None

    @property
    def ready(self) -> bool:
        return super().ready and not (self._typer and self._typer.holds_input)

    def write(self, data: bytes) -> None:
        if not self._typer:
            self._send(data if self.plan.with_terminal else data.replace(b"\r", b"\n"))
        elif self._has_room(self._typer.held_bytes + len(data)):
            self._typer.write(data)

    def set_smart(self, on: bool) -> None:
        super().set_smart(on)
        if self._typer and not on:
            self._typer.process_report_received(ProcessesUnknown("Smart panes are off."))

    def attach_new_shell(self, host: Host, terminal: Terminal, target: ProbeTarget) -> None:
        plan, obstacle = self.plan, None
        after_program = bool(plan.command)
        if host.ssh.remote_command and not after_program:
            obstacle = "this host has a RemoteCommand"
        elif not plan.with_terminal:
            obstacle = "this session has no terminal"
        elif plan.shell_follows and (self._wants_integration() or host.startup):
            self._typer = StartupTyper(
                plan,
                self.listener,
                host.startup,
                send=self._send,
                request_report=self.refresh,
                wants_integration=self._wants_integration,
                on_finished=partial(self._on_typer_finished, host),
            )
        self.attach(terminal, target)
        self._probed.awaits_prompt = bool(self._typer) and not after_program
        if obstacle and not plan.ends_with_command:
            self.announce_skipped_startup(host, obstacle)

    def output_received(self, data: bytes) -> None:
        self._probed.output_received(data)
        if self._typer:
            self._typer.output_received(data)
        elif self.plan.with_terminal:
            self.listener.output_received(data)
        else:
            self.listener.output_received(data.replace(b"\n", b"\r\n"))

    def redraw_received(self, redraw: Redraw) -> None:
        self._probed.output_received(redraw.data)
        self.listener.redraw_received(redraw)

    def detach(self) -> None:
        if self._typer:
            self._typer.cancel()
            self._typer = None
        super().detach()

    def announce_skipped_startup(self, host: Host, obstacle: str) -> None:
        if self._wants_integration() and host.startup:
            subject = "Shell integration and the startup snippet were"
        elif self._wants_integration():
            subject = "Shell integration was"
        elif host.startup:
            subject = "The startup snippet was"
        else:
            return
        self.listener.show_notice(f"{subject} skipped: {obstacle}.")

    def repeat_state(self) -> None:
        """Send the listener the state again, so that it saves a new `kept_id`."""
        self.listener.state_changed(self._state)

    def _wants_integration(self) -> bool:
        link = self.machine.link
        is_unix = not (link and link.limits.non_unix_kind)
        return self.plan.smart and self.machine.host.shell_integration and is_unix

    def _on_typer_finished(self, host: Host, obstacle: str | None) -> None:
        if obstacle:
            self.announce_skipped_startup(host, obstacle)
        self._typer = None
        self._probed.awaits_prompt = False
        self.listener.startup_finished()

    def _on_report(self, report: ProcessReport | ProcessesUnknown) -> None:
        if self._typer:
            self._typer.process_report_received(report)
        super()._on_report(report)
