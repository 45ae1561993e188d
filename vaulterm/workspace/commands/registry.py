"""Commands, each declared once. Keys, menus, help, routes, subcommands and MCP tools show them."""

import difflib
import inspect
import typing
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar

from vaulterm.config.user_commands import UserCommand
from vaulterm.system import environment
from vaulterm.workspace.app import App
from vaulterm.workspace.commands.arguments import Argument
from vaulterm.workspace.commands.context import PERSON, SCRIPT, Caller, Context, McpPermissions
from vaulterm.workspace.errors import CommandError, Forbidden, UsageError
from vaulterm.workspace.windows.window import NO_WINDOW, Window

CommandHandler: TypeAlias = Callable[..., Awaitable[Any]]
P = ParamSpec("P")
H = TypeVar("H", bound=CommandHandler)


def never(window: Window) -> bool:
    """A `when` that hides a command from the Command Center. Pages and scripts still run it."""
    return False


@dataclass(frozen=True)
class McpTool:
    """How a command appears as an MCP tool."""

    name: str
    effect: Literal["reads", "adds", "destroys"]  # "adds" also promises that a repeat does nothing
    limits: Mapping[str, int] = field(default_factory=dict)  # lower maximums, by argument
    omit: tuple[str, ...] = ()  # optional arguments that the tool does not offer
    result_key: str | None = None  # the tool gives {result_key: result}


@dataclass(eq=False)
class Command:
    """One action. It decorates its handler, whose signature and docstring complete it."""

    declared_in: "CommandSection"
    name: str = ""  # for keys, the Command Center and `vaulterm do`; empty if it has only a route
    title: str = ""
    _: KW_ONLY
    description: str = ""  # by default, the handler's docstring
    key: str | None = None  # the default key, pressed after the prefix
    repeats: bool = False  # its key works again for a moment without the prefix
    state: Callable[[Window], str] | None = None  # follows the title: "Smart panes: On"
    when: Callable[[Window], object] | None = None  # whether the Command Center offers it
    navigates: bool = False  # from a script, it moves the user's focus too
    route: str | None = None  # such as "GET /api/panes/{pane}", where `pane` is an argument
    blocks: bool = False  # its request can take long, and is cancelled when the client leaves
    subcommand: str | None = None  # `vaulterm SUBCOMMAND` calls its route
    tool: McpTool | None = None  # an MCP tool that calls the route
    for_mcp: bool = False  # MCP clients may call its route, though it is no tool

    def __post_init__(self) -> None:
        if not self.route and (self.subcommand or self.tool or not self.name):
            raise TypeError("A subcommand, a tool and a command with no name each need a route.")

    def __call__(self, handler: H) -> H:
        hints = typing.get_type_hints(handler, include_extras=True)
        parameters = list(inspect.signature(handler).parameters.values())[1:]
        self.handler: CommandHandler = handler
        self.description = self.description or inspect.getdoc(handler) or ""
        self.arguments = tuple(Argument.of(each, hints[each.name]) for each in parameters)
        self.declared_in.declared.append(self)
        return handler

    @property
    def section(self) -> str:
        return self.declared_in.title

    @property
    def usage(self) -> str:
        return " ".join([self.name, *(argument.usage for argument in self.arguments)])

    @property
    def body_arguments(self) -> list[Argument]:
        """The arguments that a request gives in its query or body, and not in the route's path."""
        return [each for each in self.arguments if f"{{{each.name}}}" not in (self.route or "")]

    @property
    def bindable(self) -> bool:
        return self.key is not None or self.when is not never

    def label(self, window: Window) -> str:
        return f"{self.title}: {self.state(window)}" if self.state else self.title

    def is_offered(self, window: Window) -> bool:
        if window.focused is None and any(each.follows_focus for each in self.arguments):
            return False
        return self.when is None or bool(self.when(window))


def _as_method(make: Callable[P, Command]) -> Callable[P, Command]:
    """Wrap a class in a function, since only a function gets `self` as its first argument."""
    return lambda *args, **options: make(*args, **options)


@dataclass(eq=False)
class CommandSection:
    """The commands of one topic. Calling it with the fields of a `Command` gives the decorator."""

    title: str
    needs_window: bool = False  # its commands open a page or a dialog
    uses_caller_folder: bool = False  # a client's relative paths start in its own folder
    declared: list[Command] = field(default_factory=list)
    from_settings: Callable[[Mapping[str, UserCommand]], list[Command]] | None = None

    __call__ = _as_method(Command)

    @property
    def commands(self) -> list[Command]:
        """The declared commands that have a name, and not only a route."""
        return [each for each in self.declared if each.name]


