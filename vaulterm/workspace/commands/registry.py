"""Named commands. Keys, menus, help, the Command Center, the CLI and the API are views of these."""

import difflib
import inspect
import typing
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

from vaulterm.workspace.commands.arguments import Argument, bind
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.errors import UsageError
from vaulterm.workspace.workspace import Workspace

Handler: TypeAlias = Callable[..., Awaitable[Any]]
H = TypeVar("H", bound=Handler)


def never(workspace: Workspace) -> bool:
    """As `when`: a command that pages and scripts run, and the Command Center leaves out."""
    return False


@dataclass(frozen=True)
class Command:
    name: str
    title: str
    section: str
    handler: Handler
    arguments: tuple[Argument, ...]
    key: str | None = None  # its default, after the prefix
    repeats: bool = False  # its key works again for a moment without the prefix
    state: Callable[[Workspace], str] | None = None  # follows the title: "Smart panes: On"
    when: Callable[[Workspace], object] | None = None  # whether the Command Center offers it

    @property
    def description(self) -> str:
        return inspect.getdoc(self.handler) or ""

    @property
    def usage(self) -> str:
        return " ".join([self.name, *(argument.usage for argument in self.arguments)])

    @property
    def bindable(self) -> bool:
        return self.key is not None or self.when is not never

    def label(self, workspace: Workspace) -> str:
        return f"{self.title}: {self.state(workspace)}" if self.state else self.title

    def is_offered(self, workspace: Workspace) -> bool:
        if workspace.focused is None and any(each.follows_focus for each in self.arguments):
            return False
        return self.when is None or bool(self.when(workspace))


class Section:
    """The commands of one topic, declared by decorating their handlers."""

    def __init__(self, title: str) -> None:
        self.title = title
        self.commands: list[Command] = []

    def __call__(
        self,
        name: str,
        title: str,
        *,
        key: str | None = None,
        repeats: bool = False,
        state: Callable[[Workspace], str] | None = None,
        when: Callable[[Workspace], object] | None = None,
    ) -> Callable[[H], H]:
        def declare(handler: H) -> H:
            hints = typing.get_type_hints(handler, include_extras=True)
            parameters = list(inspect.signature(handler).parameters.values())[1:]
            arguments = tuple(Argument.of(each, hints[each.name]) for each in parameters)
            self.commands.append(
                Command(name, title, self.title, handler, arguments, key, repeats, state, when)
            )
            return handler

        return declare


class Registry:
    def __init__(self, context: Context, sections: Iterable[Section]) -> None:
        self.context = context
        self._commands = {each.name: each for section in sections for each in section.commands}

    def __iter__(self) -> Iterator[Command]:
        return iter(self._commands.values())

    def __contains__(self, name: str) -> bool:
        return name in self._commands

    def __getitem__(self, name: str) -> Command:
        if name not in self._commands:
            raise UsageError(self.no_such(name))
        return self._commands[name]

    def no_such(self, name: str) -> str:
        close = difflib.get_close_matches(name, self._commands, n=1)
        advice = f"Did you mean {close[0]}?" if close else "`vaulterm do` lists them."
        return f"There is no command {name!r}. {advice}"

    async def run(
        self, name: str, words: Sequence[str] = (), *, interactive: bool = False, **named: str
    ) -> Any:
        """Run a command and give its result. A person is asked for what is missing."""
        command = self[name]
        context = replace(self.context, interactive=interactive)
        values = await bind(context, command.title, command.usage, command.arguments, words, named)
        return None if values is None else await command.handler(context, **values)
