"""Giving a pane's program a file from this computer: upload it, and paste its path there."""

import asyncio
import contextlib
import posixpath
import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence

import msgspec

from vaulterm.base.text import UNSAFE
from vaulterm.config.files import read_file, update_file
from vaulterm.config.models import ConfigError
from vaulterm.system.clipboard import Clip
from vaulterm.terminal.input.encode import encode_paste
from vaulterm.transport.files import temporary
from vaulterm.transport.files.disk import Disk, TransferError
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.names import shown
from vaulterm.transport.files.plan import Plan
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.files.host_files import HostFiles, why_no_folder
from vaulterm.workspace.files.transfers import Transfer, name_of
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

HOLD_SECONDS = 5.0
EXPIRY_CHECK_SECONDS = 600.0
_THIS_COMPUTER = ""


@contextlib.contextmanager
def keys_held(pane: Pane) -> Iterator[Callable[[bytes], None]]:
    """So that an Enter typed after a paste does not arrive before it. Gives the way to paste."""
    release = pane.hold_keys()
    patience = asyncio.get_running_loop().call_later(HOLD_SECONDS, release, b"")
    try:
        yield release
    finally:
        patience.cancel()
        release(b"")


def as_pastes(pane: Pane, paths: Sequence[str]) -> bytes:
    """One paste for each, since that is how agents take them."""
    modes = pane.emulator.modes
    return b" ".join(encode_paste(shlex.quote(path).encode(), modes) for path in paths)


class Attachments:
    """Uploads to each host's temporary folder, and remembers when to clear it again."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._file = workspace.stores.paths.state_dir / "attachments.json"
        self._expires: dict[str, float] = {}  # by host
        self._batches_begun = 0
        workspace.pane_updated.connect(self._clear_if_due)
        workspace.background.start(self._watch())

    async def add_files(self, pane: Pane, paths: Sequence[str]) -> list[str]:
        """Gives the paths by which the pane's program can read them."""
        for path in paths:
            if UNSAFE.search(posixpath.basename(path) if pane.host else path):
                raise CommandError(f"{shown(path)} has control characters in its name. Rename it.")
        if pane.host is None:
            return list(paths)
        if pane.status.kind == "remote":
            raise CommandError(why_no_folder(pane))
        name = pane.host.name
        transfer = Transfer(self._workspace, pane, f"sending {name_of(paths)}")

        async def upload() -> list[str]:
            disk = await transfer.remote.disk()
            folder = await temporary.new_folder(disk)
            self._batches_begun += 1
            await self._note(name, self._expires.get(name, time.time() + temporary.KEPT_SECONDS))
            plan = await Plan.make(LocalDisk(), paths, disk, folder)
            await transfer.carry_out(plan)
            return plan.results

        uploaded = await transfer.run(upload)
        self._workspace.background.start(self._clear_host(pane))
        return uploaded

    async def add_image(self, pane: Pane, image: Clip) -> list[str]:
        local, name = LocalDisk(), time.strftime(f"image-%H%M%S.{image.image_suffix}")
        with contextlib.ExitStack() as passing:
            try:
                if pane.host:
                    folder = passing.enter_context(tempfile.TemporaryDirectory())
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
        if pane.host and pane.connected and self._take_if_due(pane.host.name):
            self._workspace.background.start(self._clear_host(pane))

    async def _clear_host(self, pane: Pane) -> None:
        assert pane.host is not None
        remote = HostFiles(self._workspace, pane)
        with contextlib.closing(remote), contextlib.suppress(TransferError):
            if pane.connected and not pane.closed:
                await self._clear(pane.host.name, await remote.disk())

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
