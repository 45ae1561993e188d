"""Keeps the hub's sockets where launches and scripts look for them.

The system removes the runtime folder at logout, and a hub outlives that. A client that misses the
hub writes its own runtime folder to the hub's pipe in the state folder, and waits for the sockets.
"""

import asyncio
import contextlib
import os
from pathlib import Path

from vaulterm.api.server import ControlServer
from vaulterm.base.attach_protocol import PIPES_FOLDER, SHARED_SUFFIX
from vaulterm.base.timer import seconds_until_tick
from vaulterm.hub.attach_server import AttachServer
from vaulterm.system import ipc
from vaulterm.transport.errors import plain_reason
from vaulterm.workspace.errors import CommandError

CHECK_SECONDS = 2.0  # for clients such as curl, which know only the socket


class SocketKeeper:
    """Makes the sockets again when they vanish. Without a `state_dir` it has no pipe."""

    def __init__(
        self, server: ControlServer, attach_server: AttachServer, state_dir: Path | None
    ) -> None:
        self._server = server
        self._attach_server = attach_server
        name = server.path.stem + (SHARED_SUFFIX if attach_server.is_shared else "")
        self._pipe_path = state_dir and state_dir / PIPES_FOLDER / name
        self._pipe: int | None = None
        self._requested_folders: set[Path] = set()
        self._woken = asyncio.Event()

    async def listen(self) -> CommandError | None:
        """Make the pipe and the sockets that are missing, and return any failure."""
        with contextlib.suppress(OSError):  # the sockets work without it
            await self._open_pipe()
        try:
            await self._server.start()
            await self._attach_server.listen()
        except OSError as error:
            cause = f"{self._server.path.parent}: {plain_reason(error)}"
            return CommandError(f"Scripts and other windows cannot reach Vaulterm. {cause}.")
        return None

    async def maintain(self) -> None:
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(seconds_until_tick(CHECK_SECONDS)):
                        await self._woken.wait()
                self._woken.clear()
                folders, self._requested_folders = self._requested_folders, set()
                problem = await self.listen()
                for folder in folders - {self._server.path.parent}:
                    if problem:  # after a logout only the system may make our folder again
                        self._server.path = folder / self._server.path.name
                        self._attach_server.path = folder / self._attach_server.path.name
                        problem = await self.listen()
                    else:
                        await asyncio.to_thread(self._symlink_into, folder)
        finally:
            self._close_pipe()

    async def _open_pipe(self) -> None:
        if self._pipe_path and (self._pipe is None or not self._pipe_path.exists()):
            self._close_pipe()
            self._pipe = await asyncio.to_thread(ipc.open_pipe, self._pipe_path)
            asyncio.get_running_loop().add_reader(self._pipe, self._read_pipe, self._pipe)

    def _read_pipe(self, pipe: int) -> None:
        folders = (Path(os.fsdecode(line)) for line in ipc.read_pipe(pipe))
        self._requested_folders.update(folder for folder in folders if folder.is_absolute())
        self._woken.set()

    def _close_pipe(self) -> None:
        if self._pipe_path and self._pipe is not None:
            asyncio.get_running_loop().remove_reader(self._pipe)
            os.close(self._pipe)
            self._pipe = None
            with contextlib.suppress(OSError):
                self._pipe_path.unlink()

    def _symlink_into(self, folder: Path) -> None:
        """Link to the sockets from the runtime folder of a client that has another, as cron has."""
        for socket in (self._attach_server.path, self._server.path):
            with contextlib.suppress(OSError):
                ipc.make_private_folder(folder)
                link, real = folder / socket.name, socket.resolve(strict=True)
                if link.is_symlink() and not link.exists():
                    link.unlink()
                link.symlink_to(real)
