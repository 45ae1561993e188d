"""Panels of chrome: a pane's header, its address buttons, and why it is not connected."""

from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.base.width import text_width
from vaulterm.features.ports.addresses.opener import AddressOpener, button_label
from vaulterm.features.ports.endpoints import address_of
from vaulterm.features.reruns.feature import RerunsFeature
from vaulterm.smart.programs.families import dev_server_ports
from vaulterm.smart.status import Progress
from vaulterm.ui.chrome import indicators
from vaulterm.ui.render.compositor import Layer
from vaulterm.ui.render.spans import (
    Callback,
    Line,
    Span,
    button,
    fit,
    join_spans,
    justify,
    progress_bar,
    selection_bar,
    width_of,
    wrap,
)
from vaulterm.ui.render.strings import short_folder, shorten, shorten_middle
from vaulterm.ui.render.theme import Theme
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports

MAX_PORT_PILLS = 4
KEYS_LOST = "Keys typed now are not sent."
BAR_WIDTH = 10
MIN_NAME_WIDTH = MIN_FOLDER_WIDTH = 6
MIN_NOTE_WIDTH = 10
PROGRESS_STYLES = {"value": "blue", "indeterminate": "blue", "error": "red", "paused": "yellow"}


class Panel(NamedTuple):
    """Clickable lines placed on the screen, and their layer, drawn without prompt_toolkit."""

    rect: Rect
    lines: Sequence[Line]
    layer: Layer

    @classmethod
    def draw(
        cls, theme: Theme, x: int, y: int, width: int, lines: Sequence[Line], style: str
    ) -> "Panel":
        lines = [fit(line, width, style) for line in lines]
        rows = ["".join(theme.sgr(span.style) + span.text for span in line) for line in lines]
        return cls(Rect(x, y, width, len(lines)), lines, Layer(x, y, width, tuple(rows)))

    def click_at(self, x: int, y: int) -> Callback | None:
        right = self.rect.x
        for span in self.lines[y - self.rect.y]:
            right += text_width(span.text)
            if x < right:
                return span.click
        return None


def _port_pills(window: TerminalWindow, pane: Pane, *, brief: bool) -> list[Line]:
    """A header button for each port, printed ones first. A forwarded one shows its local port."""
    status, opener = pane.status, window.app[AddressOpener]
    if not (pane.connected and (status.listeners or status.addresses)):
        return []
    # An agent listens on ports for its own use, which are not worth opening.
    listened = dev_server_ports(status.listeners, None) if status.agent else pane_ports(pane)
    buttons = opener.buttons(pane)
    without_button = {each.port for each in status.addresses if each not in buttons}
    printed = {each.port for each in status.addresses}
    ports = sorted({*listened, *without_button}, key=lambda port: (port not in printed, port))
    pills = []
    for port in ports[:MAX_PORT_PILLS]:
        local = opener.local_port(pane, port)
        forwarded = f"→ {local}" if brief else f":{port} → {local}"
        label, style = (forwarded, "on-green") if local else (f":{port}", "button cyan")
        pills.append([button(label, window.runner("address.open", str(port), pane=pane.id), style)])
    return pills


def address_hint(window: TerminalWindow, pane: Pane) -> str | None:
    if not pane.status.addresses:
        return None
    opener = window.app[AddressOpener]
    port, buttons = opener.ports(pane)[0], opener.buttons(pane)
    if address_of(pane, port).callback:
        return "Sign in"
    if not buttons:
        return f"Open :{port}"
    quick = pane.host and not pane.host.can_forward
    return "Save and forward" if quick else button_label(pane, buttons[0])


def address_buttons(window: TerminalWindow, pane: Pane, body: Rect) -> list[Panel]:
    buttons = reversed(window.app[AddressOpener].buttons(pane))
    ports = {button_label(pane, each, body.width - 2): each.port for each in buttons}
    lines: list[Line] = []
    for label, port in reversed(ports.items()):
        press = window.runner("address.open", str(port), pane=pane.id)
        lines.append([button(label, press, "button key" if lines else "on-blue")])
    if lines:
        lines.append([button("Dismiss", window.runner("address.dismiss", pane.id), "dim")])
    panels = []
    for y, line in enumerate(lines[: body.height], body.y):
        width = min(width_of(line), body.width)
        x = body.x + body.width - width
        panels.append(Panel.draw(window.theme, x, y, width, [line], "surface"))
    return panels


