"""Show Info: a tab's checkout, disk usage, processes, ports and Claude session."""

import asyncio

from vaulterm.transport.session import Usage
from vaulterm.ui.kit.text import Line, Span, column, plural, size_text
from vaulterm.ui.widgets.text import Reader, is_roomy
from vaulterm.ui.widgets.view import View
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.details import REFRESH_SECONDS
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports


class TabInfo(View):
    """Asks each pane's machine for as long as it is open."""

    width = 88
    transient = True

    def __init__(self, window: TerminalWindow, tab: Tab) -> None:
        super().__init__()
        self.title = f"Info: {tab.label}"
        self.body = self.scroller = Reader(self._lines)
        self._window, self._tab = window, tab
        self._disk: dict[Pane, str] = {}
        self._usage: dict[Pane, list[Usage]] = {}
        self._tasks: list[asyncio.Task[None]] = []

    def on_open(self) -> None:
        start = self._window.workspace.background.start
        self._tasks = [start(self._window.hub.details.watch(lambda: self._tab))]
        self._tasks += [start(self._measure(pane)) for pane in self._tab]

    def on_close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _lines(self, width: int) -> list[Line]:
        lines = [line for pane in self._tab for line in ([], *self._of_pane(pane))]
        return lines if is_roomy() else lines[1:]

    def _of_pane(self, pane: Pane) -> list[Line]:
        details = self._window.hub.details.of(pane)
        checkout, claude = details.checkout, details.claude
        changed = plural(checkout.changed_files, "changed file") if checkout else ""
        facts = {
            "Pane": f"{pane.id} on {pane.host_label}",
            "Folder": pane.cwd or "unknown",
            "Checkout": checkout.root if checkout else "none",
            "Branch": checkout and f"{checkout.branch} · {changed}",
            "Disk usage": self._disk.get(pane, "measuring…"),
            "Ports": ", ".join(map(str, pane_ports(pane))) or "none",
            "Claude session": claude and " · ".join(filter(None, (claude.title, claude.id))),
        }
        lines = [[Span(column(k, 16), "dim"), Span(v)] for k, v in facts.items() if v]
        if usage := self._usage.get(pane):
            lines += [[], [Span(f"{'PID':>8}  {'CPU':>6}  {'Memory':>8}  Process", "dim")]]
            for pid, cpu, memory, command in usage:
                lines.append([Span(f"{pid:>8}  {cpu:>5.1f}%  {size_text(memory):>8}  {command}")])
        return lines

    async def _measure(self, pane: Pane) -> None:
        inspector = pane.session.inspector
        while not pane.closed:
            self._usage[pane] = await inspector.usage(pane.pids)
            self.redraw()
            if pane not in self._disk:
                checkout = await inspector.checkout(pane.cwd) if pane.cwd else None
                folder = checkout.root if checkout else pane.cwd
                size = await inspector.disk_usage(folder) if folder else None
                self._disk[pane] = "unknown" if size is None else size_text(size)
                self.redraw()
            await asyncio.sleep(REFRESH_SECONDS)
