"""What on a pane's screen may be a path.

Text alone cannot tell where one begins or ends, so this gives every likely candidate, best first.
The pane's machine then says which of them exist.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from vaulterm.base.patterns import regex
from vaulterm.base.text import UNSAFE
from vaulterm.base.width import text_width
from vaulterm.terminal.emulator import Emulator, Point
from vaulterm.terminal.rows.logical_lines import LogicalLines

MAX_LINES = 1000  # read from the newest back, or upwards from a click
MAX_CHARACTERS = 100_000  # of those lines, for the list
MAX_CANDIDATES = 5000
MAX_PATH = 1024
MAX_WORDS = 10  # of a path, between spaces, brackets and other punctuation
EDGE_COLUMNS = 2  # a program that breaks its own lines may leave a margin

_BREAK = "\0"  # stands for the line end and indent of a row that a program may have broken
_SEPARATORS = r"""\s\0'"`‘’“”«»()\[\]{}<>,;:=|!?*#─-╿、。「」：；，（）！？"""
_WORD = regex(rf"[^{_SEPARATORS}]+")
# What a path may begin with, or what may come before it, inside a word.
_PREFIX = regex(r"[ab]/|@|-[A-Za-z](?=[/.])|\.{3}|[^\w/.~]+")
_NEVER_INSIDE = regex(r"""[\n"`‘“”<>|*─-╿]|  |: |://|:\d""")
_LIKELY = regex(r"[^\W\d].*/|/.*[^\W\d]|\.[^\W\d]\w*$")
_NUMBER = r"(\d{1,9})(?!\d)"
_POSITION = regex(
    rf""":{_NUMBER}(?::{_NUMBER})?"""  # most compilers, and grep
    rf"""|\({_NUMBER}(?:, ?{_NUMBER})?\)"""  # tsc
    rf"""|:\[{_NUMBER},{_NUMBER}\]"""  # Maven
    rf"""|["']?[,:]? (?:on )?line {_NUMBER}(?:, col(?:umn)? {_NUMBER})?"""  # Python, Perl, sh
    rf"""|#L{_NUMBER}"""
)
_MAKE = regex(r"(?m)^\w*make(?:\[\d+\])?: (Entering|Leaving) directory [`'‘](.+)['’]$")
_AFTER_HOST = regex(r"^//[^/]*")


class FileLocation(NamedTuple):
    path: str
    line: int = 0  # 0 where none is given
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class PathCandidate(NamedTuple):
    """One way to read some of the text as a path."""

    location: FileLocation
    row: int = -1  # the line of the scrollback where it ends, if it was printed
    span: range = range(0)  # in the text that was read, with its line and column
    likely: bool = True  # it has a folder, a suffix or a line, unlike an ordinary word
    folder: str = ""  # where make said that it was working


def typed_candidates(text: str) -> list[PathCandidate]:
    """The candidates for a whole, typed path. A file's name may itself end like a line number."""
    candidates = [PathCandidate(FileLocation(text))]
    position = _POSITION.search(text)
    if position and position.start() and not text[position.end() :].strip(":"):
        candidates.append(PathCandidate(_location(text[: position.start()], position)))
    return candidates


def candidates_at(emulator: Emulator, point: Point) -> list[PathCandidate]:
    """The candidates that cover that cell, the longest first."""
    if not 0 <= point.line < emulator.line_count:
        return []
    below = MAX_PATH // emulator.size[0] + 2
    text = _ScreenText(emulator, point.line - MAX_LINES, point.line + below)
    index = text.lines.index_of(point)
    words = text.words(index - MAX_PATH, index + MAX_PATH)
    clicked = bisect_right(words, index, key=re.Match.start)
    nearby = words[max(0, clicked - 2 * MAX_WORDS) : clicked + MAX_WORDS]
    covering = (each for each in text.candidates(nearby, only_likely=False) if index in each.span)
    return sorted(covering, key=lambda each: -len(each.span))


