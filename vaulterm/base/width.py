"""Characters and the cells that they take. A cell holds one grapheme cluster.

wcwidth is slow to import, so it is imported only for text that needs it.
"""

from collections.abc import Iterable

from vaulterm.base.patterns import regex

# Characters that are one cluster of one cell each: Latin, punctuation, arrows, lines, shapes.
_NARROW = regex(
    r"[ -~\xa0-\xac\xae-\u02ff\u2010-\u2027\u2030-\u205e\u2190-\u2319\u2500-\u25fc\u2713-\u2718"
    r"\u276e\u276f\u2800-\u28ff]*"
)


def text_width(text: str) -> int:
    """The cells that text without sequences takes."""
    if text.isascii() or _NARROW.fullmatch(text):
        return len(text)
    import wcwidth

    width = wcwidth.wcswidth(text)
    # wcswidth gives up at a control character, and skips whatever follows a joiner.
    if width < 0 or "\u200d" in text:
        return sum(max(0, wcwidth.wcswidth(cluster)) for cluster in iter_graphemes(text))
    return width


def iter_graphemes(text: str) -> Iterable[str]:
    if _NARROW.fullmatch(text):
        return text
    import wcwidth

    return wcwidth.iter_graphemes(text)


def index_at(text: str, column: int) -> int:
    """How many characters lie before a column. Each cell past the end of the text counts as one."""
    if text.isascii():
        return column
    index = 0
    for cluster in iter_graphemes(text):
        if column <= 0:
            break
        index += len(cluster)
        column -= text_width(cluster)
    return index + max(column, 0)
