"""Make a program's text safe to show."""

import re

_BREAKS = re.compile("[\t\n\v\f\r\x85\u2028\u2029]+")
# Controls, bidi marks and overrides, and surrogates, which cannot be encoded.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SLACK = 1024  # how far past the limit to look, since some of the text may be removed


def clean(text: str, limit: int = 200) -> str:
    """One line of at most `limit` characters, with no control or bidi-override character."""
    line = _UNSAFE.sub("", _BREAKS.sub(" ", text[: limit + _SLACK])).strip()
    return line if len(line) <= limit else (line[: limit - 1] + "…")[:limit]
