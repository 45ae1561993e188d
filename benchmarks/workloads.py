"""The output that the benchmarks push through a terminal. Seeded, so every run gets the same."""

import random
from collections.abc import Callable
from functools import cache

COLUMNS, ROWS, SCROLLBACK = 200, 50, 10_000
PANE_ROWS = ROWS - 4  # fits inside either client's chrome
SAMPLE_BYTES = 1024 * 1024
FLOODS = ("plain", "colour", "wide", "cursor")


@cache
def sample(name: str) -> bytes:
    """A megabyte of one of FLOODS, or of "named": text in the 16 colours that a scheme replaces."""
    choose = random.Random(1)

    def word(letters: str = "abcdefghijklmnopqrstuvwxyz") -> str:
        return "".join(choose.choices(letters, k=choose.randint(2, 9)))

    def line(piece: Callable[[], str]) -> str:
        return " ".join(piece() for _ in range(choose.randint(6, 18))) + "\r\n"

    def move() -> str:
        return f"\x1b[{choose.randint(1, PANE_ROWS - 2)};{choose.randint(1, COLUMNS - 10)}H"

    makers: dict[str, Callable[[], str]] = {
        "plain": lambda: line(word),
        "colour": lambda: line(lambda: f"\x1b[38;5;{choose.randrange(256)}m{word()}\x1b[0m"),
        "named": lambda: line(lambda: f"\x1b[{choose.randint(30, 37)}m{word()}\x1b[0m"),
        "wide": lambda: line(lambda: word("日本語の端末漢字한글🙂")),
        "cursor": lambda: move() + word(),
    }
    data = bytearray()
    while len(data) < SAMPLE_BYTES:
        data += makers[name]().encode()
    if name == "cursor":
        data += f"\x1b[{PANE_ROWS - 1}H".encode()  # so that a prompt overwrites none of it
    return bytes(data)
