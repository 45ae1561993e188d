"""A file dropped on a terminal arrives as a paste of its path. This tells one from other text."""

import asyncio
import contextlib
import os
import shlex
from urllib.parse import unquote

from vaulterm.transport.files.disk import TransferError
from vaulterm.workspace.files.host_files import HostFiles

MAX_BYTES = 32 * 1024
MAX_PATHS = 100
ASK_SECONDS = 4.0
_STARTS = (b"/", b"'/", b'"/', b"file://")


def may_be_drop(paste: bytes) -> bool:
    return len(paste) <= MAX_BYTES and paste.startswith(_STARTS) and b"\0" not in paste


def dropped_paths(paste: bytes) -> list[str]:
    """The paths that make up the whole paste, if all exist here. Terminals quote them variously."""
    text = os.fsdecode(paste).strip()
    readings = [[text], text.splitlines()]
    with contextlib.suppress(ValueError):
        readings.append(shlex.split(text))
    for words in readings:
        paths = [_without_scheme(word) for word in words]
        if len(paths) <= MAX_PATHS and all(map(_is_sendable, paths)):
            return paths
    return []


async def all_missing(remote: HostFiles, paths: list[str]) -> bool:
    """False too if the host does not say in time, so that the text is pasted as it is."""
    with contextlib.suppress(OSError, TransferError), contextlib.closing(remote):
        async with asyncio.timeout(ASK_SECONDS):
            disk = await remote.disk()
            return not any(await asyncio.gather(*(disk.look(path, follow=False) for path in paths)))
    return False


def _without_scheme(word: str) -> str:
    if not word.startswith("file://"):
        return word
    return "/" + unquote(word.removeprefix("file://").partition("/")[2], errors="surrogateescape")


def _is_sendable(path: str) -> bool:
    return path.startswith("/") and (os.path.isfile(path) or os.path.isdir(path))
