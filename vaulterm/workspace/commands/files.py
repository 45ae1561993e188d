"""Sending, fetching, attaching and editing files, and pasting images."""

import asyncio
import contextlib
import posixpath
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from vaulterm.system import environment
from vaulterm.system.clipboard import ClipboardError, read_clipboard
from vaulterm.terminal.input.encode import encode_paste
from vaulterm.transport.files.disk import Disk, TransferError, WrongPath
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.names import complete, shown
from vaulterm.transport.files.plan import Plan
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Section
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.files.attachments import as_pastes, keys_held
from vaulterm.workspace.files.drops import all_missing, dropped_paths, may_be_drop
from vaulterm.workspace.files.editing import RemoteEdit
from vaulterm.workspace.files.host_files import HostFiles, known_folder, why_no_folder
from vaulterm.workspace.files.transfers import Transfer, counted, listed, name_of, paths_meant
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.window import PathField, Window

T = TypeVar("T")
command = Section("Files")
HERE = LocalDisk()


def is_remote(window: Window) -> bool:
    return bool(window.focused and window.focused.host)


@command("file.send", "Send Files", key="u", when=is_remote)
async def send(
    ctx: Context, path: str | None = None, *, pane: Pane, folder: str | None = None
) -> str | list[str] | None:
    """Upload a file, folder or pattern into FOLDER, by default the pane's. Gives where it is."""
    base = known_folder(pane)
    copy = partial(_copy, ctx, pane, base, sending=True)
    if path is not None and (folder := folder or base):
        return await copy(path, folder)
    with contextlib.closing(HostFiles(ctx.workspace, pane)) as remote:
        there = partial(remote.complete, base=base, folders_only=True)
        fields = [
            PathField("From this computer", path or "", partial(complete, HERE)),
            PathField(f"To {pane.host_label}", shown(folder or base or "~"), there),
        ]
        return await _ask(ctx, "Send", pane, fields, "PATH" if path is None else "FOLDER", copy)


@command("file.fetch", "Fetch Files", key="d", when=is_remote)
async def fetch(
    ctx: Context, path: str | None = None, folder: str = ".", *, pane: Pane
) -> str | list[str] | None:
    """Download a file, folder or pattern into FOLDER, by default your own. Gives where it is."""
    if path is None or not _is_placed(path, pane):
        return await ask_and_fetch(ctx, pane, path, folder)
    return await _copy(ctx, pane, known_folder(pane), path, folder, sending=False)


async def ask_and_fetch(
    ctx: Context, pane: Pane, path: str | None, folder: str = "."
) -> str | list[str] | None:
    base, into = known_folder(pane), shown(str(environment.local_path(folder)))
    with contextlib.closing(HostFiles(ctx.workspace, pane)) as remote:
        fields = [
            PathField(f"From {pane.host_label}", path or "", partial(remote.complete, base=base)),
            PathField("To this computer", into, partial(complete, HERE, folders_only=True)),
        ]
        missing = "PATH" if path is None else "a full PATH"
        copy = partial(_copy, ctx, pane, base, sending=False)
        return await _ask(ctx, "Fetch", pane, fields, missing, copy)


@command("file.edit", "Edit a Remote File Here", when=is_remote)
async def edit(ctx: Context, path: str | None = None, *, pane: Pane) -> str | None:
    """Open a host's file in your own editor, and upload each save. Gives the local copy."""
    base = known_folder(pane)

    async def begin(typed: str) -> str:
        editing = RemoteEdit(ctx.hub.windows, pane)
        await editing.begin(typed, base)
        return str(editing.copy)

    if path is not None and _is_placed(path, pane):
        return await begin(path)
    with contextlib.closing(HostFiles(ctx.workspace, pane)) as remote:
        there = partial(remote.complete, base=base)
        field = PathField(f"File on {pane.host_label}", path or "", there)
        missing = "PATH" if path is None else "a full PATH"
        return await _ask(ctx, "Edit", pane, [field], missing, begin)


@command("file.cancel", "Cancel Transfers", when=lambda window: len(window.workspace.transfers))
async def cancel(ctx: Context) -> None:
    """Stop every transfer. Files that have arrived stay, and older ones are left whole."""
    for pane in ctx.workspace.panes():
        ctx.workspace.transfers.cancel(pane)


@command("file.attach", "Attach a File")
async def attach(ctx: Context, path: str | None = None, *, pane: Pane) -> str | list[str] | None:
    """Upload a file to the host's temporary folder, and paste its path. Gives that path."""
    if path is not None:
        return await _attach(ctx, pane, path)
    field = PathField("File on this computer", "", partial(complete, HERE))
    return await _ask(ctx, "Attach", None, [field], "PATH", partial(_attach, ctx, pane))


async def _attach(ctx: Context, pane: Pane, path: str) -> str | list[str]:
    try:
        paths = [posixpath.normpath(each) for each in await paths_meant(HERE, path, None)]
    except (TransferError, OSError) as error:
        raise CommandError(str(error)) from error
    _require_connected(pane)
    with keys_held(pane) as write:
        placed = await ctx.hub.attachments.add_files(pane, paths)
        _require_connected(pane)
        write(as_pastes(pane, placed))
    return placed[0] if len(placed) == 1 else placed


