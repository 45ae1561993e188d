"""Text for messages: untrusted text made safe to show, and counts."""

from vaulterm.base.patterns import regex

_BREAKS = regex("[\t\n\v\f\r\x85\u2028\u2029]+")
# Controls, line separators, bidi marks and overrides, and surrogates, which cannot be encoded.
UNSAFE = regex("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SEQUENCES = regex(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))")
_LOOKAHEAD = 1024  # how far past the limit to look, since some of the text may be removed


def clean(text: str, limit: int = 200) -> str:
    """One line of at most `limit` characters, with no control or bidi-override character."""
    line = UNSAFE.sub("", _BREAKS.sub(" ", text[: limit + _LOOKAHEAD])).strip()
    return line if len(line) <= limit else (line[: limit - 1] + "…")[:limit]


def clean_lines(text: str) -> str:
    """Like `clean`, for text of any length, keeping its line breaks and its indentation."""
    return "\n".join(UNSAFE.sub("", line) for line in text.replace("\t", " ").split("\n"))


def without_sequences(text: str) -> str:
    """Remove escape sequences whole. `clean` would remove only their first character."""
    return _SEQUENCES.sub("", text)


def escaped(text: str, limit: int = 80) -> str:
    """Replace each unsafe character with its escape, for a message that has to show it."""
    visible = UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text[:limit])
    return f"{visible}…" if len(text) > limit else visible


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 pane", "2,000 panes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
