"""The Files page: a folder of a pane's host, to send to, fetch from, edit, rename and delete in."""

import asyncio
import contextlib
import posixpath
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from vaulterm.base.text import counted
from vaulterm.features.files import commands as files
from vaulterm.features.files.transfers import HostFiles, first_few
from vaulterm.features.paths.files import viewable_as
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.disk import (
    FileChanged,
    FileInfo,
    TransferError,
    display_path,
    is_plain_name,
)
from vaulterm.transport.files.lookup import find_path
from vaulterm.transport.files.removal import remove_if_unchanged
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.render.spans import Callback, Line, Span, justify, selection_bar
from vaulterm.ui.render.strings import shorten_middle, size_text
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane


class FileRow(NamedTuple):
    name: str
    entry: FileInfo
    path: str  # an action uses this, since the page may be in another folder by then


PARENT_ROW = FileRow("..", FileInfo(0o40000), "")


class FilesPage(Page):
    title = "Files"
    width = 100

    def __init__(self, window: TerminalWindow, pane: Pane, folder: str) -> None:
        super().__init__(window)
        self._pane = pane
        self._remote = HostFiles(pane.machine)
        self._folder = folder
        self._rows: list[FileRow] | None = None
        self._name_filter = ""
        self._error = ""
        self._deleting: list[str] = []
        self._list: ListView[FileRow] = ListView(
            _draw_row, identity=attrgetter("name"), on_click=self._on_click, height=1
        )
        self.lay_out(self._list, error=lambda: self._error, advice=self._advice)

    def reload(self) -> None:
        self._open_folder(self._folder)

    def on_close(self) -> None:
        super().on_close()
        self._remote.close()

    def actions(self) -> Sequence[Action]:
        row, act = self._list.selected, self._file_action
        actions = [Action("u", "Send", act(self._send), button="Send here")]
        if row is PARENT_ROW:
            actions.insert(0, Action("enter", "Open", self._open_parent))
        elif row:
            is_file = row.entry.is_file
            is_viewable = not row.entry.is_folder and bool(viewable_as(row.name))
            view = partial(self.window.view_file, self._pane, row.path)
            actions = [
                Action("enter", "Fetch" if is_file else "Open", act(self._open_row, row)),
                Action("d", "" if is_file else "Fetch", act(self._fetch, row)),
                *([Action("v", "View", view)] if is_viewable else []),
                *actions,
                *([] if row.entry.is_folder else [Action("e", "Edit", act(self._edit, row))]),
                Action("r", "Rename", act(self._rename, row)),
                Action("x", "Delete", act(self._delete, row), "delete"),
            ]
        return [
            *actions,
            Action("/", "Find", act(self._find)),
            Action("g", "Go to", act(self._ask_folder)),
            Action("backspace", "", self._open_parent, "left"),
            Action("ctrl+r", "", self.reload),
        ]

    def summary(self) -> str:
        place = f"{self._pane.host_label}:{display_path(self._folder)}"
        return shorten_middle(place, max(10, self.room.columns - 22))

    def _advice(self) -> str | None:
        if self._deleting:
            return f"Deleting {first_few(self._deleting)}…"
        if self._rows is None:
            return None if self._error else "Reading the folder…"
        if self._name_filter:
            found = sum(row is not PARENT_ROW for row in self._list.items)
            return f"{counted(found, 'name')} with “{self._name_filter}”."
        return None if self._rows else "This folder is empty."

    def _file_action(self, action: Callable[..., Awaitable[object]], *row: FileRow) -> Callback:
        """A callback that runs `action` in the background, and names the file if it fails."""

        async def run() -> None:
            try:
                await action(*row)
            except TransferError as error:
                raise CommandError(str(error)) from error
            except OSError as error:
                what = display_path(row[0].name if row else self._folder)
                raise CommandError(f"{what}: {plain_reason(error)}.") from error

        return self.window.background_callback(run)

    def _open_folder(self, folder: str, select: str | None = None) -> None:
        self.restart(partial(self._read, folder, select))

    async def _read(self, folder: str, select: str | None) -> None:
        try:
            disk = await self._remote.disk()
            path = posixpath.normpath(disk.absolute(folder))
            path = await find_path(disk, path) or path
            entries = await disk.entries(path, fingerprints=True)
        except TransferError as error:
            self._error = str(error)
        except OSError as error:
            self._error = f"Could not read {display_path(folder)}: {plain_reason(error)}."
        else:
            if path != self._folder:
                self._name_filter = ""
                self._list.clear()
            self._folder, self._error = path, ""
            names = filter(is_plain_name, entries)
            self._rows = [FileRow(n, entries[n], posixpath.join(path, n)) for n in names]
            self._rows.sort(key=lambda row: (not row.entry.is_folder, row.name.casefold()))
            self._fill_list()
            self._list.select(select)
        self.redraw()

    def _fill_list(self) -> None:
        wanted = self._name_filter.casefold()
        rows = [row for row in self._rows or () if wanted in row.name.casefold()]
        self._list.fill(rows if wanted or self._folder == "/" else [PARENT_ROW, *rows])

    def _open_parent(self) -> None:
        self._open_folder(*posixpath.split(self._folder))

    def _on_click(self, row: FileRow) -> None:
        if row.entry.is_folder:
            self._file_action(self._open_row, row)()

    async def _open_row(self, row: FileRow) -> None:
        entry: FileInfo | None = row.entry
        if row.entry.is_link:
            entry = await (await self._remote.disk()).stat(row.path)
        if row is PARENT_ROW:
            self._open_parent()
        elif entry and entry.is_folder:
            self._open_folder(row.path)
        else:
            await self._fetch(row)

    async def _fetch(self, row: FileRow) -> None:
        await files.ask_and_fetch(self.window.context, self._pane, display_path(row.path))

    async def _send(self) -> None:
        try:
            await files.send(self.window.context, pane=self._pane, folder=self._folder)
        finally:
            self.reload()

    async def _edit(self, row: FileRow) -> None:
        await files.edit(self.window.context, row.path, pane=self._pane)

    async def _rename(self, row: FileRow) -> None:
        name = await self.window.ask_text("Rename", "New name", display_path(row.name))
        if name and name != display_path(row.name):
            if not is_plain_name(name):
                raise CommandError("A name cannot contain “/”, or be “.” or “..”.")
            new_path = posixpath.join(posixpath.dirname(row.path), name)
            disk = await self._remote.disk()
            now, taken = await asyncio.gather(
                disk.stat(row.path, follow=False), disk.stat(new_path, follow=False)
            )
            try:
                if not row.entry.same_type(now):
                    raise _changed_error(row, "renamed")
                if taken:  # some servers would rename over it
                    raise CommandError(f"{name} exists already. Nothing was renamed.")
                await disk.rename(row.path, new_path)
            finally:
                self._open_folder(self._folder, name)

    async def _delete(self, row: FileRow) -> None:
        name, what = display_path(row.name), display_path(row.path)
        what += " and everything in it" if row.entry.is_folder else ""
        text = f"{what} will be deleted from {self._pane.host_label} for good."
        if not await self.window.confirm(f"Delete {name}?", text):
            return
        self._deleting.append(name)
        self.redraw()
        # The deletion gets its own channel, so that closing the page does not stop it halfway.
        with contextlib.closing(HostFiles(self._pane.machine)) as remote:
            try:
                await remove_if_unchanged(await remote.disk(), row.path, row.entry)
                # The row goes now, since the new listing takes a few round trips.
                self._rows = [each for each in self._rows or () if each.path != row.path]
                self._fill_list()
            except FileChanged:
                raise _changed_error(row, "deleted") from None
            finally:
                self._deleting.remove(name)
                self.redraw()
                self.reload()

    async def _find(self) -> None:
        wanted = await self.window.ask_text("Find", "Part of a name. Leave it empty to see all.")
        self._name_filter = wanted or ""
        self._list.clear()
        self._fill_list()
        self.redraw()

    async def _ask_folder(self) -> None:
        base, label = self._folder, f"Folder on {self._pane.host_label}"
        folders = partial(self._remote.complete, base=base, folders_only=True)
        if typed := await self.window.ask_text("Go to", label, "", folders):
            self._open_folder(typed if typed.startswith("~") else posixpath.join(base, typed))


def _changed_error(row: FileRow, done: str) -> CommandError:
    name = display_path(row.name)
    return CommandError(f"{name} has changed since it was listed. Nothing was {done}.")


def _draw_row(row: FileRow, selected: bool, width: int) -> list[Line]:
    entry, name = row.entry, display_path(row.name)
    label = Span(name, "dim" if name.startswith(".") else "")
    if entry.is_folder or entry.is_link:
        label = Span(f"{name}/", "blue") if entry.is_folder else Span(f"{name} →", "cyan")
    size = size_text(entry.size) if entry.is_file else ""
    dated = width >= 60 and row is not PARENT_ROW
    when = time.strftime("   %Y-%m-%d %H:%M", time.localtime(entry.modified)) if dated else ""
    return [justify([selection_bar(selected), label], [Span(f" {size:>7}{when} ", "dim")], width)]
