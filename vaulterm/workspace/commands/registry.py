"""Named commands. Keys, menus, help, the Command Center, the CLI and the API are views of these."""

import difflib
import inspect
import typing
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from vaulterm.workspace.commands.arguments import Argument, bind
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.windows.unattended import NO_WINDOW
from vaulterm.workspace.windows.window import Window

Handler: TypeAlias = Callable[..., Awaitable[Any]]
H = TypeVar("H", bound=Handler)


def never(window: Window) -> bool:
    """As `when`: a command that pages and scripts run, and the Command Center leaves out."""
    return False


@dataclass(frozen=True)
class Command:
    """One action, declared once for keys, menus, help, the command line and the API."""

    name: str
    title: str
    section: str
    handler: Handler
    arguments: tuple[Argument, ...]
    needs_window: bool  # it opens a page or a dialog
    key: str | None = None  # its default, after the prefix
    repeats: bool = False  # its key works again for a moment without the prefix
    state: Callable[[Window], str] | None = None  # follows the title: "Smart panes: On"
    when: Callable[[Window], object] | None = None  # whether the Command Center offers it

    @property
    def description(self) -> str:
        return inspect.getdoc(self.handler) or ""

    @property
    def usage(self) -> str:
        return " ".join([self.name, *(argument.usage for argument in self.arguments)])

    @property
    def bindable(self) -> bool:
        return self.key is not None or self.when is not never

    def label(self, window: Window) -> str:
        return f"{self.title}: {self.state(window)}" if self.state else self.title

    def is_offered(self, window: Window) -> bool:
        if window.focused is None and any(each.follows_focus for each in self.arguments):
            return False
        return self.when is None or bool(self.when(window))


class Section:
    """The commands of one topic, declared by decorating their handlers."""

    def __init__(self, title: str, *, needs_window: bool = False) -> None:
        self.title = title
        self._needs_window = needs_window
        self.commands: list[Command] = []

    def __call__(
        self,
        name: str,
        title: str,
        *,
        key: str | None = None,
        repeats: bool = False,
        state: Callable[[Window], str] | None = None,
        when: Callable[[Window], object] | None = None,
    ) -> Callable[[H], H]:
        def declare(handler: H) -> H:
            hints = typing.get_type_hints(handler, include_extras=True)
            parameters = list(inspect.signature(handler).parameters.values())[1:]
            arguments = tuple(Argument.of(each, hints[each.name]) for each in parameters)
            what = name, title, self.title, handler, arguments, self._needs_window
            self.commands.append(Command(*what, key, repeats, state, when))
            return handler

        return declare


class Registry:
    """Every command of one hub, by name."""

    def __init__(self, hub: Hub, sections: Iterable[Section]) -> None:
        self.hub = hub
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
        self, name: str, words: Sequence[str] = (), asker: Window | None = None, /, **named: str
    ) -> Any:
        """Run a command and give its result.

        `asker` is the window of the person who asked, and they are asked for what is missing.
        Without one it is a script's, and acts in the window last used.
        """
        command, windows = self[name], self.hub.windows
        if command.needs_window and not windows:
            raise CommandError(NO_WINDOW)
        context = Context(self.hub, asker or windows.latest, interactive=asker is not None)
        with windows.acting_for(context.window):
            usage, arguments = command.usage, command.arguments
            values = await bind(context, command.title, usage, arguments, words, named)
            return None if values is None else await command.handler(context, **values)
