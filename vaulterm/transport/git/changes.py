"""What changed in a checkout. The list is read first, and then only the patches that are new."""

import asyncio
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.transport.errors import MachineError, MachineUnreachable
from vaulterm.transport.git.runner import (
    TREE_FIELDS,
    WRITE_SECONDS,
    Git,
    GitError,
    WorkingTree,
)
from vaulterm.transport.scripts import shell_join, to_bytes

DiffScope: TypeAlias = Literal["uncommitted", "branch"]
FileStatus: TypeAlias = Literal[
    "modified", "added", "untracked", "deleted", "renamed", "conflicted", "unchanged"
]
ContentKind: TypeAlias = Literal[
    "text", "binary", "huge", "unreadable", "submodule", "pending", "skipped"
]

MAX_FILES = 2000
MAX_FILE_BYTES = 4 << 20
MAX_TOTAL_BYTES = 32 << 20
_BATCH_BYTES = 1 << 20  # of files, so that the first patches show early on a slow link
_BATCH_NAME_BYTES = 8000  # quoted twice more, they must still fit in one SSH request
_EARLY_BYTES = 16 << 10
_MAX_WARNINGS = 3
_GIT_SAYS = "Git says: "
_LIST_CHANGED = 75  # the exit status of `commit_all`

_STATUSES: dict[str, FileStatus] = {"A": "added", "D": "deleted", "R": "renamed", "U": "conflicted"}
_STAMP = regex(r"//([0-9]{1,19}) ([^/]*)//\./((?:[^/]|/(?!/))*)\n")
_PARTLY_STAGED = regex("[MAT][MDT]")
_PART_END = regex(rb"\n=([0-9]+)(?=\n)")
_NEEDS_QUOTING = regex(rb'[^ -~]|["\\]')
_C_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True))


class ChangedFile(Struct, frozen=True):
    """One file against the base. Its names and patch are untrusted."""

    path: str
    status: FileStatus
    old_path: str | None = None
    content: ContentKind = "pending"
    size: int = 0
    stamp: str = ""  # its size, times and mode: the patch is read again when they change
    patch: bytes = b""
    added: int | None = None
    removed: int | None = None
    version: str = ""  # a hash of its patch, to which a tick is bound


class ChangeSet(NamedTuple):
    """A checkout's changes at one moment."""

    tree: WorkingTree
    scope: DiffScope
    base: str
    base_name: str | None  # the branch that the merge base is with
    files: list[ChangedFile]
    warnings: list[str]  # what the list lacks
    listing: bytes  # git.sh's own output, by which a commit checks that nothing changed since
    overlooked: Sequence[str] = ()  # the first files whose changes git is told not to see
    partly_staged: Sequence[str] = ()  # what is staged is neither the file nor its last commit


async def list_changes(git: Git, scope: DiffScope) -> ChangeSet:
    """The files that may have changed. Their patches are still to be read."""
    result = await git.call("list_changes", scope)
    words = result.text.split("\0")
    tree, rest = WorkingTree.parse(words), iter(words[TREE_FIELDS:])
    base, base_name, overlooked = (next(rest, "") for _ in range(3))
    staged, unstaged = _PathList(rest), _PathList(rest)
    if staged.failed or unstaged.failed or not base.isalnum():
        raise git.failure(result)
    files = _combine_statuses(staged.words, unstaged.words)
    for path in filter(None, rest):  # submodules with changes inside
        file = files.get(path) or ChangedFile(path, "modified")
        files[path] = replace(file, content="submodule", stamp=f"{file.stamp} dirty")
    git_warnings = filter(None, dict.fromkeys(result.stderr.decode(errors="replace").splitlines()))
    warnings = [_GIT_SAYS + clean(line) for line in git_warnings][:_MAX_WARNINGS]
    if not (staged.is_complete and unstaged.is_complete):
        warnings.append("More files changed than can be listed. These are only the first.")
    elif len(files) > MAX_FILES:
        warnings.append(f"{len(files) - MAX_FILES} more files changed, and are not listed.")
    stamps = staged.stamps | unstaged.stamps
    unreadable = staged.unreadable | unstaged.unreadable

    def with_stamp(file: ChangedFile) -> ChangedFile:
        size, times = stamps.get(file.path, (0, ""))
        stamp = f"{file.stamp} {size} {times}"
        if file.path in unreadable:
            file = replace(file, content="unreadable")
        elif size > MAX_FILE_BYTES:
            file = replace(file, content="huge")
        version = _digest(file.path, to_bytes(stamp))
        return replace(file, size=size, stamp=f"{base} {stamp}", version=version)

    tracked_first = sorted(files.values(), key=lambda file: file.status == "untracked")
    listed = sorted(map(with_stamp, tracked_first[:MAX_FILES]), key=lambda file: file.path)
    partly_staged = [word[3:] for word in unstaged.words if _PARTLY_STAGED.match(word)]
    changes = ChangeSet(tree, scope, base, base_name or None, listed, warnings, result.stdout)
    return changes._replace(overlooked=overlooked.splitlines(), partly_staged=partly_staged)


