"""Redrawing a kept shell's screen after missed output, without changing the scrollback."""

from collections.abc import Container

from vaulterm.terminal.emulator import Anchor, Emulator, Point
from vaulterm.terminal.rows.cells import RESET

SCROLLBACK_ROWS = 300
LOST_OUTPUT_NOTICE = "\x1b[0;2m── some output was missed here ──\x1b[m"

_ERASE = b"\x1b[m\x1b[H\x1b[J"  # unlike ED 2, this sends nothing to the scrollback


class SavedScreen:
    """A copy of the primary screen, to be put back if a redraw shows the same text."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._size, self._cursor = emulator.size, emulator.cursor
        top = emulator.history_size
        self._top = emulator.anchor(Point(top, 0))
        self._text = self._text_without_spaces(top)
        self._with_scrollback = self._text_without_spaces(max(top - SCROLLBACK_ROWS, 0))
        self._drawing = "".join(
            row + RESET + ("" if emulator.is_wrapped(top + y) else f"\x1b[{y + 2}H")
            for y, row in enumerate(emulator.rows_at(top, self._size[1]))
        )

    def restore_if_unchanged(self) -> bool:
        """Returns whether it did. The redraw may differ in spacing, or start further back."""
        emulator, top = self._emulator, self._top.point
        text = self._text_without_spaces(emulator.history_size)
        same_place = top is not None and top.line == emulator.history_size
        same_layout = self._size == emulator.size and self._cursor.x == emulator.cursor.x
        same_text = text.endswith(self._text) and self._with_scrollback.endswith(text)
        if unchanged := same_place and same_layout and same_text:
            x, y = self._cursor[:2]
            emulator.feed(_ERASE + f"{self._drawing}\x1b[{y + 1};{x + 1}H".encode())
        return unchanged

    def release(self) -> None:
        self._top.release()

    def _text_without_spaces(self, line: int) -> str:
        rows = self._emulator.text_at(line, self._emulator.line_count - line)
        return "".join("".join(rows).split())


class OutputGap:
    """Saves the screen from before missed output, while temporary redraws take its place."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._last_screen: str | None = None
        self._shell_start: Anchor | None = None

    def on_shell_started(self) -> None:
        """Record where a new shell starts. No redraw has the rows above, which are not its own."""
        self._last_screen = None
        if self._shell_start:
            self._shell_start.release()
        self._shell_start = self._emulator.anchor(Point(self._emulator.cursor_point.line, 0))

    def clear(self, left_out: Container[int] = ()) -> list[str]:
        """Blank the screen for a redraw. Returns the last rows of scrollback, less `left_out`."""
        emulator = self._emulator
        emulator.reset_modes()
        if self._last_screen is None:
            self._save_screen()
        emulator.feed(_ERASE)
        first = max(emulator.history_size - SCROLLBACK_ROWS, 0)
        rows = enumerate(emulator.text_at(first, emulator.history_size - first), first)
        return [row for line, row in rows if line not in left_out]

    def close(self, *, lost: bool) -> None:
        """End the gap before the missed lines are fed. If some were `lost`, keep its screen."""
        last_screen, self._last_screen = self._last_screen, None
        if lost and (last_screen or self._emulator.history_size):
            self._emulator.feed(f"{last_screen}{LOST_OUTPUT_NOTICE}\r\n".encode())

    def before_resize(self) -> None:
        """Clear a temporary redraw, which a resize would push into the scrollback."""
        if self._last_screen is not None:
            self.clear()

    def _save_screen(self) -> None:
        emulator, height = self._emulator, self._emulator.size[1]
        if self._shell_start:
            if (start := self._shell_start.point) and start.line > emulator.history_size:
                emulator.feed(b"\x1b[%dH" % height + b"\n" * (start.line - emulator.history_size))
            self._shell_start.release()
            self._shell_start = None
        top = emulator.history_size
        rows = enumerate(emulator.rows_at(top, height), top)
        text = "".join(row + RESET + ("" if emulator.is_wrapped(n) else "\r\n") for n, row in rows)
        while text.endswith(f"\n{RESET}\r\n") or text == f"{RESET}\r\n":
            text = text.removesuffix(f"{RESET}\r\n")
        self._last_screen = text
