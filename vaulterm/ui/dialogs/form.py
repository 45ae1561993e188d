"""A dialog of labelled fields, choices and links, with Save and Cancel."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeAlias

from prompt_toolkit.filters import Condition
from prompt_toolkit.layout import DynamicContainer, HSplit, ScrollablePane, VSplit, Window

from vaulterm.ui.dialogs.picker import option_picker
from vaulterm.ui.input.keymap import Action, step_actions
from vaulterm.ui.render.spans import Callback, Line, Span, button, width_of, wrap
from vaulterm.ui.render.strings import pad_column
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.page import WindowView
from vaulterm.ui.widgets.text import TextControl, button_row, gap, is_tall, paragraph
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import EXPECTED

SIDE_BY_SIDE_COLUMNS = 48  # with fewer, a label stands above its value
STEPS = {"up": -1, "shift+tab": -1, "ctrl+p": -1, "page_up": -5}
STEPS |= {"down": 1, "ctrl+n": 1, "page_down": 5}


@dataclass(eq=False)
class TextInput:
    label: str
    field: Field
    note: str = ""  # shown dimmed under the entry

    @property
    def value(self) -> str:
        return self.field.text.strip()


@dataclass(eq=False)
class ChoiceInput:
    label: str
    options: Sequence[str]
    value: str
    note: str = ""
    on_change: Callback | None = None

    def pick(self, option: str) -> None:
        self.value = option
        if self.on_change:
            self.on_change()

    def step(self, by: int) -> None:
        self.pick(self.options[(self.options.index(self.value) + by) % len(self.options)])


@dataclass(eq=False)
class FormLink:
    text: str
    run: Callback
    label: str = ""
    note: str = ""


FormItem: TypeAlias = TextInput | ChoiceInput | FormLink


class Form(WindowView):
    """A dialog of entries to fill in. A subclass gives `entries`, which may change, and `save`."""

    width = 76

    def __init__(self, window: TerminalWindow, title: str) -> None:
        super().__init__(window)
        self.title = title
        self._error = ""
        self._saving = False
        # An entry keeps its containers from frame to frame, since they hold the focus.
        self._control, self._row = cache(self._make_control), cache(self._make_row)
        self._column = HSplit([])
        self._longest_label = 0
        self._buttons = button_row(self._button_spans, focusable=True)
        rows = ScrollablePane(
            DynamicContainer(self._current_rows),
            show_scrollbar=Condition(self._overflows),
            display_arrows=False,
        )
        error = paragraph(lambda: self._error, "red")
        last_gap = TextControl(lambda _: [[]] if is_tall() and self._overflows() else [])
        self.body = HSplit(
            [gap(), rows, last_gap, TextControl(self._draw_about), error, self._buttons]
        )

    def entries(self) -> Sequence[FormItem]:
        raise NotImplementedError

    def about(self, entry: FormItem | None) -> str | None:
        """A line of help for the focused entry. None if this form has no line of help."""
        return None

    async def save(self) -> None:
        """Store the values. An error is shown in the form, which stays open as it was filled in."""
        raise NotImplementedError

    @property
    def selected(self) -> FormItem | None:
        return next((each for each in self.entries() if self.has_focus(self._control(each))), None)

    def select(self, entry: FormItem) -> None:
        self.focus(self._control(entry))

    def on_open(self) -> None:
        self.select(self.entries()[0])

    def actions(self) -> Sequence[Action]:
        entry, save = self.selected, Action("ctrl+s", "Save", self._submit)
        if isinstance(entry, FormLink):
            actions = [Action("enter", entry.text.lstrip("▸▾ "), entry.run), save]
        else:
            actions = [save._replace(chord="enter", also="ctrl+s")]
        completes = isinstance(entry, TextInput) and entry.field.can_complete
        actions.append(Action("tab", "Complete" if completes else "Next", partial(self._move, 1)))
        if isinstance(entry, ChoiceInput):
            actions.append(Action("space", "Change", partial(entry.step, 1), "right"))
            actions.append(Action("left", "", partial(entry.step, -1)))
            typing = string.ascii_letters + string.digits
            actions += [Action(key, "", partial(self._open_picker, entry, key)) for key in typing]
        if isinstance(entry, TextInput) and entry.field.multiline:
            actions.append(Action("ctrl+j", "New line", partial(entry.field.insert, "\n")))
        return [*actions, *step_actions(STEPS, self._move)]

    def scroll(self, lines: int) -> None:
        self._move(1 if lines > 0 else -1)

    def _move(self, by: int) -> None:
        stops = [*map(self._control, self.entries()), self._buttons.window]
        at = next((n for n, stop in enumerate(stops) if self.has_focus(stop)), 0)
        self.focus(stops[max(0, min(len(stops) - 1, at + by))])

    def _open_picker(self, choice: ChoiceInput, typed: str = "") -> None:
        schemes = self.window.app.stores.schemes
        picker = option_picker(choice.label, schemes, choice.options, choice.pick, width=52)
        self.window.overlays.open(picker)
        if picker.search:
            picker.search.text = typed

    @property
    def _stacked(self) -> bool:
        return self.room.columns < SIDE_BY_SIDE_COLUMNS

    def _label_width(self) -> int:
        return 2 if self._stacked else min(self.room.columns * 2 // 5, self._longest_label + 4)

    def _value_width(self) -> int:
        return max(1, self.room.columns - self._label_width() - 2)

    def _overflows(self) -> bool:
        around = 1 + len(self._draw_about(0)) + (1 if is_tall() else 0)  # buttons, help and a gap
        lines = (
            len([*self._draw_above(entry, 0), *self._draw_below(entry, 0)])
            + (entry.field.shown_lines if isinstance(entry, TextInput) else 1)
            for entry in self.entries()
        )
        return sum(lines) + around > self.room.rows

    def _current_rows(self) -> HSplit:
        entries = self.entries()
        self._longest_label = max(len(entry.label) for entry in entries)
        self._column.children = [self._row(entry) for entry in entries]
        return self._column

    def _make_row(self, entry: FormItem) -> HSplit:
        label, control = TextControl(partial(self._draw_label, entry)), self._control(entry)
        label.window.width, control.width = self._label_width, self._value_width
        above, below = (
            TextControl(partial(draw, entry)) for draw in (self._draw_above, self._draw_below)
        )
        return HSplit([above, VSplit([label, control]), below])

    def _make_control(self, entry: FormItem) -> Window:
        if isinstance(entry, TextInput):
            entry.field.on_tab = partial(self._tab_out_of, entry)
            return entry.field.window
        return TextControl(partial(self._draw_value, entry), focusable=True).window

    def _tab_out_of(self, entry: FormItem) -> None:
        if self.selected is entry:
            self._move(1)

    def _label_span(self, entry: FormItem, text: str) -> Span:
        selected = self.has_focus(self._control(entry))
        return Span(text, "key" if selected else "dim", partial(self.select, entry))

    def _draw_label(self, entry: FormItem, width: int) -> list[Line]:
        pointer = "› " if self.has_focus(self._control(entry)) else "  "
        label = "" if self._stacked else pad_column(entry.label, width - 2)
        return [[self._label_span(entry, pointer + label)]]

    def _draw_above(self, entry: FormItem, _width: int) -> list[Line]:
        label = self._label_span(entry, f"  {entry.label}")
        return [[label]] if self._stacked and entry.label else []

    def _draw_below(self, entry: FormItem, _width: int) -> list[Line]:
        """The entry's note, and a blank line where there is room or no other separator."""
        margin = Span(" " * self._label_width())
        note = [[margin, *line] for line in wrap(entry.note, self._value_width(), "dim")]
        return [*note, []] if is_tall() or not (note or self._stacked) else note

    def _draw_about(self, width: int) -> list[Line]:
        about = self.about(self.selected)
        return [[Span("  "), Span(about, "cyan")]] if about is not None and is_tall() else []

    def _draw_value(self, entry: ChoiceInput | FormLink, width: int) -> list[Line]:
        def selecting(action: Callback) -> Callback:
            def click() -> None:
                self.select(entry)
                action()

            return click

        selected = self.has_focus(self._control(entry))
        if isinstance(entry, FormLink):
            style = "selected key" if selected else "blue"
            return [[Span(entry.text, style, selecting(entry.run))]]
        chosen, line = "on-blue" if selected else "button strong", []
        for option in entry.options:
            dot, style = ("●", chosen) if option == entry.value else ("○", "dim")
            line.append(button(f"{dot} {option}", selecting(partial(entry.pick, option)), style))
        if width_of(line) > width:
            line = [
                Span("‹ ", "key", selecting(partial(entry.step, -1))),
                button(entry.value, selecting(partial(self._open_picker, entry)), chosen),
                Span(" ›", "key", selecting(partial(entry.step, 1))),
            ]
        return [line]

    def _button_spans(self) -> Line:
        style = "on-blue" if self.has_focus(self._buttons) else "button key"
        return [button("Save", self._submit, style), button("Cancel", self.close)]

    def _submit(self) -> None:
        if not self._saving:
            self._saving = True
            self.window.start(self._save_and_close())

    async def _save_and_close(self) -> None:
        try:
            await self.save()
        except EXPECTED as error:
            self._error = str(error)
            self.redraw()
        else:
            self.close()
        finally:
            self._saving = False