def problem_banner(window: TerminalWindow, pane: Pane, body: Rect) -> list[Panel]:
    if pane.connected or pane.state.question is not None or not pane.state.problem:
        return []
    label = "Retry (Enter)" if pane.ended else "Retry now (Enter)"
    actions = [button(label, window.runner("pane.reconnect", pane.id), "on-blue")]
    content = [*wrap(pane.state.problem, body.width - 3), actions]
    if pane.ended:
        if pane.host and pane.host.saved:
            actions += [Span("  "), button("Edit host", window.runner("host.edit", pane.host.name))]
        elif pane.host:
            actions += [Span("  "), button("Save and edit", window.runner("host.adopt", pane.id))]
        actions += [Span("  "), button("Close", window.runner("pane.close", pane.id))]
    elif width_of(actions) + len(KEYS_LOST) + 4 <= body.width:
        actions.append(Span(f"  {KEYS_LOST}", "dim"))
    else:
        content += wrap(KEYS_LOST, body.width - 3, "dim")
    edge = Span("▌ ", "red" if pane.ended else "yellow")
    lines = [[edge, *line] for line in content][: body.height]
    y = body.y + min(pane.emulator.cursor.y + 1, body.height - len(lines))
    return [Panel.draw(window.theme, body.x, y, body.width, lines, "surface")]


def header(window: TerminalWindow, tab: Tab, pane: Pane, width: int, tick: int) -> Line:
    return justify(*_header_ends(window, tab, pane, width, tick), width)


def popup_frame(window: TerminalWindow, tab: Tab, pane: Pane, place: Rect, tick: int) -> Panel:
    """The border round a pop-up, with the header in its top line and keys in its bottom line."""
    focused, width = pane is window.focused, place.width
    border = "blue" if focused else "line"
    border = "red" if pane.ended else border

    def edge(corners: str, left: Line, right: Line) -> Line:
        left = fit(left, min(width_of(left), width - width_of(right) - 2))
        rule = "─" * (width - width_of(left + right) - 2)
        ends = Span(f"{corners[0]}─", border), Span(f"─{corners[1]}", border)
        return [ends[0], *left, Span(rule, border), *right, ends[1]]

    (_, *title), pills = _header_ends(window, tab, pane, width - 3, tick)
    keys, press = window.keymap.keys_of("pane.popup"), window.runner("pane.popup")
    label = "Hide" if focused else "Type here"
    if focused and pane.ended:
        keys, label, press = "Esc", "Close", window.runner("pane.close", pane.id)
    hint = [Span(keys and f" {keys}", "key", press), Span(f" {label} ", "dim", press)]
    sides = [Span("│", border), Span(" " * width), Span("│", border)]
    top = edge("╭╮", [Span(" "), *title, Span(" ")], pills)
    lines = [top, *[sides] * (place.height - 1), edge("╰╯", [], hint)]
    return Panel.draw(window.theme, place.x - 1, place.y, width + 2, lines, "")


def _header_ends(
    window: TerminalWindow, tab: Tab, pane: Pane, width: int, tick: int
) -> tuple[Line, Line]:
    """The header's left and right. The state gets room first, then pills, folder and note."""
    left, right = _host_and_state(pane, pane is window.focused, width), list[Span]()
    status = pane.status
    room, pills = width - width_of(left), _pills(window, tab, pane, tick, brief=False)
    if sum(width_of(pill) + 1 for pill in pills) > room:
        pills = _pills(window, tab, pane, tick, brief=True)
    for pill in pills:
        if (needed := width_of(pill) + 1) <= room:
            right, room = [Span(" "), *pill, *right], room - needed
    note = indicators.note(pane)
    for_folder = room - len(" · ") - (MIN_NOTE_WIDTH if note.text else 0)
    if for_folder >= MIN_FOLDER_WIDTH and (status.cwd or status.folder_unknown):
        place = short_folder(status.cwd, for_folder) if status.cwd else "folder unknown"
        left.append(Span(f" · {place}", "dim"))
    if note.text and room >= MIN_NOTE_WIDTH:
        left += [Span("  "), note]
    return left, right


