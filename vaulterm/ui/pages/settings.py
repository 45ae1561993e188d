"""The Settings page. Each change is saved and takes effect at once."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

from vaulterm.terminal.input.events import Key
from vaulterm.terminal.schemes.catalog import find_scheme
from vaulterm.ui.dialogs.menus import scheme_items, swatch
from vaulterm.ui.dialogs.picker import Picker
from vaulterm.ui.dialogs.questions import AskKey
from vaulterm.ui.input.keymap import pretty
from vaulterm.ui.kit.listbox import ListBox
from vaulterm.ui.kit.text import Click, Line, Span, fit, spread, wrap
from vaulterm.ui.kit.view import Action
from vaulterm.ui.pages.page import Page, heading
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.registry import Command
from vaulterm.workspace.errors import CommandError

NO_MAPPINGS = "None yet. Right-click a pane where an agent runs, and pick a scheme from its menu."


class Row(NamedTuple):
    label: str
    change: Click | None = None  # None for a heading or a remark
    value: Sequence[Span] = ()
    extra: Sequence[Action] = ()
    style: str = ""


class SettingsPage(Page):
    title = "Settings"
    width = 96

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._list: ListBox[Row] = ListBox(lambda row: row.label, lambda row: row.change)

    def on_open(self) -> None:
        self._list.fill(list(self._rows()))

    def actions(self) -> Sequence[Action]:
        row = self._list.selected
        if row is None or row.change is None:
            return ()
        return Action("enter", "Change", row.change), Action("space", "", row.change), *row.extra

    def on_key(self, key: Key) -> bool:
        return self._list.on_key(key)

    def on_wheel(self, lines: int) -> None:
        self._list.move(lines)

    def lines(self, width: int, height: int) -> list[Line]:
        self.on_open()
        lines = heading(self.title, "saved and applied as you change them", width, 0)
        if error := self.window.hub.stores.settings.error:
            lines += wrap(str(error), width, "red")
        return lines + self._list.lines(height - len(lines), partial(self._line, width))

    def _line(self, width: int, row: Row, selected: bool) -> list[Line]:
        if row.change is None:
            indent = Span("" if row.style == "strong" else "  ")
            text = [[indent, *line] for line in wrap(row.label, width - 2, row.style)]
            return [[], *text] if row.style == "strong" else text
        left = [Span("▌ " if selected else "  ", "blue"), Span(row.label)]
        line = spread(left, [Span(" "), *row.value, Span(" ")], width)
        return [fit(line, width, "selected" * selected, partial(self._click, row, row.change))]

    def _click(self, row: Row, change: Click) -> None:
        self._list.select(row)
        change()

    def _rows(self) -> Iterator[Row]:
        window, settings = self.window, self.window.workspace.settings
        yield Row("Smart panes", style="strong")
        yield self._switch("Detect running programs", "smart_panes.detect")
        notify = "Notify when a long command finishes or an agent needs input"
        yield self._switch(notify, "smart_panes.notify")
        yield Row("Notifications", style="strong")
        yield self._switch("When something waits for you", "notifications.waiting")
        yield self._switch("When something finishes", "notifications.finished")
        yield self._switch("When something fails", "notifications.failed")
        yield self._switch("Count in the terminal's title", "notifications.title_badge")
        yield self._choice("Route", "notifications.route", ("auto", "terminal", "desktop", "bell"))
        yield Row("Appearance", style="strong")
        yield self._scheme("Color scheme", settings.scheme, None)
        yield Row("Agent Color Schemes", style="purple")
        for agent, scheme in settings.agent_schemes.items():
            yield self._scheme(f"  {agent}", scheme, agent)
        if not settings.agent_schemes:
            yield Row(NO_MAPPINGS, style="dim")
        yield Row("Terminal", style="strong")
        yield self._choice("Engine (new panes)", "engine", ("auto", "ghostty", "pyte"))
        yield self._text("Lines of scrollback (new panes)", "scrollback")
        yield self._text("TERM_PROGRAM (new panes)", "term_program")
        yield self._switch("Let programs write the clipboard", "clipboard_write")
        yield self._switch("Show pull requests in the Overview, through gh", "pull_requests")
        yield self._choice("MCP in local shells", "local_mcp", ("none", "read", "write"))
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

    def _scheme(self, label: str, name: str, agent: str | None) -> Row:
        window = self.window
        choose = (
            partial(window.run, "agent.scheme", agent=agent)
            if agent
            else partial(self._set, ["scheme"])
        )
        items = partial(scheme_items, window, name, choose, inherit=bool(agent))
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
