"""Pasting into a pane: text, or the paths of files that are first uploaded for its program."""

import asyncio
import contextlib
import os
import posixpath
import shlex
from collections.abc import Awaitable, Callable, Iterator, Sequence
from urllib.parse import unquote

from vaulterm.features.files.attachments import Attachments
from vaulterm.features.files.transfers import describe_paths, first_few
from vaulterm.smart.programs.families import process_name
from vaulterm.system.clipboard import ClipboardContent, ClipboardError, read_clipboard, read_primary
from vaulterm.transport.files.disk import TransferError, display_path
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.lookup import expand_typed
from vaulterm.transport.machines.machine import Machine
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import ProgramLocation, locate_program

HOLD_SECONDS = 5.0
HOLD_ROUND_TRIPS = 20  # more, for the checks of the program before and after an upload
MAX_DROP_BYTES = 32 * 1024
MAX_PATHS = 100
STAT_SECONDS = 4.0  # for the host to say whether it has a dropped path
_DROP_STARTS = (b"/", b"'/", b'"/', b"file://")


@contextlib.contextmanager
def keys_held(pane: Pane) -> Iterator[Callable[[bytes], None]]:
    """Hold typed keys, so that Enter cannot overtake a paste. Yields the paste's writer."""
    release = pane.hold_keys()
    seconds = HOLD_SECONDS + HOLD_ROUND_TRIPS * (pane.session.round_trip or 0.0)
    time_limit = asyncio.get_running_loop().call_later(seconds, release, b"")
    try:
        yield release
    finally:
        time_limit.cancel()
        release(b"")