class Registry:
    """Every command of one hub. Iterating and indexing give those that have a name."""

    def __init__(self, app: App, sections: Iterable[CommandSection]) -> None:
        self.app = app
        self._sections = list(sections)
        self.declared = [each for section in self._sections for each in section.declared]
        self._by_name: dict[str, Command] = {}
        self._user_entries: object = None
        app.add(self, Registry)
        app.add(McpPermissions(app))

    @property
    def _commands(self) -> dict[str, Command]:
        """The commands by name. The user's come first, and are rebuilt when settings change."""
        if (entries := self.app.workspace.settings.commands) is not self._user_entries:
            factories = (each.from_settings for each in self._sections if each.from_settings)
            from_user = [command for make in factories for command in make(entries)]
            self._by_name = {each.name: each for each in from_user + self.declared if each.name}
            self._user_entries = entries
        return self._by_name

    def __iter__(self) -> Iterator[Command]:
        return iter(self._commands.values())

    def __contains__(self, name: str) -> bool:
        return name in self._commands

    def __getitem__(self, name: str) -> Command:
        if name not in self._commands:
            raise UsageError(self.unknown_message(name))
        return self._commands[name]

    def unknown_message(self, name: str) -> str:
        close = difflib.get_close_matches(name, self._commands, n=1)
        advice = f"Did you mean {close[0]}?" if close else "`vaulterm do` lists them."
        return f"There is no command {name!r}. {advice}"

    async def run(
        self,
        name: str,
        words: Sequence[str] = (),
        caller: Window | Caller = SCRIPT,
        /,
        **named: str,
    ) -> Any:
        """Run a named command on typed words, and return its result. A person is asked for more."""
        command = self[name]
        context = self.context_for(command, caller)
        with self.app.windows.acting_for(context.window):
            values = await _bind_arguments(command, context, words, named)
        return None if values is None else await self.call(command, context, values)

    def context_for(self, command: Command, caller: Window | Caller) -> Context:
        """The command's context, where a window stands for its user. Raises if not allowed."""
        windows = self.app.windows
        if command.declared_in.needs_window and not windows:
            raise CommandError(NO_WINDOW)
        if isinstance(caller, Window):
            return Context(self.app, caller, PERSON)
        if caller.kind == "mcp" and not (command.for_mcp or command.tool):
            raise Forbidden("MCP clients cannot use this route.")
        if command.name or any(each.follows_focus for each in command.body_arguments):
            windows.script.follow(windows.latest)
        return Context(self.app, windows.script, caller)

    async def call(self, command: Command, context: Context, values: Mapping[str, object]) -> Any:
        """Run a command on values that have been checked, and return its result."""
        folder = context.caller.folder if command.declared_in.uses_caller_folder else None
        if not command.name:  # a bare route's request can outlast a window, so it is tied to none
            with environment.in_folder(folder):
                return await command.handler(context, **values)
        windows = self.app.windows
        if command.declared_in.needs_window and not context.interactive:
            context = Context(self.app, windows.latest, context.caller)
        window = context.window
        moves = window.focus_moves
        with windows.acting_for(window), environment.in_folder(folder):
            result = await command.handler(context, **values)
        moved_to = window.focused if window.focus_moves != moves else None
        if command.navigates and moved_to and not context.interactive:
            windows.latest.go_to(moved_to)
        return result


async def _bind_arguments(
    command: Command, context: Context, words: Sequence[str], named: Mapping[str, str]
) -> dict[str, object] | None:
    """The handler's keyword arguments, or None if the person cancelled."""
    if len(words) > len(command.arguments):
        raise UsageError(f"Too many arguments. Usage: {command.usage}")
    given = {each.name: word for each, word in zip(command.arguments, words, strict=False)}
    given.update(named)
    values: dict[str, object] = {}
    for argument in command.arguments:
        word = given.get(argument.name)
        if word is None and argument.follows_focus:
            values[argument.name] = argument.focused(context)
        elif word is None and argument.required:
            if not context.interactive:
                raise UsageError(f"{argument.name.upper()} is missing. Usage: {command.usage}")
            if (word := await argument.prompt(context, command.title)) is None:
                return None
        if word is not None:
            values[argument.name] = argument.parse(context, word)
    return values
