"""Sending, fetching, attaching and editing files, and pasting images."""

import asyncio
import contextlib
import posixpath
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from vaulterm.base.text import counted
from vaulterm.features.files.attachments import (
    Attachments,
    all_missing,
    as_pastes,
    dropped_paths,
    keys_held,
    may_be_drop,
    require_connected,
    require_same_program,
)
from vaulterm.features.files.edits import Edits
from vaulterm.features.files.reach import Reach, check_reach, find_reach, shown_reach
from vaulterm.features.files.transfers import (
    HostFiles,
    Transfer,
    Transfers,
    listed,
    name_of,
    paths_meant,
)
from vaulterm.system import environment
from vaulterm.system.clipboard import ClipboardError, read_clipboard, read_primary
from vaulterm.terminal.input.encode import encode_paste
from vaulterm.transport.files.disk import Disk, TransferError, WrongPath, complete, find, shown
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Section
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.window import PathField, Window

T = TypeVar("T")
command = Section("Files", uses_caller_folder=True)
HERE = LocalDisk()


def is_remote(window: Window) -> bool:
    return bool(window.focused and not window.focused.machine.is_local)


@command("file.send", "Send Files", key="u", when=is_remote)
async def send(
    ctx: Context, path: str | None = None, *, pane: Pane, folder: str | None = None
) -> str | list[str] | None:
    """Upload a file, folder or pattern into FOLDER, by default the pane's. Gives where it is."""
    copy = partial(_copy, ctx, pane, sending=True)
    reach = shown_reach(pane) if path is None else await find_reach(pane)
    if path is not None and (into := folder or reach.folder) and reach.takes(into):
        return await copy(reach, path, into)
    with contextlib.closing(HostFiles(pane.machine)) as remote:
        there = partial(remote.complete, base=reach.folder, folders_only=True)
        fields = [
            PathField("From this computer", path or "", partial(complete, HERE)),
            PathField(f"To {pane.host_label}", shown(folder or reach.folder or "~"), there),
        ]
        missing = "PATH" if path is None else "FOLDER as a full path"
        return await _ask(ctx, "Send", pane, reach, fields, missing, copy)


@command("file.fetch", "Fetch Files", key="d", when=is_remote)
async def fetch(
    ctx: Context, path: str | None = None, folder: str = ".", *, pane: Pane
) -> str | list[str] | None:
    """Download a file, folder or pattern into FOLDER, by default your own. Gives where it is."""
    reach = shown_reach(pane) if path is None else await find_reach(pane)
    if path is None or not reach.takes(path):
        return await ask_and_fetch(ctx, pane, path, folder, reach)
    return await _copy(ctx, pane, reach, path, folder, sending=False)


async def ask_and_fetch(
    ctx: Context, pane: Pane, path: str | None, folder: str = ".", reach: Reach | None = None
) -> str | list[str] | None:
    reach, into = reach or shown_reach(pane), shown(str(environment.local_path(folder)))
    with contextlib.closing(HostFiles(pane.machine)) as remote:
        there = partial(remote.complete, base=reach.folder)
        fields = [
            PathField(f"From {pane.host_label}", path or "", there),
            PathField("To this computer", into, partial(complete, HERE, folders_only=True)),
        ]
        missing = "PATH" if path is None else "a full PATH"
        copy = partial(_copy, ctx, pane, sending=False)
        return await _ask(ctx, "Fetch", pane, reach, fields, missing, copy)


@command("file.edit", "Edit a Remote File Here", when=is_remote)
async def edit(ctx: Context, path: str | None = None, *, pane: Pane) -> str | None:
    """Open a host's file in your own editor, and upload each save. Gives the local copy."""
    return await _act_on_file(ctx, "Edit", pane, path, partial(ctx.app[Edits].begin, pane))


@command("file.restore", "Restore an Edited File", when=is_remote)
async def restore(ctx: Context, path: str | None = None, *, pane: Pane) -> str | None:
    """Bring back what an edit's last save of PATH replaced, within a day. Gives the path."""

    async def confirm(text: str) -> bool:
        return ctx.interactive and await ctx.window.confirm("Restore it?", text, unprompted=True)

    act = partial(ctx.app[Edits].restore, pane, confirm=confirm)
    return await _act_on_file(ctx, "Restore", pane, path, act)


