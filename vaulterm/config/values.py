"""Checks that turn what a file or a form holds into typed values.

A YAML scalar arrives as text, and the key decides what it means: `no` is false under
`keep_session` and a name under `hosts`.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

from vaulterm.base.text import UNSAFE, escaped
from vaulterm.config.models import ConfigError

T = TypeVar("T")
KeyPath: TypeAlias = tuple[str | int, ...]
Validator: TypeAlias = Callable[[object], Any]

FILE_VERSION = 1
MAX_NAME_LENGTH = 255
MAX_TEXT_LENGTH = 64 * 1024

_SWITCH_WORDS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}
# Editors put these marks into Arabic and Hebrew names. They are left out when a name is shown.
_DIRECTION_MARKS = {"\u061c", "\u200e", "\u200f"}


class BadValue(ConfigError):
    """A value that its key cannot take. `path` leads to it."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path: KeyPath = path
        steps = "".join(f"[{s + 1}]" if isinstance(s, int) else f".{escaped(s)}" for s in path)
        super().__init__(f"{steps[1:]}: {problem}" if path else problem[0].upper() + problem[1:])


def describe(value: object) -> str:
    if isinstance(value, Mapping):
        return "a set of keys"
    if isinstance(value, list | tuple):
        return "a list"
    return "nothing" if value is None else f'"{escaped(str(value))}"'


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to append, naming the nearest known word, or nothing."""
    import difflib

    by_spelling = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(word[:MAX_NAME_LENGTH].lower(), by_spelling, n=1)
    return f' Did you mean "{by_spelling[close[0]]}"?' if close else ""


def at(key: str | int, check: Callable[[object], T], value: object) -> T:
    """Check the value of a key or an index, which then begins the path of any error."""
    try:
        return check(value)
    except BadValue as error:
        raise BadValue(error.problem, key, *error.path) from None


def text(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise BadValue(f"expected text, found {describe(value)}. Put the text in quotes.")
    result = str(value).lower() if isinstance(value, bool) else str(value)
    if len(result) > MAX_TEXT_LENGTH:
        raise BadValue(f"the text is longer than {MAX_TEXT_LENGTH} characters.")
    if re.search("[\0\ud800-\udfff]", result):
        raise BadValue("the text holds a NUL or a broken character.")
    return result


def line(value: object) -> str:
    result = text(value).strip()
    if set(UNSAFE.findall(result)) - _DIRECTION_MARKS:
        raise BadValue(f"{describe(result)} must be one line, without control characters.")
    if result[:1] in ("“", "‘", "„"):
        raise BadValue(f"{result} has typographic quotes. Use straight ones, or none.")
    return result


def name(value: object) -> str:
    result = unicodedata.normalize("NFC", line(value))
    if not 0 < len(result) <= MAX_NAME_LENGTH:
        raise BadValue(f"expected a name of 1 to {MAX_NAME_LENGTH} characters.")
    return result


def switch(value: object) -> bool:
    result = _SWITCH_WORDS.get(str(value).strip().lower())
    if result is None:
        raise BadValue(f"expected true or false, found {describe(value)}.")
    return result


def whole_number(low: int, high: int, what: str = "a whole number") -> Callable[[object], int]:
    def check(value: object) -> int:
        digits = str(value).strip().replace("_", "")
        if not (re.fullmatch("[0-9]{1,12}", digits) and low <= int(digits) <= high):
            raise BadValue(f"expected {what} from {low} to {high}, found {describe(value)}.")
        return int(digits)

    return check


port = whole_number(1, 65535, "a port number")


def one_of(*choices: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        word = str(value).strip().lower()
        if word not in choices:
            listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
            found = describe(value)
            raise BadValue(f"expected {listed}, found {found}.{suggestion(word, choices)}")
        return word

    return check


def version(value: object) -> int:
    number = whole_number(1, 1_000_000)(str(value).removesuffix(".0"))
    if number > FILE_VERSION:
        raise BadValue(
            f"the file is version {number}, and this Vaulterm reads version {FILE_VERSION}. "
            "Upgrade Vaulterm."
        )
    return number


def list_of(check: Callable[[object], T]) -> Callable[[object], list[T]]:
    """A check for a list. A lone value counts as a list of one."""

    def check_list(value: object) -> list[T]:
        items = value if isinstance(value, list | tuple) else [value]
        return [at(index, check, item) for index, item in enumerate(items)]

    return check_list


def _check_mapping(value: object) -> Mapping[Any, object]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise BadValue(f'expected "key: value" entries, found {describe(value)}.')
    return value


def named(
    check: Callable[[object], T], check_name: Callable[[object], str] = name
) -> Callable[[object], dict[str, T]]:
    """A check for a mapping whose keys the user chooses."""

    def check_entries(value: object) -> dict[str, T]:
        entries: dict[str, T] = {}
        for key, item in _check_mapping(value).items():
            entry_name = at(str(key), check_name, key)
            if entry_name in entries:
                raise BadValue("this name is used twice.", str(key))
            entries[entry_name] = at(str(key), check, item)
        return entries

    return check_entries


def optional(check: Callable[[object], T]) -> Callable[[object], T | None]:
    return lambda value: None if value is None else check(value)


def record(checks: Mapping[str, Validator]) -> Callable[[object], dict[str, Any]]:
    """A check for a mapping with fixed keys. A key without a value counts as absent."""

    def check_record(value: object) -> dict[str, Any]:
        result = {}
        for key, item in _check_mapping(value).items():
            if key not in checks:
                raise BadValue(f"unknown key.{_unknown_key_advice(key, checks)}", key)
            if item is not None:
                result[key] = at(key, checks[key], item)
        return result

    return check_record


def _unknown_key_advice(key: str, known: Mapping[str, Validator]) -> str:
    if key.lower() in ("password", "passphrase"):
        return " Secrets are never kept in files: Vaulterm asks, and can use the OS keyring."
    if key.lower() in ("host", "hostname", "ip") and "address" in known:
        return ' Did you mean "address"?'
    outer, _, inner = key.partition(".")
    if inner and outer in known:
        return f' A dot means nesting: write "{outer}:", and "{escaped(inner)}:" indented below it.'
    return suggestion(key, known) or f" The keys here are {', '.join(known)}."


def document(checks: Mapping[str, Validator]) -> Callable[[object], dict[str, Any]]:
    """A check for a whole file. Keys that begin with `x-` are ignored, as a place for anchors."""
    check_record = record({"version": version, **checks})

    def check_document(value: object) -> dict[str, Any]:
        keys = _check_mapping(value)
        # The version comes first, because a newer one explains any unknown key.
        at("version", optional(version), keys.get("version"))
        return check_record({key: item for key, item in keys.items() if not key.startswith("x-")})

    return check_document
