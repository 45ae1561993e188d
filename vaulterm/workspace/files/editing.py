"""Editing a host's file in this computer's editor, which runs in a tab of its own."""

import asyncio
import contextlib
import posixpath
import shutil
import tempfile
from pathlib import Path
from time import monotonic

from vaulterm.config.files import signature
from vaulterm.system import environment
from vaulterm.transport.files.disk import Disk, TransferError, WrongPath
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.names import find, is_plain_name, shown
from vaulterm.transport.files.plan import Plan
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.files.transfers import Transfer
from vaulterm.workspace.pane.pane import Pane, Start
from vaulterm.workspace.windows.roster import WindowRoster

MAX_BYTES = 16 * 1024 * 1024
LOOK_SECONDS = 0.2
# An editor that returns sooner, with nothing saved, has opened a window of its own.
DETACHING_SECONDS = 2.0
_ANSWERS = {"y": "Replace it", "n": "Leave it"}


def _editor() -> str:
    """Never the system's opener, which might run the file."""
    variables = environment.variables()
    usual = (name for name in ("editor", "nano") if shutil.which(name, path=variables.get("PATH")))
    return variables.get("VISUAL") or variables.get("EDITOR") or next(usual, "vi")


async def _read(disk: Disk, path: str) -> bytes | None:
    entry = await disk.look(path)
    if entry is None:
        return None
    if not entry.is_file:
        raise WrongPath(f"{shown(path)} is not an ordinary file.")
    if entry.size > MAX_BYTES:
        raise TransferError(f"{shown(path)} is over {MAX_BYTES >> 20} MB. Fetch it instead.")
    async with disk.open(path) as file:
        return await file.read(0, entry.size + 1)


class RemoteEdit:
    """One file, from its download until the editor ends. A save that was not sent is kept."""

    def __init__(self, windows: WindowRoster, pane: Pane) -> None:
        self._windows = windows
        self._workspace = windows.workspace
        self._pane = pane
        self._path = ""
        self._on_host = b""  # as last fetched or sent
        self._folder = Path()
        self._handled: object = None  # the signature of the last save that was dealt with

    @property
    def copy(self) -> Path:
        return self._folder / "copy" / posixpath.basename(self._path)

    @property
    def _label(self) -> str:
        return f"{self._pane.host_label}:{shown(self._path)}"

    async def begin(self, typed: str, base: str | None) -> None:
        transfer = Transfer(self._workspace, self._pane, f"fetching {shown(typed)}")

        async def fetch() -> None:
            disk = await transfer.remote.disk()
            path = disk.absolute(typed, base)
            self._path = await find(disk, path) or path
            content = await _read(disk, self._path)
            if content is None or not is_plain_name(posixpath.basename(self._path)):
                raise WrongPath(f"There is no such file on {disk.name}: {shown(path)}")
            self._on_host = content
            await asyncio.to_thread(self._make_copy)

        await transfer.run(fetch)
        script = f'{_editor()} "$1"; echo $? >"$2"'
        start = Start(
            command=("sh", "-c", script, "sh", str(self.copy), str(self._folder / "ended"))
        )
        window = self._windows.current
        tab = window.open_tab(None, start, after=window.active)
        tab.name = f"Edit {shown(self.copy.name)}"
        self._workspace.background.start(self._watch(tab.focused))

    def _make_copy(self) -> None:
        edits = self._workspace.stores.paths.state_dir / "edits"
        edits.mkdir(0o700, parents=True, exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(dir=edits))
        self.copy.parent.mkdir()
        self.copy.write_bytes(self._on_host)
        self._handled = signature(self.copy)

    async def _watch(self, editor: Pane) -> None:
        began_at, first = monotonic(), self._handled
        seen, detached = first, False
        try:
            while True:
                await asyncio.sleep(LOOK_SECONDS)
                code, before = await asyncio.to_thread(self._exit_code), seen
                seen = await asyncio.to_thread(signature, self.copy)
                if code == "0" and seen == first and monotonic() < began_at + DETACHING_SECONDS:
                    if not detached:
                        self._workspace.tell(
                            f"Each save goes to {self._label} until this tab closes."
                        )
                    detached = True
                over = editor.closed or editor.ended or bool(code and not detached)
                # An editor writes in several steps, so a save is over once the file rests.
                if seen and seen != self._handled and (over or seen == before):
                    self._handled = seen
                    await self._send()
                if over:
                    break
            if code == "0" and not editor.closed:
                shown_now = self._windows.current.focused is editor
                self._workspace.close_pane(editor)
                if shown_now and not self._pane.closed:
                    self._windows.current.go_to(self._pane)
        finally:
            if not await asyncio.to_thread(self._remove_if_sent):
                unsent = f"Your changes to {self._label} were not sent. They are in {self.copy}"
                self._workspace.report(CommandError(unsent))

    async def _send(self) -> None:
        try:
            content = await asyncio.to_thread(self.copy.read_bytes)
            if content == self._on_host:
                return
            sent = await self._upload(content, forced=False)
            if not sent and await self._may_replace():
                sent = await self._upload(content, forced=True)
        except (CommandError, OSError) as error:
            self._workspace.report(CommandError(f"{self._label} was not saved. {error}"))
        else:
            if sent:
                self._workspace.tell(f"Saved {self._label}")

    async def _upload(self, content: bytes, *, forced: bool) -> bool:
        """False if the host's file is no longer as it was."""
        transfer = Transfer(self._workspace, self._pane, f"saving {shown(self.copy.name)}")
        snapshot = self._folder / "sending" / self.copy.name  # the editor may save again meanwhile

        async def upload() -> bool:
            disk = await transfer.remote.disk()
            if not forced and await _read(disk, self._path) not in (self._on_host, content):
                return False
            await asyncio.to_thread(snapshot.parent.mkdir, exist_ok=True)
            await asyncio.to_thread(snapshot.write_bytes, content)
            folder = posixpath.dirname(self._path)
            await transfer.carry_out(await Plan.make(LocalDisk(), [str(snapshot)], disk, folder))
            self._on_host = content
            return True

        return await transfer.run(upload)

    async def _may_replace(self) -> bool:
        title = f"{shown(self.copy.name)} changed on {self._pane.host_label}"
        text = f"{shown(self._path)} changed while you edited it. Replace it with yours?"
        answer = await self._windows.ask(lambda w: w.decide(title, text, _ANSWERS, unprompted=True))
        return answer == "y"

    def _exit_code(self) -> str:
        with contextlib.suppress(FileNotFoundError):
            return (self._folder / "ended").read_text().strip()
        return ""

    def _remove_if_sent(self) -> bool:
        with contextlib.suppress(FileNotFoundError):
            if self.copy.read_bytes() != self._on_host:
                return False
            self.copy.unlink()
        # An editor that was cut short leaves a file to recover from.
        if not any(self.copy.parent.glob("*")):
            shutil.rmtree(self._folder, ignore_errors=True)
        return True
