"""Choosing and loading an engine."""

import functools
import logging
from collections.abc import Callable

from vaulterm.terminal.emulator import Emulator

log = logging.getLogger(__name__)


class EngineUnavailable(Exception):
    """The engine that was asked for cannot run here. The message is a sentence for the user."""


def load_engine(engine: str) -> str:
    """Import an engine ahead of its first use, and return the name of the one chosen."""
    return _load(engine)[0]


def create_emulator(engine: str, columns: int, rows: int, scrollback: int) -> Emulator:
    return _load(engine)[1](columns, rows, scrollback)


@functools.cache
def _load(engine: str) -> tuple[str, Callable[[int, int, int], Emulator]]:
    if engine == "pyte":
        from vaulterm.terminal.engines.pyte.engine import PyteEmulator

        return engine, PyteEmulator
    if engine not in ("auto", "ghostty"):
        raise EngineUnavailable(f"There is no engine named {engine!r}: use auto, ghostty or pyte.")
    try:
        from vaulterm.terminal.engines.ghostty.engine import GhosttyEmulator
    except (ImportError, OSError) as error:
        if engine == "ghostty":
            raise EngineUnavailable(
                f"The ghostty engine cannot run here ({error}): set engine to auto or pyte."
            ) from error
        log.info("Using the pyte engine: %s", error)
        return _load("pyte")
    return "ghostty", GhosttyEmulator
