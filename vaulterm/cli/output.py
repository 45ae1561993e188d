"""Printing. Names and text may come from a server, so none of it can steer the terminal."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

UNSAFE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str, *, keep_lines: bool = False) -> str:
    text = UNSAFE.sub("", text.replace("\t", " "))
    return text if keep_lines else text.replace("\n", " ")


def say(text: str = "") -> None:
    print(printable(text, keep_lines=True), flush=True)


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
    return "-" if value is None else printable(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in shown)
