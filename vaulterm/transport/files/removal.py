"""Deleting a file or a whole folder. A link is removed, never followed."""

import posixpath

from vaulterm.transport.files.disk import Disk, TransferError
from vaulterm.transport.files.names import is_plain_name
from vaulterm.transport.files.plan import MAX_DEPTH, each_at_once


async def remove_tree(disk: Disk, path: str) -> None:
    entry = await disk.look(path, follow=False)
    if not (entry and entry.is_folder):
        await disk.remove(path)
        return
    levels, files = [[path]], list[str]()

    async def enter(folder: str) -> None:
        for name, each in (await disk.entries(folder)).items():
            if is_plain_name(name):
                (levels[-1] if each.is_folder else files).append(posixpath.join(folder, name))

    while parents := levels[-1]:
        if len(levels) > MAX_DEPTH:
            raise TransferError(f"The folders are nested more than {MAX_DEPTH} deep.")
        levels.append([])
        await each_at_once(enter, parents)
        await each_at_once(disk.remove, files)
        files.clear()
    for level in reversed(levels):
        await each_at_once(disk.remove_folder, level)
