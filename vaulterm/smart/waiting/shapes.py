"""What the place where a program has come to rest looks like."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.status import Choice

MAX_PROMPT = 500
CONTEXT_ROWS = 3


class Form(Enum):
    TEXT = auto()  # anything else
    HINT = auto()  # `Press q to stop`, as a program at work would say
    OPEN = auto()  # words, a space, and the cursor
    FIELD = auto()  # `Name: `, which `Linking: ` resembles
    QUESTION = auto()  # it ends in a question mark, or tells the user to type something
    OPTIONS = auto()  # it spells out its answers: `[Y/n]`, `Press any key`
    MENU = auto()  # a list with a pointer, or a form with a hint at its keys
    BUTTONS = auto()
    REPL = auto()  # a shell's, an interpreter's or a pager's prompt
    DEBUGGER = auto()  # the same, below the place where a program was stopped


class Shape(NamedTuple):
    form: Form
    text: str = ""
    context: tuple[str, ...] = ()  # nearby rows, which tell it from another with the same words
    choices: tuple[Choice, ...] = ()  # those of a typed line lack their Enter
    below: bool = False  # the cursor has gone on to a new line
    password: bool = False
    typed: bool = True  # it is answered by typing, and not by moving a pointer
    last: bool = False  # the cursor is behind it, and nothing stands below
    progress: bool = False  # its words could as well name a step: `Linking: `


def context_of(rows: Iterable[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(clean, rows)))[-CONTEXT_ROWS:]
