"""Printing results and errors. Text may come from a server, so control characters are removed."""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence

from vaulterm.base.text import clean_lines
from vaulterm.base.width import text_width
from vaulterm.client.instances import ClientError, WrongUsage


def is_yes(answer: str | None) -> bool:
    return (answer or "").strip().lower() in ("y", "yes")


def print_text(text: str = "") -> None:
    print(clean_lines(text), flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def print_records(
    records: Sequence[Mapping[str, object]], columns: str, *, as_json: bool, if_empty: str
) -> None:
    fields = columns.split()
    if as_json:
        print_json(records)
    elif records:
        heading = [field.upper() for field in fields]
        print_table([heading, *([record[field] for field in fields] for record in records)])
    else:
        print_text(if_empty)


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[_cell_text(value) for value in row] for row in rows]
    widths = [max(map(text_width, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell + " " * (width - text_width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    print_text("\n".join(line.rstrip() for line in lines))


def _cell_text(value: object) -> str:
    if isinstance(value, list | tuple):
        value = ",".join(map(str, value)) or None
    return "-" if value is None else clean_lines(str(value)).replace("\n", " ")


def report_failure(error: Exception) -> int:
    """Print the error as one sentence, and return the exit status."""
    print(f"vaulterm: {clean_lines(_error_message(error))}", file=sys.stderr)
    return 2 if isinstance(error, WrongUsage) else 1


def _error_message(error: Exception) -> str:
    import traceback

    from vaulterm.config.models import ConfigError

    if isinstance(error, ClientError | ConfigError):
        return str(error)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}."
    if isinstance(error, ImportError):
        return f"The installation is incomplete ({error}). Install Vaulterm again."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    return f"Internal error: {type(error).__name__} at {place}. Please report it."
