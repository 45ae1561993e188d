"""The bottom line: the keys that matter now. Each can be clicked."""

from collections.abc import Iterator
from functools import partial

from vaulterm.features.inbox.feature import Attention
from vaulterm.features.reruns.feature import RerunsFeature
from vaulterm.ui.chrome.panels import address_hint
from vaulterm.ui.input.keymap import Action, chord_label
from vaulterm.ui.render.spans import Line, Span, button, justify, width_of
from vaulterm.ui.window import TerminalWindow

MANY_TABS = 6
COMMON_COMMANDS = (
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


def hint_line(window: TerminalWindow, width: int) -> Line:
    """A lead at the left, a last hint at the right, and as many hints as fit between them."""
    top, pane = window.overlays.top, window.focused
    prefix, lead, last_prefix = chord_label(window.keymap.prefix), [], ""
    last = _command_hints(window, {"page.help": "Help"})
    if top and not window.prefix_pressed:
        run = window.overlays.application.call
        hints = [each._replace(run=partial(run, each.run)) for each in top.actions() if each.label]
        if own_escape := [hint for hint in hints if hint.chord == "escape"]:
            hints, last = [hint for hint in hints if hint.chord != "escape"], own_escape
        elif window.overlays.dialogs or pane:
            last = [Action("escape", "Close", top.close)]
        else:
            last_prefix = f"{prefix} "
    elif pane and window.scrollback.takes_keys(pane) and not window.prefix_pressed:
        *hints, leave = [each for each in window.scrollback.actions(pane) if each.label]
        lead, last = [Span(" Scroll ", "on-yellow")], [leave]
    else:
        lead = [Span(f" {prefix} ", "on-blue" if window.prefix_pressed else "button strong")]
        tour = [("tour", "Take the tour")] * window.offering_tour
        wanted = [*_contextual_commands(window), COMMON_COMMANDS[0], *tour, *COMMON_COMMANDS[1:]]
        hints = _command_hints(window, dict(wanted))
        if pane and pane.ended and not (window.prefix_pressed or window.workspace.is_popup(pane)):
            reconnect = Action("enter", "Reconnect", window.runner("pane.reconnect"))
            lead = [*_spans(reconnect), Span(" "), *lead]
        elif window.active and window.active.broadcast:  # a narrow header has no room to say so
            stop = window.runner("tab.broadcast")
            lead = [button("Typing in all panes", stop, "on-orange"), Span(" "), *lead]
    line, right = lead, [span for hint in last for span in _spans(hint, last_prefix)]
    for hint in hints:
        if width_of([*line, *_spans(hint), *right]) <= width:
            line += _spans(hint)
    return justify(line, right, width)


def _spans(hint: Action, prefix: str = "") -> Line:
    key = f" {prefix}{chord_label(hint.chord)} "
    return [Span(key, "key", hint.run), Span(f"{hint.label} ", "dim", hint.run)]


def _command_hints(window: TerminalWindow, labels: dict[str, str]) -> list[Action]:
    hints = []
    for name, label in labels.items():
        offered = name == "command-center" or window.registry[name].is_offered(window)
        if offered and (chords := window.keymap.chords_of(name)):
            hints.append(Action(chords[0], label, window.runner(name)))
    return hints


def _contextual_commands(window: TerminalWindow) -> Iterator[tuple[str, str]]:
    pane, attention = window.focused, window.app[Attention]
    if pane and (label := address_hint(window, pane)):
        yield "address.open", label
    yield "agent.resume", "Resume agent"
    if pane and window.app[RerunsFeature].lost(pane):
        yield "pane.rerun", "Run again"
    if any(not ask.pane.looking for ask in attention.inbox()):
        yield "agent.inbox", "Inbox"
    if attention.news():
        yield "news.jump", "Jump"
    if len(window.workspace.tabs) >= MANY_TABS:
        yield "pane.switch", "Go to"
