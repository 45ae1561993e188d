"""Lines placed on the screen: a layer for the compositor, and what a click there does."""

from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.ui.kit.text import Click, Line, click_at, fit
from vaulterm.ui.kit.theme import Theme
from vaulterm.ui.render.compositor import Layer
from vaulterm.workspace.layout.splits import Rect


class Panel(NamedTuple):
    """A piece of chrome. It is painted directly, without prompt_toolkit."""

    area: Rect
    lines: Sequence[Line]
    layer: Layer

    @classmethod
    def draw(
        cls, theme: Theme, x: int, y: int, width: int, lines: Sequence[Line], style: str
    ) -> "Panel":
        lines = [fit(line, width, style) for line in lines]
        rows = ["".join(theme.sgr(span.style) + span.text for span in line) for line in lines]
        return cls(Rect(x, y, width, len(lines)), lines, Layer(x, y, width, rows))

    def click_at(self, x: int, y: int) -> Click | None:
        return click_at(self.lines[y - self.area.y], x - self.area.x)
