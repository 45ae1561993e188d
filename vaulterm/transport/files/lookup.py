"""Finding the files that a typed name or pattern means on a disk, and completing a name."""

import contextlib
import fnmatch
import glob
import posixpath
import shlex
from functools import partial

from vaulterm.base.tasks import run_for_each
from vaulterm.transport.files.disk import (
    MAX_ENTRIES,
    Disk,
    FileInfo,
    TransferError,
    UnusablePath,
    display_path,
    is_plain_name,
)


async def find_path(disk: Disk, path: str) -> str | None:
    """The real path, also where a name in it is not UTF-8 and was only seen as `display_path`."""
    if await disk.stat(path, follow=False):
        return path
    parent, name = posixpath.split(path.rstrip("/"))
    if "\ufffd" not in path or not (folder := await find_path(disk, parent)):
        return None
    names = filter(is_plain_name, await disk.entries(folder))
    alike = [each for each in names if display_path(each) == display_path(name)]
    return posixpath.join(folder, alike[0]) if len(alike) == 1 else None


async def expand(disk: Disk, typed: str, base: str | None = None) -> list[str]:
    """What a path or a shell pattern names. A name that exists is never taken as a pattern."""
    path = disk.absolute(typed, base)
    if found := await find_path(disk, path):
        return [found]
    if not glob.has_magic(typed):
        return []
    parent, pattern = posixpath.split(typed.rstrip("/"))
    matches: list[str] = []
    for folder in await expand(disk, parent or ".", base):
        if (entry := await disk.stat(folder)) and entry.is_folder:
            names = _matching_names(await disk.entries(folder), pattern)
            matches += (posixpath.join(folder, name) for name in names)
        if len(matches) > MAX_ENTRIES:
            raise TransferError(f"{display_path(typed)} matches more than {MAX_ENTRIES:,} names.")
    return matches


async def expand_typed(disk: Disk, typed: str, base: str | None = None) -> list[str]:
    """One path or pattern as it stands, or several quoted as a terminal quotes dropped files."""
    for text in dict.fromkeys((typed, typed.strip())):
        if text.strip() and (paths := await expand(disk, text, base)):
            return paths
    with contextlib.suppress(ValueError):
        found = [await expand(disk, word, base) for word in shlex.split(typed) if word]
        if found and all(found):
            return [path for paths in found for path in paths]
    raise UnusablePath(
        f"There is no such file on {disk.name}: {display_path(disk.absolute(typed, base))}"
    )


async def complete_path(
    disk: Disk, typed: str, base: str | None = None, *, folders_only: bool = False
) -> list[str]:
    """What a path could become by finishing its last part. A folder's ends in a slash."""
    if typed == "~":
        return ["~/"]
    parent, slash, start = typed.rpartition("/")
    with contextlib.suppress(OSError):
        if folder := await find_path(disk, disk.absolute(parent + slash, base)):
            entries = await disk.entries(folder)
            names = _matching_names(entries, glob.escape(start) + "*")
            if folders_only:
                await run_for_each(partial(_follow_link, disk, folder, entries), names)
            return [
                parent + slash + display_path(name) + ("/" if entries[name].is_folder else "")
                for name in names
                if entries[name].is_folder or not folders_only
            ]
    return []


async def _follow_link(disk: Disk, folder: str, entries: dict[str, FileInfo], name: str) -> None:
    if entries[name].is_link:
        with contextlib.suppress(OSError):
            entries[name] = await disk.stat(posixpath.join(folder, name)) or entries[name]


def _matching_names(entries: dict[str, FileInfo], pattern: str) -> list[str]:
    """The names that match. As in a shell, a hidden one needs a pattern that starts with a dot."""
    return sorted(
        name
        for name in filter(is_plain_name, entries)
        if fnmatch.fnmatchcase(display_path(name), pattern)
        and (pattern.startswith(".") or not name.startswith("."))
    )