class _PathList:
    """Parses the paths and stamps that `describe_paths` in git.sh prints."""

    def __init__(self, output: Iterator[str]) -> None:
        self.words: list[str] = []
        self.stamps: dict[str, tuple[int, str]] = {}
        self.unreadable: set[str] = set()
        for word in iter(lambda: next(output, "end"), "end"):
            if word.startswith("w"):
                self.words.append(word[1:])
            elif word.startswith("u"):
                self.unreadable.add(word.removeprefix("u./"))
            else:
                self.stamps |= {path: (int(n), rest) for n, rest, path in _STAMP.findall(word)}
        last = self.words.pop() if self.words else "/"  # the exit status, or a word that was cut
        self.is_complete = last.startswith("/")
        self.failed = self.is_complete and last != "/0"


def _combine_statuses(staged: list[str], unstaged: list[str]) -> dict[str, ChangedFile]:
    """The files against the base, from the index against it and the files against the index."""
    files: dict[str, ChangedFile] = {}
    words = iter(staged)
    for header in words:
        status = _STATUSES.get(header.rpartition(" ")[2][:1], "modified")
        old = next(words, None) if status == "renamed" else None
        if path := next(words, None):
            files[path] = ChangedFile(path, status, old, stamp=header)
    for word in unstaged:
        code, path = word[:2], word[3:]
        before = files.get(path)
        if code == "??" and path.endswith("/"):  # a repository inside this one
            files[path[:-1]] = ChangedFile(path[:-1], "untracked", content="submodule")
        elif code == "??":
            files[path] = ChangedFile(path, "untracked")
        elif before and before.status == "conflicted":
            continue
        elif code.endswith("D"):
            gone = before.old_path if before and before.old_path else path
            files.pop(path, None)
            if not (before and before.status == "added"):
                files[gone] = ChangedFile(gone, "deleted")
        elif not (before or code.endswith(" ")):
            files[path] = ChangedFile(path, "modified")
    return files


def _digest(path: str, data: bytes) -> str:
    return hashlib.blake2s(to_bytes(path) + b"\0" + data, digest_size=8).hexdigest()


class ChangeReader:
    """Reads a checkout repeatedly, and keeps the patches of files that have not changed."""

    def __init__(self) -> None:
        self._root = ""
        self._known: dict[ChangedFile, ChangedFile] = {}  # each file as listed, and as read

    async def read(
        self, git: Git, scope: DiffScope, on_progress: Callable[[ChangeSet], object] | None = None
    ) -> ChangeSet:
        """Read the changes. `on_progress` gets partial results, for a page that is still empty."""
        wants_early = on_progress is not None and scope != "branch"
        listed, early = await asyncio.gather(
            list_changes(git, scope), _early_patches(git, wants_early)
        )
        earlier = self._known if listed.tree.root == self._root else {}
        self._root = listed.tree.root
        known = self._known = {file: earlier[file] for file in listed.files if file in earlier}
        wanted = [file for file in listed.files if file not in known and file.content == "pending"]
        # Early patches may be older than the files' stamps, so they are shown but not kept.
        previews = {
            file: _with_patch(file, early[_diff_header(file.path)])
            for file in wanted
            if _diff_header(file.path) in early and file.status in ("modified", "added", "deleted")
        }

        def read_so_far() -> ChangeSet:
            files = (known.get(file) or previews.get(file) or file for file in listed.files)
            changed = [file for file in files if file.status != "unchanged"]
            return listed._replace(files=_join_moves(changed))

        git = git._replace(folder=listed.tree.root)
        for batch in _split_into_batches(wanted):
            if on_progress:
                on_progress(read_so_far())
            room = MAX_TOTAL_BYTES - sum(len(file.patch) for file in known.values())
            known.update(zip(batch, await _read_batch(git, listed.base, batch, room), strict=True))
        return read_so_far()


