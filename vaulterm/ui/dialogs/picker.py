"""A list to pick from: with a search field, or without one as a menu."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from prompt_toolkit.layout import AnyContainer, HSplit

from vaulterm.terminal.schemes.catalog import Scheme, find_scheme
from vaulterm.ui.dialogs.questions import QuestionDialog
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.render.spans import Callback, Line, Span, justify, selection_bar
from vaulterm.ui.render.theme import TINTS, hex_colour
from vaulterm.ui.widgets.lists import ListView, fuzzy_filter
from vaulterm.ui.widgets.text import gap, paragraph
from vaulterm.workspace.commands.tabs import INHERIT

MAX_SEARCH_HEIGHT = 20


class PickerItem(NamedTuple):
    label: str
    run: Callback | None = None  # None for a heading or a disabled item
    right: Sequence[Span] = ()
    left: Sequence[Span] = ()
    keywords: str = ""
    search_only: bool = False  # shown only to a search, and dimmed
    columns: Sequence[Span] = ()  # drawn in place of the label
    key: object = None  # identifies the item, if its label may change


SEPARATOR = PickerItem("")


class Picker(QuestionDialog[str]):
    """A dialog with a list, which runs the chosen item and answers with its label."""

    transient = True

    def __init__(
        self,
        title: str,
        items: Callable[[], Sequence[PickerItem]],
        *,
        search: str | None = None,
        empty: str = "Nothing matches.",
        width: int = 64,
        at: tuple[int, int] | None = None,
    ) -> None:
        """`items` is called at each frame. `search` is the placeholder of the search field."""
        super().__init__(title)
        self.place = at or "top"
        self.width = width
        self._items = items
        self.list: ListView[PickerItem] = ListView(
            _draw_item,
            identity=lambda item: item.key or (item.label, item.keywords),
            selectable=attrgetter("run"),
            on_click=self._choose,
            height=1,
        )
        self.scroller = self.list
        label_of = attrgetter("label")
        self.search = self.list.search_field(search, self.refresh, label_of) if search else None
        self.height = MAX_SEARCH_HEIGHT if search else None
        nothing = paragraph(lambda: None if self.list.items else empty, "dim")
        head: list[AnyContainer] = [self.search, gap()] if self.search else []
        self.body = HSplit([*head, nothing, self.list])

    def matches(self, query: str) -> Sequence[PickerItem]:
        items = self._items()
        if not query.strip():
            return [item for item in items if not item.search_only]
        usable = [item for item in items if item.run]
        return fuzzy_filter(query, usable, attrgetter("label", "keywords"))

    def refresh(self) -> None:
        self.list.fill(self.matches(self.search.text if self.search else ""))

    def actions(self) -> Sequence[Action]:
        return [Action("enter", "Choose", lambda: self._choose(self.list.selected))]

    def _choose(self, item: PickerItem | None) -> None:
        if item and item.run:
            self.answer(item.label)
            item.run()


def _draw_item(item: PickerItem, selected: bool, width: int) -> list[Line]:
    if item is SEPARATOR:
        return [[Span("─" * width, "line")]]
    label = Span(item.label, "" if item.run and not item.search_only else "dim")
    left = [selection_bar(selected), *item.left, *(item.columns or [label])]
    return [justify(left, [Span(" "), *item.right, Span(" ")], width)]


def swatch(scheme: Scheme) -> list[Span]:
    if scheme.colours is None:
        return [Span("terminal's own", "dim")]
    ground = f"bg:{hex_colour(scheme.colours.background)}"
    inks = (scheme.colours.foreground, *scheme.colours.ansi[1:7])
    return [Span(" ", ground), *(Span("■ ", f"{ground} fg:{hex_colour(ink)}") for ink in inks)]


def scheme_items(
    schemes: Mapping[str, Scheme],
    current: str | None,
    choose: Callable[[str], object],
    *,
    inherit: bool,
) -> list[PickerItem]:
    chosen = find_scheme(schemes, current) if current else None

    def item(name: str, scheme: Scheme | None) -> PickerItem:
        tick = Span("✓ " if scheme is chosen else "  ", "green")
        return PickerItem(name, partial(choose, name), swatch(scheme) if scheme else (), [tick])

    items = [item(name, scheme) for name, scheme in schemes.items()]
    return [item(INHERIT, None), *items] if inherit else items


def option_picker(
    title: str,
    schemes: Mapping[str, Scheme],
    options: Sequence[str],
    choose: Callable[[str], object] = lambda _: None,
    width: int = 64,
) -> Picker:
    """A picker of the options, with colour samples if they are the schemes or the tints."""
    colours = {name: swatch(scheme) for name, scheme in schemes.items()}
    tints = {tint: [Span("    ", f"on-{tint}")] for tint in TINTS}
    samples: dict[str, Line] = next((s for s in (colours, tints) if s.keys() <= {*options}), {})
    items = [PickerItem(name, partial(choose, name), samples.get(name, ())) for name in options]
    return Picker(title, lambda: items, search="Type to filter", width=width)
