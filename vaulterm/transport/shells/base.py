"""What local and remote sessions have in common."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import TypeVar

from vaulterm.smart.events import ProcessesUnknown, ProcessReport
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.probe.inspection.inspector import ProbeInspector
from vaulterm.transport.probe.machines import Machine
from vaulterm.transport.probe.monitor import Monitor
from vaulterm.transport.probe.multiplexers.base import Multiplexer
from vaulterm.transport.probe.script import ProbeError
from vaulterm.transport.probe.watch import Watch
from vaulterm.transport.session import (
    Inspector,
    SessionError,
    SessionListener,
    SessionRequest,
    SessionState,
)
from vaulterm.transport.shells.backend import MAX_QUEUED_INPUT_BYTES, Backend, Ending

log = logging.getLogger(__name__)

# Long enough for a shell to have started the command that was entered.
LOOK_AFTER_ENTER_SECONDS = 0.1

T = TypeVar("T")


class ShellSession(ABC):
    """Runs one backend after another for a pane, and has the probe watch each."""

    def __init__(self, request: SessionRequest, listener: SessionListener) -> None:
        self._request = request
        self._listener = listener
        self._size = (request.columns, request.rows)
        self._smart = request.smart
        self._folder = request.cwd
        self._command = request.command
        self._reading = True
        self._keep = False
        self._state: SessionState | None = None
        self._task: asyncio.Task[None] | None = None
        self._backend: Backend | None = None
        self._monitor: Monitor | None = None
        self._watch = self._new_watch()

    @property
    def inspector(self) -> Inspector:
        return ProbeInspector(self._machine)

    @property
    def kept_id(self) -> str | None:
        return None

    @property
    def round_trip(self) -> float | None:
        return None

    @property
    def ready(self) -> bool:
        return self._backend is not None

    def start(self) -> None:
        if not self._task:
            self._keep = False
            self._task = asyncio.create_task(self._live())
            self._change(SessionState("connecting"))

    def write(self, data: bytes) -> None:
        self._send(data)

    def reply(self, data: bytes) -> None:
        if self._backend and self._backend.queued_bytes < MAX_QUEUED_INPUT_BYTES:
            self._backend.reply(data)

    def resize(self, columns: int, rows: int) -> None:
        self._size = (columns, rows)
        if self._backend:
            self._backend.resize(columns, rows)

    def pause_reading(self) -> None:
        self._set_reading(False)

    def resume_reading(self) -> None:
        self._set_reading(True)

    def set_smart(self, on: bool) -> None:
        self._smart = self._watch.wanted = on
        self._watch.unknown = None
        if self._monitor:
            self._monitor.update()

    def refresh(self) -> None:
        self._look_soon(0.0)

    def remember_folder(self, folder: str) -> None:
        if self._watch.unknown:
            self._folder = folder

    async def read_tmux_pane(self, pane_id: str) -> tuple[str, ...]:
        return await _from_tmux(self._user_tmux().read(pane_id))

    async def read_tmux_history(self, pane_id: str) -> tuple[str, ...]:
        return await _from_tmux(self._user_tmux().read_history(pane_id))

    async def write_tmux_pane(self, pane_id: str, data: bytes) -> None:
        await _from_tmux(self._user_tmux().write(pane_id, data))

    async def unattached_sessions(self) -> list[str]:
        return []

    async def close(self, *, keep: bool = False) -> None:
        if task := self._task:
            if not task.cancelling():
                self._keep = keep
                task.cancel()
            await asyncio.wait([task])
            self._task = None
            self._change(SessionState("closed"))

    @abstractmethod
    async def _run(self) -> Ending:
        """Run shells until one ends. Cancelling it ends the shell, unless `_keep` is set."""

    async def _live(self) -> None:
        try:
            ending = await self._run()
        except (ConnectError, SessionError) as error:
            ending = Ending(problem=str(error))
        except Exception:
            log.exception("A session failed")
            ending = Ending(problem="The session failed; the log says why.")
        self._task = None
        self._change(SessionState("closed", ending.problem, ending.exit_code))

    def _change(self, state: SessionState) -> None:
        repeated = self._state and self._state.connection == state.connection == "closed"
        if state != self._state and not repeated:
            self._state = state
            self._listener.state_changed(state)

    def _attach(self, backend: Backend, monitor: Monitor | None, *, resumed: bool = False) -> None:
        self._backend, self._monitor, self._command = backend, monitor, ()
        self._watch = self._new_watch()
        backend.set_reading(self._reading)
        self._change(SessionState("connected", resumed=resumed))

    def _detach(self) -> None:
        if self._monitor:
            self._monitor.remove(self._watch)
        self._backend = self._monitor = self._watch.tmux = None

    def _new_watch(self) -> Watch:
        return Watch(self._request.marker, self._request.is_agent, self._reported, self._smart)

    def _reported(self, report: ProcessReport | ProcessesUnknown) -> None:
        self._folder = self._watch.shell_cwd or self._folder
        self._listener.processes_seen(report)

    def _send(self, data: bytes) -> None:
        if self._backend and self._has_room(self._backend.queued_bytes + len(data)):
            self._backend.write(data)
            if b"\r" in data or b"\n" in data or data in (b"\x03", b"\x04", b"\x1a"):
                self._look_soon(LOOK_AFTER_ENTER_SECONDS)

    def _has_room(self, size: int) -> bool:
        if size > MAX_QUEUED_INPUT_BYTES:
            megabytes = MAX_QUEUED_INPUT_BYTES >> 20
            self._listener.noted(f"That input was not sent: over {megabytes} MB would be waiting.")
        return size <= MAX_QUEUED_INPUT_BYTES

    def _look_soon(self, delay: float) -> None:
        if self._monitor:
            self._watch.stirred = True
            self._monitor.look_soon(delay)

    def _set_reading(self, reading: bool) -> None:
        self._reading = reading
        if self._backend:
            self._backend.set_reading(reading)

    async def _machine(self) -> Machine:
        if not self._monitor:
            raise ProbeError("The session is not connected.")
        return await self._monitor.machine()

    def _user_tmux(self) -> Multiplexer:
        if not self._watch.tmux:
            raise SessionError("tmux is no longer in front in that pane.")
        return self._watch.tmux


async def _from_tmux(asking: Awaitable[T | None]) -> T:
    try:
        answer = await asking
    except ProbeError as error:
        raise SessionError(str(error)) from None
    if answer is None or answer is False:
        raise SessionError("That tmux pane is gone.")
    return answer
