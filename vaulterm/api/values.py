"""The values of a request, checked. Each may come from the query or from the JSON body."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from vaulterm.base.operations import Value
from vaulterm.workspace.errors import UsageError

EXPECTED = {
    str: "a string",
    bool: "true or false",
    int: "a whole number from {} to {}",
    float: "a number from {} to {}",
    list: "a list of strings",
}


def checked(given: Mapping[str, object], declared: Sequence[Value]) -> dict[str, Any]:
    """Those that were given, as their kinds. One with choices becomes a list of them."""
    known = [value.name for value in declared]
    for name in given.keys() - known:
        close = difflib.get_close_matches(name[:40], known, n=1)
        advice = f" Did you mean {close[0]}?" if close else ""
        raise UsageError(f"This route takes no value called {name[:40]!r}.{advice}")
    values = {}
    for value in declared:
        if (raw := given.get(value.name)) is not None:
            converted = _convert(raw, value)
            values[value.name] = _choose(converted, value) if value.choices else converted
        elif value.required:
            raise UsageError(f"{value.name} is missing.")
    return values


def _convert(raw: object, value: Value) -> Any:
    try:
        if value.kind in (int, float):
            within = msgspec.Meta(ge=value.bounds[0], le=value.bounds[1])
            return msgspec.convert(float(str(raw)), Annotated[value.kind, within], strict=False)
        if value.kind is list:
            return [str(each) for each in msgspec.convert(raw, list[str | int])]
        return msgspec.convert(raw, value.kind, strict=False)
    except (msgspec.ValidationError, ValueError):
        expected = EXPECTED[value.kind].format(*value.bounds)
        raise UsageError(f"{value.name} must be {expected}.") from None


def _choose(text: str, value: Value) -> list[str]:
    chosen = [each.strip() for each in text.split(",")]
    for each in chosen:
        if each not in value.choices:
            allowed = ", ".join(value.choices)
            raise UsageError(f"{value.name} is one of {allowed}, not {each[:40]!r}.")
    return chosen
