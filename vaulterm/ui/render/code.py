"""A patch's lines as spans: syntax colours, changed words and visible escapes."""

import posixpath
import re
from bisect import bisect_right
from difflib import SequenceMatcher
from functools import cache, lru_cache
from itertools import accumulate, groupby
from typing import Any, NamedTuple, TypeAlias

from vaulterm.base.width import text_width
from vaulterm.features.review.patches import DiffLine, escape_character, parse_patch
from vaulterm.transport.git.changes import ChangedFile
from vaulterm.ui.render.spans import Line, Span

MAX_COLOURED_LENGTH = 500  # characters of a line
MAX_SHOWN_LENGTH = 20_000
MIN_BLOCK, MAX_BLOCK = 1500, 6000  # characters that are coloured together
TAB_COLUMNS = 4
TOKEN_STYLES = {
    "Comment": "dim",
    "Comment.Preproc": "purple",
    "Generic.Heading": "blue",
    "Generic.Subheading": "blue",
    "Keyword": "purple",
    "Keyword.Type": "cyan",
    "Literal.Number": "orange",
    "Literal.String": "yellow",
    "Name.Attribute": "cyan",
    "Name.Builtin": "cyan",
    "Name.Class": "blue",
    "Name.Decorator": "orange",
    "Name.Function": "blue",
    "Name.Tag": "blue",
    "Operator.Word": "purple",
}
_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
Styles: TypeAlias = list[str]  # one for each character
_latest_lexers: dict[str, Any] = {}  # by suffix; used until a file's own has been looked up


@cache
def _token_style(token: Any) -> str:
    return TOKEN_STYLES.get(".".join(token)) or (_token_style(token.parent) if token else "")


@lru_cache(256)
def _lexer_for(name: str) -> Any:
    from pygments.lexers import find_lexer_class_for_filename  # type: ignore[import-untyped]

    kind = find_lexer_class_for_filename(name)
    return kind() if kind else None


def coloured_code(text: str, language: str) -> list[Line]:
    """Syntax-colour a block of code. Slow for a new language, so run it in a thread."""
    lexer = _lexer_named(language) if len(text) <= MAX_BLOCK else None
    if not lexer:
        return [[Span(line)] for line in text.split("\n")]
    lines: list[Line] = [[]]
    for _, token, value in lexer.get_tokens_unprocessed(text + "\n"):
        first, *rest = (Span(part, _token_style(token)) for part in value.split("\n"))
        lines[-1].append(first)
        lines += [[each] for each in rest]
    return lines[: text.count("\n") + 1]


@lru_cache(256)
def _lexer_named(language: str) -> Any:
    from pygments.lexers import find_lexer_class_by_name

    try:
        return find_lexer_class_by_name(language)()
    except ValueError:
        return None


def changed_words(text: str, other: str) -> list[range]:
    """The parts of a line that the other lacks. Empty if the two have little in common."""
    if max(len(text), len(other)) > MAX_COLOURED_LENGTH:
        return []
    words = _WORD.findall(text)
    changes = SequenceMatcher(None, words, _WORD.findall(other)).get_opcodes()
    starts = list(accumulate(map(len, words), initial=0))
    parts = [range(starts[a], starts[b]) for tag, a, b, _, _ in changes if tag != "equal"]
    return parts if sum(map(len, parts)) <= 0.7 * len(text.strip()) else []


class PatchSide(NamedTuple):
    """A patch's lines of the old or the new file, by their line numbers there."""

    indexes: dict[int, int]
    texts: dict[int, str]


