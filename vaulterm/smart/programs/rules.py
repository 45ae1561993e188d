"""The entries of programs.toml and agents.toml. docs/reference/rules.md explains their keys."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, get_args

import msgspec

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean

Pattern: TypeAlias = re.Pattern[str] | None
Words: TypeAlias = tuple[Annotated[str, msgspec.Meta(min_length=1)], ...]
ProgramKind: TypeAlias = Literal[
    "agent",
    "editor",
    "server",
    "build",
    "container",
    "monitor",
    "database",
    "remote",
    "shell",
    "other",
]

KINDS = get_args(ProgramKind)


class ProgramRule(msgspec.Struct, frozen=True):
    """How to name one program, and what kind it is."""

    key: str
    name: str = ""
    commands: Words = ()
    kind: ProgramKind = "other"
    icon: str = ""
    interactive: bool = False
    pager: bool = False
    hosts_shell: bool = False
    interpreter: bool = False
    minor: bool = False
    never_reads: bool = False
    line_editors: Words = ()
    subcommand: bool = False
    groups: Words = ()
    value_options: Words = ()
    flag: Pattern = None
    serves: Pattern = None
    title: Pattern = None


class WrapperRule(msgspec.Struct, frozen=True):
    """A command that only runs another, as `sudo` does."""

    key: str
    commands: Words = ()
    value_options: Words = ()
    script_options: Words = ()
    operands: int = 0


class PromptRule(msgspec.Struct, frozen=True):
    """What one program's prompts mean, where their shape alone does not tell."""

    key: str
    yes_no: Pattern = None
    debugger: Pattern = None
    stopped: Pattern = None


class AgentRule(msgspec.Struct, frozen=True):
    """How to recognise one agent, and to read its title, screen and messages."""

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
    pauses_for_background: bool = False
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
    pick: Literal["digit", "digit-enter", "arrows"] = "digit"
    arrows_footer: Pattern = None
    buttons: Words = ()
    button_keys: Words = ()
    message_asking: Pattern = None
    message_reminder: Pattern = None
    message_failed: Pattern = None
    first_prompt: Words = ()
    resume: Words = ()
    resume_picker: Words = ()
    picker_command: str = ""
    resume_last: Words = ()


Rule = TypeVar("Rule", ProgramRule, WrapperRule, PromptRule, AgentRule)

_TYPE_DESCRIPTIONS: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    str: "text",
    Words: "a list of words",
}
_fields = cache(msgspec.structs.fields)


def read_values(rule_type: type[Rule], entry: object, *, built_in: bool) -> dict[str, Any]:
    """An entry's values, ready for `rule_type`. ValueError says which key is wrong, and how.

    A user's patterns are compiled now, to find their errors, and `built_in` ones at first use.
    """
    if not isinstance(entry, Mapping):
        raise ValueError("must be a table")
    types = {field.name: field.type for field in _fields(rule_type) if field.name != "key"}
    for name in entry.keys() - types.keys():
        raise ValueError(f"has an unknown key {name!r}; the keys are {', '.join(types)}")
    return {name: _read_value(name, value, types[name], built_in) for name, value in entry.items()}


def _read_value(name: str, value: object, kind: Any, built_in: bool) -> object:
    written = str if kind == Pattern else kind
    try:
        read = msgspec.convert(value, written)
        if kind == Pattern:
            return (regex(read) if built_in else re.compile(read)) if read else None
    except msgspec.ValidationError:
        wanted = _TYPE_DESCRIPTIONS.get(written) or f"one of {', '.join(get_args(kind))}"
        raise ValueError(f"{name} must be {wanted}") from None
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} is not a regular expression: {error}") from None
    return clean(read) if kind is str else read


def matches(pattern: Pattern, text: str) -> bool:
    return pattern is not None and pattern.search(text) is not None
