"""What lies over a pane's text: its address buttons, and why it is not connected."""

from vaulterm.smart.foreground.dev_ports import dev_server_ports
from vaulterm.ui.kit.panel import Panel
from vaulterm.ui.kit.text import Line, Span, button, width_of, wrap
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports
from vaulterm.workspace.ports.destinations import address_of
from vaulterm.workspace.ports.opening import button_label

MOST_PILLS = 4
KEYS_LOST = "Keys typed now are not sent."


def port_pills(window: TerminalWindow, pane: Pane, *, brief: bool) -> list[Line]:
    """For the header, printed ones first. A forwarded one says where it is on this computer."""
    status, opener = pane.status, window.hub.opener
    if not (pane.connected and (status.listeners or status.addresses)):
        return []
    # An agent listens on ports of its own, which are nothing to open.
    listened = dev_server_ports(status.listeners, None) if status.agent else pane_ports(pane)
    buttons = opener.buttons(pane)
    shrunk = {each.port for each in status.addresses if each not in buttons}
    printed = {each.port for each in status.addresses}
    ports = sorted({*listened, *shrunk}, key=lambda port: (port not in printed, port))
    pills = []
    for port in ports[:MOST_PILLS]:
        local = opener.local_port(pane, port)
        forwarded = f"→ {local}" if brief else f":{port} → {local}"
        label, style = (forwarded, "on-green") if local else (f":{port}", "button cyan")
        pills.append([button(label, window.does("address.open", str(port), pane=pane.id), style)])
    return pills


def address_hint(window: TerminalWindow, pane: Pane) -> str | None:
    if not pane.status.addresses:
        return None
    opener = window.hub.opener
    port, buttons = opener.ports(pane)[0], opener.buttons(pane)
    if address_of(pane, port).callback:
        return "Sign in"
    if not buttons:
        return f"Open :{port}"
    quick = pane.host and not pane.host.saved
    return "Save and forward" if quick else button_label(pane, buttons[0])


def address_buttons(window: TerminalWindow, pane: Pane, body: Rect) -> list[Panel]:
    buttons = reversed(window.hub.opener.buttons(pane))
    ports = {button_label(pane, each, body.width - 2): each.port for each in buttons}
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
    edge = Span("▌ ", "red" if pane.ended else "yellow")
    content = [*wrap(pane.state.problem, body.width - 3), actions]
    if not pane.ended:
        if width_of(actions) + len(KEYS_LOST) + 4 <= body.width:
            actions.append(Span(f"  {KEYS_LOST}", "dim"))
        else:
            content += wrap(KEYS_LOST, body.width - 3, "dim")
    lines = [[edge, *line] for line in content][: body.height]
    y = body.y + min(pane.emulator.cursor.y + 1, body.height - len(lines))
    return [Panel.draw(window.theme, body.x, y, body.width, lines, "surface")]