class ColouredPatch:
    """Colours a block of lines when one of them is first shown, so that length costs nothing."""

    def __init__(self, file: ChangedFile) -> None:
        self.file = file
        self.lines, self.partners = parse_patch(file)
        lines = self.lines
        self.hunks = [index for index, line in enumerate(lines) if line.sign == "@"]
        # Side by side, an added line shares the row of the line that it replaces.
        self.paired_rows = [n for n in range(len(lines)) if self.partners.get(n, n) >= n]
        old = {line.old: n for n, line in enumerate(lines) if line.old}
        new = {line.new: n for n, line in enumerate(lines) if line.new}
        self.old = PatchSide(old, {number: lines[n].text for number, n in old.items()})
        self.new = PatchSide(new, {number: lines[n].text for number, n in new.items()})
        self.digits = max(2, len(str(max([0, *old, *new]))))
        self.has_lexer = not self.hunks
        self._suffix = posixpath.splitext(file.path)[1]
        self._lexer = _latest_lexers.get(self._suffix)
        self._block_starts = _block_starts(lines)
        self._block_styles = lru_cache(8)(self._colour_block)

    def load_lexer(self) -> None:
        """Load the file's lexer. Slow for a new language, so run it in a thread."""
        self._lexer = _lexer_for(posixpath.basename(self.file.path))
        if self._lexer and self._suffix:
            _latest_lexers[self._suffix] = self._lexer
        self.has_lexer = True

    def spans(self, index: int, style: str, word_style: str) -> Line:
        line = self.lines[index]
        text = line.text[:MAX_SHOWN_LENGTH]
        block = self._block_styles(bisect_right(self._block_starts, index) - 1, self._lexer)
        styles = [*block.get(index, ()), *[""] * len(text)][: len(text)]
        if index in self.partners:
            for part in changed_words(text, self.lines[self.partners[index]].text):
                styles[part.start : part.stop] = [f"{styles[n]} {word_style}" for n in part]
        cells = list(text) if text.isascii() and text.isprintable() else _with_escapes(text, styles)
        runs = groupby(zip(styles, cells, strict=True), lambda pair: pair[0])
        spans = [Span("".join(cell for _, cell in run), f"{style} {tint}") for tint, run in runs]
        if cut := len(line.text) - len(text):
            spans.append(Span(f" and {cut:,} more characters ", "on-orange"))
        return spans

    def _colour_block(self, number: int, lexer: Any) -> dict[int, Styles]:
        start, end = self._block_starts[number : number + 2]
        block = [n for n in range(start, end) if len(self.lines[n].text) <= MAX_COLOURED_LENGTH]
        found: dict[int, Styles] = {}
        for signs in ("- ", "+ "):
            side = [n for n in block if self.lines[n].sign in signs]
            if not lexer or (signs == "- " and all(self.lines[n].new for n in side)):
                continue
            text = "".join(self.lines[n].text + "\n" for n in side)
            styles: Styles = []
            for _, token, value in lexer.get_tokens_unprocessed(text):
                styles += [_token_style(token)] * len(value)
            at = 0
            for n in side:
                stop = at + len(self.lines[n].text) + 1
                found[n], at = styles[at:stop], stop
        return found


def _block_starts(lines: list[DiffLine]) -> list[int]:
    """Start a block at each hunk, and in a long one where a string or comment is unlikely."""
    starts, size = [0], 0
    for index, line in enumerate(lines):
        at_top_level = size > MIN_BLOCK and line.text[:1].strip() and not lines[index - 1].text
        if line.sign == "@" or at_top_level or size > MAX_BLOCK:
            starts.append(index)
            size = 0
        size += len(line.text) + 10
    return [*starts, len(lines)]


def _with_escapes(text: str, styles: Styles) -> list[str]:
    """What to show for each character. An escape gets a style of its own."""
    cells, column = [], 0
    for index, character in enumerate(text):
        if character == "\t":
            character = " " * (TAB_COLUMNS - column % TAB_COLUMNS)
        elif escape := escape_character(character):
            line_end = character == "\r" and index == len(text) - 1
            character, styles[index] = escape, f"{styles[index]} dim" if line_end else "on-orange"
        cells.append(character)
        column += text_width(character)
    return cells
