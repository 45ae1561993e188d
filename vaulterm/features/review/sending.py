"""Comments and a pane: adding one by its line, and pasting them all into the agent's box."""

import asyncio
import posixpath
import re

from msgspec.structs import replace

from vaulterm.base.text import counted
from vaulterm.features.inbox.answers import AnswerSender
from vaulterm.features.inbox.entries import InboxEntry
from vaulterm.features.review.checkouts import git_of
from vaulterm.features.review.comments import Comment, ReviewStore, checkout_key, compose_message
from vaulterm.features.review.patches import DiffLine, decoded_lines, escape_name
from vaulterm.transport.git.changes import MAX_FILE_BYTES
from vaulterm.transport.git.runner import Git
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.pane.pane import InputSource, Pane
from vaulterm.workspace.pane.program_location import find_tmux_pane


async def _read_file_lines(git: Git, path: str) -> dict[int, str]:
    """A file's lines by number. Empty if it is no regular file, or cannot be read."""
    result = await git.call("file_text", path, check=False, max_bytes=MAX_FILE_BYTES)
    lines = (line.removesuffix("\n") for line in decoded_lines(result.stdout))
    return await asyncio.to_thread(lambda: dict(enumerate(lines, 1)))


async def _git_at_root(pane: Pane, tmux_pane: str | None = None) -> Git:
    git = await git_of(pane, tmux_pane)
    return git._replace(folder=(await git.working_tree()).root)


async def add_comment(store: ReviewStore, pane: Pane, path: str, numbers: str, text: str) -> None:
    found = re.fullmatch(r"([1-9][0-9]{0,8})(?:-([0-9]{1,9}))?", numbers.strip())
    first, last = (int(found[1]), int(found[2] or found[1])) if found else (1, 0)
    if last < first:
        raise UsageError(f"LINE is a number, or a range such as 10-14, not {numbers[:40]!r}.")
    git = await _git_at_root(pane)
    path = posixpath.relpath(posixpath.join(git.folder, path), git.folder)
    name, root = escape_name(path[:200]), escape_name(git.folder)
    if path.partition("/")[0] == "..":
        raise CommandError(f"{name} is outside the checkout {root}.")
    if not (lines := await _read_file_lines(git, path)):
        raise CommandError(f"{name} is not a file with lines that can be read in {root}.")
    code = [DiffLine(" ", lines[n], n, n) for n in range(first, min(last, len(lines)) + 1)]
    if last > len(lines) or not (comment := Comment.from_lines(path, code)):
        raise CommandError(f"{name} ends at line {len(lines)}.")
    await store.load()
    store.check_room(key := checkout_key(git.machine, git.folder), text)
    await store.change_comments(key, add=[replace(comment, text=text.strip())])


def agent_entry(pane: Pane, tmux_pane: str | None) -> InboxEntry:
    """The agent that would get a paste now. Raises if there is none, or it asks something."""
    listed = find_tmux_pane(pane, tmux_pane)
    place = listed.id if listed else tmux_pane
    if not (turn := pane.status.turn_at(place)):
        raise CommandError("No agent is in front in that pane. The comments are kept.")
    if turn.state == "asking" or any(each.tmux_pane == place for each in pane.status.questions):
        raise CommandError(
            f"{turn.program} asks something: answer it first. The comments are kept."
        )
    return InboxEntry(
        "", pane, "done", 0, turn.program, "", None, turn, pane.question_log.connections
    )


async def send_comments(
    store: ReviewStore,
    pane: Pane,
    writer: InputSource,
    tmux_pane: str | None = None,
    reviewed_root: str | None = None,
) -> str:
    """Paste the comments, with no Enter, and forget them. Returns a sentence for the user."""
    await store.load()
    async with store.send_lock:  # so that a second Send finds the comments gone
        entry = agent_entry(pane, tmux_pane)
        git = await _git_at_root(pane, entry.tmux_pane)
        if reviewed_root not in (None, git.folder):
            raise CommandError(f"{entry.program} is in another checkout now. Nothing was sent.")
        key = checkout_key(git.machine, git.folder)
        if not (comments := store[key].comments):
            raise CommandError("There are no comments to send.")
        paths = {comment.path for comment in comments}
        files = {path: await _read_file_lines(git, path) for path in paths}
        message = await asyncio.to_thread(compose_message, git.folder, comments, files)
        await AnswerSender(entry, writer).paste(message)
        await store.change_comments(key, remove=comments)
    count = counted(len(comments), "comment")
    return f"Pasted {count} for {entry.program}. Press Enter there to send."
