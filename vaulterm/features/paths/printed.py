"""What on a pane's screen may be a path.

Text alone cannot tell where one begins or ends, so this gives every likely reading, best first.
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
from vaulterm.terminal.emulator import Emulator, Point
from vaulterm.terminal.rows.cells import text_width
from vaulterm.terminal.rows.logical_lines import LogicalLines

MAX_LINES = 1000  # read from the newest back, or upwards from a click
MAX_CHARACTERS = 100_000  # of those lines, for the list
MAX_READINGS = 5000
MAX_PATH = 1024
MOST_PARTS = 10  # of a path, between spaces, brackets and other punctuation
EDGE_COLUMNS = 2  # a program that breaks its own lines may leave a margin

_BREAK = "\0"  # stands for the line end and indent of a row that a program may have broken
_APART = r"""\s\0'"`‘’“”«»()\[\]{}<>,;:=|!?*#─-╿、。「」：；，（）！？"""
_WORD = regex(rf"[^{_APART}]+")
# What a path may begin with, or what may come before it, inside a word.
_LEAD = regex(r"[ab]/|@|-[A-Za-z](?=[/.])|\.{3}|[^\w/.~]+")
_NEVER_INSIDE = regex(r"""[\n"`‘“”<>|*─-╿]|  |: |://|:\d""")
_LIKELY = regex(r"[^\W\d].*/|/.*[^\W\d]|\.[^\W\d]\w*$")
_NUMBER = r"(\d{1,9})(?!\d)"
_PLACE = regex(
    rf""":{_NUMBER}(?::{_NUMBER})?"""  # most compilers, and grep
    rf"""|\({_NUMBER}(?:, ?{_NUMBER})?\)"""  # tsc
    rf"""|:\[{_NUMBER},{_NUMBER}\]"""  # Maven
    rf"""|["']?[,:]? (?:on )?line {_NUMBER}(?:, col(?:umn)? {_NUMBER})?"""  # Python, Perl, sh
    rf"""|#L{_NUMBER}"""
)
_MAKE = regex(r"(?m)^\w*make(?:\[\d+\])?: (Entering|Leaving) directory [`'‘](.+)['’]$")
_AFTER_HOST = regex(r"^//[^/]*")


class Location(NamedTuple):
    path: str
    line: int = 0  # 0 where none is given
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class Reading(NamedTuple):
    """One way to read some of the text as a path."""

    location: Location
    row: int = 0  # the line of the scrollback where it ends
    span: range = range(0)  # in the text that was read, with its line and column
    likely: bool = True  # it has a folder, a suffix or a line, unlike an ordinary word
    folder: str = ""  # where make said that it was working


def typed_readings(text: str) -> list[Reading]:
    """A path that was given whole. A file's name may itself end like a line number."""
    readings = [Reading(Location(text))]
    if (place := _PLACE.search(text)) and place.start() and not text[place.end() :].strip(":"):
        readings.append(Reading(_location(text[: place.start()], place)))
    return readings


def readings_at(emulator: Emulator, point: Point) -> list[Reading]:
    if not 0 <= point.line < emulator.history_size + emulator.size[1]:
        return []
    below = MAX_PATH // emulator.size[0] + 2
    text = _Text(emulator, point.line - MAX_LINES, point.line + below)
    index = text.lines.index_of(point)
    words = text.words(index - MAX_PATH, index + MAX_PATH)
    at = bisect_right(words, index, key=re.Match.start)
    near = text.readings(words[max(0, at - 2 * MOST_PARTS) : at + MOST_PARTS], only_likely=False)
    return sorted((each for each in near if index in each.span), key=lambda each: -len(each.span))


def newest_readings(emulator: Emulator) -> Iterator[Reading]:
    """Of those that overlap, the longest comes first. They may be taken in another thread."""
    stop = emulator.history_size + emulator.size[1]
    text = _Text(emulator, stop - MAX_LINES, stop)
    end = len(text.lines.text)
    readings = text.readings(text.words(end - MAX_CHARACTERS, end), only_likely=True)
    return islice(readings, MAX_READINGS)


class _Text:
    """Some rows as one string, in which a path that was wrapped or broken is whole."""

    def __init__(self, emulator: Emulator, first: int, stop: int) -> None:
        self._first = first = max(first, 0)
        stop = min(stop, emulator.history_size + emulator.size[1])
        self.lines = LogicalLines(emulator, first, stop)
        self._starts = [self.lines.start_of(line) for line in range(first, stop + 1)]
        whole, widest = self.lines.text, emulator.size[0] - EDGE_COLUMNS

        def joined(gap: re.Match[str]) -> str:
            row = whole[self._starts[bisect_right(self._starts, gap.start()) - 1] : gap.start()]
            return _BREAK * len(gap[0]) if text_width(row) >= widest else gap[0]

        self._text = re.sub(r"(?<=\S) *\n *(?=\S)", joined, whole)
        self._make_folders = [(0, "")]
        entered = [""]
        for said in _MAKE.finditer(whole):
            entered = [*entered, said[2]] if said[1] == "Entering" else entered[:-1] or [""]
            self._make_folders.append((said.end(), entered[-1]))

    def words(self, start: int, stop: int) -> list[re.Match[str]]:
        return list(_WORD.finditer(self._text, max(start, 0), stop))

    def readings(self, words: list[re.Match[str]], *, only_likely: bool) -> Iterator[Reading]:
        """From the last word back to the first."""
        text = self._text
        for number in reversed(range(len(words))):
            word = words[number]
            end = word.start() + len(word[0].rstrip(".…"))
            after = text[end : end + 80]
            place = _PLACE.match(after.replace(_BREAK, ""))
            if only_likely and not (place or _LIKELY.search(text[word.start() : end][-200:])):
                continue
            past = end + (place.end() + after.count(_BREAK, 0, place.end()) if place else 0)
            row = self._first + bisect_right(self._starts, end - 1) - 1
            folder = self._make_folders[bisect_right(self._make_folders, (end,)) - 1][1]
            for begin, path in self._paths(words[max(0, number - MOST_PARTS) : number + 1], end):
                likely = bool(place or _LIKELY.search(path[-200:]))
                yield Reading(_location(path, place), row, range(begin, past), likely, folder)

    def _paths(self, words: list[re.Match[str]], end: int) -> Iterator[tuple[int, str]]:
        """The paths that end there and begin in one of these words, the longest first."""
        text = self._text
        for word in words:
            lead, first = _LEAD.match(word[0]), word.start()
            bracket = [first - 1] if text[first - 1 : first] in ("(", "[") else []
            for begin in (*bracket, first, *([first + lead.end()] if lead else [])):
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


def _location(path: str, place: re.Match[str] | None) -> Location:
    return Location(path, *(int(number) for number in place.groups() if number) if place else ())