def _host_and_state(pane: Pane, focused: bool, width: int) -> Line:
    """The header's left part. Host and program are shortened, so that the state shows."""
    status, code = pane.status, pane.state.exit_code if pane.ended else None
    program, user = (status.program or "", status.user or "") if pane.connected else ("", "")
    facts = [
        indicators.state_word(pane),
        Span("" if code is None else f"exit code {code}", "red" if code else "dim"),
        Span(user, "red strong" if user.partition("@")[0] == "root" else "yellow"),
    ]
    icon = Span(f"{status.icon} " if program and status.icon else "", "dim")
    room = width - width_of([icon, *join_spans(facts)]) - len("▌   · ")
    for_host = max(MIN_NAME_WIDTH, min(width // 3, room - text_width(program)))
    host = shorten_middle(pane.host_label, for_host)
    program = shorten(program, max(MIN_NAME_WIDTH, room - text_width(host)))
    left = [selection_bar(focused), Span(f"{host}  ", "key" if focused else "dim")]
    return [*left, icon, *join_spans([Span(program, "strong" if focused else ""), *facts])]


def _pills(window: TerminalWindow, tab: Tab, pane: Pane, tick: int, *, brief: bool) -> list[Line]:
    """The header's flags and buttons, right to left. The agent's name comes first."""
    status, pills = pane.status, []
    if status.agent and pane.connected:
        pills.append([Span(f" {status.agent} ", "on-purple")])
    tiled = pane not in tab.popups
    if tab.popups and pane is window.focused and not window.popup_of(tab):
        pills.append([button("Hidden pop-up", window.runner("pane.popup"), "on-blue")])
    if tab.broadcast and tiled:
        pills.append([button("Typing in all", window.runner("tab.broadcast"), "on-orange")])
    if pane.typing_client:
        pills.append([Span(f" {pane.typing_client} is driving ", "on-cyan")])
    copy_mode = window.scrollback.copy_mode_of(pane)
    if copy_mode and (copy_mode.offset or window.scrollback.takes_keys(pane)):
        place = f"↑ {copy_mode.offset}/{pane.emulator.history_size}"
        pills.append([button(place, lambda: window.scrollback.leave(pane), "on-yellow")])
    if tiled and len(window.view_of(tab).arrangement.panes) < len(tab.panes):
        label = "Zoomed" if window.view_of(tab).zoomed else f"1 of {len(tab.panes)}"
        pills.append([button(label, window.runner("pane.zoom"))])
    if tiled and pane.ended and not pane.state.problem:
        pills.append([button("Enter reconnects", window.runner("pane.reconnect", pane.id))])
    if lost := window.app[RerunsFeature].lost(pane):
        label = f"↻ {shorten(lost.line, 12 if brief else 32)}"
        pills.append([button(label, window.runner("pane.rerun", pane.id), "on-yellow")])
    if status.progress:
        bar = _progress_spans(status.progress, tick)
        pills.append(bar[-1:] if brief and status.progress.state != "indeterminate" else bar)
    pills += _port_pills(window, pane, brief=brief)
    if pane.session.kept_id:
        pills.append([Span("kept ", "dim")])
    if milliseconds := pane.echo.shown_round_trip:
        pills.append([Span(f"{milliseconds} ms ", "dim")])
    return pills


def _progress_spans(progress: Progress, tick: int) -> Line:
    style = PROGRESS_STYLES[progress.state]
    if progress.state == "indeterminate":
        at = tick % (BAR_WIDTH - 2)
        before, after = "─" * at, "─" * (BAR_WIDTH - 3 - at)
        return [Span(before, "line"), Span("━━━", style), Span(f"{after} ", "line")]
    words = [] if progress.percent is None else [f"{progress.percent}%"]
    words += [] if progress.state == "value" else [progress.state]
    share = 1.0 if progress.percent is None else progress.percent / 100
    return [*progress_bar(share, BAR_WIDTH, style), Span(f" {' '.join(words)} ", style)]
