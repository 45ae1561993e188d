"""Which folder a pane was in when it printed each line."""

import asyncio
from collections import deque

from vaulterm.base.patterns import regex
from vaulterm.terminal.emulator import Anchor, Point
from vaulterm.workspace.app import Feature
from vaulterm.workspace.pane.pane import Pane

MOST_FOLDERS = 20  # remembered for each pane
MOST_ROWS = 1000  # searched for the command that changed the folder
_CD_AT_PROMPT = regex(r"[$#%>❯➜] (?:[^;&]{0,80} )?(?:cd|pushd|popd|z)(?![^ ;])")


class PathsFeature(Feature):
    """Notes where in its scrollback a pane left a folder, since printed paths start from there."""

    def start(self) -> None:
        self._current: dict[Pane, str] = {}
        self._left: dict[Pane, deque[tuple[Anchor, str, str]]] = {}  # a row, its text, the folder
        events = self.app.workspace.pane_events
        events.status_changed.connect(self._status_changed)
        events.closed.connect(self._forget)

    def earlier_folders(self, pane: Pane) -> list[tuple[int, str]]:
        """The folders that the pane has left, oldest first, each after its last line."""
        emulator, found = pane.emulator, []
        columns, rows = emulator.size
        for anchor, text, folder in self._left.get(pane, ()):
            if point := anchor.point:
                # An anchor outlasts `clear`, after which a screenful above it may be newer.
                now = emulator.text_between(point, Point(point.line + rows, columns - 1))
                found.append((point.line - (0 if now.startswith(text) else rows), folder))
        return found

    def _status_changed(self, pane: Pane) -> None:
        if pane.cwd != self._current.get(pane):
            # The status changes before the output that tells of it is on the screen.
            asyncio.get_running_loop().call_soon(self._note_folder, pane)

    def _note_folder(self, pane: Pane) -> None:
        before, now = self._current.get(pane), pane.cwd
        if pane.closed or not now or now == before or pane.emulator.modes.alternate_screen:
            return
        self._current[pane], emulator = now, pane.emulator
        if not before:
            return
        first = max([0, *(line + 1 for line, _ in self.earlier_folders(pane))])
        output = emulator.last_output_span()
        stop = (output[0] if output else emulator.cursor_point).line
        first = max(first, stop - MOST_ROWS)
        rows = enumerate(emulator.text_at(first, max(0, stop - first)), first)
        written = [(line, text.rstrip(" ")) for line, text in rows if text.strip()]
        # What `cd app && make` prints belongs to the new folder, though it is noticed later.
        commands = [] if output else [row for row in written if _CD_AT_PROMPT.search(row[1])]
        for line, text in (commands or written)[-1:]:
            left = self._left.setdefault(pane, deque())
            left.append((emulator.anchor(Point(line, 0)), text, before))
            if len(left) > MOST_FOLDERS:
                left.popleft()[0].release()

    def _forget(self, pane: Pane) -> None:
        self._current.pop(pane, None)
        for anchor, *_ in self._left.pop(pane, ()):
            anchor.release()
