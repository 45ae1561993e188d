"""A pane's shell, wherever it runs, from first connection to exit."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol, TypeAlias, TypeVar

from msgspec import Struct

from vaulterm.smart.events import Process, ProcessesUnknown, ProcessReport
from vaulterm.transport.errors import ConnectError, MachineError
from vaulterm.transport.machines.machine import MAX_QUEUED_INPUT_BYTES, Machine, ShellExit, Terminal
from vaulterm.transport.probe.locating import ProgramPlace, locate
from vaulterm.transport.probe.multiplexers.base import Multiplexer
from vaulterm.transport.probe.probed_shell import ProbedShell
from vaulterm.transport.probe.supervisor import ProbeSupervisor

ConnectionState: TypeAlias = Literal["connecting", "connected", "reconnecting", "closed"]

log = logging.getLogger(__name__)

# Long enough for a shell to have started the command that was entered.
SCAN_AFTER_ENTER_SECONDS = 0.1

T = TypeVar("T")


class SessionState(Struct, frozen=True):
    connection: ConnectionState
    problem: str | None = None  # one sentence: the cause of a reconnection, or of a failure
    exit_code: int | None = None
    resumed: bool = False  # connected to a kept shell that was already there
    question: str | None = None  # asked in the pane by ssh or a ProxyCommand, which gets the keys


class SessionRequest(Struct, frozen=True):
    marker: str  # the value of LC_VAULTERM_PANE
    columns: int
    rows: int
    smart: bool
    is_agent: Callable[[Sequence[Process]], bool]
    term_program: str | None = None
    cwd: str | None = None
    command: tuple[str, ...] = ()  # run once in place of the first prompt; a shell follows it
    kept_id: str | None = None  # the kept session to join again
    remote_command: str | None = None  # run in place of a shell; the pane ends with it
    scrollback: int = 10_000  # lines that the pane keeps, and so a kept session too
    keep_by_default: Callable[[], bool] = lambda: False  # if the host does not say
    transient: bool = False  # the shell is never kept, and no shell follows `command`
    folder_optional: bool = False  # without `cwd`, `command` runs in the home folder


class ShellPlan:
    """How a session's next shell is to start. It begins as the request, and then changes."""

    def __init__(self, request: SessionRequest) -> None:
        self.request = request
        self.size: tuple[int, ...] = (request.columns, request.rows)
        self.smart = request.smart
        self.folder = request.cwd
        self.command = request.command  # cleared once it has started, if a shell follows it
        self.with_terminal = True

    @property
    def shell_follows(self) -> bool:
        return not (self.request.transient and self.command)

    @property
    def ends_with_command(self) -> bool:
        return bool(self.request.remote_command) or not self.shell_follows


class ProbeTarget(NamedTuple):
    """The probe that can see a shell, and how it finds that shell."""

    supervisor: ProbeSupervisor
    pid: int | None = None
    marker: str | None = None  # in place of the pane's


class Redraw(NamedTuple):
    """A kept shell's screen after output was missed. The pane's scrollback stays as it is."""

    data: bytes  # for the top of a blank screen; the lines that were missed scroll off it
    lost: bool = False  # some of those lines are gone from the server too
    # Set while missed lines are still to come. Call it with the scrollback's last rows as text.
    ask_scrollback: Callable[[Sequence[str]], None] | None = None


class SessionListener(Protocol):
    """Receives a session's output, states and process reports. A pane implements it."""

    def output_received(self, data: bytes) -> None: ...

    def state_changed(self, state: SessionState) -> None: ...

    def startup_finished(self) -> None:
        """The integration line and the startup snippet have been sent, or given up."""

    def process_report_received(self, report: ProcessReport | ProcessesUnknown) -> None: ...

    def redraw_received(self, redraw: Redraw) -> None: ...

    def show_notice(self, text: str) -> None:
        """One sentence for the user, such as why shell integration was skipped."""


