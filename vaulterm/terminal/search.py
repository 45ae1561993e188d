"""Finding text and prompts in the scrollback, a slice at a time."""

import re
from collections.abc import Callable, Generator
from typing import TypeAlias

from vaulterm.terminal.emulator import Emulator, Point
from vaulterm.terminal.rows.logical_lines import LogicalLines

MAX_SEARCH_LENGTH = 1000
TEXT_SLICE_CELLS = 100_000
PROMPT_SLICE_ROWS = 200

# A search yields between slices, when the terminal may change, and returns what it found.
IncrementalSearch: TypeAlias = Generator[None, None, Point | None]


class SearchText:
    """Literal text to find. Case matters only if it has a capital."""

    def __init__(self, text: str) -> None:
        self.text = text = text[:MAX_SEARCH_LENGTH]
        self.pattern = re.compile(re.escape(text), re.IGNORECASE if text == text.lower() else 0)

    def rows_spanned(self, columns: int) -> int:
        return len(self.text) * 2 // columns + 1


def find_text(
    emulator: Emulator, needle: SearchText, origin: Point, *, backwards: bool
) -> IncrementalSearch:
    """Find the nearest match from `origin`, wrapping round at either end."""

    def find(first: int, stop: int, beyond: Point | None) -> Point | None:
        read_stop = stop + needle.rows_spanned(emulator.size[0])
        # Asking which rows wrap is slow, so search first as if all did.
        if not needle.pattern.search("".join(emulator.text_at(first, read_stop - first))):
            return None
        lines = LogicalLines(emulator, first, read_stop)
        start, end = 0, lines.start_of(stop)
        if beyond:
            index = lines.index_of(beyond)
            start, end = (0, index) if backwards else (index + 1, end)
        greed = "*" if backwards else "*?"
        nearest = re.compile(f"(?s:.{greed})({needle.pattern.pattern})", needle.pattern.flags)
        found = nearest.match(lines.text, start, end + len(needle.text) - 1)
        return lines.point_of(found.start(1)) if found else None

    rows = max(TEXT_SLICE_CELLS // emulator.size[0], 1)
    return _search_slices(emulator, find, origin, -rows if backwards else rows, wrap=True)


def find_prompt(emulator: Emulator, origin: Point, *, backwards: bool) -> IncrementalSearch:
    def find(first: int, stop: int, beyond: Point | None) -> Point | None:
        prompts = emulator.prompt_lines(first, stop - first)
        lines = [line for line in prompts if not beyond or line != beyond.line]
        return Point(lines[-1 if backwards else 0], 0) if lines else None

    step = -PROMPT_SLICE_ROWS if backwards else PROMPT_SLICE_ROWS
    return _search_slices(emulator, find, origin, step, wrap=False)


def _search_slices(
    emulator: Emulator,
    find: Callable[[int, int, Point | None], Point | None],
    origin: Point,
    step: int,
    *,
    wrap: bool,
) -> IncrementalSearch:
    """Call `find` on each range of lines in turn. The first also gets the cell to look beyond."""
    line = origin.line
    beyond: Point | None = origin
    count = emulator.line_count
    lines_left = count + 1
    while True:
        first, stop = (max(line + step + 1, 0), line + 1) if step < 0 else (line, line + step)
        stop = min(stop, count)
        if found := find(first, stop, beyond):
            return found
        line = first - 1 if step < 0 else stop
        beyond = None
        lines_left -= max(stop - first, 1)
        if lines_left <= 0 or not (wrap or 0 <= line < count):
            return None
        anchor = emulator.anchor(Point(line % count, 0))
        try:
            yield
            count, point = emulator.line_count, anchor.point
        finally:
            anchor.release()
        line = point.line if point else 0  # its line has left the scrollback
