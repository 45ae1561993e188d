"""Sending and fetching files."""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from vaulterm.base.text import clean
from vaulterm.system import environment
from vaulterm.transport.files.transfer import AlreadyExists, TransferError, fetch_file, send_file
from vaulterm.transport.ssh.pool import Link
from vaulterm.workspace.commands.arguments import Ask
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.panes import require_folder
from vaulterm.workspace.commands.registry import Section
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.window import Window

command = Section("Files")


def _is_remote(window: Window) -> bool:
    return bool(window.focused and window.focused.host)


def _link(ctx: Context, pane: Pane) -> Link:
    if pane.host is None:
        raise CommandError("This pane is on this computer, so there is nothing to transfer.")
    return ctx.workspace.links.link(pane.host)


def _local_path(text: str) -> Path:
    """Terminals quote or escape the path of a file that is dropped on them."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    return environment.local_path(text.replace("\\ ", " "))


@command("file.send", "Send File", key="u", when=_is_remote)
async def send(
    ctx: Context, path: Annotated[str, Ask("File on this computer")], pane: Pane
) -> str | None:
    """Upload a file into the pane's folder. Gives its path there."""
    source = _local_path(path)
    transfer = partial(send_file, _link(ctx, pane), source, require_folder(pane))
    with ctx.workspace.transfers.running(f"sending {source.name}", pane):
        return await _run(ctx, f"Sending {source.name}", f"Sent to {pane.host_label}:", transfer)


@command("file.fetch", "Fetch File", key="d", when=_is_remote)
async def fetch(
    ctx: Context,
    path: Annotated[str, Ask("File on the server, from the pane's folder")],
    folder: str = ".",
    *,
    pane: Pane,
) -> str | None:
    """Download a file into FOLDER, by default where Vaulterm was started. Gives its path here."""
    path = path.strip()
    source = path if path.startswith(("/", "~")) else posixpath.join(require_folder(pane), path)
    transfer = partial(fetch_file, _link(ctx, pane), source, _local_path(folder))
    with ctx.workspace.transfers.running(f"fetching {posixpath.basename(source)}", pane):
        return await _run(ctx, f"Fetching {posixpath.basename(source)}", "Saved as ", transfer)


async def _run(
    ctx: Context, doing: str, done: str, transfer: Callable[..., Awaitable[str | Path]]
) -> str | None:
    try:
        try:
            target = await _with_progress(ctx, doing, partial(transfer, overwrite=False))
        except AlreadyExists as clash:
            if not ctx.interactive:
                raise CommandError(f"{clash.path} exists already. Nothing was changed.") from None
            if not await ctx.confirm("Replace the file?", f"{clash.path} exists already."):
                return None
            target = await _with_progress(ctx, doing, partial(transfer, overwrite=True))
    except TransferError as error:
        raise CommandError(str(error)) from error
    ctx.workspace.tell(f"{done}{target}")
    return str(target)


async def _with_progress(
    ctx: Context, doing: str, transfer: Callable[..., Awaitable[str | Path]]
) -> str | Path:
    def show(done: int, total: int) -> None:
        share = round(done / total, 2) if total else 1.0
        if share != notice.progress:
            notice.progress = share
            ctx.hub.windows.announce(notice)

    task = asyncio.ensure_future(transfer(progress=show))
    notice = Notice(clean(doing), button="Cancel", action=task.cancel, progress=0.0)
    ctx.hub.windows.announce(notice)
    try:
        await asyncio.wait([task])
    finally:
        task.cancel()
        notice.text, notice.progress = "", None
        ctx.hub.windows.announce(notice)
    if task.cancelled():
        raise CommandError("The transfer was cancelled.")
    return task.result()