class Session(ABC):
    """Runs one shell after another for a pane, and has the probe watch each."""

    machine: Machine

    def __init__(self, request: SessionRequest, listener: SessionListener) -> None:
        self.plan = ShellPlan(request)
        self.listener = listener
        self.keep_on_close = False  # set by `close`: a kept shell is to go on running
        self._reading = True
        self._state = SessionState("closed")
        self._task: asyncio.Task[None] | None = None
        self._terminal: Terminal | None = None
        self._supervisor: ProbeSupervisor | None = None
        self._probed = ProbedShell(request.marker, request.is_agent, self._on_report, request.smart)

    @property
    def kept_id(self) -> str | None:
        """The name of its kept session on the server, if it has one."""
        return None

    @property
    def paste_mode_unknown(self) -> bool:
        """Output was missed. Pastes must come bracketed, and the server unwraps them if need be."""
        return False

    @property
    def round_trip(self) -> float | None:
        """Seconds to the server and back when the shell was opened. None for a local one."""
        return None

    @property
    def ready(self) -> bool:
        """Connected, with the integration line and startup snippet sent or given up."""
        return self._terminal is not None

    @property
    def folder(self) -> str | None:
        """The shell's folder as far as it is known, which is where the next shell would start."""
        return self.plan.folder

    def start(self) -> None:
        """Start the session, also after it has closed. While it reconnects, retry at once."""
        if not self._task:
            self.keep_on_close = False
            self._task = asyncio.create_task(self._run_and_report())
            self._set_state(SessionState("connecting"))

    def write(self, data: bytes) -> None:
        """Input from the user or a client. Dropped unless connected."""
        self._send(data)

    def reply(self, data: bytes) -> None:
        """The terminal's answers to queries, and its focus reports."""
        if self._terminal and self._terminal.queued_bytes < MAX_QUEUED_INPUT_BYTES:
            self._terminal.reply(data)

    def resize(self, columns: int, rows: int, *pixels: int) -> None:
        self.plan.size = (columns, rows, *pixels)
        if self._terminal:
            self._terminal.resize(columns, rows, *pixels)

    def set_reading(self, reading: bool) -> None:
        self._reading = reading
        if self._terminal:
            self._terminal.set_reading(reading)

    def set_smart(self, on: bool) -> None:
        self.plan.smart = self._probed.enabled = on
        self._probed.problem = None
        self._probed.last_input_at = time.monotonic()
        if self._supervisor:
            self._supervisor.update()

    def refresh(self, delay: float = 0.0) -> None:
        """Scan the processes after `delay` instead of at the next tick."""
        if self._supervisor:
            self._probed.report_requested = True
            self._supervisor.scan_soon(delay)

    async def locate(self) -> ProgramPlace:
        """Find out now where the foreground program runs. MachineError says why it cannot."""
        probed = self._probed
        if not self._supervisor:
            raise MachineError("The session is not connected.")
        source = await self._supervisor.wait_for_source()
        place = await locate(source, await probed.wait_for_pid(), probed.is_agent)
        if probed is not self._probed or not self._terminal:
            raise MachineError("The pane's shell has ended.")
        return place

    def remember_folder(self, folder: str) -> None:
        """Note the folder that the shell reports. It counts only if the probe cannot tell."""
        if self._probed.problem:
            self.plan.folder = folder

    async def read_tmux_pane(self, pane_id: str) -> tuple[str, ...]:
        return _require_tmux_pane(await self._multiplexer().read(pane_id))

    async def read_tmux_history(self, pane_id: str) -> tuple[str, ...]:
        """The screen of a pane of the user's tmux under its last lines of history, in colour."""
        return _require_tmux_pane(await self._multiplexer().read_history(pane_id, self.machine))

    async def write_tmux_pane(self, pane_id: str, data: bytes) -> None:
        _require_tmux_pane(await self._multiplexer().write(pane_id, data))

    async def restart_if_idle(self) -> bool:
        """Replace a plain shell with a new one, if a fresh scan finds no job and no typed text."""
        return False

    async def close(self, *, keep: bool = False) -> None:
        """End the shell. With `keep`, a kept one is left running."""
        if task := self._task:
            if not task.cancelling():
                self.keep_on_close = keep
                task.cancel()
            await asyncio.wait([task])
            self._task = None
            self._set_state(SessionState("closed"))

    @abstractmethod
    async def _run(self) -> ShellExit:
        """Run shells until one ends. Cancelling it ends the shell, unless `keep_on_close`."""

    async def _run_and_report(self) -> None:
        try:
            ending = await self._run()
        except (ConnectError, MachineError) as error:
            ending = ShellExit(problem=str(error))
        except Exception:
            log.exception("A session failed")
            ending = ShellExit(problem="The session failed; the log says why.")
        self._task = None
        self._set_state(SessionState("closed", ending.problem, ending.exit_code))

    def _set_state(self, state: SessionState) -> None:
        closed_again = self._state.connection == state.connection == "closed"
        if state != self._state and not closed_again:
            self._state = state
            self.listener.state_changed(state)

    def attach(
        self, terminal: Terminal, target: ProbeTarget | None, *, resumed: bool = False
    ) -> None:
        """Connect the pane to a shell that has started, and have the probe watch that shell."""
        plan = self.plan
        if plan.shell_follows:
            plan.command = ()
        self._terminal = terminal
        self._supervisor = target.supervisor if target else None
        marker = (target and target.marker) or plan.request.marker
        self._probed = ProbedShell(marker, plan.request.is_agent, self._on_report, plan.smart)
        terminal.set_reading(self._reading)
        self._set_state(SessionState("connected", resumed=resumed))
        terminal.resize(*plan.size)  # the pane may have been resized while the shell started
        if target and plan.with_terminal:
            self._probed.pid = target.pid
            target.supervisor.add(self._probed)
        elif target and plan.smart:
            self._probed.report_unknown("This session has no terminal.")

    def detach(self) -> None:
        """Disconnect the pane from its shell, which has ended or is about to."""
        if self._supervisor:
            self._supervisor.remove(self._probed)
        self._terminal = self._supervisor = self._probed.multiplexer = None

    def _on_report(self, report: ProcessReport | ProcessesUnknown) -> None:
        self.plan.folder = self._probed.shell_cwd or self.plan.folder
        self.listener.process_report_received(report)

    def _send(self, data: bytes) -> None:
        if self._terminal and self._has_room(self._terminal.queued_bytes + len(data)):
            self._terminal.write(data)
            self._probed.last_input_at = time.monotonic()
            if b"\r" in data or b"\n" in data or data in (b"\x03", b"\x04", b"\x1a"):
                self.refresh(SCAN_AFTER_ENTER_SECONDS)

    def _has_room(self, size: int) -> bool:
        if size > MAX_QUEUED_INPUT_BYTES:
            megabytes = MAX_QUEUED_INPUT_BYTES >> 20
            notice = f"That input was not sent: over {megabytes} MB would be waiting."
            self.listener.show_notice(notice)
        return size <= MAX_QUEUED_INPUT_BYTES

    def _multiplexer(self) -> Multiplexer:
        if not self._probed.multiplexer:
            raise MachineError("tmux is no longer in front in that pane.")
        return self._probed.multiplexer


def _require_tmux_pane(answer: T | None) -> T:
    if not answer:
        raise MachineError("That tmux pane is gone.")
    return answer
