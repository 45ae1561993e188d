"""A key of a page, a dialog or the scrollback."""

from typing import NamedTuple

from vaulterm.ui.kit.text import Click


class Action(NamedTuple):
    """With a label it is also shown, and clickable, in the hint line."""

    chord: str
    label: str
    run: Click
