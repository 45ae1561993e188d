"""Which folder a pane was in when it printed each line."""

import asyncio
from collections import deque

from vaulterm.terminal.emulator import Anchor, Point
from vaulterm.workspace.app import Feature
from vaulterm.workspace.pane.pane import Pane

MOST_FOLDERS = 20  # remembered for each pane


class PathsFeature(Feature):
    """Notes where in its scrollback a pane left a folder, since printed paths start from there."""

    def start(self) -> None:
        self._current: dict[Pane, str] = {}
        self._left: dict[Pane, deque[tuple[Anchor, str]]] = {}
        events = self.app.workspace.pane_events
        events.status_changed.connect(self._status_changed)
        events.closed.connect(self._forget)

    def earlier_folder(self, pane: Pane, line: int) -> str | None:
        """The folder in which that line was printed, if the pane has left it since."""
        for anchor, folder in self._left.get(pane, ()):
            if (point := anchor.point) and line < point.line:
                return folder
        return None

    def _status_changed(self, pane: Pane) -> None:
        if pane.cwd != self._current.get(pane):
            # The status changes before the output that tells of it is on the screen.
            asyncio.get_running_loop().call_soon(self._note_folder, pane)

    def _note_folder(self, pane: Pane) -> None:
        before, now = self._current.get(pane), pane.cwd
        if pane.closed or not now or now == before or pane.emulator.modes.alternate_screen:
            return
        self._current[pane], emulator = now, pane.emulator
        if before:
            # What `cd app && make` prints belongs to the new folder, though it is noticed later.
            output = emulator.last_output_span()
            point = output[0] if output else Point(emulator.history_size + emulator.cursor.y, 0)
            left = self._left.setdefault(pane, deque())
            left.append((emulator.anchor(point), before))
            if len(left) > MOST_FOLDERS:
                left.popleft()[0].release()

    def _forget(self, pane: Pane) -> None:
        self._current.pop(pane, None)
        for anchor, _ in self._left.pop(pane, ()):
            anchor.release()
