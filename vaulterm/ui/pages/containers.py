"""The Containers page, which polls one host's running containers without entering any."""

from collections.abc import Sequence
from functools import partial

from vaulterm.base.text import counted
from vaulterm.config.hosts.targets import container_target
from vaulterm.config.models import Host
from vaulterm.transport.containers.descriptions import ListedContainer
from vaulterm.transport.containers.runtimes import ContainerError, ContainerListing, list_containers
from vaulterm.transport.errors import ConnectError, MachineError
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.render.spans import Line, Span, selection_bar
from vaulterm.ui.render.strings import pad_column
from vaulterm.ui.widgets.lists import ListView, fuzzy_filter
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.window import TerminalWindow

HERE = "This computer"
TITLES = ("Name", "Image", "Runtime", "Status", "Ports")
MAX_COLUMN_WIDTHS = (40, 36, 7, 22, 60)
MIN_COLUMN_WIDTH = 8
UNREAD = ContainerListing([], [])  # until the host has answered


class ContainersPage(Page):
    title = "Containers"

    def __init__(self, window: TerminalWindow, host: Host | None) -> None:
        super().__init__(window)
        self._host = host
        self._listing = UNREAD
        self._widths = [0] * len(TITLES)
        self._list: ListView[ListedContainer] = ListView(
            self._draw, identity=lambda row: row.id, on_click=self._open, height=1
        )
        self._search = self._list.search_field("Search", self.refresh, lambda row: row.name)
        self.lay_out(
            self._list,
            search=self._search,
            error=lambda: "\n".join(self._listing.problems),
            advice=self._advice,
            header=self._header_row,
        )

    def summary(self) -> str:
        count = len(self._listing.containers)
        where = f"on {self._host.label if self._host else HERE.lower()}"
        return f"{counted(count, 'container')} {where}" if count else where

    def actions(self) -> Sequence[Action]:
        pick_host = self.window.background_callback(self._pick_host)
        another = Action("ctrl+o", "Another host", pick_host, button="Another host")
        if not (row := self._list.selected):
            return [another]
        save = Action("ctrl+n", "Save as host", self.window.background_callback(self._save, row))
        return [Action("enter", "Open", partial(self._open, row)), save, another]

    async def load(self) -> None:
        machine = self.window.workspace.machines.of(self._host)
        release = machine.hold()
        try:
            while True:
                await machine.log_in()
                try:
                    self._listing = await list_containers(machine)
                except MachineError as error:
                    fix = error.fix if isinstance(error, ContainerError) else ""
                    self._listing = ContainerListing([], [f"{error} {fix}"])
                await self.next_poll()
        except ConnectError as error:
            self._listing = ContainerListing([], [str(error)])
            self.redraw()
        finally:
            release()

    def refresh(self) -> None:
        rows = self._listing.containers
        longest = (max(map(len, column)) for column in zip(TITLES, *rows, strict=False))
        self._widths = [min(pair) + 2 for pair in zip(longest, MAX_COLUMN_WIDTHS, strict=True)]
        if query := self._search.text.strip():
            rows = fuzzy_filter(query, rows, lambda row: (row.name, row.image))
        self._list.fill(rows)

    def _advice(self) -> str | None:
        if self._listing is UNREAD:
            return "Asking…"
        if self._listing.containers:
            return None if self._list.items else "No container matches."
        return None if self._listing.problems else "No container is running."

    async def _pick_host(self) -> None:
        hosts = self.window.workspace.stores.hosts
        names = [HERE, *(each.name for each in hosts.summaries() if not each.is_container)]
        if name := await self.window.choose("Show a Host's Containers", names):
            self._host = None if name == HERE else await hosts.resolve(name)
            self._listing = UNREAD
            self._list.clear()
            self.redraw()
            self.reload()

    def _target(self, row: ListedContainer) -> str:
        return container_target(row.name, row.runtime, self._host.name if self._host else None)

    def _open(self, row: ListedContainer) -> None:
        self.window.run("tab.new", self._target(row))

    async def _save(self, row: ListedContainer) -> None:
        window, via = self.window, self._host.name if self._host else None
        proposed = row.name.rpartition("/")[2]
        if name := await window.ask_text("Save as a host", "Name for this container", proposed):
            keys = {"container": row.name, "via": via, "runtime": row.runtime}
            await window.app.stores.hosts.save_host(name := name.strip(), keys, create=True)
            await window.app.configuration.transfer_to_saved_host(self._target(row), name)
            window.tell(f"{name} is on the Hosts page now.")

    def _header_row(self, width: int) -> list[Line]:
        titles = [Span(each, "dim") for each in TITLES]
        return [[Span("   "), *self._fit_columns(titles, width - 4)]] if self._list.items else []

    def _draw(self, row: ListedContainer, selected: bool, width: int) -> list[Line]:
        target, panes = self._target(row), self.window.workspace.panes()
        is_open = any(pane.host and pane.host.name == target and pane.connected for pane in panes)
        styles = ("strong", "", "purple", "dim", "cyan")
        cells = [Span(text, style) for text, style in zip(row, styles, strict=False)]
        live = Span("● " if is_open else "  ", "green")
        return [[selection_bar(selected), live, *self._fit_columns(cells, width - 3)]]

    def _fit_columns(self, cells: list[Span], room: int) -> Line:
        """The cells that fit, from the left, each padded to its column."""
        line = []
        for cell, width in zip(cells, self._widths, strict=True):
            if room >= MIN_COLUMN_WIDTH:
                line.append(cell._replace(text=pad_column(cell.text, min(width, room))))
            room -= width
        return line
