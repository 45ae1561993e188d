"""The tree of a tab's splits, and its geometry. Leaves are pane ids."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct, field

Axis: TypeAlias = Literal["right", "down"]
Direction: TypeAlias = Literal["left", "right", "up", "down"]

MIN_COLUMNS = 8
MIN_ROWS = 3  # a header and two lines
POPUP_SHARE = 0.85
POPUP_PREFERRED_SIZE = (76, 20)  # a pop-up exceeds its share to reach this size


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def contains(self, x: int, y: int) -> bool:
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height


class Split(Struct, eq=False):
    axis: Axis
    first: "SplitNode"
    second: "SplitNode"
    share: float = 0.5  # how much of the room `first` gets


SplitNode: TypeAlias = Split | str


class Divider(NamedTuple):
    """Where a split can be dragged: a column between panes, or the headers of the lower ones."""

    split: Split
    line: Rect
    area: Rect

    def move_to(self, x: int, y: int) -> None:
        if self.split.axis == "right":
            share = (x - self.area.x) / max(1, self.area.width - 1)
        else:
            share = (y - self.area.y) / max(1, self.area.height)
        self.split.share = min(1.0, max(0.0, share))


class Arrangement(Struct):
    panes: dict[str, Rect] = field(default_factory=dict)  # each with its header row
    dividers: list[Divider] = field(default_factory=list)


def leaves(node: SplitNode) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    else:
        yield from leaves(node.first)
        yield from leaves(node.second)


def insert(node: SplitNode, beside: str, new: str, axis: Axis) -> SplitNode:
    if isinstance(node, str):
        return Split(axis, node, new) if node == beside else node
    node.first = insert(node.first, beside, new, axis)
    node.second = insert(node.second, beside, new, axis)
    return node


def remove(node: SplitNode, leaf: str) -> SplitNode | None:
    if isinstance(node, str):
        return None if node == leaf else node
    first, second = remove(node.first, leaf), remove(node.second, leaf)
    if first is None or second is None:
        return first or second
    node.first, node.second = first, second
    return node


def swap(node: SplitNode, one: str, other: str) -> SplitNode:
    if isinstance(node, str):
        return {one: other, other: one}.get(node, node)
    node.first, node.second = swap(node.first, one, other), swap(node.second, one, other)
    return node


def even_out(node: SplitNode) -> None:
    """Give the panes that stand in a row one width, and those in a column one height."""
    if isinstance(node, Split):
        first, second = _panes_along(node.first, node.axis), _panes_along(node.second, node.axis)
        node.share = first / (first + second)
        even_out(node.first)
        even_out(node.second)


def _panes_along(node: SplitNode, axis: Axis) -> int:
    if isinstance(node, str):
        return 1
    counts = _panes_along(node.first, axis), _panes_along(node.second, axis)
    return sum(counts) if node.axis == axis else max(counts)


def _minimum_size(node: SplitNode, axis: Axis) -> int:
    if isinstance(node, str):
        return MIN_COLUMNS if axis == "right" else MIN_ROWS
    sizes = _minimum_size(node.first, axis), _minimum_size(node.second, axis)
    divider = 1 if axis == "right" else 0
    return sum(sizes) + divider if node.axis == axis else max(sizes)


def fits(node: SplitNode, area: Rect) -> bool:
    return _minimum_size(node, "right") <= area.width and _minimum_size(node, "down") <= area.height


def arrange(node: SplitNode, area: Rect) -> Arrangement:
    """Give each pane its part of the area. The tree must fit in it."""
    result = Arrangement()
    _place_node(node, area, result)
    return result


def _place_node(node: SplitNode, area: Rect, result: Arrangement) -> None:
    if isinstance(node, str):
        result.panes[node] = area
        return
    x, y, width, height = area
    room = width - 1 if node.axis == "right" else height
    size = min(round(room * node.share), room - _minimum_size(node.second, node.axis))
    size = max(size, _minimum_size(node.first, node.axis))
    if node.axis == "right":
        first, line = Rect(x, y, size, height), Rect(x + size, y, 1, height)
        second = Rect(x + size + 1, y, room - size, height)
    else:
        first, line = Rect(x, y, width, size), Rect(x, y + size, width, 1)
        second = Rect(x, y + size, width, room - size)
    result.dividers.append(Divider(node, line, area))
    _place_node(node.first, first, result)
    _place_node(node.second, second, result)


def popup_place(area: Rect) -> Rect:
    """A pop-up's rectangle, with its header row but without the frame on its other three sides."""
    width, height = (
        min(room, max(preferred, round(room * POPUP_SHARE)))
        for room, preferred in zip(area[2:], POPUP_PREFERRED_SIZE, strict=True)
    )
    x, y = area.x + (area.width - width) // 2, area.y + (area.height - height) // 2
    return Rect(x + 1, y, max(2, width - 2), max(2, height - 1))


def neighbour(arrangement: Arrangement, leaf: str, direction: Direction) -> str | None:
    """The pane on that side that shares the longest edge."""
    here = arrangement.panes[leaf]

    def shared_edge(other: Rect) -> int:
        before, after = (other, here) if direction in ("left", "up") else (here, other)
        if direction in ("left", "right"):
            touching = before.x + before.width + 1 == after.x
            overlap = min(here.y + here.height, other.y + other.height) - max(here.y, other.y)
        else:
            touching = before.y + before.height == after.y
            overlap = min(here.x + here.width, other.x + other.width) - max(here.x, other.x)
        return overlap if touching else 0

    best, rect = max(arrangement.panes.items(), key=lambda item: shared_edge(item[1]))
    return best if shared_edge(rect) > 0 else None


def nudge(arrangement: Arrangement, leaf: str, direction: Direction, cells: int) -> None:
    """Move the pane's nearest divider that can go that way."""
    axis = "right" if direction in ("left", "right") else "down"
    step = cells if direction in ("right", "down") else -cells
    for divider in reversed(arrangement.dividers):
        if divider.split.axis == axis and leaf in leaves(divider.split):
            divider.move_to(divider.line.x + step, divider.line.y + step)
            return