@command("pane.paste", "Paste Text or Image", key="v")
async def paste(ctx: Context, pane: Pane) -> None:
    """Paste from this computer's clipboard. An image is uploaded, and its path is pasted."""
    if not ctx.interactive:
        raise CommandError("Only a key press can read the clipboard. Scripts have file.attach.")
    tab = ctx.workspace.tab_of(pane)
    _require_connected(pane)
    with keys_held(pane) as write:
        try:
            clip = await read_clipboard()
        except ClipboardError as error:
            raise CommandError(str(error)) from error
        if not clip.data:
            raise CommandError("The clipboard is empty.")
        if clip.image_suffix:
            write(as_pastes(pane, await ctx.hub.attachments.add_image(pane, clip)))
        elif tab.broadcast:
            for each in tab:
                (write if each is pane else each.write)(
                    encode_paste(clip.data, each.emulator.modes)
                )
        else:
            write(await paste_or_drop(ctx, pane, clip.data))


async def paste_or_drop(ctx: Context, pane: Pane, text: bytes) -> bytes:
    """What to type for a paste: its text, or the paths of the files that it named, uploaded."""
    reachable = pane.host and pane.status.kind != "remote" and may_be_drop(text)
    paths = await asyncio.to_thread(dropped_paths, text) if reachable else []
    if paths and await all_missing(HostFiles(ctx.workspace, pane), paths):
        title = f"Upload {name_of(paths)} to {pane.host_label}?"
        names = listed([shown(path) for path in paths], "\n")
        words = f"{names}\n\nThat path is only on this computer. An upload is kept for a day."
        answers = {"y": "Upload and paste its path", "n": "Paste the text"}
        answer = await ctx.window.decide(title, words, answers, unprompted=True)
        if answer == "y":
            return as_pastes(pane, await ctx.hub.attachments.add_files(pane, paths))
        if answer is None:
            return b""
    return encode_paste(text, pane.emulator.modes)


async def folder_to_browse(ctx: Context, pane: Pane) -> str | None:
    """The pane's own, or else the one that the person names."""
    with contextlib.closing(HostFiles(ctx.workspace, pane)) as remote:
        if folder := known_folder(pane):
            return folder
        folders = partial(remote.complete, base=None, folders_only=True)
        field = PathField(f"Folder on {pane.host_label}", "~", folders)
        answers = await ctx.window.ask_paths("Browse", why_no_folder(pane), [field])
    return answers[0] if answers else None


def _require_connected(pane: Pane) -> None:
    if not pane.connected:
        raise CommandError(f"{pane.host_label} is not connected. Nothing was pasted.")


def _is_placed(path: str, pane: Pane) -> bool:
    return known_folder(pane) is not None or path.lstrip().startswith(("/", "~"))


async def _ask(
    ctx: Context,
    title: str,
    pane: Pane | None,
    fields: Sequence[PathField],
    missing: str,
    act: Callable[..., Awaitable[T]],
) -> T | None:
    """Acts on the answers, and asks again after a typing error. Paths start in `pane`'s folder."""
    base = known_folder(pane) if pane else None
    if not ctx.interactive:
        if pane and missing != "PATH":
            raise CommandError(f"{why_no_folder(pane)} Give {missing}.")
        raise UsageError("PATH is missing.")
    note = ""
    if pane:
        start = f"Paths on {pane.host_label} start from {shown(base or '~')}."
        note = start if base else f"{why_no_folder(pane)} {start}"
    while answers := await ctx.window.ask_paths(title, note, fields):
        try:
            return await act(*answers)
        except CommandError as error:
            if not isinstance(error.__cause__, WrongPath):
                raise
            ctx.window.report(error)
        fields = [each._replace(initial=text) for each, text in zip(fields, answers, strict=True)]
    return None


async def _copy(
    ctx: Context, pane: Pane, base: str | None, typed: str, folder: str, *, sending: bool
) -> str | list[str] | None:
    doing = f"{'sending' if sending else 'fetching'} {name_of([typed.strip()])}"
    transfer = Transfer(ctx.workspace, pane, doing)

    async def work() -> Plan | None:
        remote = await transfer.remote.disk()
        source: Disk = HERE if sending else remote
        target: Disk = remote if sending else HERE
        paths = await paths_meant(source, typed, None if sending else base)
        into = target.absolute(folder.strip(), base if sending else None)
        plan = await Plan.make(source, paths, target, into)
        if plan.clashes and not await _may_replace(ctx, plan):
            return None
        await transfer.carry_out(plan)
        return plan

    if (plan := await transfer.run(work)) is None:
        return None
    results, one = plan.results, len(plan.results) == 1
    where = shown(results[0] if one else posixpath.dirname(results[0]))
    if plan.levels[0] or not one:
        where += f" ({counted(len(plan.files), 'file')})"
    saved = f"Saved {'as' if one else 'in'} {where}"
    ctx.workspace.tell(f"Sent to {pane.host_label}:{where}" if sending else saved)
    return results[0] if one else results


async def _may_replace(ctx: Context, plan: Plan) -> bool:
    names = [shown(path) for path in plan.clashes]
    one = len(names) == 1
    text = f"{listed(names)} {'exists' if one else 'exist'} already."
    if not ctx.interactive:
        raise CommandError(f"{text} Nothing was changed.")
    title = "Replace the file?" if one else f"Replace {len(names):,} files?"
    return await ctx.hub.windows.ask(lambda window: window.confirm(title, text))
