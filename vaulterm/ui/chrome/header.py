"""The line above a pane: host, program, state and folder, then what else is worth knowing."""

from vaulterm.smart.status import Progress
from vaulterm.ui.chrome import signs
from vaulterm.ui.chrome.pane_panels import port_pills
from vaulterm.ui.kit.text import (
    Line,
    Span,
    button,
    elide,
    joined,
    progress_bar,
    short_folder,
    spread,
    width_of,
)
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

BAR_WIDTH = 10
SHORTEST_NOTE = 10
PROGRESS_STYLES = {"value": "blue", "indeterminate": "blue", "error": "red", "paused": "yellow"}


def header(window: TerminalWindow, tab: Tab, pane: Pane, width: int, beat: int) -> Line:
    status, focused = pane.status, pane is window.focused
    program = status.program if pane.connected else None
    code = pane.state.exit_code if pane.ended else None
    essentials = [Span(program or "", "strong" * focused), signs.state_word(pane)]
    essentials.append(Span("" if code is None else f"exit code {code}", "red" if code else "dim"))
    user = status.user if pane.connected and status.user else ""
    essentials.append(Span(user, "red strong" if user.partition("@")[0] == "root" else "yellow"))
    host = elide(pane.host_label, max(6, min(width // 3, width - width_of(joined(essentials)) - 5)))
    left = [Span("▌" if focused else " ", "blue"), Span(f"{host}  ", "key" if focused else "dim")]
    left.append(Span(f"{status.icon} " if program and status.icon else "", "dim"))
    place = short_folder(status.cwd) if status.cwd else "folder unknown" * status.folder_unknown
    folder = Span(place, "dim")

    # The state matters most, then the flags and pills; the folder and the note share the rest.
    right: Line = []
    room = width - width_of([*left, *joined(essentials)])
    for extra in _extras(window, tab, pane, beat):
        if (needed := width_of(extra) + 1) <= room:
            right, room = [Span(" "), *extra, *right], room - needed
    note = signs.note(pane)
    folder_width = width_of([folder]) + 3 if folder.text else 0
    if room - folder_width < (SHORTEST_NOTE if note.text else 0):
        folder = folder._replace(text="" if note.text or room < 10 else elide(place, room - 3))
    left += joined([*essentials, folder])
    if note.text and room >= SHORTEST_NOTE:
        left += [Span("  "), note]
    return spread(left, right, width)


def _extras(window: TerminalWindow, tab: Tab, pane: Pane, beat: int) -> list[Line]:
    """Right to left. The agent's chip is first, and has no click of its own."""
    status, extras = pane.status, []
    if status.agent and pane.connected:
        extras.append([Span(f" {status.agent} ", "on-purple")])
    if tab.broadcast:
        extras.append([button("Typing in all", window.does("tab.broadcast"), "on-orange")])
    if pane.driver:
        extras.append([Span(f" {pane.driver} is driving ", "on-cyan")])
    copy_mode = window.scrollback.copy_mode_of(pane)
    if copy_mode and (copy_mode.offset or window.scrollback.has_keys(pane)):
        place = f"↑ {copy_mode.offset}/{pane.emulator.history_size}"
        extras.append([button(place, lambda: window.scrollback.leave(pane), "on-yellow")])
    if len(window.view_of(tab).arrangement.panes) < len(tab.panes):
        label = "Zoomed" if window.view_of(tab).zoomed else f"1 of {len(tab.panes)}"
        extras.append([button(label, window.does("pane.zoom"))])
    if pane.ended and not pane.state.problem:
        extras.append([button("Enter reconnects", window.does("pane.reconnect", pane.id))])
    if status.progress:
        extras.append(_progress(status.progress, beat))
    extras += port_pills(window, pane)
    if pane.session.kept_id:
        extras.append([Span("kept ", "dim")])
    if milliseconds := pane.echo.shown_round_trip:
        extras.append([Span(f"{milliseconds} ms ", "dim")])
    return extras


def _progress(progress: Progress, beat: int) -> Line:
    style = PROGRESS_STYLES[progress.state]
    if progress.state == "indeterminate":
        at = beat % (BAR_WIDTH - 2)
        before, after = "─" * at, "─" * (BAR_WIDTH - 3 - at)
        return [Span(before, "line"), Span("━━━", style), Span(f"{after} ", "line")]
    words = [] if progress.percent is None else [f"{progress.percent}%"]
    words += [progress.state] * (progress.state != "value")
    share = 1.0 if progress.percent is None else progress.percent / 100
    return [*progress_bar(share, BAR_WIDTH, style), Span(f" {' '.join(words)} ", style)]
