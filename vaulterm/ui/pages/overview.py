"""The Agent Overview: every tab as a card, those that wait first."""

from vaulterm.smart import wording
from vaulterm.smart.foreground.dev_ports import dev_server_ports
from vaulterm.ui.chrome import signs
from vaulterm.ui.kit.text import Line, Span, column, joined, plural, short_folder, wrap
from vaulterm.ui.pages.grid import TabGrid
from vaulterm.workspace.details import REFRESH_SECONDS
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane


def _subject(tab: Tab) -> Pane:
    """Its most urgent pane, and among equals an agent."""
    first = signs.foremost(tab)
    return min(
        tab, key=lambda pane: (signs.urgency(pane)[0], not pane.status.agent, pane is not first)
    )


class Overview(TabGrid):
    """Reads git and agent details only for the cards in view."""

    title = "Agent Overview"
    refresh_seconds = REFRESH_SECONDS

    def on_open(self) -> None:
        watching = self.window.hub.details.watch(
            lambda: (_subject(tab) for row in self.rows.in_view for tab in row)
        )
        self._watching = self.window.workspace.background.start(watching)

    def on_close(self) -> None:
        self._watching.cancel()

    def tabs(self) -> list[Tab]:
        return sorted(super().tabs(), key=lambda tab: signs.urgency(signs.foremost(tab)))

    def summary(self) -> str:
        panes = list(self.window.workspace.panes())
        agents = plural(sum(bool(pane.status.agent) for pane in panes), "agent")
        waiting = sum(bool(pane.status.questions) for pane in panes)
        return f"{waiting} waiting · {agents} · {plural(len(self.window.workspace.tabs), 'tab')}"

    def card(self, tab: Tab, width: int) -> list[Line]:
        pane = _subject(tab)
        status, details = pane.status, self.window.hub.details.of(pane)
        folder = short_folder(status.cwd) if status.cwd else ""
        host = pane.host_label * (pane.host_label != tab.label)  # the card's title may say it
        lines = [
            joined([Span(status.program or "", "strong"), signs.state_word(pane)]),
            joined([Span(host, "dim"), Span(folder, "dim")]),
        ]
        if checkout := details.checkout:
            changed = f"{checkout.changed_files} changed" if checkout.changed_files else "clean"
            style = "yellow" if checkout.changed_files else "dim"
            lines.append(joined([Span(checkout.branch, "purple"), Span(changed, style)]))
        if details.pull_request:
            lines.append([Span(details.pull_request, "blue")])
        served = (dev_server_ports(each.status.listeners, each.status.program) for each in tab)
        if ports := sorted({port for each in served for port in each}):
            lines.append([Span(" ".join(f":{port}" for port in ports), "cyan")])
        note = signs.note(pane)
        # A command that has ended is no longer the card's program, so its news must name it.
        news = status.news if status.mark and status.kind == "shell" else None
        told = wording.summary(news) if news else note.text
        lines += wrap(pane.state.problem or told, width, note.style)[:2]
        if claude := details.claude:
            facts = {
                "Task": claude.title,
                "You": claude.last_prompt,
                "Reply": claude.last_reply,
                "Tool": claude.tool_call,
            }
            lines += [[Span(column(k, 7), "dim"), Span(v)] for k, v in facts.items() if v]
        return lines
