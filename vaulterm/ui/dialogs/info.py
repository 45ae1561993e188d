"""Show Info: a tab's checkout, disk usage, processes, ports and Claude session."""

from vaulterm.base.text import counted
from vaulterm.features.agents.details import REFRESH_SECONDS, DetailReader
from vaulterm.transport.probe.queries.inspector import ProcessUsage
from vaulterm.ui.render.spans import Line, Span
from vaulterm.ui.render.strings import pad_column, size_text
from vaulterm.ui.widgets.page import WindowView
from vaulterm.ui.widgets.text import ScrollingText, is_tall
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports


class TabInfoView(WindowView):
    width = 88
    transient = True

    def __init__(self, window: TerminalWindow, tab: Tab) -> None:
        super().__init__(window)
        self.title = f"Info: {tab.label}"
        self.body = self.scroller = ScrollingText(self._lines)
        self._tab = tab
        self._disk: dict[Pane, str] = {}
        self._usage: dict[Pane, list[ProcessUsage]] = {}

    async def load(self) -> None:
        for pane in self._tab:
            self.start(self._poll_usage(pane))
        await self.window.app[DetailReader].watch(lambda: self._tab)

    def _lines(self, width: int) -> list[Line]:
        lines = [line for pane in self._tab for line in ([], *self._pane_lines(pane))]
        return lines if is_tall() else lines[1:]

    def _pane_lines(self, pane: Pane) -> list[Line]:
        details = self.window.app[DetailReader].of(pane)
        checkout, claude = details.checkout, details.claude
        changed = counted(checkout.changed_files, "changed file") if checkout else ""
        facts = {
            "Pane": f"{pane.id} on {pane.host_label}",
            "Folder": _known_folder(pane) or "unknown",
            "Checkout": checkout.root if checkout else "none",
            "Branch": checkout and f"{checkout.branch} · {changed}",
            "Disk usage": self._disk.get(pane, "measuring…"),
            "Ports": ", ".join(map(str, pane_ports(pane))) or "none",
            "Claude session": claude and " · ".join(filter(None, (claude.title, claude.id))),
        }
        lines = [[Span(pad_column(k, 16), "dim"), Span(v)] for k, v in facts.items() if v]
        if usage := self._usage.get(pane):
            lines += [[], [Span(f"{'PID':>8}  {'CPU':>6}  {'Memory':>8}  Process", "dim")]]
            for pid, cpu, memory, command in usage:
                lines.append([Span(f"{pid:>8}  {cpu:>5.1f}%  {size_text(memory):>8}  {command}")])
        return lines

    async def _poll_usage(self, pane: Pane) -> None:
        inspector = pane.machine.inspector
        while not pane.closed:
            self._usage[pane] = await inspector.usage(pane.pids)
            if pane not in self._disk:
                self.redraw()  # before the measurement, which may be slow
                folder = _known_folder(pane)
                checkout = await inspector.checkout(folder) if folder else None
                folder = checkout.root if checkout else folder
                size = await inspector.disk_usage(folder) if folder else None
                self._disk[pane] = "unknown" if size is None else size_text(size)
            await self.next_poll(REFRESH_SECONDS)


def _known_folder(pane: Pane) -> str | None:
    """The pane's folder, or None once it has gone on to another machine or account."""
    return None if pane.status.folder_unknown else pane.cwd
