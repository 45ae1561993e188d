"""The tour: four stops, each with a picture of the real thing and the keys as they are bound."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from prompt_toolkit.layout import HSplit

from vaulterm.ui.input.keymap import Action
from vaulterm.ui.render.spans import Line, Span, button, fit, wrap
from vaulterm.ui.widgets.page import WindowView
from vaulterm.ui.widgets.text import ScrollingText, TextControl, button_row, gap
from vaulterm.ui.window import TerminalWindow


class TourStep(NamedTuple):
    title: str
    picture: Line
    text: str  # {…} is a command, shown as its keys


TOUR_STEPS = (
    TourStep(
        "Hosts",
        [Span(" › ", "key"), Span("deploy@10.0.0.5"), Span("   Enter connects", "dim")],
        "Every alias in ~/.ssh/config is here already. Type to search them, or type any "
        "user@address to connect.\n\n{page.hosts} opens the Hosts page, and {command-center} "
        "finds every command by name.",
    ),
    TourStep(
        "Smart panes",
        [
            Span("▌web  ", "key"),
            Span("npm run dev · ", "strong"),
            Span("Running", "green"),
            Span(" · …/app/web", "dim"),
        ],
        "Each header names its program, state and folder, with nothing installed on the server. "
        "A tab gets a check or a cross when a long command ends out of sight.\n\n"
        "{split.right} splits, and {tab.new} opens a tab.",
    ),
    TourStep(
        "Forwarding",
        [Span(" "), Span(" Forward and open :5173 ", "on-blue"), Span(" Dismiss", "dim")],
        "When a program prints a localhost address, a button appears. Click it or press "
        "{address.open}: a tunnel is made and saved, and your browser opens the page.\n\n"
        "{page.tunnels} lists the tunnels.",
    ),
    TourStep(
        "The Inbox",
        [Span(" 2 Claude Code · "), Span("Needs you ", "pink strong"), Span(" ● ", "on-pink")],
        "Pink means that something needs you. {agent.inbox} opens the Agent Inbox, where you "
        "answer any agent on any host without leaving your tab.\n\n{news.jump} jumps to the "
        "longest wait, and {page.help} lists every key.",
    ),
)


class Tour(WindowView):
    transient = True

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._index = 0
        self.scroller = self._text = ScrollingText(self._text_lines)
        picture = TextControl(lambda width: [fit(TOUR_STEPS[self._index].picture, width, "bar")])
        footer = button_row(self._next_button, self._progress_dots)
        self.body = HSplit([gap(), picture, gap(), self._text, gap(), footer])

    def refresh(self) -> None:
        self.title = f"{TOUR_STEPS[self._index].title} · {self._index + 1} of {len(TOUR_STEPS)}"

    def actions(self) -> Sequence[Action]:
        forward, back = partial(self._step, 1), partial(self._step, -1)
        label = "Done" if self._index == len(TOUR_STEPS) - 1 else "Next"
        return Action("enter", label, forward, "right"), Action("left", "Back", back)

    def _text_lines(self, width: int) -> list[Line]:
        text = TOUR_STEPS[self._index].text
        for command in self.window.registry:
            keys = self.window.keymap.keys_of(command.name) or f"“{command.title}”"
            text = text.replace(f"{{{command.name}}}", keys)
        return wrap(text, width)

    def _progress_dots(self) -> Line:
        return [Span("● " if n == self._index else "○ ", "blue") for n in range(len(TOUR_STEPS))]

    def _next_button(self) -> Line:
        forward = self.actions()[0]
        return [button(forward.label, forward.run, "on-blue")]

    def _step(self, by: int) -> None:
        if self._index + by == len(TOUR_STEPS):
            self.close()
        else:
            self._index, self._text.top = max(0, self._index + by), 0
