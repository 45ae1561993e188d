"""The Settings page. Each change is saved and takes effect at once."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from operator import attrgetter
from typing import NamedTuple

from prompt_toolkit.layout import HSplit

from vaulterm.terminal.schemes.catalog import find_scheme
from vaulterm.ui.dialogs.picker import Picker
from vaulterm.ui.dialogs.questions import AskKey
from vaulterm.ui.dialogs.swatches import scheme_items, swatch
from vaulterm.ui.input.keymap import pretty
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Click, Line, Span, elide, spread, wrap
from vaulterm.ui.pages.page import Page
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.text import paragraph
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.registry import Command
from vaulterm.workspace.completion import local_paths
from vaulterm.workspace.errors import CommandError

FIRST_HEADING = "Smart panes"
NO_MAPPINGS = "None yet. Right-click a pane where an agent runs, and pick a scheme from its menu."


class Row(NamedTuple):
    label: str
    change: Click | None = None  # None for a heading or a remark
    value: Sequence[Span] = ()
    extra: Sequence[Action] = ()
    style: str = ""


def _draw(row: Row, selected: bool, width: int) -> list[Line]:
    if row.change:
        left = [Span("▌ " if selected else "  ", "blue"), Span(row.label)]
        return [spread(left, [Span(" "), *row.value, Span(" ")], width)]
    if row.style == "strong":
        return [*[[]] * (row.label != FIRST_HEADING), [Span(row.label, "strong")]]
    return [[Span("  "), *line] for line in wrap(row.label, width - 2, row.style)]


class SettingsPage(Page):
    """One list of every setting and every key."""

    title = "Settings"
    width = 96

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._list: ListView[Row] = ListView(
            _draw,
            identity=attrgetter("label"),
            selectable=attrgetter("change"),
            on_click=lambda row: row.change and row.change(),
            height=lambda row, width: 1 if row.change else len(_draw(row, False, width)),
        )
        self.scroller = self._list
        heading = self.heading(lambda: "saved and applied as you change them")
        error = paragraph(lambda: window.hub.stores.settings.error, "red")
        self.body = HSplit([heading, error, self._list])

    def refresh(self) -> None:
        self._list.fill(list(self._rows()))

    def actions(self) -> Sequence[Action]:
        row = self._list.selected
        if row is None or row.change is None:
            return ()
        return Action("enter", "Change", row.change), Action("space", "", row.change), *row.extra

    def _rows(self) -> Iterator[Row]:
        window, settings = self.window, self.window.workspace.settings
        yield Row(FIRST_HEADING, style="strong")
        yield self._switch("Detect running programs", "smart_panes.detect")
        notify = "Notify when a long command finishes or an agent needs input"
        yield self._switch(notify, "smart_panes.notify")
        yield Row("Notifications", style="strong")
        yield self._switch("When something waits for you", "notifications.waiting")
        yield self._switch("When something finishes", "notifications.finished")
        yield self._switch("When something fails", "notifications.failed")
        yield self._switch(
            "Show the count of news in the terminal's title", "notifications.title_badge"
        )
        routes = "auto", "terminal", "desktop", "bell"
        yield self._choice("Send notifications through", "notifications.route", routes)
        yield self._program("Also run this program for each one", "notifications.command")
        yield Row("Appearance", style="strong")
        yield self._switch("Sidebar that lists every pane", "sidebar")
        yield self._scheme("Color scheme", settings.scheme, None)
        yield Row("Agent Color Schemes", style="purple")
        for agent, scheme in settings.agent_schemes.items():
            yield self._scheme(f"  {agent}", scheme, agent)
        if not settings.agent_schemes:
            yield Row(NO_MAPPINGS, style="dim")
        yield Row("Terminal", style="strong")
        yield self._switch("Keep running after the window closes", "background")
        echo = "Show typing before the server echoes it"
        yield self._choice(echo, "predict_echo", ("auto", "on", "off"))
        yield self._choice("Terminal engine (new panes)", "engine", ("auto", "ghostty", "pyte"))
        yield self._text("Lines of scrollback (new panes)", "scrollback")
        yield self._text("TERM_PROGRAM (new panes)", "term_program")
        yield self._switch("Let programs write the clipboard", "clipboard_write")
        yield self._switch("Show pull requests in the Overview, through gh", "pull_requests")
        yield self._choice(
            "What MCP clients may do in local shells", "local_mcp", ("none", "read", "write")
        )
        yield Row("Keys", style="strong")
        prefix = [Span(pretty(window.keymap.prefix), "key")]
        yield Row("Prefix", lambda: window.start(self._rebind_prefix()), prefix)
        for command in window.registry:
            if command.bindable:
                yield self._binding(command)

    def _set(self, key: Sequence[str], value: object) -> None:
        self.window.start(self.window.hub.configuration.set(tuple(key), value))

    def _current(self, key: str) -> object:
        return reduce(getattr, key.split("."), self.window.workspace.settings)

    def _switch(self, label: str, key: str) -> Row:
        on = self._current(key)
        value = Span("● On ", "green strong") if on else Span("○ Off", "dim")
        return Row(label, partial(self._set, key.split("."), not on), [value])

    def _choice(self, label: str, key: str, options: Sequence[str]) -> Row:
        async def change() -> None:
            if choice := await self.window.choose(label, options):
                self._set(key.split("."), choice)

        return Row(
            label, lambda: self.window.start(change()), [Span(str(self._current(key)), "blue")]
        )

    def _text(self, label: str, key: str) -> Row:
        value = str(self._current(key))

        async def change() -> None:
            text = await self.window.ask_text("Settings", label, value)
            if text is not None:
                self._set([key], text.strip())

        return Row(label, lambda: self.window.start(change()), [Span(value or "unset", "blue")])

    def _program(self, label: str, key: str) -> Row:
        value = shlex.join(self.window.workspace.settings.notifications.command)

        async def change() -> None:
            about = (
                "A program to run for each notification, and its arguments. "
                "It gets the notification as JSON on its input. No shell is used."
            )
            text = await self.window.ask_text("Settings", about, value, local_paths)
            try:
                if text is not None:
                    self._set(key.split("."), shlex.split(text) or None)
            except ValueError:
                raise CommandError(f"Not saved: a quotation mark is not closed in {text}") from None

        shown = Span(elide(value, 30) or "none", "blue")
        return Row(label, lambda: self.window.start(change()), [shown])

    def _scheme(self, label: str, name: str, agent: str | None) -> Row:
        window = self.window
        choose = (
            partial(window.run, "agent.scheme", agent=agent)
            if agent
            else partial(self._set, ["scheme"])
        )
        items = partial(scheme_items, window.hub.stores.schemes, name, choose, inherit=bool(agent))
        scheme = find_scheme(window.hub.stores.schemes, name)
        value = [
            Span(f"{name}  ", "blue"),
            *(swatch(scheme) if scheme else [Span("unknown", "red")]),
        ]
        remove = [Action("delete", "Remove", partial(choose, "none"))] if agent else []
        picker = partial(Picker, label.strip(), items, search="Type to filter", width=52)
        return Row(label, lambda: window.overlays.open(picker()), value, remove)

    def _binding(self, command: Command) -> Row:
        key, setting = self.window.keymap.key_of(command.name), ("keys", command.name)
        extra = (
            Action("delete", "Unbind", partial(self._set, setting, "none")),
            Action("r", "Reset", partial(self._set, setting, None)),
        )
        value = [Span(key, "key") if key else Span("none", "dim")]
        return Row(command.title, lambda: self.window.start(self._rebind(command)), value, extra)

    async def _rebind_prefix(self) -> None:
        if chord := await AskKey("Prefix").ask(self.window.overlays):
            if len(chord) == 1 or chord in ("enter", "space", "tab", "backspace"):
                raise CommandError("That key is needed for typing. Try one with Ctrl or Alt.")
            self._set(["prefix"], chord)

    async def _rebind(self, command: Command) -> None:
        window = self.window
        if not (chord := await AskKey(command.title).ask(window.overlays)):
            return
        if chord == window.keymap.prefix:
            raise CommandError(
                "The prefix pressed twice sends itself to the pane. Pick another key."
            )
        holder = window.keymap.command_for(chord)
        if holder and holder != command.name:
            await window.hub.configuration.set(("keys", holder), "none")
            window.tell(f"{window.registry[holder].title} now has no key.")
        self._set(("keys", command.name), chord)
