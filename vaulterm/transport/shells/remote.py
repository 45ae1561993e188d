"""A shell on a server, begun again whenever the link to it is lost."""

import fnmatch
from collections.abc import Callable

from vaulterm.config.models import Host
from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.link import Link
from vaulterm.transport.session import SessionListener, SessionRequest, SessionState
from vaulterm.transport.shells.backend import Ending
from vaulterm.transport.shells.base import ShellSession
from vaulterm.transport.shells.commands import inherited_variables, login_command, pane_variables
from vaulterm.transport.shells.opening import Opening, Wiring, skipped
from vaulterm.transport.shells.pool import Carrier, Pool


class RemoteSession(ShellSession):
    def __init__(
        self, link: Link, pool: Pool, request: SessionRequest, listener: SessionListener
    ) -> None:
        super().__init__(request, listener)
        self._link = link
        self._pool = pool
        self._opening: Opening | None = None
        self._without_terminal = False

    @property
    def ready(self) -> bool:
        return super().ready and not (self._opening and self._opening.holding)

    def start(self) -> None:
        if self._task and not self._backend:
            self._link.retry_now()
        super().start()

    def write(self, data: bytes) -> None:
        if not self._opening:
            self._send(data.replace(b"\r", b"\n") if self._without_terminal else data)
        elif self._has_room(self._opening.held_bytes + len(data)):
            self._opening.write(data)

    def set_smart(self, on: bool) -> None:
        super().set_smart(on)
        if self._opening and not on:
            self._opening.processes_seen(ProcessesUnknown("Smart panes are off."))

    async def _run(self) -> Ending:
        release, unsubscribe = self._link.hold(), self._link.subscribe(self._link_changed)
        try:
            self._link_changed()
            # The library loads during the first login; the modules that need it, after that.
            await self._link.connection()
            while (ending := await self._run_shell(self._link.host)).link_lost:
                lost = f"The connection to {self._link.host.name} was lost."
                self._change(SessionState("reconnecting", self._link.problem or lost))
                await self._link.connection()
            return ending
        finally:
            unsubscribe()
            release()

    def _link_changed(self) -> None:
        if self._link.state == "reconnecting" and not self._backend:
            self._change(SessionState("reconnecting", self._link.problem))

    async def _run_shell(self, host: Host) -> Ending:
        from vaulterm.transport.shells.channel import Channel

        carriers: list[Carrier] = []
        self._without_terminal = host.ssh.request_tty in ("no", "false")

        def started() -> None:
            monitor = carriers[-1].monitor
            self._begin(host, lambda: self._attach(channel, monitor))
            channel.resize(*self._size)
            if not self._without_terminal:
                monitor.add(self._watch)
            elif self._smart:
                self._watch.report_unknown("This session has no terminal.")

        async def open_channel(carrier: Carrier) -> None:
            carriers.append(carrier)
            size = None if self._without_terminal else self._size
            command = self._shell_command(host)
            await channel.open(carrier.connection, command, self._variables(host), size)

        channel = Channel(started, self._output_received)
        try:
            async with self._pool.place(open_channel, with_probe=self._smart):
                try:
                    return await channel.wait()
                finally:
                    self._detach()
                    channel.close()
        finally:
            self._detach()
            channel.close()

    def _shell_command(self, host: Host) -> str | None:
        if host.ssh.remote_command and not self._command:
            return host.ssh.remote_command
        if self._folder or self._command:
            return login_command(self._folder, self._command, pane_variables(self._request))
        return None

    def _variables(self, host: Host) -> dict[str, str]:
        sent = {
            name: value
            for name, value in inherited_variables().items()
            if any(fnmatch.fnmatchcase(name, pattern) for pattern in host.ssh.send_env)
        }
        marker = {"LC_VAULTERM_PANE": self._request.marker}
        return sent | pane_variables(self._request) | dict(host.env) | marker

    def _begin(self, host: Host, attach: Callable[[], None]) -> None:
        after_program = bool(self._command)
        obstacle = None
        if host.ssh.remote_command and not after_program:
            obstacle = "this host has a RemoteCommand"
        elif self._without_terminal:
            obstacle = "this host has RequestTTY no"
        elif self._wants_line() or host.startup:
            wiring = Wiring(
                send=self._send,
                show=self._listener.output_received,
                note=self._listener.noted,
                look=self.refresh,
                columns=lambda: self._size[0],
                wants_line=self._wants_line,
                finished=self._end_opening,
            )
            self._opening = Opening(
                wiring, host.startup, probed=self._smart, after_program=after_program
            )
        attach()
        self._watch.awaits_prompt = bool(self._opening) and not after_program
        if obstacle and (sentence := skipped(self._wants_line(), host.startup, obstacle)):
            self._listener.noted(sentence)

    def _wants_line(self) -> bool:
        return self._smart and self._link.host.shell_integration

    def _end_opening(self) -> None:
        self._opening, self._watch.awaits_prompt = None, False

    def _detach(self) -> None:
        if self._opening:
            self._opening.cancel()
            self._end_opening()
        super()._detach()

    def _output_received(self, data: bytes) -> None:
        self._watch.output_received(data)
        if self._opening:
            self._opening.output_received(data)
        elif self._without_terminal:
            self._listener.output_received(data.replace(b"\n", b"\r\n"))
        else:
            self._listener.output_received(data)

    def _reported(self, report: ProcessReport | ProcessesUnknown) -> None:
        if self._opening:
            self._opening.processes_seen(report)
        super()._reported(report)
