"""A file's patch as numbered lines, and its text with nothing hidden."""

import io
import time
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct

from vaulterm.base.patterns import regex
from vaulterm.transport.git.changes import MAX_FILE_BYTES, MAX_TOTAL_BYTES, ChangedFile

MAX_LINES = 200_000  # of one file
_LINES_PER_PAUSE = 200
_NOT_PLAIN = regex(r"[^\t -~]")
# Python calls these printable, but they take no room or change how their neighbours look.
_INVISIBLE = regex(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0"
    "\U0001f1e6-\U0001f1ff\U0001f3fb-\U0001f3ff\U000e0100-\U000e01ef]"
)
_MODES = {"100644": "a plain file", "100755": "executable", "120000": "a symbolic link"}
_MODE_LINE = regex(rb"\n(new mode|new file mode) ([0-9]{6})\n")
_NO_DIFF = {
    "binary": "A binary file.",
    "huge": f"A huge file: over {MAX_FILE_BYTES >> 20} MB, so it is not shown.",
    "unreadable": "This file cannot be read.",
    "skipped": f"Not shown: the files before it fill the {MAX_TOTAL_BYTES >> 20} MB that are read.",
    "submodule": "A repository of its own. Review it from a pane inside it.",
    "pending": "Reading…",
}


class DiffLine(Struct, frozen=True, gc=False):
    """A patch's line. `sign` is +, -, a space, @ for a hunk's heading or a backslash for a note."""

    sign: str
    text: str
    old: int | None = None
    new: int | None = None


class ParsedPatch(NamedTuple):
    lines: list[DiffLine]
    partners: dict[int, int]  # a removed line and the added one that replaces it, both ways


def escape_character(character: str) -> str | None:
    """How to spell a character that would not be seen, or a byte that is not UTF-8."""
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    hidden = not character.isprintable() or _INVISIBLE.match(character)
    return ascii(character)[1:-1] if hidden else None


def escape_hidden(text: str) -> str:
    """One line, with an escape for each character that would not be seen. Tabs stay."""
    return _NOT_PLAIN.sub(lambda found: escape_character(found[0]) or found[0], text)


def escape_name(path: str) -> str:
    return escape_hidden(path).replace("\t", "\\t")


def decoded_lines(data: bytes) -> Iterator[str]:
    """Yield the lines as text. Run it in a thread: it sleeps at times, to release the GIL."""
    for number, line in enumerate(io.BytesIO(data), 1):
        if number % _LINES_PER_PAUSE == 0:
            time.sleep(0.0001)
        yield line.decode(errors="surrogateescape")


def file_remarks(file: ChangedFile) -> list[str]:
    """Sentences on what the file's lines do not show, such as a rename or a new mode."""
    remarks = [f"Renamed from {escape_name(file.old_path)}."] if file.old_path else []
    if found := _MODE_LINE.search(file.patch[:16384].partition(b"\n@@")[0] + b"\n"):
        mode = found[2].decode()
        if mode in _MODES and (found[1] == b"new mode" or mode != "100644"):
            remarks.append(f"It is now {_MODES[mode]}.")
    elif b"\nnew file mode " in file.patch:
        remarks.append("It was replaced by another kind of file.")
    if file.status == "conflicted":
        remarks.append("It has conflicts.")
    if file.content == "binary" and not file.size:
        remarks.append(f"It was binary, or over {MAX_FILE_BYTES >> 20} MB.")
    elif file.content == "submodule" and not file.patch and file.status != "untracked":
        remarks.append("A submodule with uncommitted changes. Review it from a pane inside it.")
    elif file.content != "text":
        remarks.append(_NO_DIFF[file.content])
    elif not (remarks or file.added or file.removed):
        remarks.append("It has no changes." if file.status == "unchanged" else "An empty file.")
    return remarks


def parse_patch(file: ChangedFile) -> ParsedPatch:
    """Parse a patch into its remarks, then its hunks. Slow if long, so run it in a thread."""
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    lines = [DiffLine("\\", remark) for remark in file_remarks(file)]
    if file.patch.count(b"\n") > MAX_LINES:
        lines.append(DiffLine("\\", f"A huge diff: over {MAX_LINES:,} lines, so it is not shown."))
        return ParsedPatch(lines, {})
    # The parser gets hunks alone, since it stumbles over some file names.
    parts = (part.partition(b"\n@@") for part in file.patch.split(b"\ndiff --git "))
    hunks = b"\n".join(b"@@" + rest for _, found, rest in parts if found)
    try:
        parsed = PatchSet(decoded_lines(b"--- a\n+++ b\n" + hunks))
    except UnidiffParseError:
        return ParsedPatch([*lines, DiffLine("\\", "Git's diff of it could not be read.")], {})
    for hunk in parsed[0]:
        lines.append(DiffLine("@", hunk.section_header))
        for line in hunk:
            if len(lines) % (5 * _LINES_PER_PAUSE) == 0:
                time.sleep(0.0001)
            sign, text = line.line_type, line.value.removesuffix("\n")
            if sign == "\\":
                lines.append(DiffLine(sign, "No newline at the end of the file."))
            else:
                lines.append(DiffLine(sign, text, line.source_line_no, line.target_line_no))
    return ParsedPatch(lines, _pair_changed_lines(lines))


def _pair_changed_lines(lines: list[DiffLine]) -> dict[int, int]:
    partners: dict[int, int] = {}
    removed: list[int] = []
    for sign, run in groupby(range(len(lines)), lambda index: lines[index].sign):
        if sign == "+":
            for old, new in zip(removed, run, strict=False):
                partners[old], partners[new] = new, old
        if sign != "\\":  # a note may stand between the two
            removed = list(run) if sign == "-" else []
    return partners
