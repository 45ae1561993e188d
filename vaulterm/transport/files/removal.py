"""Deleting a file or a whole folder. A link is removed, never followed."""

import contextlib
import posixpath

from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.disk import (
    Changed,
    ConnectionLost,
    Disk,
    FileInfo,
    TransferError,
    is_plain_name,
    shown,
    temporary_name,
)
from vaulterm.transport.files.plan import MAX_DEPTH, each_at_once


async def remove_tree(disk: Disk, path: str) -> None:
    """Delete whatever is at the path now."""
    entry = await disk.look(path, follow=False)
    await (_remove_folder(disk, path, entry) if entry and entry.is_folder else disk.remove(path))


async def remove_seen(disk: Disk, path: str, seen: FileInfo) -> None:
    """Delete the version that was seen. Raises Changed, with nothing deleted, if it has gone."""
    await disk.check_fingerprint(path, seen)
    if not seen.same_version(await disk.look(path, follow=False)):
        raise Changed
    if seen.is_folder:
        try:
            await _remove_folder(disk, path, seen)
        except Changed:
            raise
        except (OSError, ConnectionLost) as error:
            why = f"{plain_reason(error)}." if isinstance(error, OSError) else error
            problem = f"Could not finish deleting {shown(path)}: {why} Part of it may be gone."
            raise TransferError(problem) from error
        return
    # That check is a round trip old, so rename the file, where nobody opens it, and check again.
    aside = temporary_name(posixpath.dirname(path), "old")
    try:
        try:
            await disk.rename(path, aside)
        except OSError:
            await disk.remove(path)
            return
        try:
            moved = await disk.look(aside, follow=False)
            if not (moved and seen.same_version(moved._replace(stamp=seen.stamp))):
                raise Changed
            await disk.check_fingerprint(aside, seen, renamed=True)
            await disk.remove(aside)
        except OSError:
            with contextlib.suppress(OSError):
                await disk.rename(aside, path)
                aside = ""
            if aside:
                raise TransferError(
                    f"{shown(path)} was not deleted. It is now {shown(aside)}."
                ) from None
            raise
    except ConnectionLost as error:
        raise ConnectionLost(f"{error} {shown(path)} may remain as {shown(aside)}.") from None


async def _remove_folder(disk: Disk, path: str, seen: FileInfo) -> None:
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
        if parents == [path] and not seen.same_version(await disk.look(path, follow=False)):
            raise Changed  # what was just listed may be another folder
        await each_at_once(disk.remove, files)
        files.clear()
    for level in reversed(levels):
        await each_at_once(disk.remove_folder, level)
