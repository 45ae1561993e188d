"""A hub's edits: the open ones, the text that earlier ones left unsent, and undoing a save."""

import asyncio
import contextlib
import posixpath
import time
from collections.abc import Awaitable
from functools import partial

from vaulterm.config.models import ConfigError, Host
from vaulterm.features.files.edit_store import (
    KEPT_SECONDS,
    HostPath,
    ReplacedVersions,
    WorkingCopy,
    account_key,
)
from vaulterm.features.files.editing import (
    POLL_SECONDS,
    FileVersion,
    RemoteEdit,
    read_version,
    replace_version,
)
from vaulterm.features.files.transfers import Transfer
from vaulterm.transport.files.disk import (
    Checksum,
    Disk,
    TransferError,
    UnusablePath,
    display_path,
    is_plain_name,
)
from vaulterm.transport.files.lookup import find_path
from vaulterm.workspace.app import RunningWork
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.manager import WindowManager

EXPIRY_POLL_SECONDS = 600.0
LAST_SAVE_SECONDS = 3.0


class EditManager:
    """Opens edits and cleans up after them. Each is running work until its last save is sent."""

    def __init__(self, windows: WindowManager) -> None:
        self._windows = windows
        self._workspace = windows.workspace
        state = self._workspace.stores.paths.state_dir
        self._copies_folder = state / "edits"
        self._replaced = ReplacedVersions(state / "replaced")
        self._edits: list[RemoteEdit] = []
        self._workspace.background.start(self._offer_unsent())
        self._workspace.background.start(self._remove_expired())

    def work(self) -> list[RunningWork]:
        return [RunningWork(f"editing {edit.label}") for edit in self._edits]

    async def open(self, ctx: Context, pane: Pane, typed: str, base: str | None) -> str:
        """Download the file and open the editor on it. Returns the path of the working copy."""
        transfer = Transfer(self._workspace, pane, f"fetching {display_path(typed)}")

        async def fetch() -> RemoteEdit:
            disk = await transfer.remote.disk()
            path, version = await _find_version(disk, typed, base)
            entry, content = version.entry, version.content
            if not entry or content is None or not is_plain_name(posixpath.basename(path)):
                raise UnusablePath(f"There is no such file on {disk.name}: {display_path(path)}")
            host = disk.host
            origin = HostPath(host.name, account_key(host), path, entry.permissions)
            copy = await asyncio.to_thread(WorkingCopy.create, self._copies_folder, origin, content)
            return RemoteEdit(self._windows, host, copy, content, self._replaced)

        before = pane, self._workspace.typed_at
        edit = await transfer.run(fetch)
        # Once the user has moved on, an editor would take keys that are meant for something else.
        show = not ctx.interactive or before == (ctx.window.focused, self._workspace.typed_at)
        editor = await edit.open_editor(show=show)
        if not show:
            self._workspace.tell(f"{edit.label} is open in a new tab.")
        self._edits.append(edit)
        self._workspace.background.start(self._run_and_clean_up(edit, edit.follow(editor, pane)))
        return str(edit.copy.file)

    async def restore(self, ctx: Context, pane: Pane, typed: str, base: str | None) -> str:
        """Undo the last save, which can be undone too. Asks if the file has changed since."""
        transfer = Transfer(self._workspace, pane, f"restoring {display_path(typed)}")

        async def upload() -> str:
            disk = await transfer.remote.disk()
            account = account_key(disk.host)
            path, now = await _find_version(disk, typed, base)
            label = f"{pane.host_label}:{display_path(path)}"
            kept = await asyncio.to_thread(self._replaced.newest, account, now.path)
            if kept is None:
                raise UnusablePath(f"No save has replaced {label} in the last day.")
            content = await asyncio.to_thread(kept.file.read_bytes)
            if now.content == content:
                return path
            if now.content is not None and Checksum.of(now.content) != kept.successor:
                changed = f"{label} has changed since your last save."
                confirm = partial(ctx.window.confirm, "Restore it?", changed, unprompted=True)
                if not (ctx.interactive and await confirm()):
                    raise TransferError(f"{changed} What that save replaced is in {kept.file}")
            origin = HostPath(disk.name, account, path, kept.permissions)
            if not await replace_version(transfer, now, content, origin, self._replaced):
                raise TransferError(f"{label} changed meanwhile, and was not restored.")
            return path

        path = await transfer.run(upload)
        self._workspace.tell(f"Restored {pane.host_label}:{display_path(path)}")
        return path

    async def finish_saves(self) -> None:
        """Before the hub ends, wait a moment for a save that was just made."""
        if not self._edits:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LAST_SAVE_SECONDS):
                await asyncio.sleep(3 * POLL_SECONDS)  # so that the save is noticed
                while any(edit.saving for edit in self._edits):  # noqa: ASYNC110 (brief)
                    await asyncio.sleep(POLL_SECONDS / 4)

    async def describe_unsent(self) -> list[str]:
        """Say where each unsent text stays on this computer if the hub ends now."""
        open_folders = {edit.copy.folder for edit in self._edits}

        def describe() -> list[str]:
            sentences = []
            for copy in WorkingCopy.find_all(self._copies_folder):
                label, is_open = copy.origin.label, copy.folder in open_folders
                with contextlib.suppress(OSError), contextlib.closing(copy):
                    if (is_open or copy.lock()) and copy.is_unsent():
                        sentences.append(f"{copy.unsent_notice} (the next launch offers them).")
                    elif is_open:
                        sentences.append(f"Any later save of {label} stays in {copy.file}.")
            return sentences

        return await asyncio.to_thread(describe)

    async def _run_and_clean_up(self, edit: RemoteEdit, work: Awaitable[None]) -> None:
        """Delete the copy after `work`. If the hub ends first, it stays for an open editor."""
        try:
            await work
            if not await asyncio.to_thread(edit.copy.delete_if_sent):
                self._workspace.report(CommandError(edit.copy.unsent_notice))
        finally:
            self._edits.remove(edit)
            edit.copy.close()

    async def _offer_unsent(self) -> None:
        for copy in await asyncio.to_thread(WorkingCopy.find_all, self._copies_folder):
            with contextlib.suppress(OSError), contextlib.closing(copy):
                if await asyncio.to_thread(_is_abandoned_and_unsent, copy):
                    await self._offer(copy)

    async def _offer(self, copy: WorkingCopy) -> None:
        content, text = await asyncio.to_thread(copy.content), copy.unsent_notice
        answers = {"y": "Send", "n": "Not now", "x": "Discard"}
        if (host := await self._host_of(copy.origin)) is None:
            name = display_path(copy.origin.host)
            text += f"\n\n{name} is no longer the account that they were for."
            del answers["y"]
        answer = await self._windows.ask(
            lambda window: window.decide("Unsent changes", text, answers, unprompted=True)
        )
        if not await asyncio.to_thread(copy.lock):
            return  # another hub has locked the copy
        if answer == "x" and content == await asyncio.to_thread(copy.content):
            await asyncio.to_thread(copy.delete)
        elif answer == "y" and host:
            base = await asyncio.to_thread(copy.base)
            self._edits.append(edit := RemoteEdit(self._windows, host, copy, base, self._replaced))
            await self._run_and_clean_up(edit, edit.send())

    async def _host_of(self, origin: HostPath) -> Host | None:
        with contextlib.suppress(ConfigError, CommandError):
            host = await self._workspace.stores.hosts.resolve(origin.host)
            return host if account_key(host) == origin.account else None
        return None

    async def _remove_expired(self) -> None:
        while True:
            await asyncio.to_thread(self._replaced.remove_expired)
            await asyncio.sleep(EXPIRY_POLL_SECONDS)


def _is_abandoned_and_unsent(copy: WorkingCopy) -> bool:
    """Whether an unlocked copy has unsent text. Deletes one that has had none for a day."""
    with contextlib.closing(copy):
        if not copy.lock():
            return False
        if copy.folder.stat().st_mtime < time.time() - KEPT_SECONDS:
            return not copy.delete_if_sent()
        return copy.is_unsent()


async def _find_version(disk: Disk, typed: str, base: str | None) -> tuple[str, FileVersion]:
    path = disk.absolute(typed, base)
    path = await find_path(disk, path) or path
    return path, await read_version(disk, path)
