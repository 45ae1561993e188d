"""The Help page: every key as it is bound now."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from vaulterm.ui.input.keymap import Binding, chord_label
from vaulterm.ui.input.scrollback import KEYS_HELP
from vaulterm.ui.render.spans import Line, Span, button, fit, width_of, wrap
from vaulterm.ui.render.strings import pad_column
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.widgets.text import ScrollingText
from vaulterm.ui.window import TerminalWindow

COLUMN_WIDTH = 37
MOUSE_HELP = (
    ("Click", "Any button, tab or hint"),
    ("Right-click", "Menu of a tab or pane"),
    ("Ctrl-click", "Open a link or a path"),
    ("Middle-click", "Paste the selection"),
    ("Drag", "Copy; move a divider"),
    ("Wheel", "Scroll back"),
)
ARROWS = ("left", "right", "up", "down")
# Commands that differ only in a number or a direction share a line, while they have these keys.
COMMAND_FAMILIES = {
    ("1…9", "Go to a Tab"): {str(number): f"tab.{number}" for number in range(1, 10)},
    ("arrows", "Move the Focus"): {side: f"focus.{side}" for side in ARROWS},
    ("Shift-→", "Resize, with any arrow"): {f"shift+{side}": f"resize.{side}" for side in ARROWS},
    ("Ctrl-→", "Resize, with any arrow"): {f"ctrl+{side}": f"resize.{side}" for side in ARROWS},
    ("Alt-→", "Resize, with any arrow"): {f"alt+{side}": f"resize.{side}" for side in ARROWS},
}


class HelpPage(Page):
    """The keys by section, in as many columns as fit. A click on one runs it."""

    title = "Help"
    width = 4 * (COLUMN_WIDTH + 5)

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self.lay_out(ScrollingText(self._lines))

    def buttons(self) -> Line:
        return [button("Take the tour", self.window.runner("tour"))]

    def _lines(self, width: int) -> list[Line]:
        window = self.window
        prefix = chord_label(window.keymap.prefix)
        about = f"Press {prefix}, then a key. Press it twice to send it to the pane."
        if window.keymap.direct and (kinds := window.workspace.settings.pass_keys_to):
            about += f" Keys without the prefix are left to these programs: {', '.join(kinds)}."
        lines, blocks = [*wrap(about, width, "dim"), []], self._sections()
        widest = max(width_of(line) for block in blocks for line in block)
        count = max(1, width // max(COLUMN_WIDTH, min(widest, width // 2)))
        columns: list[list[Line]] = [[] for _ in range(count)]
        for block in blocks:
            min(columns, key=len).extend([*block, []])
        for parts in itertools.zip_longest(*columns):
            lines.append([span for part in parts for span in fit(part or [], width // count)])
        scrolling = [_key_line(keys, text, 18) for keys, text in KEYS_HELP]
        keys = window.keymap.keys_of("scroll.enter") or "from the Command Center"
        return [*lines, [Span(f"While scrolling ({keys})", "strong")], *scrolling]

    def _sections(self) -> list[list[Line]]:
        registry, keymap = self.window.registry, self.window.keymap
        order = {command.name: place for place, command in enumerate(registry)}
        direct = "Without the prefix"
        sections: dict[str, dict[str, Binding]] = {direct: keymap.direct} if keymap.direct else {}
        bindings = sorted(keymap.after_prefix.items(), key=lambda each: order[each[1].command])
        for chord, binding in bindings:
            sections.setdefault(registry[binding.command].section, {})[chord] = binding
        blocks = {title: list(self._key_lines(keys)) for title, keys in sections.items()}
        blocks["Mouse"] = [_key_line(*each, 14) for each in MOUSE_HELP]
        return [[[Span(title, "strong")], *lines] for title, lines in blocks.items()]

    def _key_lines(self, bindings: Mapping[str, Binding]) -> Iterator[Line]:
        lines = {chord: binding.line for chord, binding in bindings.items()}
        whole = [row for row, keys in COMMAND_FAMILIES.items() if keys.items() <= lines.items()]
        shared = {chord: row for row in whole for chord in COMMAND_FAMILIES[row]}
        rows: dict[Binding | tuple[str, str], list[str]] = {}
        for chord, binding in bindings.items():
            rows.setdefault(shared.get(chord, binding), []).append(chord)
        for row, chords in rows.items():
            yield self._command_line(row, chords) if isinstance(row, Binding) else _key_line(*row)

    def _command_line(self, binding: Binding, chords: Sequence[str]) -> Line:
        run = self.window.runner(binding.command, *binding.words)
        line = _key_line(" ".join(map(chord_label, chords)), binding.title)
        return [span._replace(click=run) for span in line]


def _key_line(keys: str, text: str, width: int = 9) -> Line:
    return [Span(pad_column(keys, max(width, len(keys) + 2)), "key"), Span(text)]
