"""What Tab can make of half-typed text."""

import asyncio
import itertools
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from vaulterm.system.environment import local_path

# Given what was typed, gives each whole text that it could become. A folder ends in a slash.
Complete: TypeAlias = Callable[[str], Awaitable[Sequence[str]]]
MOST_ENTRIES_READ = 100_000


def complete_from(options: Callable[[], Iterable[str]]) -> Complete:
    async def complete(typed: str) -> list[str]:
        return [name for name in options() if name.casefold().startswith(typed.casefold())]

    return complete


def last_of_list(complete_one: Complete) -> Complete:
    """A completer for the last value of a comma-separated list."""

    async def complete(typed: str) -> list[str]:
        last = typed.rpartition(",")[2].lstrip()
        return [typed.removesuffix(last) + text for text in await complete_one(last)]

    return complete


async def local_paths(typed: str) -> list[str]:
    """Files and folders of this computer, spelled as they were begun."""
    if typed == "~":
        return ["~/"]
    begun = os.path.basename(typed)
    folder = typed.removesuffix(begun)
    return [
        folder + name for name in await asyncio.to_thread(_list_names, local_path(folder), begun)
    ]


async def local_folders(typed: str) -> list[str]:
    return [path for path in await local_paths(typed) if path.endswith("/")]


def _list_names(folder: Path, begun: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(
                entry.name + "/" * os.path.isdir(entry)
                for entry in itertools.islice(entries, MOST_ENTRIES_READ)
                if entry.name.startswith(begun) and (begun or not entry.name.startswith("."))
            )
    except (OSError, ValueError):  # no such folder, or a name that none could have
        return []
