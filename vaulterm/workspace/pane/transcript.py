"""All of a pane's text, read a piece at a time so that typing goes on meanwhile."""

import asyncio

from vaulterm.terminal.emulator import Point
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

ROWS_AT_A_TIME = 500


async def whole_text(pane: Pane) -> str:
    """With wrapped lines joined. Output that comes meanwhile is left out, or it might never end."""
    emulator, pieces, first = pane.emulator, [], 0
    left = emulator.history_size + emulator.size[1]
    while True:
        columns, rows = emulator.size
        end = min(first + left, emulator.history_size + rows)
        last = min(first + ROWS_AT_A_TIME, end) - 1
        # Trailing blanks are dropped, so a piece ends where a line with text does.
        while last + 1 < end and (emulator.is_wrapped(last) or not _has_text(pane, last)):
            last += 1
        pieces.append(emulator.text_between(Point(first, 0), Point(last, columns - 1)))
        if last + 1 >= end:
            return "\n".join(pieces).rstrip("\n") + "\n"
        left -= last + 1 - first
        anchor = emulator.anchor(Point(last + 1, 0))
        try:
            await asyncio.sleep(0)
            point = None if pane.closed else anchor.point
        finally:
            if not pane.closed:
                anchor.release()
        if point is None:
            raise CommandError("The pane's text changed too fast to be saved. Try again.")
        first = point.line


def _has_text(pane: Pane, line: int) -> bool:
    return any(text.strip() for text in pane.emulator.text_at(line, 1))
