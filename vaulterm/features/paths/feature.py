"""Which folder a pane was in when it printed each line."""

import asyncio
from collections import deque
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.terminal.emulator import Anchor, Point
from vaulterm.workspace.app import Feature
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import folder_may_lag

MAX_FOLDERS = 20  # remembered for each pane
MAX_ROWS = 1000  # searched for the command that changed the folder
_CD = r"(?:cd|pushd|popd|z)(?![^ ;])"
_CD_AT_PROMPT = regex(rf"[$#%>❯➜] (?:[^;&]{{0,80}} )?{_CD}")
_CD_AT_END = regex(rf"[;&] *{_CD}[^;&]*$")


class EarlierFolder(NamedTuple):
    """A folder that a pane has left."""

    folder: str
    last_line: int  # of those printed there
    doubtful_lines: int  # after that, which an alias may have printed before its `cd`


class FolderHistory:
    """Marks where in its scrollback a pane left each folder."""

    def __init__(self, pane: Pane) -> None:
        self._pane = pane
        self._current: str | None = None
        # Each has the anchor and the text of its last line, since line numbers shift.
        self._left: deque[tuple[Anchor, str, EarlierFolder]] = deque()
        self._unseen_since: Anchor | None = None  # the first line whose outcome is not yet seen

    def earlier_folders(self) -> list[EarlierFolder]:
        """The folders that the pane has left, oldest first, and one that it may be leaving."""
        may_leave = self._unseen_since and not self._pane.emulator.modes.alternate_screen
        leaving = self._find_end(self._current) if may_leave and self._current else None
        return [*self._marked_folders(), leaving] if leaving else self._marked_folders()

    def _marked_folders(self) -> list[EarlierFolder]:
        emulator, found = self._pane.emulator, []
        columns, rows = emulator.size
        for anchor, text, earlier in self._left:
            if point := anchor.point:
                # An anchor outlasts `clear`, after which a screenful above it may be newer.
                now = emulator.text_between(point, Point(point.line + rows, columns - 1))
                last_line = point.line if now.startswith(text) else point.line - rows
                found.append(earlier._replace(last_line=last_line))
        return found

    def on_status_changed(self) -> None:
        pane = self._pane
        report, sensor = pane.report, pane.sensor
        typed_since_report = report and sensor and report.asked_at < sensor.typed_at
        if pane.cwd != self._current:
            # The status changes before the output that tells of it is on the screen.
            asyncio.get_running_loop().call_soon(self._on_folder_changed)
        elif not (folder_may_lag(pane) or typed_since_report):
            self._clear_unseen()
        elif not self._unseen_since:
            self._unseen_since = pane.emulator.anchor(pane.emulator.cursor_point)

    def close(self) -> None:
        self._clear_unseen()
        for anchor, *_ in self._left:
            anchor.release()

    def _clear_unseen(self) -> None:
        if self._unseen_since:
            self._unseen_since.release()
            self._unseen_since = None

    def _on_folder_changed(self) -> None:
        pane, before = self._pane, self._current
        if pane.closed or pane.cwd in (None, before) or pane.emulator.modes.alternate_screen:
            return
        self._current = pane.cwd
        if before and (left := self._find_end(before)):
            emulator = pane.emulator
            (text,) = emulator.text_at(left.last_line, 1)
            self._left.append((emulator.anchor(Point(left.last_line, 0)), text.rstrip(" "), left))
            if len(self._left) > MAX_FOLDERS:
                self._left.popleft()[0].release()
        self._clear_unseen()
        self.on_status_changed()

    def _find_end(self, folder: str) -> EarlierFolder | None:
        """Where the output of that folder ends, given that the pane has just left it."""
        emulator = self._pane.emulator
        end = emulator.cursor_point.line
        marked = max([-1, *(each.last_line for each in self._marked_folders())])
        first = max(marked + 1, end - MAX_ROWS)
        texts = enumerate(emulator.text_at(first, max(0, end - first)), first)
        rows = {line: text for line, text in texts if text.strip()}
        stop = self._first_line_after_cd(rows, end)
        last = max((line for line in rows if line < stop), default=stop - 1)
        if last <= marked:
            return None
        has_cd = _CD_AT_PROMPT.search(rows.get(last, ""))
        return EarlierFolder(folder, last, 0 if has_cd else end - last)

    def _first_line_after_cd(self, rows: dict[int, str], end: int) -> int:
        """What `cd app && make` prints belongs to the new folder, though it is noticed later."""
        sensor = self._pane.sensor
        entered = sensor and sensor.answered_at and sensor.answered_at.point
        if entered and _CD_AT_END.search(rows.get(entered.line, "")):
            return end
        # Shell integration marks the output, but the marks lag a line that was just entered.
        output = self._pane.emulator.last_output_span()
        if output and not (entered and output[1].line < entered.line):
            return output[0].line
        unseen = self._unseen_since and self._unseen_since.point
        if not (entered and unseen):
            return end  # the last line was seen at work in the old folder
        first = min(unseen.line, entered.line)
        cds = [line for line, text in rows.items() if line >= first and _CD_AT_PROMPT.search(text)]
        # An alias or a function hides its `cd`, which nearly always comes before its output.
        return cds[-1] + 1 if cds else entered.line


class PathsFeature(Feature):
    def start(self) -> None:
        self.histories: dict[Pane, FolderHistory] = {}
        events = self.app.workspace.pane_events
        events.status_changed.connect(self._on_status_changed)
        events.closed.connect(self._on_closed)

    def _on_status_changed(self, pane: Pane) -> None:
        if pane not in self.histories:
            self.histories[pane] = FolderHistory(pane)
        self.histories[pane].on_status_changed()

    def _on_closed(self, pane: Pane) -> None:
        if history := self.histories.pop(pane, None):
            history.close()
