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
from vaulterm.features.files.transfers import (
    HostFiles,
    Transfer,
    Transfers,
    describe_paths,
    first_few,
)
from vaulterm.system import environment
from vaulterm.transport.files.disk import UnusablePath, display_path
from vaulterm.transport.files.local import LocalDisk
from vaulterm.transport.files.lookup import complete_path, expand_typed, find_path
from vaulterm.transport.files.plan import TransferPlan
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import (
    ProgramLocation,
    last_known_location,
    locate_program,
)
from vaulterm.workspace.windows.window import PathField, Window

T = TypeVar("T")
command = CommandSection("Files", uses_caller_folder=True)
LOCAL_DISK = LocalDisk()
complete_local_path = partial(complete_path, LOCAL_DISK)


class _PathPrompt(NamedTuple):
    """A path to ask for, and which names complete it."""

    label: str
    initial: str | None
    on_host: bool
    folders_only: bool = False


def focused_is_remote(window: Window) -> bool:
    return bool(window.focused and not window.focused.machine.is_local)


@command("file.send", "Send Files", key="u", when=focused_is_remote)
async def send(
    ctx: Context, path: str | None = None, *, pane: Pane, folder: str | None = None
) -> str | list[str] | None:
    """Upload a file, folder or pattern into FOLDER, by default the pane's. Gives where it is."""
    location = await _initial_location(ctx, pane, path)
    copy = partial(_transfer_files, ctx, pane, sending=True)
    if path is not None and (into := folder or location.folder) and location.can_resolve(into):
        return await copy(location, path, into)
    start = display_path(folder or location.folder or "~")
    source = _PathPrompt("From this computer", path, on_host=False)
    target = _PathPrompt(f"To {pane.host_label}", start, on_host=True, folders_only=True)
    return await _ask_paths(ctx, "Send", pane, location, [source, target], copy)


@command("file.fetch", "Fetch Files", key="d", when=focused_is_remote)
async def fetch(
    ctx: Context, path: str | None = None, folder: str = ".", *, pane: Pane
) -> str | list[str] | None:
    """Download a file, folder or pattern into FOLDER, by default your own. Gives where it is."""
    location = await _initial_location(ctx, pane, path)
    if path is not None and location.can_resolve(path):
        return await _transfer_files(ctx, pane, location, path, folder, sending=False)
    return await ask_and_fetch(ctx, pane, path, folder, location)


async def ask_and_fetch(
    ctx: Context,
    pane: Pane,
    path: str | None,
    folder: str = ".",
    known: ProgramLocation | None = None,
) -> str | list[str] | None:
    location = known or last_known_location(pane)
    into = display_path(str(environment.local_path(folder)))
    source = _PathPrompt(f"From {pane.host_label}", path, on_host=True)
    target = _PathPrompt("To this computer", into, on_host=False, folders_only=True)
    copy = partial(_transfer_files, ctx, pane, sending=False)
    return await _ask_paths(ctx, "Fetch", pane, location, [source, target], copy)


@command("file.edit", "Edit a Remote File Here", when=focused_is_remote)
async def edit(ctx: Context, path: str | None = None, *, pane: Pane) -> str | None:
    """Open a host's file in your own editor, and upload each save. Gives the local copy."""
    return await _act_on_file(ctx, "Edit", pane, path, ctx.app[EditManager].open)


@command("file.restore", "Restore an Edited File", when=focused_is_remote)
async def restore(ctx: Context, path: str | None = None, *, pane: Pane) -> str | None:
    """Bring back what an edit's last save of PATH replaced, within a day. Gives the path."""
    return await _act_on_file(ctx, "Restore", pane, path, ctx.app[EditManager].restore)


async def _act_on_file(
    ctx: Context,
    title: str,
    pane: Pane,
    path: str | None,
    act: Callable[[Context, Pane, str, str | None], Awaitable[str]],
) -> str | None:
    """Ask for a path if none is given, then call `act` with it and the folder it starts from."""
    location = await _initial_location(ctx, pane, path)
    if path is not None and location.can_resolve(path):
        return await act(ctx, pane, path, location.folder)

    async def check_and_act(location: ProgramLocation, typed: str) -> str:
        await _require_no_new_obstacle(pane, location)
        return await act(ctx, pane, typed, location.folder)

    prompt = _PathPrompt(f"File on {pane.host_label}", path, on_host=True)
    return await _ask_paths(ctx, title, pane, location, [prompt], check_and_act)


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
    locating = ctx.workspace.background.start(locate_program(pane))  # before any dialog

    async def upload(typed: str) -> str | list[str]:
        uploaded = await pasting.attach_files(ctx, pane, typed, locating, after_dialog=path is None)
        return uploaded[0] if len(uploaded) == 1 else uploaded

    if path is not None:
        return await upload(path)
    field = PathField("File on this computer", "", complete_local_path)
    return await _ask_until_usable(ctx, "Attach", "", [field], upload)


@command("pane.paste", "Paste Text or Image", key="v")
async def paste(ctx: Context, pane: Pane) -> None:
    """Paste from this computer's clipboard. An image is uploaded, and its path is pasted."""
    if not ctx.interactive:
        raise CommandError("Only a key press can read the clipboard. Scripts have file.attach.")
    await pasting.paste_clipboard(ctx, pane)


