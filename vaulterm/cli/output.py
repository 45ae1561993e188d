"""Printing. Names and text may come from a server, so none of it can steer the terminal."""

import json
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from vaulterm.base.text import clean_lines


def say(text: str = "") -> None:
    print(clean_lines(text), flush=True)


def say_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def say_records(
    records: Sequence[Mapping[str, object]], columns: str, *, as_json: bool, if_empty: str
) -> None:
    fields = columns.split()
    if as_json:
        say_json(records)
    elif records:
        heading = [field.upper() for field in fields]
        say_table([heading, *([record[field] for field in fields] for record in records)])
    else:
        say(if_empty)


def say_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    say("\n".join(line.rstrip() for line in lines))


def _cell(value: object) -> str:
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value)) or None
    return "-" if value is None else clean_lines(str(value)).replace("\n", " ")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in shown)


def say_hooks_outcome(place: str, backup: str | None, *, install: bool, changed: bool) -> None:
    if not changed:
        say(f"Vaulterm's hooks are {'already' if install else 'not'} in {place}.")
        return
    say(
        f"Added Vaulterm's hooks to {place}."
        if install
        else f"Removed Vaulterm's hooks from {place}."
    )
    if backup:
        say(f"The file as it was: {backup}")
    say("Restart Claude Code for this to take effect.")
