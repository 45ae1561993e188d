"""From what a person types to the paths that it means: patterns, completion and odd names."""

import contextlib
import fnmatch
import glob
import posixpath
import re

from vaulterm.base.text import UNSAFE
from vaulterm.transport.files.disk import MAX_ENTRIES, Disk, Entry, TransferError

_UNKNOWN = re.compile("\ufffd+")  # decoders differ in how many they give for a run of bad bytes


def shown(path: str) -> str:
    """Safe to show and to type. `find` takes it back to the real path."""
    return _UNKNOWN.sub("\ufffd", UNSAFE.sub("\ufffd", path))


def is_plain_name(name: str) -> bool:
    """Whether it can only mean one entry of the folder that it was found in."""
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name


async def find(disk: Disk, path: str) -> str | None:
    """The real path, also where a name in it is not UTF-8 and was only seen as `shown`."""
    if await disk.look(path, follow=False):
        return path
    parent, name = posixpath.split(path.rstrip("/"))
    if "\ufffd" not in path or not (folder := await find(disk, parent)):
        return None
    names = filter(is_plain_name, await disk.entries(folder))
    alike = [each for each in names if shown(each) == shown(name)]
    return posixpath.join(folder, alike[0]) if len(alike) == 1 else None


async def expand(disk: Disk, typed: str, base: str | None = None) -> list[str]:
    """What a path or a shell pattern names. A name that exists is never taken as a pattern."""
    path = disk.absolute(typed, base)
    if found := await find(disk, path):
        return [found]
    if not glob.has_magic(typed):
        return []
    parent, pattern = posixpath.split(typed.rstrip("/"))
    matches: list[str] = []
    for folder in await expand(disk, parent or ".", base):
        names = _matching(await _entries_if_any(disk, folder), pattern)
        matches += (posixpath.join(folder, name) for name in names)
        if len(matches) > MAX_ENTRIES:
            raise TransferError(f"{shown(typed)} matches more than {MAX_ENTRIES:,} names.")
    return matches


async def complete(
    disk: Disk, typed: str, base: str | None = None, *, folders_only: bool = False
) -> list[str]:
    """What a path could become by finishing its last part. A folder's ends in a slash."""
    if typed == "~":
        return ["~/"]
    parent, slash, start = typed.rpartition("/")
    with contextlib.suppress(OSError):
        if folder := await find(disk, disk.absolute(parent + slash, base)):
            entries = await disk.entries(folder)
            return [
                parent + slash + shown(name) + "/" * entries[name].is_folder
                for name in _matching(entries, glob.escape(start) + "*")
                if not (folders_only and entries[name].is_file)
            ]
    return []


async def _entries_if_any(disk: Disk, folder: str) -> dict[str, Entry]:
    entry = await disk.look(folder)
    return await disk.entries(folder) if entry and entry.is_folder else {}


def _matching(entries: dict[str, Entry], pattern: str) -> list[str]:
    """As in a shell, only a pattern that begins with a dot matches a hidden name."""
    return sorted(
        name
        for name in filter(is_plain_name, entries)
        if fnmatch.fnmatchcase(shown(name), pattern)
        and (pattern.startswith(".") or not name.startswith("."))
    )
