"""A list to pick from: with a search field, or without one as a menu."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from vaulterm.terminal.input.events import Key
from vaulterm.ui.dialogs.questions import Question
from vaulterm.ui.kit.field import Field
from vaulterm.ui.kit.listbox import ListBox, fuzzy
from vaulterm.ui.kit.text import Click, Line, Span, fit, spread, wrap
from vaulterm.ui.kit.view import Action

TALLEST_SEARCH = 18


class Item(NamedTuple):
    label: str
    run: Click | None = None  # None is a heading, or something that cannot be done now
    right: Sequence[Span] = ()
    left: Sequence[Span] = ()
    keywords: str = ""
    unlikely: bool = False  # shown only to a search, and dimmed


SEPARATOR = Item("")


class Picker(Question[str]):
    transient = True

    def __init__(
        self,
        title: str,
        items: Callable[[], Sequence[Item]],
        *,
        search: str | None = None,
        empty: str = "Nothing matches.",
        width: int = 64,
        at: tuple[int, int] | None = None,
    ) -> None:
        """`items` is asked again at each drawing, so that the list stays live."""
        super().__init__(title)
        self.place, self.width = at or "top", width
        self._items, self._empty = items, empty
        self._list: ListBox[Item] = ListBox(lambda i: (i.label, i.keywords), lambda item: item.run)
        self._search = Field(placeholder=search, on_change=self._searched) if search else None

    @property
    def field(self) -> Field | None:
        return self._search

    def on_open(self) -> None:
        self._fill()

    def actions(self) -> Sequence[Action]:
        return (Action("enter", "Choose", lambda: self._choose(self._list.selected)),)

    def on_key(self, key: Key) -> bool:
        return self._list.on_key(key)

    def on_wheel(self, lines: int) -> None:
        self._list.move(lines)

    def lines(self, width: int, height: int) -> list[Line]:
        self._fill()
        head: list[Line] = []
        if self._search:
            height = min(height, TALLEST_SEARCH)
            head = [[Span("› ", "key"), Span(" " * (width - 2), field=self._search)]]
            head += [[]] * (height > 5)
        rows = self._list.lines(height - len(head), partial(self._row, width))
        return head + (rows or wrap(self._empty, width, "dim"))

    def _row(self, width: int, item: Item, selected: bool) -> list[Line]:
        if item is SEPARATOR:
            return [[Span("─" * width, "line")]]
        label = [
            Span(" "),
            *item.left,
            Span(item.label, "" if item.run and not item.unlikely else "dim"),
        ]
        line = spread(label, [Span(" "), *item.right, Span(" ")], width)
        return [fit(line, width, "selected" * selected, partial(self._choose, item))]

    def _searched(self) -> None:
        self._fill(restart=True)

    def _fill(self, *, restart: bool = False) -> None:
        items = self._items()
        if self._search and self._search.text.strip():
            usable = (item for item in items if item.run)
            items = fuzzy(self._search.text, usable, lambda item: (item.label, item.keywords))
        else:
            items = [item for item in items if not item.unlikely]
        self._list.fill(items, restart=restart)

    def _choose(self, item: Item | None) -> None:
        if item and item.run:
            self.answer(item.label)
            item.run()
