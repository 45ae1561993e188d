"""A list to pick from: with a search field, or without one as a menu."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from prompt_toolkit.layout import AnyContainer, HSplit

from vaulterm.ui.dialogs.questions import Question
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.search import fuzzy
from vaulterm.ui.kit.text import Click, Line, Span, spread
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.search import SearchField
from vaulterm.ui.widgets.text import gap, paragraph

TALLEST_SEARCH = 20


class Item(NamedTuple):
    label: str
    run: Click | None = None  # None is a heading, or something that cannot be done now
    right: Sequence[Span] = ()
    left: Sequence[Span] = ()
    keywords: str = ""
    unlikely: bool = False  # shown only to a search, and dimmed
    columns: Sequence[Span] = ()  # drawn in place of the label
    key: object = None  # keeps it selected while its label changes


SEPARATOR = Item("")


class Picker(Question[str]):
    """Runs the chosen item, and gives its label."""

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
        """`items` is asked again at each frame, so that the list stays live."""
        super().__init__(title)
        self.place, self.width = at or "top", width
        self._items = items
        self.list: ListView[Item] = ListView(
            _draw,
            identity=lambda item: item.key or (item.label, item.keywords),
            selectable=attrgetter("run"),
            on_click=self._choose,
            height=1,
        )
        self.scroller = self.list
        self.search = SearchField(search, self._searched) if search else None
        self.height = TALLEST_SEARCH if search else None
        nothing = paragraph(lambda: None if self.list.items else empty, "dim")
        head: list[AnyContainer] = [self.search, gap()] if self.search else []
        self.body = HSplit([*head, nothing, self.list])

    def found(self, query: str) -> Sequence[Item]:
        items = self._items()
        if not query.strip():
            return [item for item in items if not item.unlikely]
        return fuzzy(query, [item for item in items if item.run], attrgetter("label", "keywords"))

    def refresh(self, *, restart: bool = False) -> None:
        self.list.fill(self.found(self.search.text if self.search else ""), restart=restart)

    def actions(self) -> Sequence[Action]:
        choose = Action("enter", "Choose", lambda: self._choose(self.list.selected))
        return (
            [choose, self.search.tab(self.list, attrgetter("label"))] if self.search else [choose]
        )

    def _searched(self) -> None:
        self.refresh(restart=True)

    def _choose(self, item: Item | None) -> None:
        if item and item.run:
            self.answer(item.label)
            item.run()


def _draw(item: Item, selected: bool, width: int) -> list[Line]:
    if item is SEPARATOR:
        return [[Span("─" * width, "line")]]
    label = Span(item.label, "" if item.run and not item.unlikely else "dim")
    edge = Span("▌" if selected else " ", "blue")
    return [
        spread(
            [edge, *item.left, *(item.columns or [label])],
            [Span(" "), *item.right, Span(" ")],
            width,
        )
    ]
