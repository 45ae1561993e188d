"""What lies over a pane's text: its address buttons, and why it is not connected."""

from vaulterm.smart.foreground.dev_ports import dev_server_ports
from vaulterm.terminal.emulator import Point
from vaulterm.ui.kit.panel import Panel
from vaulterm.ui.kit.text import Line, Span, button, width_of, wrap
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports
from vaulterm.workspace.ports.forwarding import button_label

MOST_PILLS = 4


def port_pills(window: TerminalWindow, pane: Pane) -> list[Line]:
    """For the header, right to left."""
    status = pane.status
    # An agent listens on ports of its own, which are nothing to open.
    ports = dev_server_ports(status.listeners, None) if status.agent else pane_ports(pane)
    return [
        [button(f":{port}", window.does("address.open", str(port), pane=pane.id), "button cyan")]
        for port in reversed(ports[:MOST_PILLS])
    ]


def address_hint(window: TerminalWindow, pane: Pane) -> str | None:
    if not pane.status.addresses:
        return None
    quick = pane.host and not pane.host.saved
    return "Save and forward" if quick else button_label(pane, pane.status.addresses[0].port)


def open_link_at(window: TerminalWindow, pane: Pane, point: Point) -> bool:
    return False


def take_drop(window: TerminalWindow, pane: Pane, data: bytes) -> bool:
    return False


def address_buttons(window: TerminalWindow, pane: Pane, body: Rect) -> list[Panel]:
    ports = {button_label(pane, each.port): each.port for each in reversed(pane.status.addresses)}
    lines: list[Line] = []
    for label, port in reversed(ports.items()):
        press = window.does("address.open", str(port), pane=pane.id)
        lines.append([button(label, press, "button key" if lines else "on-blue")])
    if lines:
        lines.append([button("Dismiss", window.does("address.dismiss", pane.id), "dim")])
    panels = []
    for y, line in enumerate(lines[: body.height], body.y):
        width = min(width_of(line), body.width)
        panels.append(
            Panel.draw(window.theme, body.x + body.width - width, y, width, [line], "surface")
        )
    return panels


def problem_banner(window: TerminalWindow, pane: Pane, body: Rect) -> list[Panel]:
    if pane.connected or pane.state.question is not None or not pane.state.problem:
        return []
    retry = window.does("pane.reconnect", pane.id)
    if pane.ended:
        actions = [button("Retry (Enter)", retry, "on-blue"), Span("  ")]
        if pane.host and pane.host.saved:
            actions += [button("Edit host", window.does("host.edit", pane.host.name)), Span("  ")]
        elif pane.host:
            actions += [button("Save and edit", window.does("host.adopt", pane.id)), Span("  ")]
        actions.append(button("Close", window.does("pane.close", pane.id)))
    else:
        actions = [button("Retry now (Enter)", retry, "on-blue")]
        actions.append(Span("  Keys typed now are not sent.", "dim"))
    edge = Span("▌ ", "red" if pane.ended else "yellow")
    content = [*wrap(pane.state.problem, body.width - 3), actions]
    lines = [[edge, *line] for line in content][: body.height]
    y = body.y + min(pane.emulator.cursor.y + 1, body.height - len(lines))
    return [Panel.draw(window.theme, body.x, y, body.width, lines, "surface")]
