"""Lines placed on the screen: a layer for the compositor, and what a click there does."""

from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.ui.kit.field import Field
from vaulterm.ui.kit.text import Click, Line, click_at, fit
from vaulterm.ui.kit.toolkit import Toolkit
from vaulterm.ui.render.compositor import Layer
from vaulterm.workspace.layout.splits import Rect


class Panel(NamedTuple):
    area: Rect
    lines: Sequence[Line]
    layer: Layer
    cursor: tuple[int, int] | None

    @classmethod
    def draw(
        cls,
        toolkit: Toolkit,
        x: int,
        y: int,
        width: int,
        lines: Sequence[Line],
        style: str,
        focus: Field | None = None,
    ) -> "Panel":
        lines = [fit(line, width, style) for line in lines]
        rows, cursor = toolkit.draw(lines, focus)
        cursor = (x + cursor[0], y + cursor[1]) if cursor else None
        return cls(Rect(x, y, width, len(lines)), lines, Layer(x, y, width, rows), cursor)

    def click_at(self, x: int, y: int) -> Click | None:
        return click_at(self.lines[y - self.area.y], x - self.area.x)
