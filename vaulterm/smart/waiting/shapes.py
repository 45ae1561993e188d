"""What a prompt looks like, and whether two differ only by a countdown."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.smart.status import Choice

MAX_PROMPT = 500
CONTEXT_ROWS = 3
MAX_STEP = 10.0  # seconds that a countdown may fall between two readings of the screen

_NUMBER = regex(r" *([0-9]{1,9}(?::[0-5][0-9]){0,2}(?:\.[0-9])?)")
_UNIT = regex(r"(?i) ?(?:s\b|se[ckg]|с\b|сек|秒|초)")
_PLURAL = regex(r"(?i)(?<=second)s\b|(?<=sec)s\b")


class PromptForm(Enum):
    """The kinds of prompt that the text round the cursor may resemble."""

    TEXT = auto()  # anything else
    HINT = auto()  # `Press q to stop`, as a program at work would say
    OPEN = auto()  # words, a space, and the cursor
    FIELD = auto()  # `Name: `, which `Linking: ` resembles
    QUESTION = auto()  # ends in a question mark, or tells the user to type something
    OPTIONS = auto()  # spells out its answers: `[Y/n]`, `Press any key`
    MENU = auto()  # a list with a pointer, or a form with a hint at its keys
    BUTTONS = auto()
    REPL = auto()  # a shell's, an interpreter's or a pager's prompt
    DEBUGGER = auto()  # the same, below the place where a program was stopped


class PromptShape(NamedTuple):
    form: PromptForm
    text: str = ""
    context: tuple[str, ...] = ()  # nearby rows, which tell it from another with the same words
    choices: tuple[Choice, ...] = ()  # those of a typed line lack their Enter
    below: bool = False  # the cursor has gone on to a new line
    password: bool = False
    typed: bool = True  # answered by typing, and not by moving a pointer
    last: bool = False  # the cursor is behind the prompt, with no text below
    progress: bool = False  # the words could as well name a step: `Linking: `


def context_of(rows: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(clean, rows)))[-CONTEXT_ROWS:]


def counts_down(old: PromptShape, new: PromptShape) -> bool:
    """The two are the same prompt, apart from a time that has fallen by a few seconds."""
    if old._replace(text=new.text, context=new.context) != new:
        return False
    before, after = _split_at_numbers(old), _split_at_numbers(new)
    if before[::2] != after[::2]:
        return False
    changed = [i for i in range(1, len(after), 2) if before[i] != after[i]]
    return bool(changed) and all(
        _is_time(*after[i - 1 : i + 2]) and 0 < _seconds(before[i]) - _seconds(after[i]) <= MAX_STEP
        for i in changed
    )


def _split_at_numbers(shape: PromptShape) -> list[str]:
    """The prompt's text, split into words and numbers by turns."""
    return _NUMBER.split(_PLURAL.sub("", "\n".join((*shape.context, shape.text))))


def _is_time(before: str, number: str, after: str) -> bool:
    """Whether a number is a time: `9s`, `0:09`, `in 9`, `(9)`, or one after the whole question."""
    bracketed = before.endswith(("(", "[")) and after.startswith((")", "]"))
    trails = before.rstrip(" :").endswith(("?", "]")) and not any(map(str.isalpha, after))
    named = ":" in number or before.lower().endswith(" in") or _UNIT.match(after)
    return bool(bracketed or trails or named)


def _seconds(number: str) -> float:
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(number.split(":"))))
