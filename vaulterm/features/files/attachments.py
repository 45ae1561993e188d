"""Pasted images and dropped files, which a private folder on each machine keeps for a day."""

import asyncio
import contextlib
import math
import posixpath
import secrets
import tempfile
import time

import msgspec

from vaulterm.base.text import UNSAFE
from vaulterm.config.files import read_file, update_file
from vaulterm.config.models import ConfigError
from vaulterm.features.files.transfers import Transfer, describe_paths
from vaulterm.system.clipboard import ClipboardContent
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.disk import Disk, TransferError, display_path, is_plain_name
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.transport.files.removal import remove_tree
from vaulterm.transport.machines.machine import Machine
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

# In the home folder, where no other user can have made it first.
FOLDER = "~/.cache/vaulterm/attachments"
KEPT_SECONDS = 24 * 3600
EXPIRY_CHECK_SECONDS = 600.0


class Attachments:
    """Uploads to each host's temporary folder, and remembers when to clear it again."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._file = workspace.stores.paths.state_dir / "attachments.json"
        self._expires: dict[str, float] = {}  # by `_expiry_key`
        self._upload_count = 0
        workspace.pane_events.connection_changed.connect(self._clear_host_if_due)
        workspace.background.start(self._clear_periodically())

    async def add_image(self, pane: Pane, image: ClipboardContent) -> list[str]:
        local, name = LocalDisk(), time.strftime(f"image-%H%M%S.{image.image_suffix}")
        with contextlib.ExitStack() as scratch:
            try:
                if pane.machine.is_local:
                    folder = await new_folder(local)
                    await self._clear(pane.machine)
                else:
                    folder = scratch.enter_context(tempfile.TemporaryDirectory())
                async with local.create(path := posixpath.join(folder, name), 0o600) as file:
                    await file.write(0, image.data)
            except (OSError, TransferError) as error:
                raise CommandError(f"Could not keep the image on this computer: {error}") from error
            return await self.add_files(pane, [path])

    async def add_files(self, pane: Pane, paths: list[str]) -> list[str]:
        """Upload the files, and return the paths at which the pane's program can read them."""
        machine, key = pane.machine, _expiry_key(pane.machine)
        for path in paths:
            if UNSAFE.search(path if machine.is_local else posixpath.basename(path)):
                name = display_path(path)
                raise CommandError(f"{name} has control characters in its name. Rename it.")
        if machine.is_local:
            return paths
        transfer = Transfer(self._workspace, pane, f"sending {describe_paths(paths)}")

        async def upload() -> list[str]:
            disk = await transfer.remote.disk()
            folder = await new_folder(disk)
            self._upload_count += 1
            await self._save_expiry(key, self._expires.get(key, time.time() + KEPT_SECONDS))
            plan = await TransferPlan.make(LocalDisk(), paths, disk, folder)
            await transfer.copy(plan)
            return plan.results

        uploaded = await transfer.run(upload)
        self._workspace.background.start(self._clear(machine))
        return uploaded

    async def _clear_periodically(self) -> None:
        with contextlib.suppress(ConfigError, msgspec.DecodeError):
            saved = await asyncio.to_thread(read_file, self._file)
            expires = msgspec.json.decode(saved or b"{}", type=dict[str, float])
            self._expires = expires | self._expires
        while True:
            self._clear_if_due(self._workspace.machines.local)
            for pane in self._workspace.panes():
                self._clear_host_if_due(pane)
            await asyncio.sleep(EXPIRY_CHECK_SECONDS)

    def _clear_host_if_due(self, pane: Pane) -> None:
        if pane.connected:
            self._clear_if_due(pane.machine)

    def _clear_if_due(self, machine: Machine) -> None:
        key = _expiry_key(machine)
        if self._expires.get(key, math.inf) <= time.time():
            self._expires[key] = time.time() + EXPIRY_CHECK_SECONDS  # in case this attempt fails
            self._workspace.background.start(self._clear(machine))

    async def _clear(self, machine: Machine) -> None:
        if not machine.connected:
            return  # opening its disk would log in
        uploads_before = self._upload_count
        with contextlib.suppress(OSError, TransferError):
            async with machine.open_disk() as disk:
                expires = await remove_expired(disk)
            # The listing may have missed an upload that began meanwhile.
            if expires or uploads_before == self._upload_count:
                await self._save_expiry(_expiry_key(machine), expires)

    async def _save_expiry(self, key: str, expires: float | None) -> None:
        self._expires.pop(key, None)
        if expires is not None:
            self._expires[key] = expires
        content = msgspec.json.encode(self._expires)
        with contextlib.suppress(ConfigError):  # the next upload clears the folder anyway
            await asyncio.to_thread(update_file, self._file, lambda _old: content)


def _expiry_key(machine: Machine) -> str:
    return "" if machine.is_local else machine.name


async def new_folder(disk: Disk) -> str:
    """Make a folder for one batch, so that each file keeps its name."""
    top = disk.absolute(FOLDER)
    folder = posixpath.join(top, secrets.token_hex(4))
    try:
        if await disk.stat(top) is None:
            for path in (posixpath.dirname(posixpath.dirname(top)), posixpath.dirname(top), top):
                with contextlib.suppress(FileExistsError):
                    await disk.make_folder(path, 0o700)
        await disk.make_folder(folder, 0o700)
    except OSError as error:
        detail = f"{display_path(top)} on {disk.name}: {plain_reason(error)}"
        raise TransferError(f"Could not make a folder in {detail}.") from error
    return folder


async def remove_expired(disk: Disk) -> float | None:
    """Remove the old batches. Returns the time at which the next one expires."""
    top, expiries = disk.absolute(FOLDER), []
    batches = await disk.entries(top) if await disk.stat(top) else {}
    now = await _clock_of(disk) if batches else 0.0
    for batch, entry in batches.items():
        if not (entry.is_folder and is_plain_name(batch)):
            continue
        folder = posixpath.join(top, batch)
        with contextlib.suppress(OSError):
            files = await disk.entries(folder)
            made = min(each.modified for each in (entry, *files.values()))
            if (seconds_left := min(made - now, 0) + KEPT_SECONDS) > 0:
                expiries.append(time.time() + seconds_left)
            else:
                await remove_tree(disk, folder)
    return min(expiries, default=None)


async def _clock_of(disk: Disk) -> float:
    """The time on the clock that dated the files. A host's may be days from ours."""
    folder = await new_folder(disk)
    entry = await disk.stat(folder)
    await disk.remove_folder(folder)
    return entry.modified if entry else time.time()
