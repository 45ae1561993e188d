"""A command's arguments, as its signature declares them, and how words become their values."""

import inspect
import types
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.completion import CompleteText
from vaulterm.workspace.errors import CommandError, NotFound, UsageError
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

BOOLEAN_WORDS = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}


class ArgumentPrompt(Struct, frozen=True):
    """In `Annotated`: how to ask a person for a text argument."""

    label: str
    options: Callable[[Context], Sequence[str]] | None = None
    initial: Callable[[Context], str | None] | None = None
    complete: Callable[[Context], CompleteText] | None = None  # Tab completion
    if_none: str = "There is nothing to choose from."


class NumberRange(NamedTuple):
    """In `Annotated`: the least and the greatest value of a number."""

    least: int
    greatest: int


DEFAULT_RANGE = NumberRange(0, 999_999_999)


def saved_hosts(context: Context) -> list[str]:
    return [summary.name for summary in context.stores.hosts.summaries()]


HostName: TypeAlias = Annotated[
    str,
    ArgumentPrompt(
        "Host", saved_hosts, if_none="There are no saved hosts. Add one on the Hosts page."
    ),
]


class Argument(Struct, frozen=True):
    """One parameter of a command.

    Its type is str, int, float, bool, Pane, Tab, a Literal, or a list of str or of a Literal.
    `Annotated` may add a string of help, an `ArgumentPrompt`, and a `NumberRange`, which a float
    must have.
    """

    name: str
    kind: type
    required: bool
    default: object
    choices: tuple[str, ...]
    ask: ArgumentPrompt
    help: str
    range: NumberRange

    @classmethod
    def of(cls, parameter: inspect.Parameter, hint: Any) -> "Argument":
        name = parameter.name
        choices = ()
        metadata: dict[type, Any] = {}
        while typing.get_origin(hint) in (Annotated, typing.Union, types.UnionType):
            metadata |= {type(each): each for each in getattr(hint, "__metadata__", ())}
            hint = typing.get_args(hint)[0]
        is_list = typing.get_origin(hint) is list
        item = typing.get_args(hint)[0] if is_list else hint
        if typing.get_origin(item) is Literal:
            item, choices = str, typing.get_args(item)
        supported = (str,) if is_list else (str, int, bool, Pane, Tab)
        if item not in supported and not (hint is float and NumberRange in metadata):
            raise TypeError(f"A command cannot take {name}: {hint}")
        return cls(
            name,
            list if is_list else item,
            parameter.default is parameter.empty,
            None if parameter.default is parameter.empty else parameter.default,
            choices,
            metadata.get(ArgumentPrompt) or ArgumentPrompt(name.replace("_", " ").capitalize()),
            metadata.get(str, ""),
            metadata.get(NumberRange, DEFAULT_RANGE),
        )

    @property
    def follows_focus(self) -> bool:
        """Whether it defaults to the caller's focused pane or tab."""
        return self.required and self.kind in (Pane, Tab)

    @property
    def usage(self) -> str:
        word = "on|off" if self.kind is bool else self.name.upper()
        return word if self.required and not self.follows_focus else f"[{word}]"

    def parse(self, context: Context, word: str) -> object:
        """The value that a typed word stands for."""
        if self.kind in (Pane, Tab):
            pane = context.find_pane(word)
            return pane if self.kind is Pane else context.workspace.tab_of(pane)
        if self.kind is list:
            return [self._parse_choice(each.strip()) for each in word.split(",")]
        if self.kind in (int, float):
            return self._parse_number(word)
        return self._parse_choice(word)

    def focused(self, context: Context) -> object:
        """The caller's focused pane or tab, for an argument that was left out."""
        if (pane := context.window.focused) is None:
            raise CommandError("No pane is open.")
        if not context.sees_pane(pane):
            raise NotFound("There is no pane to use by default. Name one.")
        return self.parse(context, pane.id)

    def _parse_number(self, word: str) -> float:
        digits = word.replace(".", "", 1) if self.kind is float else word
        if not digits.isdecimal() or len(word) > 9:
            raise UsageError(f"{self.name.upper()} must be a number, not {word!r}.")
        number: float = self.kind(word)
        if not self.range.least <= number <= self.range.greatest:
            raise UsageError("{} must be from {} to {}.".format(self.name.upper(), *self.range))
        return number

    def _parse_choice(self, word: str) -> object:
        allowed = (
            BOOLEAN_WORDS if self.kind is bool else {each.lower(): each for each in self.choices}
        )
        if allowed and word.lower() not in allowed:
            raise UsageError(f"{self.name.upper()} is one of {', '.join(allowed)}, not {word!r}.")
        return allowed.get(word.lower(), word)

    async def prompt(self, context: Context, title: str) -> str | None:
        """Ask the person for this argument. None if they cancel."""
        if self.choices or self.ask.options:
            options = self.ask.options(context) if self.ask.options else self.choices
            if not options:
                raise CommandError(self.ask.if_none)
            if not title.endswith(self.ask.label):
                title += f": {self.ask.label}"
            return await context.window.choose(title, options)
        initial = self.ask.initial(context) if self.ask.initial else None
        complete = self.ask.complete(context) if self.ask.complete else None
        return await context.window.ask_text(title, self.ask.label, initial or "", complete)