async def _act_on_file(
    ctx: Context,
    title: str,
    pane: Pane,
    path: str | None,
    act: Callable[[str, str | None], Awaitable[str]],
) -> str | None:
    """`act` gets the path as typed, and the folder that it starts from."""
    reach = shown_reach(pane) if path is None else await find_reach(pane)
    if path is not None and reach.takes(path):
        return await act(path, reach.folder)

    async def check_and_act(reach: Reach, typed: str) -> str:
        await check_reach(pane, reach)
        return await act(typed, reach.folder)

    with contextlib.closing(HostFiles(pane.machine)) as remote:
        there = partial(remote.complete, base=reach.folder)
        fields = [PathField(f"File on {pane.host_label}", path or "", there)]
        missing = "PATH" if path is None else "a full PATH"
        return await _ask(ctx, title, pane, reach, fields, missing, check_and_act)


@command(
    "file.cancel", "Cancel Transfers", when=lambda w: w.workspace.feature_state[Transfers].work()
)
async def cancel(ctx: Context) -> None:
    """Stop every transfer. Files that have arrived stay, and older ones are left whole."""
    ctx.app[Transfers].cancel()


@command("file.attach", "Attach a File")
async def attach(ctx: Context, path: str | None = None, *, pane: Pane) -> str | list[str] | None:
    """Upload a file to the host's temporary folder, and paste its path. Gives that path."""
    if path is None and not ctx.interactive:
        raise UsageError("PATH is missing.")
    require_connected(pane)
    meant = ctx.workspace.background.start(find_reach(pane))  # what is in front now, not later

    async def upload(typed: str) -> str | list[str]:
        with keys_held(pane) as write:
            try:
                paths = [posixpath.normpath(each) for each in await paths_meant(HERE, typed, None)]
            except (TransferError, OSError) as error:
                raise CommandError(str(error)) from error
            add = partial(ctx.app[Attachments].add_files, pane, paths)
            placed = await _attach(ctx, pane, await meant, add, waited=path is None)
            write(as_pastes(pane, placed))
        return placed[0] if len(placed) == 1 else placed

    if path is not None:
        return await upload(path)
    field = PathField("File on this computer", "", partial(complete, HERE))
    return await _ask_until_right(ctx, "Attach", "", [field], upload)


async def _attach(
    ctx: Context,
    pane: Pane,
    reach: Reach,
    add: Callable[[], Awaitable[list[str]]],
    *,
    waited: bool = False,
) -> list[str]:
    """Paths to paste at once, for the program of `reach`. `waited`: a dialog has come since."""
    require_connected(pane)
    # An attachment is private to the login's account, which keeps out all others but root.
    as_root = reach.obstacle == "account" and reach.place and reach.place.account == "root"
    if reach.obstacle == "unknown" and ctx.interactive:
        text = f"{reach.why} Only a program of your account on {pane.host_label} can read the file."
        if not await ctx.window.confirm("Attach it anyway?", text, unprompted=True):
            raise CommandError("Nothing was pasted.")
    elif reach.obstacle and not as_root:
        raise CommandError(f"{reach.why} Nothing was pasted.")
    if waited and not pane.machine.is_local:
        await require_same_program(pane, reach)
    placed = await add()
    await require_same_program(pane, reach)
    return placed


@command("pane.paste", "Paste Text or Image", key="v")
async def paste(ctx: Context, pane: Pane) -> None:
    """Paste from this computer's clipboard. An image is uploaded, and its path is pasted."""
    if not ctx.interactive:
        raise CommandError("Only a key press can read the clipboard. Scripts have file.attach.")
    require_connected(pane)
    with keys_held(pane) as write:
        try:
            clip = await read_clipboard()
        except ClipboardError as error:
            raise CommandError(str(error)) from error
        if not clip.data:
            raise CommandError("The clipboard is empty.")
        if clip.image_suffix:
            add = partial(ctx.app[Attachments].add_image, pane, clip)
            write(as_pastes(pane, await _attach(ctx, pane, await find_reach(pane), add)))
        elif ctx.workspace.tab_of(pane).typed_with(pane)[1:]:
            _paste_text(ctx, pane, clip.data, write)
        else:
            write(await paste_or_drop(ctx, pane, clip.data))


async def paste_primary(ctx: Context, pane: Pane, fallback: str) -> None:
    """Paste the primary selection, or `fallback` where that is empty or cannot be read."""
    require_connected(pane)
    with keys_held(pane) as write:
        try:
            text = await read_primary()
        except ClipboardError as error:
            raise CommandError(str(error)) from error
        text = text or fallback.encode(errors="replace")
        if text and not pane.closed:
            _paste_text(ctx, pane, text, write)


