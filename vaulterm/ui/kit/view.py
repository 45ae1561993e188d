"""What a page or a dialog is."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from vaulterm.terminal.input.events import Key
from vaulterm.ui.kit.field import Field
from vaulterm.ui.kit.text import Click, Line


class Action(NamedTuple):
    """A key of a view. With a label it is also shown, and clickable, in the hint line."""

    chord: str
    label: str
    run: Click


class View:
    title = ""
    place: Literal["page", "centre", "top", "right"] | tuple[int, int] = "centre"
    width = 64  # the most that it uses
    transient = False  # a click elsewhere, or any command, closes it
    takes_prefix = False
    word_endings: Mapping[str, str] = {}  # what habit types after an action's key, before Enter
    refresh_seconds: float | None = None  # for what changes without a signal

    def __init__(self) -> None:
        self.close: Callable[[], None] = lambda: None
        self.redraw: Callable[[], None] = lambda: None

    @property
    def field(self) -> Field | None:
        """The one that takes typing."""
        return None

    def lines(self, width: int, height: int) -> list[Line]:
        """Its content, no taller than `height`."""
        raise NotImplementedError

    def actions(self) -> Sequence[Action]:
        return ()

    def on_key(self, key: Key) -> bool:
        """Keys that are no action. True if it was used."""
        return False

    def on_wheel(self, lines: int) -> None:
        pass

    def on_open(self) -> None:
        pass

    def on_close(self) -> None:
        pass
