"""A dialog of labelled fields, choices and links, with Save and Cancel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from vaulterm.base.background import Background
from vaulterm.terminal.input.events import Key
from vaulterm.ui.dialogs.questions import with_controls
from vaulterm.ui.kit.field import Field
from vaulterm.ui.kit.listbox import ListBox
from vaulterm.ui.kit.text import Click, Line, Span, button, column, spread, width_of, wrap
from vaulterm.ui.kit.view import Action, View
from vaulterm.workspace.errors import EXPECTED


@dataclass(eq=False)
class Text:
    label: str
    field: Field

    @property
    def value(self) -> str:
        return self.field.text.strip()


@dataclass(eq=False)
class Choice:
    label: str
    options: Sequence[str]
    value: str
    note: str = ""
    on_change: Callable[[], object] | None = None

    def pick(self, option: str) -> None:
        self.value = option
        if self.on_change:
            self.on_change()

    def step(self, by: int) -> None:
        self.pick(self.options[(self.options.index(self.value) + by) % len(self.options)])


@dataclass(eq=False)
class Link:
    text: str
    run: Click
    label: str = ""


Entry: TypeAlias = Text | Choice | Link


class Form(View):
    width = 76

    def __init__(self, title: str, background: Background) -> None:
        super().__init__()
        self.title = title
        self._background = background
        self._save_button = Link("Save", self._submit)
        self._list: ListBox[Entry] = ListBox()
        self._error = ""
        self._saving = False

    def entries(self) -> Sequence[Entry]:
        raise NotImplementedError

    async def save(self) -> None:
        """An error is shown in the form, which stays open with all that was typed."""
        raise NotImplementedError

    @property
    def field(self) -> Field | None:
        entry = self._list.selected
        return entry.field if isinstance(entry, Text) else None

    def on_open(self) -> None:
        self._list.fill([*self.entries(), self._save_button])

    def actions(self) -> Sequence[Action]:
        entry = self._list.selected
        link = entry if isinstance(entry, Link) else self._save_button
        actions = [Action("enter", link.text.lstrip("▸▾ "), link.run)]
        actions.append(Action("tab", "Next", partial(self._list.move, 1)))
        if isinstance(entry, Choice):
            actions.append(Action("space", "Change", partial(entry.step, 1)))
            actions.append(Action("right", "", partial(entry.step, 1)))
            actions.append(Action("left", "", partial(entry.step, -1)))
        if self.field and self.field.multiline:
            actions.append(Action("ctrl+j", "New line", partial(self.field.insert, "\n")))
        return [
            *actions,
            Action("ctrl+s", "" if link is self._save_button else "Save", self._submit),
        ]

    def on_key(self, key: Key) -> bool:
        buffer = self.field.buffer if self.field else None
        if buffer and key.chord == "up" and not buffer.document.on_first_line:
            buffer.cursor_up()
        elif buffer and key.chord == "down" and not buffer.document.on_last_line:
            buffer.cursor_down()
        else:
            return self._list.on_key(key)
        return True

    def on_wheel(self, lines: int) -> None:
        self._list.move(1 if lines > 0 else -1)

    def lines(self, width: int, height: int) -> list[Line]:
        self.on_open()
        style = "on-blue" if self._list.selected is self._save_button else "button key"
        buttons = [button("Save", self._submit, style), Span("  "), button("Cancel", self.close)]
        controls = [[], *wrap(self._error, width, "red"), spread([], buttons, width)]
        label_width = min(width // 2, max(len(entry.label) for entry in self._list.items) + 4)
        room = max(1, height - len(controls) - 1)
        rows = self._list.lines(room, partial(self._row, label_width, width - label_width))
        return with_controls([[], *rows], controls, height)

    def _row(self, label_width: int, width: int, entry: Entry, selected: bool) -> list[Line]:
        if entry is self._save_button:
            return []
        focus = partial(self._list.select, entry)
        text = column(f"{'›' if selected else ' '} {entry.label}", label_width)
        label = Span(text, "key" if selected else "dim", focus)
        if isinstance(entry, Text):
            extra: list[Line] = [[] for _ in range(entry.field.height - 1)]
            return [[label, Span(" " * width, "", focus, entry.field)], *extra]
        if isinstance(entry, Link):
            return [[label, Span(entry.text, "selected key" if selected else "blue", entry.run)]]
        options = [
            button(each, partial(entry.pick, each), "on-blue" if each == entry.value else "dim")
            for each in entry.options
        ]
        if width_of(options) + len(entry.note) > width and len(entry.options) > 4:
            back, on = partial(entry.step, -1), partial(entry.step, 1)
            options = [Span("‹ ", "key", back), button(entry.value, on), Span(" ›", "key", on)]
        return [[label, *options, Span(f"  {entry.note}", "dim")]]

    def _submit(self) -> None:
        if not self._saving:
            self._saving = True
            self._background.start(self._save_and_close())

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