def _paste_text(ctx: Context, pane: Pane, text: bytes, write: Callable[[bytes], None]) -> None:
    for each in ctx.workspace.tab_of(pane).typed_with(pane):
        (write if each is pane else each.write)(encode_paste(text, each.emulator.modes))


async def paste_or_drop(ctx: Context, pane: Pane, text: bytes) -> bytes:
    """What to type for a paste: its text, or the paths of the files that it named, uploaded."""
    as_text = encode_paste(text, pane.emulator.modes)
    if pane.machine.is_local or not may_be_drop(text):
        return as_text
    if not (paths := await asyncio.to_thread(dropped_paths, text)):
        return as_text
    reach, missing = await asyncio.gather(find_reach(pane), all_missing(pane.machine, paths))
    if not missing:
        return as_text
    if reach.obstacle == "elsewhere":
        ctx.workspace.tell(f"{reach.why} The path was pasted as text.")
        return as_text
    title = f"Upload {name_of(paths)} to {pane.host_label}?"
    names = listed([shown(path) for path in paths], "\n")
    words = f"{names}\n\nThat path is only on this computer. An upload is kept for a day."
    answers = {"y": "Upload and paste its path", "n": "Paste the text"}
    answer = await ctx.window.decide(title, words, answers, unprompted=True)
    if answer == "y":
        add = partial(ctx.app[Attachments].add_files, pane, paths)
        return as_pastes(pane, await _attach(ctx, pane, reach, add, waited=True))
    return b"" if answer is None else as_text


async def folder_to_browse(ctx: Context, pane: Pane, reach: Reach | None = None) -> str | None:
    """The pane's own, or else the one that the person names."""
    with contextlib.closing(HostFiles(pane.machine)) as remote:
        reach = reach or await find_reach(pane)
        if reach.folder:
            return reach.folder
        folders = partial(remote.complete, base=None, folders_only=True)
        field = PathField(f"Folder on {pane.host_label}", "~", folders)
        answers = await ctx.window.ask_paths("Browse", reach.why, [field])
    return answers[0] if answers else None


async def _ask(
    ctx: Context,
    title: str,
    pane: Pane,
    reach: Reach,
    fields: Sequence[PathField],
    missing: str,
    act: Callable[..., Awaitable[T]],
) -> T | None:
    """Asks for paths on the pane's host, and says what is in the way, if anything."""
    if not ctx.interactive:
        if missing == "PATH":
            raise UsageError("PATH is missing.")
        advice = "Nothing was transferred." if reach.obstacle == "elsewhere" else f"Give {missing}."
        raise CommandError(f"{reach.why} {advice}")
    start = f"Paths on {pane.host_label} start from {shown(reach.folder or '~')}."
    note = start if reach.folder else f"{reach.why} {start}"
    return await _ask_until_right(ctx, title, note, fields, partial(act, reach))


async def _ask_until_right(
    ctx: Context,
    title: str,
    note: str,
    fields: Sequence[PathField],
    act: Callable[..., Awaitable[T]],
) -> T | None:
    """Acts on the answers, and asks again after a typing error."""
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
    ctx: Context, pane: Pane, reach: Reach, typed: str, folder: str, *, sending: bool
) -> str | list[str] | None:
    doing = f"{'sending' if sending else 'fetching'} {name_of([typed.strip()])}"
    transfer = Transfer(ctx.workspace, pane, doing)

    async def work() -> TransferPlan | None:
        remote, _ = await asyncio.gather(transfer.remote.disk(), check_reach(pane, reach))
        base = reach.folder
        source: Disk = HERE if sending else remote
        target: Disk = remote if sending else HERE
        paths = await paths_meant(source, typed, None if sending else base)
        within = partial(target.absolute, base=base if sending else None)
        into = within(folder.strip())
        if folder != folder.strip():  # the spaces may be part of its name
            into = await find(target, within(folder)) or into
        plan = await TransferPlan.make(source, paths, target, into)
        if plan.clashes and not await _may_replace(ctx, plan):
            return None
        if plan.clashes:  # the question took time
            await check_reach(pane, reach)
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


async def _may_replace(ctx: Context, plan: TransferPlan) -> bool:
    names = [shown(path) for path in plan.clashes]
    one = len(names) == 1
    text = f"{listed(names)} {'exists' if one else 'exist'} already."
    if not ctx.interactive:
        raise CommandError(f"{text} Nothing was changed.")
    title = "Replace the file?" if one else f"Replace {len(names):,} files?"
    return await ctx.app.windows.ask(lambda window: window.confirm(title, text))
