"""What the pages share."""

from collections.abc import Callable

from vaulterm.ui.kit.text import Line, Span, spread, width_of
from vaulterm.ui.widgets.text import Text, is_roomy
from vaulterm.ui.widgets.view import View
from vaulterm.ui.window import TerminalWindow


class Page(View):
    """A view that takes the place of the panes."""

    place = "page"
    width = 120

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__()
        self.window = window

    def heading(self, summary: Callable[[], str] = str, buttons: Callable[[], Line] = list) -> Text:
        """The title, a few dim words, and as many of the buttons as fit."""

        def lines(width: int) -> list[Line]:
            left, right = [Span(self.title, "key"), Span(f"  {summary()}", "dim")], list[Span]()
            for each in buttons():
                if width_of([*left, *right, each]) < width:
                    right += [Span(" "), each]
            line = spread(left, right, width)
            return [line, []] if is_roomy() else [line]

        return Text(lines)