def newest_candidates(emulator: Emulator) -> Iterator[PathCandidate]:
    """Candidates from the newest back, longest first. Another thread may iterate them."""
    stop = emulator.line_count
    text = _ScreenText(emulator, stop - MAX_LINES, stop)
    end = len(text.lines.text)
    candidates = text.candidates(text.words(end - MAX_CHARACTERS, end), only_likely=True)
    return islice(candidates, MAX_CANDIDATES)


class _ScreenText:
    """Some rows as one string, in which a path that was wrapped or broken is whole."""

    def __init__(self, emulator: Emulator, first: int, stop: int) -> None:
        self._first = first = max(first, 0)
        stop = min(stop, emulator.line_count)
        self.lines = LogicalLines(emulator, first, stop)
        self._starts = [self.lines.start_of(line) for line in range(first, stop + 1)]
        whole, full_width = self.lines.text, emulator.size[0] - EDGE_COLUMNS

        def mark_break(gap: re.Match[str]) -> str:
            row = whole[self._starts[bisect_right(self._starts, gap.start()) - 1] : gap.start()]
            return _BREAK * len(gap[0]) if text_width(row) >= full_width else gap[0]

        self._text = re.sub(r"(?<=\S) *\n *(?=\S)", mark_break, whole)
        self._make_folders = [(0, "")]
        entered = [""]
        for message in _MAKE.finditer(whole):
            entered = [*entered, message[2]] if message[1] == "Entering" else entered[:-1] or [""]
            self._make_folders.append((message.end(), entered[-1]))

    def words(self, start: int, stop: int) -> list[re.Match[str]]:
        return list(_WORD.finditer(self._text, max(start, 0), stop))

    def candidates(
        self, words: list[re.Match[str]], *, only_likely: bool
    ) -> Iterator[PathCandidate]:
        """Yield the possible paths in these words, from the last word back to the first."""
        text = self._text
        for number in reversed(range(len(words))):
            word = words[number]
            end = word.start() + len(word[0].rstrip(".…"))
            after = text[end : end + 80]
            position = _POSITION.match(after.replace(_BREAK, ""))
            if only_likely and not (position or _LIKELY.search(text[word.start() : end][-200:])):
                continue
            span_end = end
            if position:
                span_end += position.end() + after.count(_BREAK, 0, position.end())
            row = self._first + bisect_right(self._starts, end - 1) - 1
            folder = self._make_folders[bisect_right(self._make_folders, (end,)) - 1][1]
            for begin, path in self._paths(words[max(0, number - MAX_WORDS) : number + 1], end):
                likely = bool(position or _LIKELY.search(path[-200:]))
                span = range(begin, span_end)
                yield PathCandidate(_location(path, position), row, span, likely, folder)

    def _paths(self, words: list[re.Match[str]], end: int) -> Iterator[tuple[int, str]]:
        """The paths that end there and begin in one of these words, the longest first."""
        text = self._text
        for word in words:
            prefix, first = _PREFIX.match(word[0]), word.start()
            bracket = [first - 1] if text[first - 1 : first] in ("(", "[") else []
            for begin in (*bracket, first, *([first + prefix.end()] if prefix else [])):
                path = text[begin:end].replace(_BREAK, "")
                if not 0 < len(path) <= MAX_PATH or _NEVER_INSIDE.search(path):
                    continue
                if path.startswith("//") and text.endswith(":", 0, begin):
                    if not text.endswith("file:", 0, begin):
                        continue
                    path = unquote(_AFTER_HOST.sub("", path))
                balanced = path.count("(") == path.count(")") and path.count("[") == path.count("]")
                if path and balanced and not UNSAFE.search(path):
                    yield begin, path.replace("\\ ", " ")


def _location(path: str, position: re.Match[str] | None) -> FileLocation:
    numbers = filter(None, position.groups()) if position else ()
    return FileLocation(path, *map(int, numbers))
