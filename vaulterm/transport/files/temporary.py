"""The private folder for pasted images and dropped files, which keeps them for a day."""

import contextlib
import posixpath
import secrets
import time

from vaulterm.transport.errors import plain_reason
from vaulterm.transport.files.disk import Disk, TransferError, is_plain_name, shown
from vaulterm.transport.files.removal import remove_tree

KEPT_SECONDS = 24 * 3600
# In the home folder, where no other user can have made it first.
FOLDER = "~/.cache/vaulterm/attachments"


async def new_folder(disk: Disk) -> str:
    """Make a folder for one batch, so that each file keeps its name."""
    top = disk.absolute(FOLDER)
    folder = posixpath.join(top, secrets.token_hex(4))
    try:
        if await disk.look(top) is None:
            for path in (posixpath.dirname(posixpath.dirname(top)), posixpath.dirname(top), top):
                with contextlib.suppress(FileExistsError):
                    await disk.make_folder(path, 0o700)
        await disk.make_folder(folder, 0o700)
    except OSError as error:
        place = f"{shown(top)} on {disk.name}"
        raise TransferError(
            f"Could not make a folder in {place}: {plain_reason(error)}."
        ) from error
    return folder


async def remove_expired(disk: Disk) -> float | None:
    """Remove the old batches. Gives the time at which the next one expires."""
    top, remaining = disk.absolute(FOLDER), []
    batches = await disk.entries(top) if await disk.look(top) else {}
    now = await _time_on(disk) if batches else 0.0
    for batch, entry in batches.items():
        if not (entry.is_folder and is_plain_name(batch)):
            continue
        folder = posixpath.join(top, batch)
        with contextlib.suppress(OSError):
            files = await disk.entries(folder)
            made = min(each.modified for each in (entry, *files.values()))
            if (left := min(made - now, 0) + KEPT_SECONDS) > 0:
                remaining.append(time.time() + left)
            else:
                await remove_tree(disk, folder)
    return min(remaining, default=None)


async def _time_on(disk: Disk) -> float:
    """The time on the clock that dated the files. A host's may be days from ours."""
    folder = await new_folder(disk)
    entry = await disk.look(folder)
    await disk.remove_folder(folder)
    return entry.modified if entry else time.time()
