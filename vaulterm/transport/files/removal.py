"""Deleting a file or a whole folder. A link is removed, never followed."""

import posixpath

from vaulterm.base.tasks import run_for_each
from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.disk import (
    ConnectionLost,
    Disk,
    FileChanged,
    FileInfo,
    TransferError,
    check_depth,
    display_path,
    is_plain_name,
    temporary_name,
)


async def remove_tree(disk: Disk, path: str) -> None:
    """Delete whatever is at the path now."""
    entry = await disk.stat(path, follow=False)
    await (_remove_folder(disk, path, entry) if entry and entry.is_folder else disk.remove(path))


async def remove_if_unchanged(disk: Disk, path: str, seen: FileInfo) -> None:
    """Delete the version that was seen. If it has gone, raise FileChanged and delete nothing."""
    await disk.check_fingerprint(path, seen)
    if not seen.same_version(await disk.stat(path, follow=False)):
        raise FileChanged
    if not seen.is_folder:
        aside = temporary_name(posixpath.dirname(path), "old")
        try:
            return await _remove_file(disk, path, seen, aside)
        except ConnectionLost as error:
            remark = f"{display_path(path)} may remain as {display_path(aside)}."
            raise ConnectionLost(f"{error} {remark}") from None
    try:
        await _remove_folder(disk, path, seen)
    except FileChanged:
        raise
    except (OSError, ConnectionLost) as error:
        why = f"{plain_reason(error)}." if isinstance(error, OSError) else error
        problem = f"Could not finish deleting {display_path(path)}: {why} Part of it may be gone."
        raise TransferError(problem) from error


async def _remove_file(disk: Disk, path: str, seen: FileInfo, aside: str) -> None:
    """Rename the file out of use, check it again, and remove it: a check is a round trip old."""
    try:
        await disk.rename(path, aside)
    except OSError:
        return await disk.remove(path)
    try:
        moved = await disk.stat(aside, follow=False)
        if not (moved and seen.same_version(moved._replace(stamp=seen.stamp))):
            raise FileChanged
        await disk.check_fingerprint(aside, seen, renamed=True)
        await disk.remove(aside)
    except OSError:
        try:
            await disk.rename(aside, path)
        except OSError:
            problem = f"{display_path(path)} was not deleted. It is now {display_path(aside)}."
            raise TransferError(problem) from None
        raise


async def _remove_folder(disk: Disk, path: str, seen: FileInfo) -> None:
    levels, files = [[path]], list[str]()

    async def list_folder(folder: str) -> None:
        for name, entry in (await disk.entries(folder)).items():
            if is_plain_name(name):
                (levels[-1] if entry.is_folder else files).append(posixpath.join(folder, name))

    while parents := levels[-1]:
        check_depth(len(levels))
        levels.append([])
        await run_for_each(list_folder, parents)
        if parents == [path] and not seen.same_version(await disk.stat(path, follow=False)):
            raise FileChanged  # what was just listed may be another folder
        await run_for_each(disk.remove, files)
        files.clear()
    for level in reversed(levels):
        await run_for_each(disk.remove_folder, level)
