"""Giving a pane's program a file that was chosen or dropped here: upload it, and paste its path."""

import asyncio
import contextlib
import os
import posixpath
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import unquote

import msgspec

from vaulterm.base.text import UNSAFE
from vaulterm.config.files import read_file, update_file
from vaulterm.config.models import ConfigError
from vaulterm.features.files.reach import Reach, find_reach
from vaulterm.features.files.transfers import Transfer, name_of
from vaulterm.system.clipboard import ClipboardContent
from vaulterm.terminal.input.encode import encode_paste
from vaulterm.transport.files import temporary
from vaulterm.transport.files.disk import Disk, TransferError, shown
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.transport.machines.machine import Machine
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

HOLD_SECONDS = 5.0
HOLD_ROUND_TRIPS = 20  # more, for the looks at the program before and after an upload
EXPIRY_CHECK_SECONDS = 600.0
_THIS_COMPUTER = ""
MAX_DROP_BYTES = 32 * 1024
MAX_PATHS = 100
ASK_SECONDS = 4.0
_DROP_STARTS = (b"/", b"'/", b'"/', b"file://")


@contextlib.contextmanager
def keys_held(pane: Pane) -> Iterator[Callable[[bytes], None]]:
    """So that an Enter typed after a paste does not arrive before it. Gives the way to paste."""
    release = pane.hold_keys()
    seconds = HOLD_SECONDS + HOLD_ROUND_TRIPS * (pane.session.round_trip or 0.0)
    patience = asyncio.get_running_loop().call_later(seconds, release, b"")
    try:
        yield release
    finally:
        patience.cancel()
        release(b"")


def as_pastes(pane: Pane, paths: Sequence[str]) -> bytes:
    """One paste for each, since that is how agents take them."""
    modes = pane.emulator.modes
    return b" ".join(encode_paste(shlex.quote(path).encode(), modes) for path in paths)


def require_connected(pane: Pane) -> None:
    if not pane.connected:
        raise CommandError(f"{pane.host_label} is not connected. Nothing was pasted.")


async def require_same_program(pane: Pane, before: Reach) -> None:
    """A path is pasted only into the program for which it was meant."""
    now = await find_reach(pane)
    require_connected(pane)
    if now.is_worse_than(before):
        raise CommandError(f"{now.why} Nothing was pasted.")
    if not now.has_program_of(before):
        raise CommandError("Another program is in front in that pane now. Nothing was pasted.")


