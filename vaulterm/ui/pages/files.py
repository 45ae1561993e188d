"""The Files page: a folder of a pane's host, to send to, fetch from, edit, rename and delete in."""

import asyncio
import contextlib
import posixpath
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from prompt_toolkit.layout import HSplit

from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.disk import Entry, TransferError
from vaulterm.transport.files.names import find, is_plain_name, shown
from vaulterm.transport.files.removal import remove_tree
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Line, Span, button, elide, plural, size_text, spread
from vaulterm.ui.pages.page import Page
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.text import paragraph
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands import files
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.files.host_files import HostFiles
from vaulterm.workspace.pane.pane import Pane


class Row(NamedTuple):
    name: str
    entry: Entry


UP = Row("..", Entry(0o40000))


class FilesPage(Page):
    """Reads a folder when it is entered, and again after each change made from here."""

    title = "Files"
    width = 100

    def __init__(self, window: TerminalWindow, pane: Pane, folder: str) -> None:
        super().__init__(window)
        self._pane = pane
        self._ctx = Context(window.hub, window, interactive=True)
        self._remote = HostFiles(window.workspace, pane)
        self._folder = folder
        self._rows: list[Row] | None = None
        self._wanted = ""
        self._problem = ""
        self._reading: asyncio.Task[None] | None = None
        self._list: ListView[Row] = ListView(
            _draw, identity=attrgetter("name"), on_click=self._clicked, height=1
        )
        self.scroller = self._list
        send = button("Send here", self._does(self._send))
        self.body = HSplit(
            [
                self.heading(self._summary, lambda: [send]),
                paragraph(lambda: self._problem, "red"),
                paragraph(self._advice, "dim"),
                self._list,
            ]
        )

    def on_open(self) -> None:
        self._go(self._folder)

    def on_close(self) -> None:
        if self._reading:
            self._reading.cancel()
        self._remote.close()

    def actions(self) -> Sequence[Action]:
        row, actions = self._list.selected, []
        if row:
            label = "Fetch" if row.entry.is_file else "Open"
            actions.append(Action("enter", label, self._does(self._choose, row)))
        if row and row is not UP:
            actions.append(
                Action("d", "" if row.entry.is_file else "Fetch", self._does(self._fetch, row))
            )
        actions.append(Action("u", "Send", self._does(self._send)))
        if row and row is not UP:
            if not row.entry.is_folder:
                actions.append(Action("e", "Edit", self._does(self._edit, row)))
            actions.append(Action("r", "Rename", self._does(self._rename, row)))
            actions.append(Action("x", "Delete", self._does(self._delete, row)))
            actions.append(Action("delete", "", self._does(self._delete, row)))
        return [
            *actions,
            Action("/", "Find", self._does(self._find)),
            Action("g", "Go to", self._does(self._ask_folder)),
            Action("backspace", "", self._up),
            Action("left", "", self._up),
            Action("ctrl+r", "", lambda: self._go(self._folder)),
        ]

    def _summary(self) -> str:
        place = f"{self._pane.host_label}:{shown(self._folder)}"
        return elide(place, max(10, self.room.columns - 22))

    def _advice(self) -> str | None:
        if self._rows is None:
            return None if self._problem else "Reading the folder…"
        if self._wanted:
            found = sum(row is not UP for row in self._list.items)
            return f"{plural(found, 'name')} with “{self._wanted}”."
        return None if self._rows else "This folder is empty."

    def _path(self, row: Row) -> str:
        return posixpath.join(self._folder, row.name)

    def _does(self, action: Callable[..., Awaitable[object]], *row: Row) -> Callable[[], object]:
        async def run() -> None:
            try:
                await action(*row)
            except TransferError as error:
                raise CommandError(str(error)) from error
            except OSError as error:
                what = shown(row[0].name if row else self._folder)
                raise CommandError(f"{what}: {plain_reason(error)}.") from error

        return lambda: self.window.start(run())

    def _go(self, folder: str, select: str | None = None) -> None:
        if self._reading:
            self._reading.cancel()
        if self.window.overlays.page is self:
            self._reading = self.window.start(self._read(folder, select))

    async def _read(self, folder: str, select: str | None) -> None:
        try:
            disk = await self._remote.disk()
            path = posixpath.normpath(disk.absolute(folder))
            path = await find(disk, path) or path
            entries = await disk.entries(path)
        except TransferError as error:
            self._problem = str(error)
        except OSError as error:
            self._problem = f"Could not read {shown(folder)}: {plain_reason(error)}."
        else:
            moved, self._folder, self._problem = path != self._folder, path, ""
            rows = (Row(*each) for each in entries.items() if is_plain_name(each[0]))
            self._rows = sorted(
                rows, key=lambda row: (not row.entry.is_folder, row.name.casefold())
            )
            self._wanted = "" if moved else self._wanted
            self._fill(restart=moved)
            if select:
                self._list.select(UP._replace(name=select))
        self.redraw()

    def _fill(self, *, restart: bool) -> None:
        wanted = self._wanted.casefold()
        rows = [row for row in self._rows or () if wanted in row.name.casefold()]
        self._list.fill(rows if wanted or self._folder == "/" else [UP, *rows], restart=restart)

    def _up(self) -> None:
        self._go(*posixpath.split(self._folder))

    def _clicked(self, row: Row) -> None:
        if row.entry.is_folder:
            self._does(self._choose, row)()

    async def _choose(self, row: Row) -> None:
        entry: Entry | None = row.entry
        if row.entry.is_link:
            entry = await (await self._remote.disk()).look(self._path(row))
        if row is UP:
            self._up()
        elif entry and entry.is_folder:
            self._go(self._path(row))
        else:
            await self._fetch(row)

    async def _fetch(self, row: Row) -> None:
        await files.ask_and_fetch(self._ctx, self._pane, shown(self._path(row)))

    async def _send(self) -> None:
        try:
            await files.send(self._ctx, pane=self._pane, folder=self._folder)
        finally:
            self._go(self._folder)

    async def _edit(self, row: Row) -> None:
        await files.edit(self._ctx, self._path(row), pane=self._pane)

    async def _rename(self, row: Row) -> None:
        path = self._path(row)
        name = await self.window.ask_text("Rename", "New name", shown(row.name))
        if name and name != shown(row.name):
            if not is_plain_name(name):
                raise CommandError("A name cannot contain “/”, or be “.” or “..”.")
            new_path = posixpath.join(posixpath.dirname(path), name)
            await (await self._remote.disk()).rename(path, new_path)
            self._go(self._folder, name)

    async def _delete(self, row: Row) -> None:
        path = self._path(row)
        what = "and everything in it " * row.entry.is_folder
        text = f"{shown(path)} {what}will be deleted from {self._pane.host_label} for good."
        if await self.window.confirm(f"Delete {shown(row.name)}?", text):
            # Its own channel, so that closing the page does not stop it halfway.
            with contextlib.closing(HostFiles(self.window.workspace, self._pane)) as remote:
                try:
                    await remove_tree(await remote.disk(), path)
                finally:
                    self._go(self._folder)

    async def _find(self) -> None:
        wanted = await self.window.ask_text("Find", "Part of a name. Leave it empty to see all.")
        self._wanted = wanted or ""
        self._fill(restart=True)
        self.redraw()

    async def _ask_folder(self) -> None:
        base, label = self._folder, f"Folder on {self._pane.host_label}"
        folders = partial(self._remote.complete, base=base, folders_only=True)
        if typed := await self.window.ask_text("Go to", label, "", folders):
            self._go(typed if typed.startswith("~") else posixpath.join(base, typed))


def _draw(row: Row, selected: bool, width: int) -> list[Line]:
    entry, name = row.entry, shown(row.name)
    style = "blue" if entry.is_folder else "cyan" if entry.is_link else "dim" * name.startswith(".")
    label = Span(name + ("/" if entry.is_folder else " →" * entry.is_link), style)
    size = size_text(entry.size) if entry.is_file else ""
    dated = width >= 60 and row is not UP
    when = time.strftime("   %Y-%m-%d %H:%M", time.localtime(entry.modified)) if dated else ""
    edge = Span("▌" if selected else " ", "blue")
    return [spread([edge, label], [Span(f" {size:>7}{when} ", "dim")], width)]
