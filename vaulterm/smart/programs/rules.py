"""The shape of the entries in programs.toml and agents.toml, and the checks on them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeAlias, TypeVar

from vaulterm.base.text import clean

Pattern: TypeAlias = re.Pattern[str] | None
Words: TypeAlias = tuple[str, ...]

KINDS = (
    *("agent", "editor", "server", "build", "container"),
    *("monitor", "database", "remote", "shell", "other"),
)


@dataclass(frozen=True, slots=True)
class ProgramRule:
    key: str
    name: str = ""
    commands: Words = ()
    kind: str = "other"
    icon: str = ""
    interactive: bool = False
    pager: bool = False
    hosts_shell: bool = False
    interpreter: bool = False
    subcommand: bool = False
    groups: Words = ()
    value_options: Words = ()
    flag: Pattern = None
    serves: Pattern = None
    title: Pattern = None


@dataclass(frozen=True, slots=True)
class WrapperRule:
    key: str
    commands: Words = ()
    value_options: Words = ()
    script_options: Words = ()
    operands: int = 0


@dataclass(frozen=True, slots=True)
class AgentRule:
    key: str
    name: str = ""
    commands: Words = ()
    not_with: Words = ()
    icon: str = ""
    path: Pattern = None
    apps: Words = ()
    title: Pattern = None
    title_working: Pattern = None
    title_asking: Pattern = None
    title_resting: Pattern = None
    spins_at_start: bool = False
    screen_working: Pattern = None
    screen_prompt: Pattern = None
    screen_retrying: Pattern = None
    screen_failed: Pattern = None
    input_top: Pattern = None
    question: Pattern = None
    dialog_top: Pattern = None
    cut: Pattern = None
    cuts_silently: bool = False
    text_choice: Pattern = None
    footer: Pattern = None
    pick: str = "digit"
    arrows_footer: Pattern = None
    buttons: Words = ()
    button_keys: Words = ()
    message_asking: Pattern = None
    message_reminder: Pattern = None
    message_failed: Pattern = None
    resume: Words = ()
    resume_last: Words = ()


Rule = TypeVar("Rule", ProgramRule, WrapperRule, AgentRule)

_CHOICES = {"kind": KINDS, "pick": ("digit", "digit-enter", "arrows")}
_EXPECTED = {bool: "true or false", int: "a whole number", str: "text"}


def checked_values(shape: type[Rule], entry: object) -> dict[str, Any]:
    """An entry's values, ready for `shape`. ValueError says which key is wrong, and how."""
    if not isinstance(entry, Mapping):
        raise ValueError("must be a table")
    defaults = {field.name: field.default for field in fields(shape) if field.name != "key"}
    for key in entry.keys() - defaults.keys():
        raise ValueError(f"has an unknown key {key!r}; the keys are {', '.join(defaults)}")
    return {key: _checked(key, value, defaults[key]) for key, value in entry.items()}


def _checked(key: str, value: object, default: object) -> object:
    if isinstance(default, tuple):
        if not isinstance(value, list) or not all(isinstance(v, str) and v for v in value):
            raise ValueError(f"{key} must be a list of words")
        return tuple(value)
    expected = str if default is None else type(default)
    if type(value) is not expected:
        raise ValueError(f"{key} must be {_EXPECTED[expected]}")
    if key in _CHOICES and value not in _CHOICES[key]:
        raise ValueError(f"{key} must be one of {', '.join(_CHOICES[key])}")
    if not isinstance(value, str):
        return value
    if default is not None:
        return clean(value)
    try:
        return re.compile(value) if value else None
    except re.error as error:
        raise ValueError(f"{key} is not a regular expression: {error}") from None


def matches(pattern: Pattern, text: str) -> bool:
    return pattern is not None and pattern.search(text) is not None
