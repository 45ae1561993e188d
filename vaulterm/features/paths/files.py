"""Finding printed paths on a machine, and reading a file there for the viewer."""

import posixpath
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from vaulterm.base.text import clean, escaped
from vaulterm.features.paths.feature import EarlierFolder
from vaulterm.features.paths.printed import FileLocation, PathCandidate
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.scripts import script_argv, to_bytes
from vaulterm.workspace.errors import CommandError

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")
FIND_SECONDS = 15.0
READ_SECONDS = 300.0

ViewableKind: TypeAlias = Literal["picture", "markdown"]


class FoundPath(NamedTuple):
    candidate: PathCandidate
    location: FileLocation  # with the full path
    kind: str  # "folder", "binary", or else it is text


def viewable_as(path: str) -> ViewableKind | None:
    """What the viewer would show this file as."""
    if path.lower().endswith(PICTURE_SUFFIXES):
        return "picture"
    return "markdown" if path.lower().endswith(MARKDOWN_SUFFIXES) else None


async def find_all(
    machine: Machine,
    candidates: Sequence[PathCandidate],
    folder: str | None,
    earlier_folders: Sequence[EarlierFolder],
    *,
    only_first: bool,
) -> list[FoundPath]:
    """The candidates that exist, in their order. Of two that overlap, only the first is given."""

    def paths_to_try(candidate: PathCandidate) -> list[str]:
        path = candidate.location.path
        if "\n" in path:  # the script reads one path a line
            return []
        if path.startswith(("/", "~/")):
            return [path]
        earlier = [each for each in earlier_folders if 0 <= candidate.row <= each.last_line]
        doubtful = [
            each.folder
            for each in earlier_folders
            if 0 < candidate.row - each.last_line <= each.doubtful_lines
        ]
        likely = [candidate.folder, earlier[0].folder if earlier else ""]
        return [*_inside(likely, path), path, *_inside(doubtful, path)]

    attempts = [paths_to_try(each) for each in candidates]
    paths = list(dict.fromkeys(path for each in attempts for path in each))
    result = await machine.run(
        script_argv("find-paths.sh", folder or "", "first" if only_first else "all"),
        stdin=to_bytes("".join(f"{path}\n" for path in paths)),
        seconds=FIND_SECONDS,
    )
    fields = result.text.split("\0")
    answers = {
        asked: (kind, full)
        for asked, kind, full in zip(fields[::3], fields[1::3], fields[2::3], strict=False)
        if full.startswith("/")
    }
    found: list[FoundPath] = []
    for candidate, tried in zip(candidates, attempts, strict=True):
        answer = next((answers[path] for path in tried if path in answers), None)
        overlaps = found and candidate.span.stop > found[-1].candidate.span.start
        if answer and not overlaps:
            kind, full = answer
            found.append(FoundPath(candidate, candidate.location._replace(path=full), kind))
    return found


def _inside(folders: list[str], path: str) -> list[str]:
    return [f"{folder}/{path}" for folder in folders if folder and "\n" not in folder]


async def read_file(machine: Machine, path: str, limit: int, *, whole: bool = False) -> bytes:
    """Read at most `limit` + 1 bytes. A device or a pipe is refused, since it may never end.

    With `whole`, a file over the limit is refused before any of it crosses the link.
    """
    script = '[ -e "$1" ] || exit 3; [ -f "$1" ] || exit 4; [ -r "$1" ] || exit 5; '
    if whole:
        script += f'[ $(head -c {limit + 1} <"$1" | wc -c) -le {limit} ] || exit 6; '
    argv = ["sh", "-c", script + 'exec cat <"$1"', "sh", path]
    result = await machine.run(argv, max_bytes=limit + 1, seconds=READ_SECONDS)
    if result.status:
        reasons = {
            3: "there is no such file",
            4: "it is not a file",
            5: "permission denied",
            6: f"it is over the limit of {limit >> 20} MB",
        }
        reason = reasons.get(result.status) or clean(result.stderr.decode(errors="replace"))
        raise CommandError(f"Could not read {escaped(posixpath.basename(path))}: {reason}.")
    return result.stdout
