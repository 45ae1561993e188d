"""What an agent's screen says outside a dialog: that it works, retries or has failed."""

import re
from collections.abc import Sequence

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.smart.programs.rules import AgentRule, Pattern, matches

MAX_ROWS = 3000  # from the bottom of a screen and its scrollback
MAX_COLUMNS = 500
LIVE_ROWS = 10  # rows with text, from the bottom, in which a sign of work counts
INPUT_ROWS = 12  # rows, from the bottom, in which the input box lies
ERROR_ROWS = 16  # rows above the input box in which an error begins

_BLANKED = str.maketrans("│┃║\xa0", "    ")
_NO_TEXT = regex(r"[\s─-▟]*")
_EDGE = regex(r"\s*[╭╰┌└]?[─━]{8}")
_KEY_HINT = regex(r"(?i)(\([^()]*)?\besc(ape)?[ /].*")
_DECORATION = regex(r"^[^\w\[({]+|(?<= )[⎢⎣┃│](?= )|[\s┃]+$")


def live_lines(lines: Sequence[str]) -> list[str]:
    """A screen down to its last text, without a scroll bar. Rows keep their numbers."""
    rows = [line[:MAX_COLUMNS].rstrip().rstrip(" █") for line in lines]
    while rows and not rows[-1]:
        rows.pop()
    return [""] * (len(rows) - MAX_ROWS) + rows[-MAX_ROWS:]


def screen_rows(lines: Sequence[str]) -> list[str]:
    """The `live_lines`, with the sides of any box blanked out."""
    return [row.translate(_BLANKED).rstrip() for row in live_lines(lines)]


def has_text(row: str) -> bool:
    return not _NO_TEXT.fullmatch(row)


def live_line(pattern: Pattern, rows: Sequence[str]) -> str | None:
    """The row near the bottom that matches. Further up it would be part of an old turn."""
    bottom = list(filter(has_text, rows))[-LIVE_ROWS:]
    return next((clean(row) for row in bottom if matches(pattern, row)), None)


def retry_note(rule: AgentRule, rows: Sequence[str]) -> str | None:
    line = live_line(rule.screen_retrying, rows)
    found = rule.screen_retrying.search(line) if rule.screen_retrying and line else None
    return _plain_words(_KEY_HINT.sub("", found[0])) if found else None


def input_row(rule: AgentRule, lines: Sequence[str]) -> int:
    """Where the conversation ends, and the input box with its hints begins."""
    rows = live_lines(lines)
    bottom = range(max(0, len(rows) - INPUT_ROWS), len(rows))
    anywhere = reversed(range(len(rows)))
    if (top := next((i for i in anywhere if matches(rule.input_top, rows[i])), None)) is not None:
        return top
    edges = [index for index in bottom if _EDGE.match(rows[index])]
    return edges[-2:][0] if edges else len(rows)


def find_failure(rule: AgentRule, lines: Sequence[str]) -> str | None:
    """The error that the conversation ends with."""
    if rule.screen_failed is None:
        return None
    rows = live_lines(lines[: input_row(rule, lines)])
    text = re.sub("\n{3,}", "\n\n", "\n".join(rows[-ERROR_ROWS:]))
    for found in reversed(list(rule.screen_failed.finditer(text))):
        if "\n\n" not in text[found.end() :]:
            return _plain_words(text[found.start() :])
    return None


def _plain_words(text: str) -> str:
    return clean(" ".join(_DECORATION.sub("", text).split()))