@contextlib.contextmanager
def _as_command_error(*kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise CommandError(str(error)) from error


def _as_pastes(pane: Pane, paths: Sequence[str]) -> bytes:
    """One paste for each path, since that is how agents take them."""
    return b" ".join(pane.encode_paste(shlex.quote(path).encode()) for path in paths)


def require_connected(pane: Pane) -> None:
    if not pane.connected:
        raise CommandError(f"{pane.host_label} is not connected. Nothing was pasted.")


def _program_identity(location: ProgramLocation) -> tuple[int, str] | None:
    place = location.place
    return (place.program.pid, process_name(place.program)) if place else None


async def _require_same_program(pane: Pane, before: ProgramLocation) -> None:
    """Raise if the program has changed: a path is pasted only into the one it was meant for."""
    now = await locate_program(pane)
    require_connected(pane)
    if now.has_new_obstacle(before):
        raise CommandError(f"{now.explanation} Nothing was pasted.")
    if _program_identity(now) != _program_identity(before):
        raise CommandError("Another program is in front in that pane now. Nothing was pasted.")


async def _upload(
    ctx: Context,
    pane: Pane,
    location: ProgramLocation,
    files: list[str] | ClipboardContent,
    *,
    after_dialog: bool = False,
) -> list[str]:
    """Upload for the program of `location`, and give paths to paste at once.

    `after_dialog` means that a dialog has been open since `location` was found.
    """
    require_connected(pane)
    # An attachment is private to the login's account, which keeps out all others but root.
    as_root = location.obstacle == "account" and location.place and location.place.account == "root"
    if location.obstacle == "unknown" and ctx.interactive:
        limit = f"Only a program of your account on {pane.host_label} can read the file."
        text = f"{location.explanation} {limit}"
        if not await ctx.window.confirm("Attach it anyway?", text, unprompted=True):
            raise CommandError("Nothing was pasted.")
    elif location.obstacle and not as_root:
        raise CommandError(f"{location.explanation} Nothing was pasted.")
    if after_dialog and not pane.machine.is_local:
        await _require_same_program(pane, location)
    if isinstance(files, ClipboardContent):
        uploaded = await ctx.app[Attachments].add_image(pane, files)
    else:
        uploaded = await ctx.app[Attachments].add_files(pane, files)
    await _require_same_program(pane, location)
    return uploaded


async def attach_files(
    ctx: Context, pane: Pane, typed: str, locating: Awaitable[ProgramLocation], after_dialog: bool
) -> list[str]:
    """Upload what `typed` names on this computer, and paste the paths. Returns them too."""
    with keys_held(pane) as write:
        with _as_command_error(TransferError, OSError):
            paths = [posixpath.normpath(each) for each in await expand_typed(LocalDisk(), typed)]
        uploaded = await _upload(ctx, pane, await locating, paths, after_dialog=after_dialog)
        write(_as_pastes(pane, uploaded))
    return uploaded


async def paste_clipboard(ctx: Context, pane: Pane) -> None:
    require_connected(pane)
    with keys_held(pane) as write:
        with _as_command_error(ClipboardError):
            clip = await read_clipboard()
        if not clip.data:
            raise CommandError("The clipboard is empty.")
        if clip.image_suffix:
            write(_as_pastes(pane, await _upload(ctx, pane, await locate_program(pane), clip)))
        elif ctx.workspace.tab_of(pane).input_targets(pane)[1:]:
            _paste_text(ctx, pane, clip.data, write)
        else:
            write(await paste_or_drop(ctx, pane, clip.data))


async def paste_primary(ctx: Context, pane: Pane, fallback: str) -> None:
    """Paste the primary selection, or `fallback` where that is empty or cannot be read."""
    require_connected(pane)
    with keys_held(pane) as write:
        with _as_command_error(ClipboardError):
            text = await read_primary()
        text = text or fallback.encode(errors="replace")
        if text and not pane.closed:
            _paste_text(ctx, pane, text, write)


def _paste_text(ctx: Context, pane: Pane, text: bytes, write: Callable[[bytes], None]) -> None:
    for target in ctx.workspace.tab_of(pane).input_targets(pane):
        (write if target is pane else target.write)(target.encode_paste(text))


async def paste_or_drop(ctx: Context, pane: Pane, text: bytes) -> bytes:
    """What to type for a paste: its text, or the paths of the files that it named, uploaded."""
    as_text = pane.encode_paste(text)
    if pane.machine.is_local or not may_be_drop(text):
        return as_text
    if not (paths := await asyncio.to_thread(dropped_paths, text)):
        return as_text
    location, missing = await asyncio.gather(
        locate_program(pane), _all_missing(pane.machine, paths)
    )
    if not missing:
        return as_text
    if location.obstacle == "elsewhere":
        ctx.workspace.tell(f"{location.explanation} The path was pasted as text.")
        return as_text
    title = f"Upload {describe_paths(paths)} to {pane.host_label}?"
    names = first_few([display_path(path) for path in paths], "\n")
    question = f"{names}\n\nThat path is only on this computer. An upload is kept for a day."
    answers = {"y": "Upload and paste its path", "n": "Paste the text"}
    answer = await ctx.window.decide(title, question, answers, unprompted=True)
    if answer == "y":
        return _as_pastes(pane, await _upload(ctx, pane, location, paths, after_dialog=True))
    return b"" if answer is None else as_text


def may_be_drop(paste: bytes) -> bool:
    """Whether a paste may be a dropped file, which a terminal sends as its path."""
    return len(paste) <= MAX_DROP_BYTES and paste.startswith(_DROP_STARTS) and b"\0" not in paste


def dropped_paths(paste: bytes) -> list[str]:
    """The paths that make up the whole paste, if all exist here. Terminals quote them variously."""
    text = os.fsdecode(paste).strip()
    splittings = [[text], text.splitlines()]
    with contextlib.suppress(ValueError):
        splittings.append(shlex.split(text))
    for words in splittings:
        paths = [_without_scheme(word) for word in words]
        sendable = (p.startswith("/") and (os.path.isfile(p) or os.path.isdir(p)) for p in paths)
        if len(paths) <= MAX_PATHS and all(sendable):
            return paths
    return []


async def _all_missing(machine: Machine, paths: list[str]) -> bool:
    """Whether the host lacks them all. False if it does not say in time, so the text is pasted."""
    with contextlib.suppress(OSError, TransferError):
        async with asyncio.timeout(STAT_SECONDS), machine.open_disk() as disk:
            return not any(await asyncio.gather(*(disk.stat(path, follow=False) for path in paths)))
    return False


def _without_scheme(word: str) -> str:
    if not word.startswith("file://"):
        return word
    return "/" + unquote(word.removeprefix("file://").partition("/")[2], errors="surrogateescape")
