"""Sending, fetching, attaching and editing files, and pasting images."""

import asyncio
import contextlib
import posixpath
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from vaulterm.base.text import counted
from vaulterm.features.files import pasting
from vaulterm.features.files.edit_manager import EditManager
from vaulterm.features.files.reach import Reach, check_reach, find_reach, shown_reach
from vaulterm.features.files.transfers import HostFiles, Transfer, Transfers, first_few, label_for
from vaulterm.system import environment
from vaulterm.transport.files.disk import UnusablePath, display_path
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.lookup import complete_path, expand_typed, find_path
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Section
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.window import PathField, Window

T = TypeVar("T")
command = Section("Files", uses_caller_folder=True)
HERE = LocalDisk()
COMPLETE_HERE = partial(complete_path, HERE)


class _PathPrompt(NamedTuple):
    """A path to ask for, and which names complete it."""

    label: str
    initial: str | None
    on_host: bool
    folders_only: bool = False


def is_remote(window: Window) -> bool:
    return bool(window.focused and not window.focused.machine.is_local)


@command("file.send", "Send Files", key="u", when=is_remote)
async def send(
    ctx: Context, path: str | None = None, *, pane: Pane, folder: str | None = None
) -> str | list[str] | None:
    """Upload a file, folder or pattern into FOLDER, by default the pane's. Gives where it is."""
    reach = await _starting_reach(ctx, pane, path)
    copy = partial(_transfer_files, ctx, pane, sending=True)
    if path is not None and (into := folder or reach.folder) and reach.can_use(into):
        return await copy(reach, path, into)
    start = display_path(folder or reach.folder or "~")
    source = _PathPrompt("From this computer", path, on_host=False)
    target = _PathPrompt(f"To {pane.host_label}", start, on_host=True, folders_only=True)
    return await _ask(ctx, "Send", pane, reach, [source, target], copy, "FOLDER as a full path")


@command("file.fetch", "Fetch Files", key="d", when=is_remote)
async def fetch(
    ctx: Context, path: str | None = None, folder: str = ".", *, pane: Pane
) -> str | list[str] | None:
    """Download a file, folder or pattern into FOLDER, by default your own. Gives where it is."""
    reach = await _starting_reach(ctx, pane, path)
    if path is None or not reach.can_use(path):
        return await ask_and_fetch(ctx, pane, path, folder, reach)
    return await _transfer_files(ctx, pane, reach, path, folder, sending=False)


async def ask_and_fetch(
    ctx: Context, pane: Pane, path: str | None, folder: str = ".", reach: Reach | None = None
) -> str | list[str] | None:
    reach, into = reach or shown_reach(pane), display_path(str(environment.local_path(folder)))
    source = _PathPrompt(f"From {pane.host_label}", path, on_host=True)
    target = _PathPrompt("To this computer", into, on_host=False, folders_only=True)
    copy = partial(_transfer_files, ctx, pane, sending=False)
    return await _ask(ctx, "Fetch", pane, reach, [source, target], copy)


@command("file.edit", "Edit a Remote File Here", when=is_remote)
async def edit(ctx: Context, path: str | None = None, *, pane: Pane) -> str | None:
    """Open a host's file in your own editor, and upload each save. Gives the local copy."""
    return await _act_on_file(ctx, "Edit", pane, path, partial(ctx.app[EditManager].begin, pane))


@command("file.restore", "Restore an Edited File", when=is_remote)
async def restore(ctx: Context, path: str | None = None, *, pane: Pane) -> str | None:
    """Bring back what an edit's last save of PATH replaced, within a day. Gives the path."""

    async def confirm(text: str) -> bool:
        return ctx.interactive and await ctx.window.confirm("Restore it?", text, unprompted=True)

    act = partial(ctx.app[EditManager].restore, pane, confirm=confirm)
    return await _act_on_file(ctx, "Restore", pane, path, act)


async def _act_on_file(
    ctx: Context,
    title: str,
    pane: Pane,
    path: str | None,
    act: Callable[[str, str | None], Awaitable[str]],
) -> str | None:
    """Ask for a path if none is given, then call `act` with it and the folder it starts from."""
    reach = await _starting_reach(ctx, pane, path)
    if path is not None and reach.can_use(path):
        return await act(path, reach.folder)

    async def check_and_act(reach: Reach, typed: str) -> str:
        await check_reach(pane, reach)
        return await act(typed, reach.folder)

    field = _PathPrompt(f"File on {pane.host_label}", path, on_host=True)
    return await _ask(ctx, title, pane, reach, [field], check_and_act)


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
    pasting.require_connected(pane)
    finding = ctx.workspace.background.start(find_reach(pane))  # before any dialog

    async def upload(typed: str) -> str | list[str]:
        placed = await pasting.attach_files(ctx, pane, typed, finding, waited=path is None)
        return placed[0] if len(placed) == 1 else placed

    if path is not None:
        return await upload(path)
    field = PathField("File on this computer", "", COMPLETE_HERE)
    return await _ask_until_right(ctx, "Attach", "", [field], upload)


@command("pane.paste", "Paste Text or Image", key="v")
async def paste(ctx: Context, pane: Pane) -> None:
    """Paste from this computer's clipboard. An image is uploaded, and its path is pasted."""
    if not ctx.interactive:
        raise CommandError("Only a key press can read the clipboard. Scripts have file.attach.")
    await pasting.paste_clipboard(ctx, pane)


