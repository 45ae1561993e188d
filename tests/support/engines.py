"""Running one test on both terminal engines."""

import pytest

from tests.support.programs import in_ci
from vaulterm.terminal.engines.loading import EngineUnavailable, create_emulator, load_engine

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
