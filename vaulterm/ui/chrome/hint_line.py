"""The bottom line: clickable hints for the keys that matter now."""

from collections.abc import Iterator
from functools import partial

from vaulterm.features.inbox.feature import InboxFeature
from vaulterm.features.reruns.feature import RerunsFeature
from vaulterm.ui.chrome.panels import address_hint
from vaulterm.ui.input.keymap import Action, chord_label
from vaulterm.ui.render.spans import Line, Span, button, justify, width_of
from vaulterm.ui.window import TerminalWindow

MANY_TABS = 6
COMMON_COMMANDS = (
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
    """The prefix or mode at the left, Close or Help at the right, and hints that fit between."""
    top, pane = window.overlays.top, window.focused
    prefix = chord_label(window.keymap.prefix)
    help_hints = _command_hints(window, {"page.help": "Help"})
    if top and not window.prefix_pressed:
        run = window.overlays.application.call
        hints = [each._replace(run=partial(run, each.run)) for each in top.actions() if each.label]
        escape = [hint for hint in hints if hint.chord == "escape"]
        if not escape and (window.overlays.dialogs or pane):
            escape = [Action("escape", "Close", top.close)]
        right = _hint_spans(escape) or _hint_spans(help_hints, f"{prefix} ")
        return _fit_hints([], [hint for hint in hints if hint.chord != "escape"], right, width)
    if pane and window.scrollback.takes_keys(pane) and not window.prefix_pressed:
        *hints, leave = [each for each in window.scrollback.actions(pane) if each.label]
        return _fit_hints([Span(" Scroll ", "on-yellow")], hints, _hint_spans([leave]), width)
    lead = [Span(f" {prefix} ", "on-blue" if window.prefix_pressed else "button strong")]
    if pane and pane.ended and not (window.prefix_pressed or window.workspace.is_popup(pane)):
        reconnect = Action("enter", "Reconnect", window.runner("pane.reconnect"))
        lead = [*_hint_spans([reconnect]), Span(" "), *lead]
    elif window.active and window.active.broadcast:  # a narrow header has no room to say so
        stop = window.runner("tab.broadcast")
        lead = [button("Typing in all panes", stop, "on-orange"), Span(" "), *lead]
    hints = _command_hints(window, dict(_hinted_commands(window)))
    return _fit_hints(lead, hints, _hint_spans(help_hints), width)


def _fit_hints(left: Line, hints: list[Action], right: Line, width: int) -> Line:
    for hint in hints:
        if width_of([*left, *_hint_spans([hint]), *right]) <= width:
            left += _hint_spans([hint])
    return justify(left, right, width)


def _hint_spans(hints: list[Action], prefix: str = "") -> Line:
    line = []
    for chord, label, run, *_ in hints:
        line += [Span(f" {prefix}{chord_label(chord)} ", "key", run), Span(f"{label} ", "dim", run)]
    return line


def _command_hints(window: TerminalWindow, labels: dict[str, str]) -> list[Action]:
    hints = []
    for name, label in labels.items():
        offered = name == "command-center" or window.registry[name].is_offered(window)
        if offered and (chords := window.keymap.chords_of(name)):
            hints.append(Action(chords[0], label, window.runner(name)))
    return hints


def _hinted_commands(window: TerminalWindow) -> Iterator[tuple[str, str]]:
    """Each command's name and label, the most useful now first."""
    pane, attention = window.focused, window.app[InboxFeature]
    if pane and (label := address_hint(window, pane)):
        yield "address.open", label
    yield "agent.resume", "Resume agent"
    if pane and window.app[RerunsFeature].lost(pane):
        yield "pane.rerun", "Run again"
    if any(not entry.pane.looking for entry in attention.inbox()):
        yield "agent.inbox", "Inbox"
    if attention.news():
        yield "news.jump", "Jump"
    if len(window.workspace.tabs) >= MANY_TABS:
        yield "pane.switch", "Go to"
    yield "command-center", "Commands"
    if window.offering_tour:
        yield "tour", "Take the tour"
    yield from COMMON_COMMANDS
