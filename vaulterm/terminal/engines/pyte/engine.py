"""The Emulator on pyte."""

from collections.abc import Sequence

from pyte.modes import LNM

from vaulterm.terminal.emulator import FLAG_MODES, Anchor, Cursor, Emulator, Feedback, Point, Row
from vaulterm.terminal.engines.pyte.grid import LineAnchor
from vaulterm.terminal.engines.pyte.line import CellLine, CellStyle
from vaulterm.terminal.engines.pyte.parser import Parser
from vaulterm.terminal.engines.pyte.screen import PyteScreen
from vaulterm.terminal.engines.pyte.sequences import QueryResponder, SequenceRunner
from vaulterm.terminal.engines.shared import cached_modes, fit_size
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS


class PyteEmulator(Emulator):
    """The engine that runs anywhere: our own parser and grid, on pyte's screen."""

    def __init__(self, columns: int, rows: int, scrollback: int) -> None:
        self.colours = DEFAULT_COLOURS
        self._screen = PyteScreen(*fit_size(columns, rows), scrollback)
        self._queries = QueryResponder(self._screen, self)
        sequences = SequenceRunner(self._screen, self._queries, self._record_mark, self._soft_reset)
        self._parser = Parser(self._screen.draw, sequences.interpret)
        self._reset_parser = Parser(self._screen.draw, sequences.interpret)
        self._read_state()

    def _read_state(self) -> None:
        screen = self._screen
        x = min(screen.cursor.x, screen.columns - 1)
        self.size = screen.columns, screen.lines
        self.cursor = Cursor(x, screen.cursor.y, screen.has_mode(25), screen.requests.cursor_shape)
        self.history_size = len(screen.grid.history)
        self.synchronizing = screen.has_mode(2026)
        self.modes = cached_modes(
            *map(screen.has_mode, FLAG_MODES),
            LNM in screen.mode,
            screen.on_alternate_screen,
            screen.active_buffer.keyboard[-1],
            screen.requests.mouse,
            screen.requests.mouse_format,
            screen.requests.modify_other_keys,
        )

    def feed(self, data: bytes) -> Feedback:
        allocated_before = CellStyle.bytes_allocated
        self._parser.feed(data)
        self._screen.count_style_bytes(CellStyle.bytes_allocated - allocated_before)
        self._read_state()
        return self._queries.take()

    def _soft_reset(self) -> None:
        """Reset through a second parser, since the main one is in the middle of a read."""
        self._reset_parser.feed(self._soft_reset_sequence())

    def resize(self, columns: int, rows: int) -> None:
        columns, rows = fit_size(columns, rows)
        if (columns, rows) != self.size:
            self._screen.resize(rows, columns)
            self._read_state()

    def screen_rows(self) -> Sequence[Row]:
        return tuple([line.row(self._screen.columns) for line in self._screen.grid.lines])

    def _lines(self, first_line: int, count: int) -> list[CellLine]:
        return list(map(self._screen.grid.line, self._existing_lines(first_line, count)))

    def rows_at(self, first_line: int, count: int) -> Sequence[Row]:
        return [line.row(self._screen.columns) for line in self._lines(first_line, count)]

    def text_at(self, first_line: int, count: int) -> list[str]:
        return [line.plain(0, len(line.text)) for line in self._lines(first_line, count)]

    def _joined_text(self, start: Point, end: Point) -> str:
        parts: list[str] = []
        lines = self._lines(start.line, end.line - start.line + 1)
        for number, line in enumerate(lines, start.line):
            first = start.column if number == start.line else 0
            stop = end.column + 1 if number == end.line else len(line.text)
            parts += (line.plain(first, stop), "" if line.wrapped else "\n")
        return "".join(parts)

    def is_wrapped(self, line: int) -> bool:
        return any(found.wrapped for found in self._lines(line, 1))

    def prompt_lines(self, first_line: int, count: int) -> list[int]:
        numbers = self._existing_lines(first_line, count)
        return [number for number in numbers if self._screen.grid.line(number).is_prompt]

    def anchor(self, point: Point) -> Anchor:
        line, column = self._nearest_cell(point)
        return LineAnchor(self._screen.grid, self._screen.grid.line(line), column)

    def compact(self, seconds: float = 0) -> bool:
        self._parser.clear_cache()
        return True

    def close(self) -> None:
        self._release_output_anchors()
        self._screen.reset()
        self._read_state()
        self.compact()
