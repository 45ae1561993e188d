"""Drawing a screen anew after missed output, with the scrollback left as it is."""

from vaulterm.terminal.emulator import Anchor, Emulator, Point
from vaulterm.terminal.rows.cells import RESET

SCROLLBACK_ROWS = 300
LOST = "\x1b[0;2m── some output was missed here ──\x1b[m"

_ERASE = b"\x1b[m\x1b[H\x1b[J"  # unlike ED 2, this sends nothing to the scrollback


class Gap:
    """Holds what a terminal last showed for certain, while passing screens take its place."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._last_screen: str | None = None
        self._shell_start: Anchor | None = None

    def shell_began(self) -> None:
        """What stands above the cursor is not this shell's, so no redraw will bring it back."""
        emulator, self._last_screen = self._emulator, None
        if self._shell_start:
            self._shell_start.release()
        self._shell_start = emulator.anchor(Point(emulator.history_size + emulator.cursor.y, 0))

    def clear(self) -> list[str]:
        """Blank the screen for the next one, and give the scrollback's last rows."""
        emulator = self._emulator
        emulator.reset_modes()
        if self._last_screen is None:
            self._save_screen()
        emulator.feed(_ERASE)
        first = max(emulator.history_size - SCROLLBACK_ROWS, 0)
        return emulator.text_at(first, emulator.history_size - first)

    def close(self, *, lost: bool) -> None:
        """The missed lines come next. If they do not reach back to the last screen, it stays."""
        last_screen, self._last_screen = self._last_screen, None
        if lost and (last_screen or self._emulator.history_size):
            self._emulator.feed(f"{last_screen}{LOST}\r\n".encode())

    def before_resize(self) -> None:
        """A passing screen must not be pushed into the scrollback."""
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
