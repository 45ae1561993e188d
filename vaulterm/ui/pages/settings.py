"""The Settings page. Each change is saved and takes effect at once."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from vaulterm.smart.programs.rules import KINDS
from vaulterm.terminal.schemes.catalog import find_scheme
from vaulterm.ui.dialogs.picker import Picker, scheme_items, swatch
from vaulterm.ui.dialogs.questions import KeyDialog
from vaulterm.ui.input.keymap import Action, Binding, chord_label, parse_binding, typing_conflict
from vaulterm.ui.render.spans import Callback, Line, Span, justify, wrap
from vaulterm.ui.render.strings import shorten_middle
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.completion import complete_from, local_paths
from vaulterm.workspace.errors import CommandError

FIRST_HEADING = "Smart panes"
NO_MAPPINGS = "None yet. Right-click a pane where an agent runs, and pick a scheme from its menu."


class SettingRow(NamedTuple):
    label: str
    change: Callback | None = None  # None for a heading or a remark
    value: Sequence[Span] = ()
    extra: Sequence[Action] = ()
    style: str = ""
    command: str = ""  # tells apart the rows of commands that share a title


def _draw_row(row: SettingRow, selected: bool, width: int) -> list[Line]:
    if row.change:
        left = [Span("▌ " if selected else "  ", "blue"), Span(row.label)]
        return [justify(left, [Span(" "), *row.value, Span(" ")], width)]
    if row.style == "strong":
        heading = [Span(row.label, "strong")]
        return [heading] if row.label == FIRST_HEADING else [[], heading]
    return [[Span("  "), *line] for line in wrap(row.label, width - 2, row.style)]


class SettingsPage(Page):
    title = "Settings"
    width = 96

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._list: ListView[SettingRow] = ListView(
            _draw_row,
            identity=lambda row: row.command or row.label,
            selectable=attrgetter("change"),
            on_click=lambda row: row.change and row.change(),
            height=lambda row, width: 1 if row.change else len(_draw_row(row, False, width)),
        )
        self.lay_out(self._list, error=lambda: window.app.stores.settings.error)

    def summary(self) -> str:
        return "saved and applied as you change them"

    def refresh(self) -> None:
        self._list.fill(list(self._rows()))

    def actions(self) -> Sequence[Action]:
        row = self._list.selected
        if row is None or row.change is None:
            return ()
        return Action("enter", "Change", row.change, "space"), *row.extra

    def _rows(self) -> Iterator[SettingRow]:
        window, settings = self.window, self.window.workspace.settings
        switch, choice = self._switch_row, self._choice_row
        yield SettingRow(FIRST_HEADING, style="strong")
        yield switch("Detect running programs", "smart_panes.detect")
        notify = "Notify when a long command finishes or an agent needs input"
        yield switch(notify, "smart_panes.notify")
        yield SettingRow("Notifications", style="strong")
        yield switch("When something waits for you", "notifications.waiting")
        yield switch("When something finishes", "notifications.finished")
        yield switch("When something fails", "notifications.failed")
        yield switch("Show the count of news in the terminal's title", "notifications.title_badge")
        routes = "auto", "terminal", "desktop", "bell"
        yield choice("Send notifications through", "notifications.route", routes)
        program = shorten_middle(shlex.join(settings.notifications.command), 30) or "none"
        yield self._ask_row("Also run this program for each one", program, self._ask_program)
        yield SettingRow("Appearance", style="strong")
        yield switch("Sidebar that lists every pane", "sidebar")
        yield self._scheme_row("Color scheme", settings.scheme, None)
        yield SettingRow("Agent Color Schemes", style="purple")
        for agent, scheme in settings.agent_schemes.items():
            yield self._scheme_row(f"  {agent}", scheme, agent)
        if not settings.agent_schemes:
            yield SettingRow(NO_MAPPINGS, style="dim")
        yield SettingRow("Terminal", style="strong")
        yield switch("Keep running after the window closes", "background")
        yield switch("Keep sessions on hosts that do not say (new panes)", "keep_session")
        echo = "Show typing before the server echoes it"
        yield choice(echo, "predict_echo", ("auto", "on", "off"))
        yield choice("Terminal engine (new panes)", "engine", ("auto", "ghostty", "pyte"))
        yield self._text_row("Lines of scrollback (new panes)", "scrollback")
        yield self._text_row("TERM_PROGRAM (new panes)", "term_program")
        yield switch("Let programs write the clipboard", "clipboard_write")
        yield switch("Show pull requests in the Overview, through gh", "pull_requests")
        access = "none", "read", "write"
        yield choice("What MCP clients may do in local shells", "local_mcp", access)
        yield SettingRow("Keys", style="strong")
        for mistake in (*window.app.stores.settings.mistakes, *window.key_mistakes):
            yield SettingRow(mistake, style="red")
        yield choice("Keymap to start from", "keymap", ("default", "tmux"))
        prefix = [Span(chord_label(window.keymap.prefix), "key")]
        reset = Action("r", "Reset", partial(self._set, "prefix", None))
        yield SettingRow("Prefix", window.background_callback(self._rebind_prefix), prefix, [reset])
        kinds = ", ".join(settings.pass_keys_to) or "none"
        yield self._ask_row("Programs that get the direct keys themselves", kinds, self._ask_kinds)
        yield self._ask_row("Add a key for a command with arguments…", "", self._ask_binding)
        yield from map(self._key_row, window.keymap.bindings_with_arguments())
        for command in window.registry:
            if command.bindable or window.keymap.key_of(command.name):
                yield self._key_row(Binding(command.name, command.name, (), command.title))

    def _set(self, key: str, value: object) -> None:
        self.window.start(self.window.app.configuration.set(tuple(key.split(".")), value))

    def _get(self, key: str) -> object:
        return attrgetter(key)(self.window.workspace.settings)

    def _switch_row(self, label: str, key: str) -> SettingRow:
        on = self._get(key)
        value = Span("● On ", "green strong") if on else Span("○ Off", "dim")
        return SettingRow(label, partial(self._set, key, not on), [value])

    def _ask_row(self, label: str, value: str, ask: Callable[[], Any]) -> SettingRow:
        return SettingRow(label, self.window.background_callback(ask), [Span(value, "blue")])

    def _choice_row(self, label: str, key: str, options: Sequence[str]) -> SettingRow:
        async def change() -> None:
            if choice := await self.window.choose(label, options):
                self._set(key, choice)

        return self._ask_row(label, str(self._get(key)), change)

    def _text_row(self, label: str, key: str) -> SettingRow:
        async def change() -> None:
            if (text := await self.window.ask_text("Settings", label, value)) is not None:
                self._set(key, text.strip())

        value = str(self._get(key))
        return self._ask_row(label, value or "unset", change)

    def _scheme_row(self, label: str, name: str, agent: str | None) -> SettingRow:
        window = self.window
        choose: Callable[[str], object] = partial(self._set, "scheme")
        if agent:
            choose = partial(window.run, "agent.scheme", agent=agent)
        items = partial(scheme_items, window.app.stores.schemes, name, choose, inherit=bool(agent))
        scheme = find_scheme(window.app.stores.schemes, name)
        sample = swatch(scheme) if scheme else [Span("unknown", "red")]
        value = [Span(f"{name}  ", "blue"), *sample]
        remove = [Action("delete", "Remove", partial(choose, "none"))] if agent else []
        picker = partial(Picker, label.strip(), items, search="Type to filter", width=52)
        return SettingRow(label, lambda: window.overlays.open(picker()), value, remove)

    def _key_row(self, binding: Binding) -> SettingRow:
        keymap, callback = self.window.keymap, self.window.background_callback
        value = [Span(f"  {chord_label(each)}", "key") for each in keymap.chords_of(binding.line)]
        if direct := keymap.chords_of(binding.line, direct=True):
            value.append(Span("  direct", "dim"))
            value += [Span(f" {chord_label(each)}", "key") for each in direct]
        extra = (
            Action("a", "Add a key", callback(self._bind, binding, add=True)),
            Action("d", "Direct key", callback(self._bind, binding, add=True, direct=True)),
            Action("delete", "Unbind", callback(self._clear, binding, "none")),
            Action("r", "Reset", callback(self._clear, binding, None)),
        )
        change, value = callback(self._bind, binding), value or [Span("none", "dim")]
        return SettingRow(binding.title, change, value, extra, command=binding.line)

    async def _rebind_prefix(self) -> None:
        if chord := await KeyDialog("Prefix").ask(self.window.overlays.open):
            if conflict := typing_conflict(chord):
                raise CommandError(conflict)
            self._set("prefix", chord)

    async def _ask_program(self) -> None:
        about = (
            "A program to run for each notification, and its arguments. "
            "It gets the notification as JSON on its input. No shell is used."
        )
        now = shlex.join(self.window.workspace.settings.notifications.command)
        text = await self.window.ask_text("Settings", about, now, local_paths)
        try:
            if text is not None:
                self._set("notifications.command", shlex.split(text) or None)
        except ValueError:
            raise CommandError(f"Not saved: a quotation mark is not closed in {text}") from None

    async def _ask_kinds(self) -> None:
        about = f"Direct keys go to these kinds of program. The kinds are {', '.join(KINDS)}."
        now = ", ".join(self.window.workspace.settings.pass_keys_to)
        text = await self.window.ask_text("Settings", about, now, complete_from(lambda: KINDS))
        if text is not None:
            self._set("pass_keys_to", text.replace(",", " ").split() or None)

    async def _ask_binding(self) -> None:
        window, about = self.window, "A command and its arguments, such as: tab.new web"
        commands = complete_from(lambda: [each.name for each in window.registry if each.arguments])
        if line := (await window.ask_text("Settings", about, "", commands) or "").strip():
            binding = parse_binding(window.registry, line)
            answers = {"p": "After the prefix", "d": "Direct"}
            if how := await window.decide(binding.title, "How is its key pressed?", answers):
                await self._bind(binding, add=True, direct=how == "d")
                self.refresh()
                self._list.select(binding.line)

    async def _bind(self, binding: Binding, *, add: bool = False, direct: bool = False) -> None:
        window = self.window
        title = f"{binding.title}, without the prefix" if direct else binding.title
        if not (chord := await KeyDialog(title).ask(window.overlays.open)):
            return
        keymap = window.keymap
        if reason := keymap.refusal_reason(chord, direct=direct):
            raise CommandError(reason)
        holder = keymap.bindings(direct=direct).get(chord, binding)
        custom = {(each.command, each.direct) for each in window.workspace.settings.key_entries()}
        # Only a key that the user set is removed from its holder. A default one is overridden.
        if taken := holder != binding and (holder.line, direct) in custom:
            left = [each for each in keymap.chords_of(holder.line, direct=direct) if each != chord]
            await self._save_keys(holder, left, direct=direct)
        kept = keymap.chords_of(binding.line, direct=direct) if add else []
        await self._save_keys(binding, list(dict.fromkeys([*kept, chord])), direct=direct)
        if taken:
            window.tell(window.keymap.describe_loss(chord, holder, direct=direct))

    async def _save_keys(self, binding: Binding, chords: list[str], *, direct: bool) -> None:
        value = chords if len(chords) > 1 else next(iter(chords), "none")
        section = "direct_keys" if direct else "keys"
        await self.window.app.configuration.set((section, binding.line), value)

    async def _clear(self, binding: Binding, value: str | None) -> None:
        """Unbind all of a command's keys with "none", or restore its default keys with None."""
        configure = self.window.app.configuration.set
        await configure(("keys", binding.line), value)
        await configure(("direct_keys", binding.line), None)
        if value and self.window.keymap.chords_of(binding.line, direct=True):
            await configure(("direct_keys", binding.line), value)  # for a key from `commands`
