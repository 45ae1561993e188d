"""Turns words into a command's arguments, going by the types in its signature."""

import inspect
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.completion import Complete
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

SWITCH = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}


@dataclass(frozen=True)
class Ask:
    """In `Annotated`: how to ask a person for a text argument."""

    label: str
    options: Callable[[Context], Sequence[str]] | None = None
    initial: Callable[[Context], str | None] | None = None
    complete: Callable[[Context], Complete] | None = None  # what Tab does
    if_none: str = "There is nothing to choose from."


def saved_hosts(context: Context) -> list[str]:
    return [summary.name for summary in context.stores.hosts.summaries()]


HostName: TypeAlias = Annotated[
    str, Ask("Host", saved_hosts, if_none="There are no saved hosts. Add one on the Hosts page.")
]


@dataclass(frozen=True)
class Argument:
    """One parameter of a command: its type, and how to ask a person for it."""

    name: str
    kind: type
    required: bool
    choices: tuple[str, ...]
    ask: Ask

    @classmethod
    def of(cls, parameter: inspect.Parameter, hint: object) -> "Argument":
        if typing.get_origin(hint) in (typing.Union, types.UnionType):
            hint = typing.get_args(hint)[0]
        ask, choices = Ask(parameter.name.replace("_", " ").capitalize()), ()
        if typing.get_origin(hint) is Annotated:
            hint, ask = typing.get_args(hint)
        if typing.get_origin(hint) is Literal:
            hint, choices = str, typing.get_args(hint)
        if not isinstance(hint, type) or hint not in (str, int, bool, Pane, Tab):
            raise TypeError(f"A command cannot take {parameter.name}: {hint}")
        return cls(parameter.name, hint, parameter.default is parameter.empty, choices, ask)

    @property
    def follows_focus(self) -> bool:
        return self.required and self.kind in (Pane, Tab)

    @property
    def usage(self) -> str:
        word = "on|off" if self.kind is bool else self.name.upper()
        return word if self.required and not self.follows_focus else f"[{word}]"

    def parse(self, context: Context, word: str) -> object:
        workspace = context.workspace
        if self.kind in (Pane, Tab):
            pane = workspace.find_pane(word)
            return pane if self.kind is Pane else workspace.tab_of(pane)
        if self.kind is int:
            if not word.isdecimal() or len(word) > 9:
                raise UsageError(f"{self.name.upper()} must be a number, not {word!r}.")
            return int(word)
        allowed = SWITCH if self.kind is bool else {each.lower(): each for each in self.choices}
        if allowed and word.lower() not in allowed:
            raise UsageError(f"{self.name.upper()} is one of {', '.join(allowed)}, not {word!r}.")
        return allowed.get(word.lower(), word)

    async def request(self, context: Context, title: str) -> str | None:
        if self.choices or self.ask.options:
            options = self.ask.options(context) if self.ask.options else self.choices
            if not options:
                raise CommandError(self.ask.if_none)
            said = title.endswith(self.ask.label)
            return await context.window.choose(
                title if said else f"{title}: {self.ask.label}", options
            )
        initial = self.ask.initial(context) if self.ask.initial else None
        complete = self.ask.complete(context) if self.ask.complete else None
        return await context.window.ask_text(title, self.ask.label, initial or "", complete)


async def bind(
    context: Context,
    title: str,
    usage: str,
    arguments: Sequence[Argument],
    words: Sequence[str],
    named: Mapping[str, str],
) -> dict[str, object] | None:
    """The handler's keyword arguments, or None if the person cancelled."""
    if len(words) > len(arguments):
        raise UsageError(f"Too many arguments. Usage: {usage}")
    given = {argument.name: word for argument, word in zip(arguments, words, strict=False)}
    given.update(named)
    values: dict[str, object] = {}
    for argument in arguments:
        word = given.get(argument.name)
        if word is None and argument.follows_focus:
            if context.window.focused is None:
                raise CommandError("No pane is open.")
            word = context.window.focused.id
        elif word is None and argument.required:
            if not context.interactive:
                raise UsageError(f"{argument.name.upper()} is missing. Usage: {usage}")
            if (word := await argument.request(context, title)) is None:
                return None
        if word is not None:
            values[argument.name] = argument.parse(context, word)
    return values