class Attachments:
    """Uploads to each host's temporary folder, and remembers when to clear it again."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._file = workspace.stores.paths.state_dir / "attachments.json"
        self._expires: dict[str, float] = {}  # by host
        self._batches_begun = 0
        workspace.pane_events.connection_changed.connect(self._clear_if_due)
        workspace.background.start(self._watch())

    async def add_files(self, pane: Pane, paths: Sequence[str]) -> list[str]:
        """Gives the paths by which the pane's program can read them."""
        machine, name = pane.machine, pane.machine.name
        for path in paths:
            if UNSAFE.search(path if machine.is_local else posixpath.basename(path)):
                raise CommandError(f"{shown(path)} has control characters in its name. Rename it.")
        if machine.is_local:
            return list(paths)
        transfer = Transfer(self._workspace, pane, f"sending {name_of(paths)}")

        async def upload() -> list[str]:
            disk = await transfer.remote.disk()
            folder = await temporary.new_folder(disk)
            self._batches_begun += 1
            await self._note(name, self._expires.get(name, time.time() + temporary.KEPT_SECONDS))
            plan = await TransferPlan.make(LocalDisk(), paths, disk, folder)
            await transfer.carry_out(plan)
            return plan.results

        uploaded = await transfer.run(upload)
        self._workspace.background.start(self._clear_host(pane))
        return uploaded

    async def add_image(self, pane: Pane, image: ClipboardContent) -> list[str]:
        local, name = LocalDisk(), time.strftime(f"image-%H%M%S.{image.image_suffix}")
        with contextlib.ExitStack() as scratch:
            try:
                if not pane.machine.is_local:
                    folder = scratch.enter_context(tempfile.TemporaryDirectory())
                else:
                    folder = await temporary.new_folder(local)
                    await self._clear(_THIS_COMPUTER, local)
                async with local.create(path := posixpath.join(folder, name), 0o600) as file:
                    await file.write(0, image.data)
            except (OSError, TransferError) as error:
                raise CommandError(f"Could not keep the image on this computer: {error}") from error
            return await self.add_files(pane, [path])

    async def _watch(self) -> None:
        with contextlib.suppress(ConfigError, msgspec.DecodeError):
            saved = await asyncio.to_thread(read_file, self._file)
            self._expires = (
                msgspec.json.decode(saved or b"{}", type=dict[str, float]) | self._expires
            )
        while True:
            if self._take_if_due(_THIS_COMPUTER):
                await self._clear(_THIS_COMPUTER, LocalDisk())
            for pane in self._workspace.panes():
                self._clear_if_due(pane)
            await asyncio.sleep(EXPIRY_CHECK_SECONDS)

    def _take_if_due(self, name: str) -> bool:
        due = name in self._expires and self._expires[name] <= time.time()
        if due:
            self._expires[name] = time.time() + EXPIRY_CHECK_SECONDS  # if this attempt fails
        return due

    def _clear_if_due(self, pane: Pane) -> None:
        if pane.connected and not pane.machine.is_local and self._take_if_due(pane.machine.name):
            self._workspace.background.start(self._clear_host(pane))

    async def _clear_host(self, pane: Pane) -> None:
        if pane.connected and not pane.closed:
            with contextlib.suppress(TransferError):
                async with pane.machine.open_disk() as disk:
                    await self._clear(pane.machine.name, disk)

    async def _clear(self, name: str, disk: Disk) -> None:
        begun = self._batches_begun
        with contextlib.suppress(OSError, TransferError):
            expires = await temporary.remove_expired(disk)
            if expires or begun == self._batches_begun:  # else it may have missed a new one
                await self._note(name, expires)

    async def _note(self, name: str, expires: float | None) -> None:
        self._expires.pop(name, None)
        if expires is not None:
            self._expires[name] = expires
        content = msgspec.json.encode(self._expires)
        with contextlib.suppress(ConfigError):  # the next upload clears the folder anyway
            await asyncio.to_thread(update_file, self._file, lambda _old: content)


def may_be_drop(paste: bytes) -> bool:
    """A file that is dropped on a terminal arrives as a paste of its path."""
    return len(paste) <= MAX_DROP_BYTES and paste.startswith(_DROP_STARTS) and b"\0" not in paste


def dropped_paths(paste: bytes) -> list[str]:
    """The paths that make up the whole paste, if all exist here. Terminals quote them variously."""
    text = os.fsdecode(paste).strip()
    readings = [[text], text.splitlines()]
    with contextlib.suppress(ValueError):
        readings.append(shlex.split(text))
    for words in readings:
        paths = [_without_scheme(word) for word in words]
        sendable = (p.startswith("/") and (os.path.isfile(p) or os.path.isdir(p)) for p in paths)
        if len(paths) <= MAX_PATHS and all(sendable):
            return paths
    return []


async def all_missing(machine: Machine, paths: list[str]) -> bool:
    """False too if the host does not say in time, so that the text is pasted as it is."""
    with contextlib.suppress(OSError, TransferError):
        async with asyncio.timeout(ASK_SECONDS), machine.open_disk() as disk:
            return not any(await asyncio.gather(*(disk.look(path, follow=False) for path in paths)))
    return False


def _without_scheme(word: str) -> str:
    if not word.startswith("file://"):
        return word
    return "/" + unquote(word.removeprefix("file://").partition("/")[2], errors="surrogateescape")
