"""Tabs, and the order that they stand in."""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct, field

from vaulterm.workspace.layout import splits
from vaulterm.workspace.layout.splits import Axis, Rect, SplitNode
from vaulterm.workspace.pane.pane import Pane

TabColour: TypeAlias = Literal[
    "red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink", "grey", "None"
]


class Tab(Struct, eq=False):
    """A tree of panes, as every window shares it. How one window shows it is a TabView."""

    id: str
    root: SplitNode
    panes: dict[str, Pane]
    focused: Pane  # the one last focused, in any window
    name: str | None = None
    follows_branch: bool = False  # `name` is not the user's, and changes with the git branch
    colour: str | None = None
    scheme: str | None = None
    island: str | None = None
    pinned: bool = False
    broadcast: bool = False
    popups: list[Pane] = field(default_factory=list)  # they float over `panes`, the newest last

    @property
    def label(self) -> str:
        return self.label_for(self.focused)

    def label_for(self, pane: Pane) -> str:
        """Its name, else that pane's host. A branch's name does not hide the host."""
        if self.name and (self.follows_branch or any(self.name == each.branch for each in self)):
            return f"{pane.host_label} · {self.name}"
        return self.name or pane.host_label

    @property
    def tiled(self) -> list[Pane]:
        """Its panes in reading order, without the pop-ups."""
        return [self.panes[leaf] for leaf in splits.leaves(self.root)]

    def __iter__(self) -> Iterator[Pane]:
        return iter(self.tiled + self.popups)

    def __contains__(self, pane: Pane) -> bool:
        return pane.id in self.panes or pane in self.popups

    def typed_with(self, pane: Pane) -> list[Pane]:
        """The panes that get what is typed into this one."""
        return self.tiled if self.broadcast and pane not in self.popups else [pane]

    def add(self, pane: Pane, beside: Pane, axis: Axis) -> None:
        self.panes[pane.id] = pane
        self.root = splits.insert(self.root, beside.id, pane.id, axis)
        self.focused = pane

    def remove(self, pane: Pane) -> None:
        """Take out a pane that is not the last one. A pop-up that would be left alone is tiled."""
        if pane in self.popups:
            self.popups.remove(pane)
            return
        if len(self.panes) == 1:
            self.add(self.popups.pop(), pane, "right")
        order = self.tiled
        del self.panes[pane.id]
        self.root = splits.remove(self.root, pane.id) or self.root
        self.broadcast &= len(self.panes) > 1
        if self.focused is pane:
            place = order.index(pane)
            self.focused = order[place - 1 if place else 1]


def terminal_size(rect: Rect) -> tuple[int, int]:
    return max(2, rect.width), max(1, rect.height - 1)


class TabRow:
    """Pinned tabs come first, and the tabs of an island stand together."""

    def __init__(self) -> None:
        self._tabs: list[Tab] = []
        self.collapsed: set[str] = set()

    def __iter__(self) -> Iterator[Tab]:
        return iter(self._tabs)

    def __len__(self) -> int:
        return len(self._tabs)

    def __contains__(self, tab: object) -> bool:
        return tab in self._tabs

    def __getitem__(self, index: int) -> Tab:
        return self._tabs[index]

    def index(self, tab: Tab) -> int:
        return self._tabs.index(tab)

    @property
    def islands(self) -> list[str]:
        return list(dict.fromkeys(tab.island for tab in self._tabs if tab.island))

    def add(self, tab: Tab, after: Tab | None = None) -> None:
        self._tabs.insert(
            self.index(after) + 1 if after in self._tabs and after else len(self), tab
        )
        self.settle()

    def remove(self, tab: Tab) -> None:
        self._tabs.remove(tab)
        self.settle()

    def move(self, tab: Tab, place: int) -> None:
        """Put it at that place, or beyond when the place is inside another island."""
        place = max(0, min(place, len(self) - 1))
        step = 1 if place > self.index(tab) else -1
        crossed = self._tabs[place].island
        moving = [tab]
        if crossed != tab.island:
            if tab.island:
                moving = [each for each in self if each.island == tab.island]
            while (
                crossed and 0 <= place + step < len(self) and self[place + step].island == crossed
            ):
                place += step
        target = self._tabs[place]
        if target not in moving:
            rest = [each for each in self if each not in moving]
            at = rest.index(target) + (step > 0)
            self._tabs = rest[:at] + moving + rest[at:]
            self.settle()

    def join(self, tab: Tab, island: str | None) -> None:
        mates = [each for each in self if each is not tab and each.island == (island or tab.island)]
        if mates and mates[-1].island:
            self._tabs.remove(tab)
            self._tabs.insert(self.index(mates[-1]) + 1, tab)
        tab.island = island
        self.settle()

    def settle(self) -> None:
        groups: dict[str | Tab, list[Tab]] = {}
        for tab in sorted(self._tabs, key=lambda each: not each.pinned):
            if tab.pinned:
                tab.island = None
            groups.setdefault(tab.island or tab, []).append(tab)
        self._tabs = [tab for group in groups.values() for tab in group]
        self.collapsed.intersection_update(self.islands)
