"""The bottom line: the keys that matter now. Each can be clicked."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from vaulterm.ui.chrome.pane_panels import address_hint
from vaulterm.ui.input.keymap import pretty
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Click, Line, Span, button, spread, width_of
from vaulterm.ui.window import TerminalWindow

MANY_TABS = 6
EVERYDAY = (
    ("command-center", "Commands"),
    ("tab.new", "New tab"),
    ("split.right", "Split"),
    ("page.hosts", "Hosts"),
    ("pane.switch", "Go to"),
    ("scroll.enter", "Scroll"),
    ("page.tunnels", "Tunnels"),
    ("page.overview", "Overview"),
    ("pane.close", "Close"),
    ("app.quit", "Quit"),
)


class Hint(NamedTuple):
    key: str
    label: str
    click: Click

    def spans(self) -> Line:
        return [Span(f" {self.key} ", "key", self.click), Span(f"{self.label} ", "dim", self.click)]


def hint_line(window: TerminalWindow, width: int) -> Line:
    top, pane = window.overlays.top, window.focused
    prefix, lead = pretty(window.keymap.prefix), []
    last = list(_commands(window, [("page.help", "Help")]))
    if top and not window.prefix_pressed:
        run = window.overlays.application.run_action
        hints = [
            hint._replace(click=partial(run, hint.click)) for hint in _of_actions(top.actions())
        ]
        if own_escape := [hint for hint in hints if hint.key == "Esc"]:
            hints, last = [hint for hint in hints if hint.key != "Esc"], own_escape
        elif window.overlays.dialogs or pane:
            last = [Hint("Esc", "Close", top.close)]
        else:
            last = [hint._replace(key=f"{prefix} {hint.key}") for hint in last]
    elif pane and window.scrollback.has_keys(pane) and not window.prefix_pressed:
        *hints, leave = _of_actions(window.scrollback.actions(pane))
        lead, last = [Span(" Scroll ", "on-yellow")], [leave]
    else:
        lead = [Span(f" {prefix} ", "on-blue" if window.prefix_pressed else "button strong")]
        tour = [("tour", "Take the tour")] * window.offering_tour
        wanted = dict([*_timely(window), EVERYDAY[0], *tour, *EVERYDAY[1:]])
        hints = list(_commands(window, list(wanted.items())))
        if pane and pane.ended and not window.prefix_pressed:
            lead = [
                *Hint("Enter", "Reconnect", window.does("pane.reconnect")).spans(),
                Span(" "),
                *lead,
            ]
        elif window.active and window.active.broadcast:  # a narrow header has no room to say so
            stop = window.does("tab.broadcast")
            lead = [button("Typing in all panes", stop, "on-orange"), Span(" "), *lead]
    line, right = lead, [span for hint in last for span in hint.spans()]
    for hint in hints:
        if width_of([*line, *hint.spans(), *right]) <= width:
            line += hint.spans()
    return spread(line, right, width)


def _of_actions(actions: Sequence[Action]) -> list[Hint]:
    return [Hint(pretty(each.chord), each.label, each.run) for each in actions if each.label]


def _commands(window: TerminalWindow, wanted: Sequence[tuple[str, str]]) -> Iterator[Hint]:
    for name, label in wanted:
        offered = name == "command-center" or window.registry[name].is_offered(window)
        if offered and (key := window.keymap.key_of(name)):
            yield Hint(key, label, window.does(name))


def _timely(window: TerminalWindow) -> Iterator[tuple[str, str]]:
    pane, attention = window.focused, window.hub.attention
    if pane and (label := address_hint(window, pane)):
        yield "address.open", label
    yield "agent.resume", "Resume agent"
    if any(not ask.pane.looking for ask in attention.inbox()):
        yield "agent.inbox", "Inbox"
    if attention.news():
        yield "news.jump", "Jump"
    if len(window.workspace.tabs) >= MANY_TABS:
        yield "pane.switch", "Go to"