async def folder_to_browse(ctx: Context, pane: Pane, location: ProgramLocation) -> str | None:
    """The pane's own folder, or else the one that the person names."""
    with contextlib.closing(HostFiles(pane.machine)) as remote:
        if location.folder:
            return location.folder
        folders = partial(remote.complete, base=None, folders_only=True)
        field = PathField(f"Folder on {pane.host_label}", "~", folders)
        answers = await ctx.window.ask_paths("Browse", location.explanation, [field])
    return answers[0] if answers else None


async def location_for_dialog(ctx: Context, pane: Pane) -> ProgramLocation:
    """The location for a dialog or page, which must open before keys typed ahead are released."""
    folder = await ctx.folder_of(pane)
    location = last_known_location(pane)  # after the wait, during which it may change
    return location._replace(folder=folder) if location.folder and folder else location


async def _initial_location(ctx: Context, pane: Pane, path: str | None) -> ProgramLocation:
    if path is not None:
        return await locate_program(pane)
    if not ctx.interactive:
        raise UsageError("PATH is missing.")
    return await location_for_dialog(ctx, pane)


async def _require_no_new_obstacle(pane: Pane, before: ProgramLocation) -> None:
    if before.obstacle != "elsewhere":
        now = await locate_program(pane)
        if now.has_new_obstacle(before):
            raise CommandError(f"{now.explanation} Nothing was transferred.")


async def _ask_paths(
    ctx: Context,
    title: str,
    pane: Pane,
    location: ProgramLocation,
    prompts: Sequence[_PathPrompt],
    act: Callable[..., Awaitable[T]],
) -> T | None:
    """Ask for paths, one of them on the host, and call `act(location, *paths)`."""
    remote, host_index = HostFiles(pane.machine), [each.on_host for each in prompts].index(True)
    if not ctx.interactive:
        needed = "FOLDER as a full path" if prompts[host_index].folders_only else "a full PATH"
        elsewhere = location.obstacle == "elsewhere"
        advice = "Nothing was transferred." if elsewhere else f"Give {needed}."
        raise CommandError(f"{location.explanation} {advice}")
    start = display_path(location.folder or "~")
    note = f"Paths on {pane.host_label} start from {start}."
    note = note if location.folder else f"{location.explanation} {note}"
    fields = []
    for label, initial, on_host, folders_only in prompts:
        complete = (
            partial(remote.complete, base=location.folder) if on_host else complete_local_path
        )
        fields.append(PathField(label, initial or "", partial(complete, folders_only=folders_only)))
    # On a slow link, the dialog may have opened with the folder from before a `cd`.
    locating = ctx.workspace.background.start(locate_program(pane))

    async def act_unless_moved(*paths: str) -> T | None:
        now, typed = await locating, paths[host_index]
        follows_pane = typed == start or not typed.lstrip().startswith(("/", "~"))
        if not (follows_pane and location.folder) or now.folder in (None, location.folder):
            return await act(location, *paths)
        ctx.window.tell("The pane has changed folder. Check the paths.")
        again = [each._replace(initial=text) for each, text in zip(prompts, paths, strict=True)]
        if typed == start and now.folder:
            again[host_index] = again[host_index]._replace(initial=display_path(now.folder))
        return await _ask_paths(ctx, title, pane, now, again, act)

    with contextlib.closing(remote):
        return await _ask_until_usable(ctx, title, note, fields, act_unless_moved)


async def _ask_until_usable(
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
    ctx: Context, pane: Pane, location: ProgramLocation, typed: str, folder: str, *, sending: bool
) -> str | list[str] | None:
    verb = "sending" if sending else "fetching"
    transfer = Transfer(ctx.workspace, pane, f"{verb} {describe_paths([typed.strip()])}")

    async def work() -> TransferPlan | None:
        checking = _require_no_new_obstacle(pane, location)
        remote, _ = await asyncio.gather(transfer.remote.disk(), checking)
        source, target = (LOCAL_DISK, remote) if sending else (remote, LOCAL_DISK)
        source_base, target_base = (None, location.folder) if sending else (location.folder, None)
        paths = await expand_typed(source, typed, source_base)
        into = target.absolute(folder.strip(), target_base)
        if folder != folder.strip():  # the spaces may be part of its name
            into = await find_path(target, target.absolute(folder, target_base)) or into
        plan = await TransferPlan.make(source, paths, target, into)
        if plan.clashes:
            if not await _may_replace(ctx, plan):
                return None
            await _require_no_new_obstacle(pane, location)  # again, since the question took time
        await transfer.copy(plan)
        return plan

    if (plan := await transfer.run(work)) is None:
        return None
    results, is_single = plan.results, len(plan.results) == 1
    where = display_path(results[0] if is_single else posixpath.dirname(results[0]))
    if plan.levels[0] or not is_single:
        where += f" ({counted(len(plan.files), 'file')})"
    saved = f"Saved {'as' if is_single else 'in'} {where}"
    ctx.workspace.tell(f"Sent to {pane.host_label}:{where}" if sending else saved)
    return results[0] if is_single else results


async def _may_replace(ctx: Context, plan: TransferPlan) -> bool:
    names = [display_path(path) for path in plan.clashes]
    is_single = len(names) == 1
    text = f"{first_few(names)} {'exists' if is_single else 'exist'} already."
    if not ctx.interactive:
        raise CommandError(f"{text} Nothing was changed.")
    title = "Replace the file?" if is_single else f"Replace {len(names):,} files?"
    return await ctx.app.windows.ask(lambda window: window.confirm(title, text))
