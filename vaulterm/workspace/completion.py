"""Tab completion for the fields of dialogs."""

import asyncio
import itertools
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from vaulterm.system.environment import local_path

# Takes the text typed so far, and returns its completions in full. A folder ends in a slash.
CompleteText: TypeAlias = Callable[[str], Awaitable[Sequence[str]]]
MAX_ENTRIES_READ = 100_000


def complete_from(options: Callable[[], Iterable[str]]) -> CompleteText:
    async def complete(typed: str) -> list[str]:
        return [name for name in options() if name.casefold().startswith(typed.casefold())]

    return complete


def last_of_list(complete_one: CompleteText) -> CompleteText:
    """A completer for the last value of a comma-separated list."""

    async def complete(typed: str) -> list[str]:
        last = typed.rpartition(",")[2].lstrip()
        return [typed.removesuffix(last) + text for text in await complete_one(last)]

    return complete


async def local_paths(typed: str) -> list[str]:
    """Complete a path on this computer, keeping the folder as it was typed, with any `~`."""
    if typed == "~":
        return ["~/"]
    prefix = os.path.basename(typed)
    folder = typed.removesuffix(prefix)
    names = await asyncio.to_thread(_list_names, local_path(folder), prefix)
    return [folder + name for name in names]


def _list_names(folder: Path, prefix: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(
                entry.name + ("/" if os.path.isdir(entry) else "")
                for entry in itertools.islice(entries, MAX_ENTRIES_READ)
                if entry.name.startswith(prefix) and (prefix or not entry.name.startswith("."))
            )
    except (OSError, ValueError):  # no such folder, or a NUL in its name
        return []