async def folder_to_browse(ctx: Context, pane: Pane, reach: Reach | None = None) -> str | None:
    """The pane's own folder, or else the one that the person names."""
    with contextlib.closing(HostFiles(pane.machine)) as remote:
        reach = reach or await find_reach(pane)
        if reach.folder:
            return reach.folder
        folders = partial(remote.complete, base=None, folders_only=True)
        field = PathField(f"Folder on {pane.host_label}", "~", folders)
        answers = await ctx.window.ask_paths("Browse", reach.why, [field])
    return answers[0] if answers else None


async def opening_reach(ctx: Context, pane: Pane) -> Reach:
    """The Reach for a dialog or page, which must open before the keys typed ahead are let go."""
    folder = await ctx.folder_of(pane)
    reach = shown_reach(pane)  # after the wait, during which it may change
    return reach._replace(folder=folder) if reach.folder and folder else reach


async def _starting_reach(ctx: Context, pane: Pane, path: str | None) -> Reach:
    if path is not None:
        return await find_reach(pane)
    if not ctx.interactive:
        raise UsageError("PATH is missing.")
    return await opening_reach(ctx, pane)


async def _ask(
    ctx: Context,
    title: str,
    pane: Pane,
    reach: Reach,
    fields: Sequence[_PathPrompt],
    act: Callable[..., Awaitable[T]],
    needed: str = "a full PATH",
) -> T | None:
    """Ask for paths, and call `act` with the reach and those. A script is told what is `needed`."""
    with contextlib.closing(HostFiles(pane.machine)) as remote:
        if not ctx.interactive:
            elsewhere = reach.obstacle == "elsewhere"
            advice = "Nothing was transferred." if elsewhere else f"Give {needed}."
            raise CommandError(f"{reach.why} {advice}")
        start = display_path(reach.folder or "~")
        note = f"Paths on {pane.host_label} start from {start}."
        note = note if reach.folder else f"{reach.why} {note}"
        asked = []
        for label, initial, on_host, folders_only in fields:
            names = partial(remote.complete, base=reach.folder) if on_host else COMPLETE_HERE
            asked.append(PathField(label, initial or "", partial(names, folders_only=folders_only)))
        finding = ctx.workspace.background.start(find_reach(pane))  # if `opening_reach` gave up

        async def act_unless_moved(*answers: str) -> T | None:
            now = await finding
            typed = next(text for each, text in zip(fields, answers, strict=True) if each.on_host)
            follows_pane = typed == start or not typed.lstrip().startswith(("/", "~"))
            if not (follows_pane and reach.folder and now.folder) or now.folder == reach.folder:
                return await act(reach, *answers)
            ctx.window.tell("The pane has changed folder. Check the paths.")
            again = [
                each._replace(
                    initial=display_path(now.folder) if each.on_host and text == start else text
                )
                for each, text in zip(fields, answers, strict=True)
            ]
            return await _ask(ctx, title, pane, now, again, act)

        return await _ask_until_right(ctx, title, note, asked, act_unless_moved)


async def _ask_until_right(
    ctx: Context,
    title: str,
    note: str,
    fields: Sequence[PathField],
    act: Callable[..., Awaitable[T]],
) -> T | None:
    """Call `act` with the answers, and ask again if one names no usable path."""
    while answers := await ctx.window.ask_paths(title, note, fields):
        try:
            return await act(*answers)
        except CommandError as error:
            if not isinstance(error.__cause__, UnusablePath):
                raise
            ctx.window.report(error)
        fields = [each._replace(initial=text) for each, text in zip(fields, answers, strict=True)]
    return None


async def _transfer_files(
    ctx: Context, pane: Pane, reach: Reach, typed: str, folder: str, *, sending: bool
) -> str | list[str] | None:
    doing = f"{'sending' if sending else 'fetching'} {label_for([typed.strip()])}"
    transfer = Transfer(ctx.workspace, pane, doing)

    async def work() -> TransferPlan | None:
        remote, _ = await asyncio.gather(transfer.remote.disk(), check_reach(pane, reach))
        source, target = (HERE, remote) if sending else (remote, HERE)
        source_base, target_base = (None, reach.folder) if sending else (reach.folder, None)
        paths = await expand_typed(source, typed, source_base)
        into = target.absolute(folder.strip(), target_base)
        if folder != folder.strip():  # the spaces may be part of its name
            into = await find_path(target, target.absolute(folder, target_base)) or into
        plan = await TransferPlan.make(source, paths, target, into)
        if plan.clashes:
            if not await _may_replace(ctx, plan):
                return None
            await check_reach(pane, reach)  # again, since the question took time
        await transfer.carry_out(plan)
        return plan

    if (plan := await transfer.run(work)) is None:
        return None
    results, one = plan.results, len(plan.results) == 1
    where = display_path(results[0] if one else posixpath.dirname(results[0]))
    if plan.levels[0] or not one:
        where += f" ({counted(len(plan.files), 'file')})"
    saved = f"Saved {'as' if one else 'in'} {where}"
    ctx.workspace.tell(f"Sent to {pane.host_label}:{where}" if sending else saved)
    return results[0] if one else results


async def _may_replace(ctx: Context, plan: TransferPlan) -> bool:
    names = [display_path(path) for path in plan.clashes]
    one = len(names) == 1
    text = f"{first_few(names)} {'exists' if one else 'exist'} already."
    if not ctx.interactive:
        raise CommandError(f"{text} Nothing was changed.")
    title = "Replace the file?" if one else f"Replace {len(names):,} files?"
    return await ctx.app.windows.ask(lambda window: window.confirm(title, text))
