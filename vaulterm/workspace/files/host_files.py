"""A pane's host and folder, as far as files go."""

import asyncio
from typing import TYPE_CHECKING

from vaulterm.transport.files.disk import TransferError
from vaulterm.transport.files.names import complete
from vaulterm.transport.ssh.link import load_ssh_library
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Workspace

if TYPE_CHECKING:
    from vaulterm.transport.files.remote import RemoteDisk


def known_folder(pane: Pane) -> str | None:
    """Never a folder that the pane has since left, as after `sudo -i` or a second `ssh`."""
    return pane.cwd if pane.status.cwd and pane.status.kind != "remote" else None


def why_no_folder(pane: Pane) -> str:
    if pane.status.kind == "remote":
        return f"This pane is on another machine, and files can only reach {pane.host_label}."
    return "This pane's folder is not known."


class HostFiles:
    """SFTP to a pane's host, opened when first needed and again after a lost link."""

    def __init__(self, workspace: Workspace, pane: Pane) -> None:
        if pane.host is None:
            raise CommandError("This pane is on this computer, so there is nothing to transfer.")
        self._link = workspace.links.link(pane.host)
        self._disk: RemoteDisk | None = None
        self._opening = asyncio.Lock()
        self._closed = False

    async def disk(self) -> "RemoteDisk":
        async with self._opening:
            if self._disk is None or self._disk.lost:
                await load_ssh_library()
                from vaulterm.transport.files.remote import RemoteDisk

                disk = await RemoteDisk.connect(self._link)
                if self._disk:
                    self._disk.close()
                self._disk = disk
                if self._closed:
                    disk.close()
            return self._disk

    async def complete(
        self, typed: str, base: str | None, *, folders_only: bool = False
    ) -> list[str]:
        try:
            return await complete(await self.disk(), typed, base, folders_only=folders_only)
        except TransferError:
            return []  # the transfer itself will say why

    def close(self) -> None:
        self._closed = True
        if self._disk:
            self._disk.close()