def _join_moves(files: list[ChangedFile]) -> list[ChangedFile]:
    """Join a deleted file and an untracked one with the same contents, as `mv` leaves them."""
    deleted = {_blob_ids(file)[0]: file for file in files if file.status == "deleted"}
    moved: dict[str, ChangedFile | None] = {}
    for file in files if deleted else ():
        name = _blob_ids(file)[1] if file.status == "untracked" and file.size else b""
        if name and (old := deleted.pop(name, None)):
            fields = _diff_header(old.path, file.path), _c_quoted(old.path), _c_quoted(file.path)
            patch = b"%b\nrename from %b\nrename to %b\n" % fields
            renamed = replace(file, status="renamed", old_path=old.path)
            moved[old.path], moved[file.path] = None, _with_patch(renamed, patch)
    return [kept for file in files if (kept := moved.get(file.path, file))]


def _blob_ids(file: ChangedFile) -> tuple[bytes, ...]:
    """The old and the new id of the contents, from the patch's `index` line."""
    return file.patch[:8192].partition(b"\nindex ")[2].partition(b"\n")[0].partition(b"..")[::2]


def _split_into_batches(files: Sequence[ChangedFile]) -> Iterator[list[ChangedFile]]:
    batch: list[ChangedFile] = []
    size = names = 0
    for file in files:
        name_bytes = len(to_bytes(shell_join([file.path, file.old_path or ""]))) + 8
        if batch and (size + file.size > _BATCH_BYTES or names + name_bytes > _BATCH_NAME_BYTES):
            yield batch
            batch, size, names = [], 0, 0
        batch.append(file)
        size, names = size + file.size, names + name_bytes
    if batch:
        yield batch


async def _read_batch(
    git: Git, base: str, files: list[ChangedFile], room: int
) -> list[ChangedFile]:
    """Read these files' patches. An attribute that calls a text file binary must not hide it."""
    found = await _read_patches(git, base, files, room)
    if not (binary := [file.path for file in found if file.content == "binary"]):
        return found
    names = (await git.call("text_files", *binary)).text.split("\0")
    texts = [file for file in files if file.path in names]
    again = {file.path: file for file in await _read_patches(git, base, texts, room, as_text=True)}
    return [again.get(file.path, file) for file in found]


async def _read_patches(
    git: Git, base: str, files: list[ChangedFile], room: int, as_text: bool = False
) -> list[ChangedFile]:
    if room <= 0 or not files:
        return [replace(file, content="skipped") for file in files]
    # Renamed and untracked files each need a git command of their own.
    separate = [file for file in files if file.old_path or file.status == "untracked"]
    words = [base, str(MAX_FILE_BYTES)]
    for file in separate:
        words += ["moved", file.old_path, file.path] if file.old_path else ["new", file.path]
    words += ["tracked", *(file.path for file in files if file not in separate)]
    function = "text_patches" if as_text else "patches"
    result = await git.call(function, *words, check=False, max_bytes=MAX_TOTAL_BYTES)
    if result.status:
        raise git.failure(result)
    found = await asyncio.to_thread(_split_output, files, separate, result.stdout)
    if found is not None:
        return found
    if len(files) == 1:
        return [replace(files[0], content="unreadable" if result.ok else "huge")]
    # One file has made git give up. Halving finds it, and the others are still shown.
    half = len(files) // 2
    first = await _read_patches(git, base, files[:half], room, as_text)
    room -= sum(len(file.patch) for file in first)
    return first + await _read_patches(git, base, files[half:], room, as_text)


def _split_output(
    files: list[ChangedFile], separate: list[ChangedFile], output: bytes
) -> list[ChangedFile] | None:
    """Give each file its patch, or None if the output is cut. `separate` have a part each."""
    parts = _PART_END.split(b"\n" + output)
    if parts[1::2] != [b"0"] * (len(separate) + 1):
        return None
    patches = {
        file.path: part[1:] + b"\n" for file, part in zip(separate, parts[::2], strict=False)
    }
    by_header = _patches_by_header(parts[-3])
    return [
        _with_patch(file, patches.get(file.path) or by_header.get(_diff_header(file.path), b""))
        for file in files
    ]


