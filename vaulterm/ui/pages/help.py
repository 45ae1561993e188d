"""The Help page: every key as it is bound now."""

import itertools
from operator import attrgetter

from prompt_toolkit.layout import HSplit

from vaulterm.ui.input.keymap import pretty
from vaulterm.ui.input.scrollback import KEYS_HELP
from vaulterm.ui.kit.text import Line, Span, button, column, fit, wrap
from vaulterm.ui.pages.page import Page
from vaulterm.ui.widgets.text import Reader
from vaulterm.ui.window import TerminalWindow

COLUMN_WIDTH = 37
MOUSE_HELP = (
    ("Click", "Any button, tab or hint"),
    ("Right-click", "Menu of a tab or pane"),
    ("Ctrl-click", "Open a link"),
    ("Drag", "Copy; move a divider"),
    ("Wheel", "Scroll back"),
)
# Commands that differ only in a number or a direction share a line.
FAMILIES = {
    "Go to Tab ": ("Go to a Tab", "1…9"),
    "Focus ": ("Move the Focus", "arrows"),
    "Resize ": ("Resize, with any arrow", "Shift-→"),
}


class HelpPage(Page):
    """The keys by section, in as many columns as fit. A click on one runs it."""

    title = "Help"
    width = 4 * (COLUMN_WIDTH + 3)

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        tour = button("Take the tour", window.does("tour"))
        self.scroller = keys = Reader(self._lines)
        self.body = HSplit([self.heading(buttons=lambda: [tour]), keys])

    def _lines(self, width: int) -> list[Line]:
        window = self.window
        prefix = pretty(window.keymap.prefix)
        about = f"Press {prefix}, then a key. Press it twice to send it to the pane."
        lines = [*wrap(about, width, "dim"), []]
        count = max(1, width // COLUMN_WIDTH)
        columns: list[list[Line]] = [[] for _ in range(count)]
        for block in self._blocks():
            min(columns, key=len).extend([*block, []])
        for parts in itertools.zip_longest(*columns):
            lines.append([span for part in parts for span in fit(part or [], width // count)])
        scrolling = [_entry(keys, text, 18) for keys, text in KEYS_HELP]
        keys = window.keymap.keys_of("scroll.enter") or "from the Command Center"
        title = f"While scrolling ({keys})"
        return [*lines, [Span(title, "strong")], *scrolling]

    def _blocks(self) -> list[list[Line]]:
        window, blocks = self.window, []
        for section, grouped in itertools.groupby(window.registry, attrgetter("section")):
            entries: dict[str, Line] = {}
            for command in grouped:
                title, key = command.title, window.keymap.key_of(command.name)
                family = next((v for k, v in FAMILIES.items() if title.startswith(k)), None)
                if family and command.key and key == pretty(command.key):
                    entries[family[0]] = _entry(family[1], family[0])
                elif key:
                    line = _entry(key, title)
                    entries[title] = [
                        span._replace(click=window.does(command.name)) for span in line
                    ]
            if entries:
                blocks.append([[Span(section, "strong")], *entries.values()])
        return [*blocks, [[Span("Mouse", "strong")], *(_entry(*each, 13) for each in MOUSE_HELP)]]


def _entry(keys: str, text: str, width: int = 9) -> Line:
    return [Span(column(keys, max(width, len(keys) + 2)), "key"), Span(text)]
