"""What the pages share."""

from vaulterm.ui.kit.text import Line, Span, spread, width_of
from vaulterm.ui.kit.view import View
from vaulterm.ui.window import TerminalWindow


class Page(View):
    place = "page"
    width = 120

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__()
        self.window = window


def heading(title: str, summary: str, width: int, height: int, *buttons: Span) -> list[Line]:
    left, right = [Span(title, "key"), Span(f"  {summary}", "dim")], list[Span]()
    for each in buttons:
        if width_of([*left, *right, each]) < width:
            right += [Span(" "), each]
    line = spread(left, right, width)
    return [line, []] if height >= 10 else [line]
