"""Reading another program's JSON, in which any value may be missing or of another type."""

import json
from typing import Any


def parse_or_none(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def value_at(value: object, kind: type[Any], *keys: str) -> Any:
    """The value that the keys lead to if it has type `kind`, or else an empty one of that type."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()
