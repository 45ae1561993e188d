"""The line above a pane: host, program, state and folder, then what else is worth knowing."""

from vaulterm.smart.status import Progress
from vaulterm.terminal.rows.cells import text_width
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
    shorten,
    spread,
    width_of,
)
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

BAR_WIDTH = 10
SHORTEST_NAME, SHORTEST_FOLDER, SHORTEST_NOTE = 6, 6, 10
PROGRESS_STYLES = {"value": "blue", "indeterminate": "blue", "error": "red", "paused": "yellow"}


def header(window: TerminalWindow, tab: Tab, pane: Pane, width: int, beat: int) -> Line:
    """The state matters most, then the flags and pills; the folder and the note share the rest."""
    left, right, status = (
        _essentials(pane, pane is window.focused, width),
        list[Span](),
        pane.status,
    )
    room, extras = width - width_of(left), _extras(window, tab, pane, beat, brief=False)
    if sum(width_of(extra) + 1 for extra in extras) > room:
        extras = _extras(window, tab, pane, beat, brief=True)
    for extra in extras:
        if (needed := width_of(extra) + 1) <= room:
            right, room = [Span(" "), *extra, *right], room - needed
    note = signs.note(pane)
    for_folder = room - len(" · ") - SHORTEST_NOTE * bool(note.text)
    if for_folder >= SHORTEST_FOLDER and (status.cwd or status.folder_unknown):
        place = short_folder(status.cwd, for_folder) if status.cwd else "folder unknown"
        left.append(Span(f" · {place}", "dim"))
    if note.text and room >= SHORTEST_NOTE:
        left += [Span("  "), note]
    return spread(left, right, width)


def _essentials(pane: Pane, focused: bool, width: int) -> Line:
    """Host and program are shortened, so that what follows them shows."""
    status, code = pane.status, pane.state.exit_code if pane.ended else None
    program, user = (
        each if pane.connected and each else "" for each in (status.program, status.user)
    )
    facts = [
        signs.state_word(pane),
        Span("" if code is None else f"exit code {code}", "red" if code else "dim"),
        Span(user, "red strong" if user.partition("@")[0] == "root" else "yellow"),
    ]
    icon = Span(f"{status.icon} " if program and status.icon else "", "dim")
    room = width - width_of([icon, *joined(facts)]) - len("▌   · ")
    host = elide(pane.host_label, max(SHORTEST_NAME, min(width // 3, room - text_width(program))))
    program = shorten(program, max(SHORTEST_NAME, room - text_width(host)))
    left = [Span("▌" if focused else " ", "blue"), Span(f"{host}  ", "key" if focused else "dim")]
    return [*left, icon, *joined([Span(program, "strong" * focused), *facts])]


def _extras(window: TerminalWindow, tab: Tab, pane: Pane, beat: int, *, brief: bool) -> list[Line]:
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
        bar = _progress(status.progress, beat)
        extras.append(bar[-1:] if brief and status.progress.state != "indeterminate" else bar)
    extras += port_pills(window, pane, brief=brief)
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
