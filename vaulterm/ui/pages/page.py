"""What the pages share."""

from vaulterm.ui.desk import Desk
from vaulterm.ui.kit.text import Line, Span, spread
from vaulterm.ui.kit.view import View


class Page(View):
    place = "page"
    width = 120

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self.desk = desk


def heading(title: str, summary: str, width: int, height: int, *buttons: Span) -> list[Line]:
    right = [span for each in buttons for span in (Span(" "), each)] if width >= 50 else []
    line = spread([Span(title, "key"), Span(f"  {summary}", "dim")], right, width)
    return [line, []] if height >= 10 else [line]
