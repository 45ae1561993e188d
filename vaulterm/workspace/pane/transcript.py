"""Reads any amount of a pane's text in pieces, so that the event loop is never blocked.

The pane's own output waits until the reading is done, so the text is that of one moment.
"""

import zlib
from collections.abc import Iterator
from time import monotonic

from vaulterm.terminal.emulator import CellRange, Point
from vaulterm.terminal.rows.logical_lines import block_backwards, pieces_backwards
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

TURN_SECONDS = 0.004
MAX_COPY_CHARACTERS = 16_000_000


class Transcript:
    """Text that is held compressed. Iterating gives it in pieces, oldest first."""

    def __init__(self) -> None:
        self.length = 0
        self._newest_first: list[bytes] = []

    def prepend(self, text: str) -> None:
        self.length += len(text)
        self._newest_first.append(zlib.compress(text.encode(errors="replace"), 1))

    def __iter__(self) -> Iterator[str]:
        return (zlib.decompress(piece).decode() for piece in reversed(self._newest_first))


async def read_lines(pane: Pane, lines: int | None = None) -> Transcript:
    """The last lines, or all, with wrapped ones joined and no blank ones at the end."""
    emulator = pane.emulator
    while True:
        everything = Point(0, 0), Point(emulator.line_count - 1, emulator.size[0] - 1)
        if transcript := await _read_pieces(pane, pieces_backwards(emulator, everything, lines)):
            return transcript


async def text_to_copy(pane: Pane, span: CellRange, *, block: bool = False) -> str:
    emulator = pane.emulator
    pieces = block_backwards(emulator, span) if block else pieces_backwards(emulator, span, None)
    transcript = await _read_pieces(pane, pieces)
    if transcript is None:
        raise CommandError("Nothing was copied, because the pane's size changed. Try again.")
    if transcript.length > MAX_COPY_CHARACTERS:
        raise CommandError(
            f"Nothing was copied: the limit is {MAX_COPY_CHARACTERS:,} characters. "
            "“Save Scrollback to a File” has none."
        )
    return "".join(transcript)


async def _read_pieces(pane: Pane, pieces: Iterator[str]) -> Transcript | None:
    """Collect the pieces. None if the rows moved meanwhile, as they do at a resize."""
    emulator, transcript = pane.emulator, Transcript()
    shape = emulator.size, emulator.history_size
    turn_ends = monotonic() + TURN_SECONDS
    with pane.output_queue.held():
        for piece in pieces:
            transcript.prepend(piece)
            if monotonic() < turn_ends:
                continue
            await pane.display.pause_long_read()
            if pane.closed:
                raise CommandError("The pane was closed while its text was being read.")
            if (emulator.size, emulator.history_size) != shape:
                return None
            turn_ends = monotonic() + TURN_SECONDS
    return transcript
