"""A checkout's changes as a record, for the API, `vaulterm diff` and MCP."""

import asyncio
import posixpath
from collections.abc import Sequence

from vaulterm.features.review.checkouts import git_of
from vaulterm.features.review.patches import decoded_lines, escape_hidden, escape_name, file_remarks
from vaulterm.transport.git.changes import ChangedFile, ChangeReader, ChangeSet, DiffScope
from vaulterm.workspace.pane.pane import Pane

BRIEF_BYTES = 60_000  # of patches in one answer to a model
BRIEF_FILES = 200


def checkout_remarks(changes: ChangeSet) -> list[str]:
    """Sentences on what the list of files does not show, such as a merge under way."""
    tree, remarks = changes.tree, [*changes.warnings]
    if tree.operation:
        remarks.append(f"A {tree.operation} is under way.")
    if not tree.head:
        remarks.append("There is no commit yet, so every file is new.")
    elif changes.scope == "branch" and not changes.base_name:
        remarks.append("No base branch was found, so these are the uncommitted changes.")
    if changes.overlooked:
        remarks.append(f"Git is told to overlook changes to {_first_names(changes.overlooked)}.")
    listed = {file.path for file in changes.files} if changes.partly_staged else ()
    if unlisted := [path for path in changes.partly_staged if path not in listed]:
        remarks.append(f"A change is staged, but undone in the file: {_first_names(unlisted)}.")
    return remarks


def _first_names(paths: Sequence[str]) -> str:
    names = ", ".join(escape_name(path[:200]) for path in paths[:3])
    return f"{names} and more" if paths[3:] else names


async def diff_report(pane: Pane, scope: DiffScope, path: str | None, *, brief: bool) -> object:
    """The pane's changes as JSON. A `brief` one, for a model, is cut and has escaped names."""
    changes = await ChangeReader().read(await git_of(pane, log_in=not brief), scope)
    files, notes, tree = changes.files, checkout_remarks(changes), changes.tree
    if path and (path := posixpath.relpath(posixpath.join(tree.root, path), tree.root)) != ".":
        files = [
            file
            for file in files
            if f"{file.path}/".startswith(f"{path}/") or escape_name(file.path) == path
        ]
    if brief and len(files) > BRIEF_FILES:
        notes.append(f"{len(files) - BRIEF_FILES} more files are left out. Ask with `path`.")
        files = files[:BRIEF_FILES]
    return {
        "root": escape_name(tree.root) if brief else tree.root,
        "branch": tree.branch and escape_hidden(tree.branch),
        "base": changes.base_name and escape_hidden(changes.base_name),
        "notes": notes,
        "files": await asyncio.to_thread(_file_records, files, brief),
    }


def _file_records(files: list[ChangedFile], brief: bool) -> list[dict[str, object]]:
    records: list[dict[str, object]] = []
    name = escape_name if brief else str
    room = BRIEF_BYTES
    for file in files:
        patch, notes = file.patch, file_remarks(file)
        if brief and len(patch) > room:
            alone = len(files) == 1
            patch = patch[: patch.rfind(b"\n", 0, room) + 1] if alone else b""
            notes.append("The patch is cut here." if alone else "Ask for its patch with `path`.")
        room -= len(patch)
        lines = (escape_hidden(line.removesuffix("\n")) + "\n" for line in decoded_lines(patch))
        record: dict[str, object] = {
            "path": name(file.path),
            "status": file.status,
            "added": file.added,
            "removed": file.removed,
            "old_path": file.old_path and name(file.old_path),
            "content": file.content,
            "notes": notes,
            "patch": "".join(lines),
        }
        records.append(record)
    return records
