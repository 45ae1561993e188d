"""Editing a host's file in this computer's editor, which runs in a tab of its own."""

import asyncio
import contextlib
import shutil
import tempfile
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from vaulterm.config.files import file_stamp
from vaulterm.config.models import Host
from vaulterm.features.files.edit_store import (
    DISK_FULL,
    HostPath,
    ReplacedVersions,
    WorkingCopy,
    account_key,
)
from vaulterm.features.files.transfers import Transfer
from vaulterm.system import environment
from vaulterm.system.locks import is_being_written
from vaulterm.transport.files.disk import (
    Checksum,
    ConnectionLost,
    Disk,
    FileInfo,
    TransferError,
    UnusablePath,
    display_path,
)
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.plan import TransferPlan, TransferStep
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.windows.manager import WindowManager

MAX_BYTES = 16 * 1024 * 1024
POLL_SECONDS = 0.2
WRITING_SECONDS = 10.0  # for an editor to close the file, before the person is asked
RETRY_SECONDS = 2.0
ATTEMPTS = 3


class FileVersion(NamedTuple):
    """A host's file at one moment. A file that is not there has no entry and no content."""

    path: str  # with every link followed
    entry: FileInfo | None
    content: bytes | None


async def read_version(disk: Disk, path: str) -> FileVersion:
    name = display_path(path)
    for _ in range(ATTEMPTS):
        if (entry := await disk.stat(path)) is None:
            with contextlib.suppress(OSError):  # a link may have outlasted its file
                path = await disk.resolve(path)
            return FileVersion(path, None, None)
        if not entry.is_file:
            raise UnusablePath(f"{name} is not an ordinary file.")
        if entry.size > MAX_BYTES:
            raise TransferError(f"{name} is over {MAX_BYTES >> 20} MB. Fetch it instead.")
        async with disk.open(path) as file:
            # A file of /proc states no size.
            content = await file.read(0, entry.size or MAX_BYTES)
            after, real = await asyncio.gather(disk.stat(path), disk.resolve(path))
        if entry.same_version(after):
            return FileVersion(real, entry, content)
    raise TransferError(f"{name} keeps changing on {disk.name}.")


async def replace_version(
    transfer: Transfer,
    old: FileVersion,
    content: bytes,
    origin: HostPath,
    replaced: ReplacedVersions,
) -> bool:
    """Upload `content` over `old`, which is kept. False if the host's file is no longer `old`."""
    disk, local = await transfer.remote.disk(), LocalDisk()
    kept = None
    snapshot = await asyncio.to_thread(tempfile.NamedTemporaryFile, prefix="vaulterm-")
    try:
        await asyncio.to_thread(Path(snapshot.name).write_bytes, content)  # the editor may go on
        entry = await local.stat(snapshot.name)
        assert entry
        expected = old.entry
        if expected and old.content is not None:
            expected = expected._replace(checksum=Checksum.of(old.content))
            place = origin._replace(path=old.path, permissions=expected.permissions)
            kept = await asyncio.to_thread(replaced.keep, place, old.content, Checksum.of(content))
        plan = TransferPlan(local, disk)
        plan.files.append(
            TransferStep(snapshot.name, entry, old.path, expected, permissions=origin.permissions)
        )
        await transfer.copy(plan)
    except TransferError:
        if transfer.had_conflict:
            return False
        raise
    finally:
        if kept and transfer.changed_nothing:
            await asyncio.to_thread(kept.unlink, missing_ok=True)
        await asyncio.to_thread(snapshot.close)
    return True


def _editor_command() -> str:
    """The editor's command. Never the system's opener, which might run the file."""
    variables = environment.variables()
    usual = (name for name in ("editor", "nano") if shutil.which(name, path=variables.get("PATH")))
    return variables.get("VISUAL") or variables.get("EDITOR") or next(usual, "vi")


