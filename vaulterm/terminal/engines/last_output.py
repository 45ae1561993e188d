"""Where the last command's output is, from the shell's reports (OSC 133)."""

from vaulterm.terminal.emulator import Anchor, Emulator, Point


class LastOutput:
    """Follows the shell's reports, to know where the last command's output lies."""

    def __init__(self) -> None:
        self._start: Anchor | None = None
        self._end: Anchor | None = None

    def mark(self, kind: str, emulator: Emulator, cursor: Point) -> None:
        """Note a mark: C starts the output, and the first D or A after it is its end."""
        if kind == "C":
            self.forget()
            self._start = emulator.anchor(cursor)
        elif kind in ("A", "D") and self._start and not self._end:
            self._end = emulator.anchor(cursor)

    def forget(self) -> None:
        for anchor in (self._start, self._end):
            if anchor:
                anchor.release()
        self._start = self._end = None

    def text(self, emulator: Emulator, cursor: Point) -> str | None:
        end = self._end.point if self._end else cursor
        if self._start is None or end is None:
            return None
        start = self._start.point or Point(0, 0)
        if end <= start:
            return ""
        last_column = emulator.size[0] - 1
        if end.column == 0:
            end = Point(end.line - 1, last_column)
        elif end.column < last_column:  # in the last column the cursor rests on what it printed
            end = Point(end.line, end.column - 1)
        return emulator.text_between(start, end)
