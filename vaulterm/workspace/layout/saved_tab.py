"""One tab as the layout file holds it."""

from typing import Annotated, Any

import msgspec

from vaulterm.workspace.layout.splits import Axis


class SavedNode:
    """A pane or a split. The file has no tag for which, so msgspec leaves that to `_read_node`."""

    __slots__ = ()

    def panes(self) -> list["SavedPane"]:
        raise NotImplementedError


class SavedPane(msgspec.Struct, SavedNode):
    host: str | None
    saved: bool = False  # whether the host was
    cwd: str | None = None
    focused: bool = False
    kept: str | None = None
    conversation: dict[str, str] | None = None
    memory: dict[str, Any] = {}

    def panes(self) -> list["SavedPane"]:
        return [self]


class SavedSplit(msgspec.Struct, SavedNode):
    split: Axis
    share: Annotated[float, msgspec.Meta(ge=0, le=1)]
    first: SavedNode
    second: SavedNode

    def panes(self) -> list[SavedPane]:
        return self.first.panes() + self.second.panes()


class SavedTab(msgspec.Struct):
    root: SavedNode
    name: str | None = None
    colour: str | None = None
    scheme: str | None = None
    island: str | None = None
    collapsed: bool = False
    pinned: bool = False
    zoomed: bool = False
    active: bool = False

    @property
    def kept_hosts(self) -> list[str | None]:
        return [pane.host for pane in self.root.panes() if pane.kept]

    @property
    def is_arranged(self) -> bool:
        """Whether it is more than the plain tab that `connect` opens."""
        return isinstance(self.root, SavedSplit) or bool(self.name or self.pinned or self.island)


def read_tab(stored: object) -> SavedTab | None:
    """None if it is damaged."""
    try:
        return msgspec.convert(stored, SavedTab, dec_hook=_read_node)
    except (msgspec.ValidationError, RecursionError):
        return None


def _read_node(_: type, stored: object) -> SavedNode:
    if isinstance(stored, dict) and "split" in stored:
        return msgspec.convert(stored, SavedSplit, dec_hook=_read_node)
    return msgspec.convert(stored, SavedPane)