class RemoteEdit:
    """Sends the saves of one working copy to the host that it came from."""

    def __init__(
        self,
        windows: WindowManager,
        host: Host,
        copy: WorkingCopy,
        base: bytes | None,
        replaced: ReplacedVersions,
    ) -> None:
        self.copy = copy
        self.label = copy.origin.label
        self.saving = False
        self._name = display_path(copy.file.name)
        self._windows = windows
        self._workspace = windows.workspace
        self._host = host
        self._replaced = replaced
        self._base = base  # the host's contents, as last fetched or sent
        self._unconfirmed: bytes | None = None  # a save that a lost link left in doubt
        self._handled_stamp: object = None  # of the last save that was dealt with
        self._retry_at: float | None = None

    async def open_editor(self, *, show: bool) -> Pane:
        self._handled_stamp = await self._stamp()
        script = f'{_editor_command()} "$1"; echo $? >"$2"'
        command = ("sh", "-c", script, "sh", str(self.copy.file), str(self.copy.exit_file))
        window = self._windows.current
        tab = window.open_tab(None, PaneStart(command=command), after=window.active, show=show)
        tab.name = f"Edit {self._name}"
        return tab.focused

    async def follow(self, editor: Pane, origin: Pane) -> None:
        """Send each save until the person closes the tab, or quits a full-screen editor in it."""
        watching = self._workspace.background.start(self._close_after_quit(editor, origin))
        try:
            await self._send_saves(editor)
        finally:
            watching.cancel()

    async def _close_after_quit(self, editor: Pane, origin: Pane) -> None:
        was_full_screen, exit_code = False, ""
        while not (exit_code or editor.closed or editor.ended):
            await asyncio.sleep(POLL_SECONDS / 4)
            was_full_screen |= not editor.closed and editor.emulator.modes.alternate_screen
            exit_code = await asyncio.to_thread(self.copy.exit_code)
        if editor.closed or editor.ended:
            return
        if not (was_full_screen and exit_code == "0"):
            self._workspace.tell(f"Each save goes to {self.label} until this tab closes.")
            return
        had_focus = self._windows.current.focused is editor
        self._workspace.close_pane(editor)
        if had_focus and not origin.closed:
            self._windows.current.go_to(origin)

    async def send(self) -> None:
        """Upload the copy, unless it seems unfinished and the person does not insist."""
        self.saving, self._retry_at = True, None
        try:
            stamp = await self._stamp()
            if stamp and stamp[1] > MAX_BYTES:  # its size
                raise CommandError(f"It is over {MAX_BYTES >> 20} MB, so send it as a file.")
            content = await asyncio.to_thread(self.copy.content)
            if stamp != await self._stamp():
                return  # a newer save has begun
            if content is None or (content == self._base and self._unconfirmed is None):
                return
            if await self._may_send(content, stamp):
                await self._upload(content, stamp)
        except (CommandError, OSError) as error:
            link_lost = isinstance(error.__cause__, ConnectionLost)
            if link_lost or not self._is_connected():
                self._retry_at = monotonic() + RETRY_SECONDS
            outcome = "may not have been" if self._unconfirmed is not None else "was not"
            problem = f"{self.label} {outcome} saved. {error} Your text is in {self.copy.file}"
            self._workspace.report(CommandError(problem))
        finally:
            self.saving = False

    async def _send_saves(self, editor: Pane) -> None:
        stamp, changed_at = self._handled_stamp, monotonic()
        while True:
            await asyncio.sleep(POLL_SECONDS)
            editor_gone, before = editor.closed or editor.ended, stamp
            stamp = await self._stamp()
            if stamp != before:  # an editor writes in several steps, so wait until the file rests
                changed_at = monotonic()
            elif stamp and stamp != self._handled_stamp:
                may_wait = monotonic() < changed_at + WRITING_SECONDS
                if not (may_wait and await asyncio.to_thread(is_being_written, self.copy.file)):
                    self._handled_stamp = stamp
                    with contextlib.suppress(OSError):
                        await asyncio.to_thread(self.copy.unfinished_mark.unlink)
                    await self.send()
            elif self._retry_at and monotonic() > self._retry_at and self._is_connected():
                await self.send()
            elif editor_gone and not self._awaits_link():
                return

    def _awaits_link(self) -> bool:
        machine = self._workspace.machines.find(self._host.name)
        link = machine.link if machine else None
        return bool(self._retry_at and link and (link.login or link.state == "reconnecting"))

    def _is_connected(self) -> bool:
        machine = self._workspace.machines.find(self._host.name)
        return bool(machine and machine.connected)

    async def _may_send(self, content: bytes, stamp: object) -> bool:
        copy = self.copy
        reason = await asyncio.to_thread(copy.why_unfinished, content, self._base or b"")
        if not reason:
            return True
        with contextlib.suppress(OSError):
            await asyncio.to_thread(copy.unfinished_mark.touch)
        if reason == DISK_FULL:
            problem = f"{self.label} was not saved: {reason}. Make room, and save again."
            self._workspace.report(CommandError(problem))
            return False
        title = f"{self._name} may be cut short"
        text = f"This save may be unfinished: {reason}. Send it to {self.label} all the same?"
        if not await self._confirm(title, text, "Send it", stamp):
            return False
        await asyncio.to_thread(copy.unfinished_mark.unlink, missing_ok=True)
        return True

    async def _upload(self, content: bytes, stamp: object) -> None:
        """Upload, after asking if the host's file has changed. A yes covers only that version."""
        agreed = [self._base] if self._unconfirmed is None else [self._base, self._unconfirmed]
        while theirs := await self._try_upload(content, agreed):
            path = display_path(self.copy.origin.path)
            what = "changed" if theirs.entry else "was deleted"
            title = f"{self._name} changed on {self._host.label}"
            text = f"{path} {what} while you edited it. Replace it with yours?"
            if not await self._confirm(title, text, "Replace it", stamp):
                return
            agreed = [theirs.content]
        self._base, self._unconfirmed = content, None
        with contextlib.suppress(OSError):  # at worst, the next launch finds that it has arrived
            await asyncio.to_thread(self.copy.set_base, content)
        self._workspace.tell(f"Saved {self.label}")

    async def _try_upload(self, content: bytes, agreed: list[bytes | None]) -> FileVersion | None:
        """Replace the host's file if its contents are among `agreed`. Else give its version."""
        origin = self.copy.origin
        machines = self._workspace.machines  # the link's Host may be newer than ours, and stays
        machine = machines.find(self._host.name) or machines.remote(self._host)
        transfer = Transfer(self._workspace, machine, f"saving {self._name}")

        async def upload() -> FileVersion | None:
            disk = await transfer.remote.disk()
            if account_key(disk.host) != origin.account:
                raise TransferError(f"{self._host.label} now names another account or machine.")
            for _ in range(ATTEMPTS):  # a file that was only touched still has the agreed contents
                old = await read_version(disk, origin.path)
                if old.entry:
                    self.copy.origin = origin._replace(permissions=old.entry.permissions)
                if old.content == content:
                    return None
                if old.content not in agreed:
                    break
                self._base, target = old.content, self.copy.origin
                try:
                    if await replace_version(transfer, old, content, target, self._replaced):
                        return None
                finally:
                    self._unconfirmed = None if transfer.changed_nothing else content
            return old

        return await transfer.run(upload)

    async def _confirm(self, title: str, text: str, yes: str, stamp: object) -> bool:
        """Ask about the save with that stamp. A newer save withdraws the question."""
        answers = {"y": yes, "n": "Leave it"}
        question = self._windows.ask(lambda w: w.decide(title, text, answers, unprompted=True))
        asking = asyncio.ensure_future(question)
        self.saving = False
        try:
            while not asking.done() and await self._stamp() == stamp:
                await asyncio.wait([asking], timeout=POLL_SECONDS)
            return asking.done() and asking.result() == "y"
        finally:
            self.saving = True
            asking.cancel()

    async def _stamp(self) -> tuple[int, ...] | None:
        return await asyncio.to_thread(file_stamp, self.copy.file)
