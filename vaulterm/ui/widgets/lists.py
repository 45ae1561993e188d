"""Lists with one selected item, and searching them."""

import os.path
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from itertools import accumulate
from typing import Generic, TypeVar

from prompt_toolkit.data_structures import Point
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.layout import ScrollOffsets, UIContent, Window, WindowRenderInfo
from prompt_toolkit.layout.margins import ScrollbarMargin

from vaulterm.ui.input.keymap import Action, moving_actions, step_actions
from vaulterm.ui.render.spans import Callback, Line, fit
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.text import Scrollable

T = TypeVar("T")

MAX_FUZZY_GAP = 7  # between two letters of a fuzzy match
MAX_FUZZY_WORD = 8  # matching a longer one would backtrack too much


class _Scrollbar(ScrollbarMargin):
    """A scrollbar that shows only when there is something to scroll to."""

    def create_margin(self, info: WindowRenderInfo, width: int, height: int) -> StyleAndTextTuples:
        return super().create_margin(info, width, height) if info.content_height > height else []


class ListView(Scrollable, Generic[T]):
    """Items, each drawn as some lines by `draw(item, selected, width)`.

    A click on an item selects it and calls `on_click`. Items that are not `selectable` are
    headings. A long list should give `height`, in lines, so that only items in view are drawn.
    """

    def __init__(
        self,
        draw: Callable[[T, bool, int], Sequence[Line]],
        *,
        identity: Callable[[T], object] = lambda item: item,
        selectable: Callable[[T], object] = lambda item: True,
        on_click: Callable[[T], object] = lambda item: None,
        height: int | Callable[[T, int], int] | None = None,
        highlight: bool = True,
    ) -> None:
        super().__init__()
        self.items: Sequence[T] = ()
        self.index = 0
        self._draw = draw
        self._identity = identity
        self._selectable = selectable
        self._on_click = on_click
        self._height = height
        self._highlight = highlight
        self._starts: Sequence[int] = (0,)  # each item's first line, and the end
        self._rows = 10
        self._search_actions: list[Action] = []
        self._drawn: Sequence[T] = ()  # a click means the items that were on the screen
        self.window = Window(
            self,
            right_margins=[_Scrollbar()],
            scroll_offsets=ScrollOffsets(top=self._heading_lines),
            get_vertical_scroll=self._show_whole_selection,
            ignore_content_width=True,
        )

    @property
    def selected(self) -> T | None:
        if self.index < len(self.items) and self._selectable(self.items[self.index]):
            return self.items[self.index]
        return None

    @property
    def in_view(self) -> Sequence[T]:
        top = self.window.vertical_scroll
        return self.items[self._item_at(top) : self._item_at(top + self._rows - 1) + 1]

    def fill(self, items: Sequence[T]) -> None:
        """Show these items, staying on the selected one if it is still among them."""
        before, self.items = self.selected, items
        if before is not None and self.selected is not before:
            self.select(self._identity(before))
        self.move(0)

    def clear(self) -> None:
        """Drop the items, so that the next `fill` selects its first."""
        self.items, self.index = (), 0

    def select(self, identity: object) -> None:
        places = (n for n, item in enumerate(self.items) if self._identity(item) == identity)
        self.index = next(places, self.index)

    def move(self, by: int) -> None:
        last = len(self.items) - 1
        target = max(0, min(last, self.index + by))
        after, before = range(target, last + 1), range(min(target, last), -1, -1)
        order = (before, after) if by < 0 else (after, before)
        usable = (n for places in order for n in places if self._selectable(self.items[n]))
        self.index = next(usable, 0)

    def scroll(self, lines: int) -> None:
        """Move by about that many lines, and by at least one item."""
        average = max(1, self._starts[-1] // max(1, len(self._starts) - 1))
        self.move(max(1, abs(lines) // average) * (1 if lines > 0 else -1))

    def actions(self) -> Sequence[Action]:
        moving = moving_actions(self.move, self.scroll, max(1, self._rows - 1))
        return self._search_actions + moving + step_actions({"shift+tab": -1, "tab": 1}, self.move)

    def search_field(self, hint: str, refill: Callback, name_of: Callable[[T], str]) -> Field:
        """A field to filter the list by. Tab completes a name as far as it can, then moves down."""

        def search() -> None:
            self.clear()
            refill()

        def complete() -> None:
            typed = field.text.casefold()
            names = [name for name in map(name_of, self.items) if name.casefold().startswith(typed)]
            certain = os.path.commonprefix(names).rstrip()  # noqa: RUF071 (names, not paths)
            if typed and len(certain) > len(field.text):
                field.text = certain
            else:
                self.move(1)

        field = Field(placeholder=hint, on_change=search, prompt=" › ")
        self._search_actions = [Action("tab", "", complete)]
        return field

    def is_focusable(self) -> bool:
        return True

    def preferred_height(self, width: int, max_available_height: int, *_: object) -> int:
        lines = 0
        for index in range(min(len(self.items), max_available_height)):
            if lines < max_available_height:
                lines += self._height_of(index, width, partial(self._lines_of, width))
        return lines

    def create_content(self, width: int, height: int) -> UIContent:
        lines_of, count = cache(partial(self._lines_of, width)), len(self.items)
        if isinstance(self._height, int):
            self._starts = range(0, (count + 1) * self._height, self._height)
        else:
            heights = (self._height_of(index, width, lines_of) for index in range(count))
            self._starts = list(accumulate(heights, initial=0))
        self._rows, self._drawn = height, self.items

        def line_at(number: int) -> Line:
            index = self._item_at(number)
            lines, within = lines_of(index), number - self._starts[index]
            line = lines[within] if within < len(lines) else []
            highlighted = self._highlight and self._is_selected(index)
            return fit(line, width, "selected") if highlighted else line

        content = self.content_of(line_at, self._starts[-1], width, height)
        content.cursor_position = Point(0, min(self._starts[self.index], content.line_count - 1))
        return content

    def _is_selected(self, index: int) -> bool:
        return index == self.index and self.selected is not None

    def _lines_of(self, width: int, index: int) -> Sequence[Line]:
        return self._draw(self.items[index], self._is_selected(index), width)

    def _height_of(self, index: int, width: int, lines_of: Callable[[int], Sequence[Line]]) -> int:
        if callable(self._height):
            return self._height(self.items[index], width)
        return self._height or len(lines_of(index))

    def _item_at(self, line: int) -> int:
        return bisect_right(self._starts, line) - 1

    def on_line_click(self, number: int) -> None:
        drawn, index = self._drawn, self._item_at(number)
        if index < len(drawn) and self._selectable(item := drawn[index]):
            self.select(self._identity(item))
            self._on_click(item)

    def _show_whole_selection(self, window: Window) -> int:
        end = self._starts[min(self.index + 1, len(self._starts) - 1)]
        return max(window.vertical_scroll, end - self._rows)

    def _heading_lines(self) -> int:
        """The lines of the headings just above the selection, which stay in view with it."""
        first = self.index
        while first and not self._selectable(self.items[first - 1]):
            first -= 1
        return self._starts[self.index] - self._starts[first]


def fuzzy_filter(
    query: str, items: Sequence[T], texts_of: Callable[[T], tuple[str, str]]
) -> list[T]:
    """The items that match, best first. `texts_of` gives an item's name and its keywords.

    If no item has each word as typed, a name matches when it has a word's letters close together.
    """
    words = query.casefold().split()
    costs = _match_costs(words, map(texts_of, items), {})
    if not costs:
        fuzzy = {
            word: re.compile(f".{{0,{MAX_FUZZY_GAP}}}?".join(map(re.escape, word)))
            for word in words
            if len(word) <= MAX_FUZZY_WORD
        }
        costs = _match_costs(words, map(texts_of, items), fuzzy)
    return [items[index] for index in sorted(costs, key=costs.__getitem__)]


def _match_costs(
    words: list[str], texts: Iterable[tuple[str, str]], fuzzy: dict[str, re.Pattern[str]]
) -> dict[int, int]:
    """The cost of each match, by index. A tuple for each would set off the garbage collector."""
    costs = {}
    for index, (name, rest) in enumerate(texts):
        name, cost = name.casefold(), 0
        for word in words:
            if (at := name.find(word)) >= 0:
                end = at + len(word)
                starts_word = at == 0 or not name[at - 1].isalnum()
                ends_word = end == len(name) or name[end] == " "
                cost += 2 * at + (0 if starts_word else 200) + (0 if ends_word else 1)
            elif word in rest.casefold():
                cost += 1000
            elif word in fuzzy and (match := fuzzy[word].search(name)):
                cost += 1_000_000 + match.end()
            else:
                break
        else:
            costs[index] = cost
    return costs
