"""Reading a menu from a screen's rows, for agents and other programs alike.

This finds the items, and the one under the pointer. Whether the menu still waits is for the caller.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from vaulterm.base.patterns import regex

# An arrow up or down in the pointer's place says that the list scrolls.
_ITEM = regex(
    r"[\s↑↓]*(?P<pointer>[❯›>▸▶►→➜➤»]\s*|[-=]>\s+)?(?P<start>)"
    r"(?:(?P<box>[◯○●◉◻◼☐☑✔✓]|\[[ xX*✓•]\]|\([ *•]\))\s+|(?P<dot>●)(?=\d))?(?P<label>\S.*)"
)
_NUMBERED = regex(
    r"(?P<number>\d{1,2})[.)]\s+(?P<start>)(?:(?P<box>\[[ ✔✓xX*]\]) )?(?P<label>\S.*)"
)
_NOT_AN_ITEM = regex(r"[0-9]+ *\||[0-9]+/[0-9]+\b|\(.*\)$")  # quoted code, a count, a hint
_TICKS = frozenset("●◉◼☑✔✓xX*•")

KEY_HINT = regex(
    r"(?i)(?:\benter|\breturn|[⏎↵])\W{0,3} (?:to )?(?:submit|select|confirm|choose|accept)"
    r"|\b(?:use|with) (?:the )?arrow|↑ ?/? ?↓|\(esc to (?:quit|cancel)\)"
)


class MenuItem(NamedTuple):
    """A row, read as if it were an item of a menu."""

    row: int
    column: int  # where the item begins, behind any pointer and number
    label: str
    pointer: bool
    box: str | None  # a tick box or a radio button
    number: int | None = None

    @property
    def current(self) -> bool:
        """The item is under the pointer. A filled circle may stand in for one."""
        return self.pointer or self.box == "●"

    @property
    def ticked(self) -> bool | None:
        return not _TICKS.isdisjoint(self.box) if self.box else None


def read_items(rows: Sequence[str], first_row: int = 0) -> dict[int, MenuItem]:
    """Read each row that has text as an item. The keys are row numbers."""
    found = ((row, _ITEM.fullmatch(rows[row])) for row in range(first_row, len(rows)))
    return {
        row: MenuItem(row, m.start("start"), m["label"], bool(m["pointer"]), m["box"] or m["dot"])
        for row, m in found
        if m
    }


def aligned_items(
    items: Mapping[int, MenuItem], pointed: MenuItem, continues: Callable[[int], bool]
) -> list[MenuItem]:
    """The items that line up with `pointed`. Rows indented further describe the item above them.

    Any other row ends the list, unless `continues` is true for it.
    """
    found = [pointed]
    for step in (-1, 1):
        row, kept = pointed.row + step, len(found)
        while ((item := items.get(row)) and item.column >= pointed.column) or continues(row):
            alike = item and item.column == pointed.column and bool(item.box) == bool(pointed.box)
            if item and alike and not _NOT_AN_ITEM.match(item.label):
                found.append(item)
            row += step
        # Only at an end is a row a hint. To skip one in between would miscount the arrow keys.
        while len(found) > kept and KEY_HINT.search(found[-1].label):
            found.pop()
    return [] if _NOT_AN_ITEM.match(pointed.label) else sorted(found)


def numbered_items(rows: Sequence[str], items: Mapping[int, MenuItem]) -> list[MenuItem]:
    """The last run of items whose numbers count up by one."""
    run: list[MenuItem] = []
    for item in reversed(list(items.values())):
        row = rows[item.row]
        found = _NUMBERED.fullmatch(row, len(row) - len(item.label))
        if not found or item.box not in (None, "●"):
            continue
        number = int(found["number"])
        if run and run[0].number != number + 1:
            break
        column, label = found.start("start"), found["label"]
        run.insert(0, MenuItem(item.row, column, label, item.current, found["box"], number))
    return run


def arrow_keys(steps: int, *, application: bool = False) -> bytes:
    """The keys that move a pointer down by `steps`. curses knows only their `application` form."""
    start = b"\x1bO" if application else b"\x1b["
    return (start + (b"B" if steps > 0 else b"A")) * abs(steps)
