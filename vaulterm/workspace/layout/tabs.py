"""Tabs and their order."""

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
        """The tab's name, else that pane's host. A branch's name is shown after the host."""
        if self.name and (self.follows_branch or any(self.name == each.branch for each in self)):
            return f"{pane.host_label} · {self.name}"
        return self.name or pane.host_label

    @property
    def tiled(self) -> list[Pane]:
        """The tab's panes in reading order, without the pop-ups."""
        return [self.panes[leaf] for leaf in splits.leaves(self.root)]

    def __iter__(self) -> Iterator[Pane]:
        return iter(self.tiled + self.popups)

    def __contains__(self, pane: Pane) -> bool:
        return pane.id in self.panes or pane in self.popups

    def input_targets(self, pane: Pane) -> list[Pane]:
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
        if len(self.panes) == 1:
            self.broadcast = False
        if self.focused is pane:
            place = order.index(pane)
            self.focused = order[place - 1 if place else 1]


def terminal_size(rect: Rect) -> tuple[int, int]:
    """The columns and rows that are left under a pane's header."""
    return max(2, rect.width), max(1, rect.height - 1)


class TabRow(list[Tab]):
    """The tabs in order. Pinned ones come first, and an island (a named group) is contiguous."""

    def __init__(self) -> None:
        self.collapsed: set[str] = set()  # the names of folded islands

    @property
    def islands(self) -> list[str]:
        return list(dict.fromkeys(tab.island for tab in self if tab.island))

    def add(self, tab: Tab, after: Tab | None = None) -> None:
        self.insert(self.index(after) + 1 if after and after in self else len(self), tab)
        self.regroup()

    def remove(self, tab: Tab) -> None:
        super().remove(tab)
        self.regroup()

    def move(self, tab: Tab, place: int) -> None:
        """Move the tab to that index. Islands move whole, and are passed over whole."""
        target = self[max(0, min(place, len(self) - 1))]
        if target is tab:
            return
        rightwards = self.index(target) > self.index(tab)
        moving = [tab]
        if target.island != tab.island:
            moving = self._group_of(tab)
            target = self._group_of(target)[-1 if rightwards else 0]
        rest = [each for each in self if each not in moving]
        index = rest.index(target) + (1 if rightwards else 0)
        self[:] = rest[:index] + moving + rest[index:]
        self.regroup()

    def join(self, tab: Tab, island: str | None) -> None:
        """Put the tab at the end of that island, or with None just after the one that it leaves."""
        members = [
            each for each in self if each is not tab and each.island == (island or tab.island)
        ]
        if members and members[-1].island:
            super().remove(tab)
            self.insert(self.index(members[-1]) + 1, tab)
        tab.island = island
        self.regroup()

    def regroup(self) -> None:
        """Restore the order after a tab's `pinned` or `island` has changed."""
        groups: dict[str | Tab, list[Tab]] = {}
        for tab in sorted(self, key=lambda each: not each.pinned):
            if tab.pinned:
                tab.island = None
            groups.setdefault(tab.island or tab, []).append(tab)
        self[:] = [tab for group in groups.values() for tab in group]
        self.collapsed.intersection_update(self.islands)

    def _group_of(self, tab: Tab) -> list[Tab]:
        return [each for each in self if each.island == tab.island] if tab.island else [tab]