def _patches_by_header(output: bytes) -> dict[bytes, bytes]:
    patches: dict[bytes, bytes] = {}
    for piece in output.split(b"\ndiff --git ")[1:]:
        header = b"diff --git " + piece.partition(b"\n")[0]
        # A file that became a link has two patches.
        patches[header] = patches.get(header, b"") + b"diff --git " + piece + b"\n"
    return patches


async def _early_patches(git: Git, wanted: bool) -> dict[bytes, bytes]:
    """The first uncommitted patches, asked for beside the list, which saves two round trips."""
    if not wanted:
        return {}
    words = "HEAD", str(MAX_FILE_BYTES), "tracked", "."
    try:
        result = await git._replace(log_in=False).call(
            "patches", *words, check=False, max_bytes=_EARLY_BYTES, seconds=2
        )
    except MachineError:
        return {}
    whole, _, _ = (b"\n" + result.stdout).rpartition(b"\n=0\n" if result.ok else b"\ndiff --git ")
    return _patches_by_header(whole)


def _diff_header(old: str, new: str | None = None) -> bytes:
    return b"diff --git %b %b" % (_c_quoted(f"a/{old}"), _c_quoted(f"b/{new or old}"))


def _c_quoted(name: str) -> bytes:
    """A name as git writes it in a patch."""

    def escape(byte: int) -> bytes:
        return b"\\%c" % _C_ESCAPES[byte] if byte in _C_ESCAPES else b"\\%03o" % byte

    text, count = _NEEDS_QUOTING.subn(lambda found: escape(found[0][0]), to_bytes(name))
    return b'"%b"' % text if count else text


def _with_patch(file: ChangedFile, patch: bytes) -> ChangedFile:
    if not patch.strip():
        if file.status in ("modified", "added", "deleted"):  # an edit that was undone by hand
            return replace(file, status="unchanged")
        return replace(file, content="text" if file.status == "conflicted" else "unreadable")
    if not patch.startswith(b"diff --git "):
        patch = _diff_header(file.path) + b"\n" + patch
    parts = (part.partition(b"\n@@") for part in patch.split(b"\ndiff --git "))
    heads, _, bodies = zip(*parts, strict=True)
    head = heads[0]
    file = replace(file, patch=patch, version=_digest(file.path, patch.partition(b"\n")[2]))
    if file.status == "modified" and len(heads) == 1 and b"\nnew file mode" in head:
        file = replace(file, status="added")  # by `git add -N`
    if b"\nBinary files " in head:
        return replace(file, content="binary")
    if b" 160000\n" in head and b"Subproject commit " in bodies[0]:
        return replace(file, content="submodule")
    added, removed = (sum(body.count(sign) for body in bodies) for sign in (b"\n+", b"\n-"))
    return replace(file, content="text", added=added, removed=removed)


def check_committable(changes: ChangeSet) -> None:
    if operation := changes.tree.operation:
        raise GitError(f"A {operation} is under way. Finish it in the pane.")
    if any(file.status == "conflicted" for file in changes.files):
        raise GitError("Some files have conflicts. Resolve them in the pane first.")
    if any(not warning.startswith(_GIT_SAYS) for warning in changes.warnings):
        raise GitError("Not every change is listed here, so commit them in the pane.")
    if not changes.files:
        raise GitError("There is nothing to commit.")


async def commit_all(git: Git, changes: ChangeSet, message: str) -> str:
    """Commit the uncommitted changes, if they are still `changes`. Returns the commit's id."""
    check_committable(changes)
    blob = b"blob %d\0%b" % (len(changes.listing), changes.listing)
    hashes = (hashlib.new(kind, blob).hexdigest() for kind in ("sha1", "sha256"))
    git = git._replace(folder=changes.tree.root)
    call = "commit_all", changes.scope, *hashes
    try:
        result = await git.call(*call, stdin=to_bytes(message), check=False, seconds=WRITE_SECONDS)
    except MachineUnreachable as error:
        raise GitError(f"{error} The commit may have been made: see `git log`.") from None
    if result.status == _LIST_CHANGED:
        raise GitError("The files have changed since you looked. Nothing was committed.")
    if not result.ok:
        raise GitError(f"Nothing was committed. {git.failure(result)}")
    return clean(result.text, 64)
