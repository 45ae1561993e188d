"""Running one test on both terminal engines."""

import pytest

from tests.support.programs import in_ci
from vaulterm.terminal.emulator import Point
from vaulterm.terminal.engines.loading import EngineUnavailable, create_emulator, load_engine
from vaulterm.terminal.rows.logical_lines import pieces_backwards


def last_output(emulator):
    span = emulator.last_output_span()
    return span and (emulator.text_between(*span) if span[0] <= span[1] else "")


both_engines = pytest.mark.parametrize("engine", ["ghostty", "pyte"])


def require_engine(engine):
    try:
        load_engine(engine)
    except EngineUnavailable as error:
        (pytest.fail if in_ci() else pytest.skip)(str(error))


def terminal(engine, output="", columns=10, rows=4, scrollback=1000):
    """An emulator that has been fed `output`."""
    require_engine(engine)
    emulator = create_emulator(engine, columns, rows, scrollback)
    emulator.feed(output.encode())
    return emulator


def tail_text(emulator, lines):
    """The last lines, with wrapped ones joined."""
    columns, rows = emulator.size
    span = Point(0, 0), Point(emulator.history_size + rows - 1, columns - 1)
    return "".join(reversed(list(pieces_backwards(emulator, span, lines))))
