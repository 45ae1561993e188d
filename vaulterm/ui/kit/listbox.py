"""A selection in a list that scrolls, and the fuzzy matching that filters one."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from vaulterm.terminal.input.events import Key
from vaulterm.ui.kit.text import Line

T = TypeVar("T")
LONGEST_GAP = 7
LONGEST_SCATTERED = 8  # letters; the search for them backtracks
SCATTERED_COST = 1_000_000
STEPS = {"up": -1, "down": 1, "ctrl+p": -1, "ctrl+n": 1, "shift+tab": -1, "tab": 1}


class ListBox(Generic[T]):
    def __init__(
        self,
        identity: Callable[[T], object] = lambda item: item,
        selectable: Callable[[T], object] = lambda item: True,
    ) -> None:
        self.items: Sequence[T] = ()
        self.index = 0
        self._identity = identity
        self._selectable = selectable
        self._top = 0
        self._page = 10

    @property
    def selected(self) -> T | None:
        if self.index < len(self.items) and self._selectable(self.items[self.index]):
            return self.items[self.index]
        return None

    def fill(self, items: Sequence[T], *, restart: bool = False) -> None:
        """Show these items, staying on the selected one if it is still among them."""
        before, self.items = self.selected, items
        if restart:
            self.index = 0
        elif before is not None:
            self.select(before)
        self.move(0)

    def select(self, item: T) -> None:
        wanted = self._identity(item)
        places = (n for n, each in enumerate(self.items) if self._identity(each) == wanted)
        self.index = next(places, self.index)

    def move(self, by: int) -> None:
        last = len(self.items) - 1
        target = max(0, min(last, self.index + by))
        after, before = range(target, last + 1), range(min(target, last), -1, -1)
        order = (before, after) if by < 0 else (after, before)
        usable = (n for places in order for n in places if self._selectable(self.items[n]))
        self.index = next(usable, 0)

    def on_key(self, key: Key) -> bool:
        step = {**STEPS, "page_up": -self._page, "page_down": self._page}.get(key.chord)
        if step:
            self.move(step)
        return bool(step)

    def lines(self, height: int, render: Callable[[T, bool], list[Line]]) -> list[Line]:
        """As many as fit, the selected item among them. Only those are rendered."""
        self._page = max(1, height - 1)

        def drawn(n: int) -> list[Line]:
            return render(self.items[n], n == self.index and self.selected is not None)

        if not self.items:
            return []
        top = min(self._top, self.index, max(0, len(self.items) - 1))
        while top and not self._selectable(self.items[top - 1]):
            top -= 1  # keep a heading with what it heads
        top = max(top, self.index - height + 1, 0)
        blocks = [drawn(n) for n in range(top, self.index + 1)]
        while len(blocks) > 1 and sum(map(len, blocks)) > height:
            top, blocks = top + 1, blocks[1:]
        lines = [line for block in blocks for line in block]
        for n in range(self.index + 1, len(self.items)):
            if len(lines) >= height:
                break
            lines += drawn(n)
        while top and len(lines) + len(above := drawn(top - 1)) <= height:
            top, lines = top - 1, above + lines
        self._top = top
        return lines[: max(0, height)]


def fuzzy(query: str, items: Iterable[T], texts_of: Callable[[T], tuple[str, str]]) -> list[T]:
    """Items by their name and their other words. Early and whole matches come first.

    Failing any that hold each word as typed, those whose name has its letters close together.
    """
    words = query.casefold().split()
    scattered = [
        re.compile(f".{{0,{LONGEST_GAP}}}?".join(map(re.escape, word[:LONGEST_SCATTERED])))
        for word in words
    ]
    ranked = []
    for order, item in enumerate(items):
        name, rest = (text.casefold() for text in texts_of(item))
        cost = 0
        for word, pattern in zip(words, scattered, strict=True):
            if (at := name.find(word)) >= 0:
                starts_word = at == 0 or not name[at - 1].isalnum()
                ends_word = not name[at + len(word) : at + len(word) + 1].strip()
                cost += 2 * at + (0 if starts_word else 200) + (not ends_word)
            elif word in rest:
                cost += 1000
            elif len(word) <= LONGEST_SCATTERED and (match := pattern.search(name)):
                cost += SCATTERED_COST + match.end()
            else:
                break
        else:
            ranked.append((cost, order, item))
    unbroken = [entry for entry in ranked if entry[0] < SCATTERED_COST]
    return [item for _, _, item in sorted(unbroken or ranked, key=lambda entry: entry[:2])]
