"""Plain text for the screen: made printable, shortened to a width, and figures in words."""

import re

from vaulterm.base.text import clean_lines
from vaulterm.base.width import text_width
from vaulterm.terminal.rows.cells import clip, plain

# Terminals disagree on the width of what these join or modify, which would shift the chrome.
_EMOJI_MODIFIERS = re.compile("[\u200d\ufe0e\ufe0f\U0001f3fb-\U0001f3ff\U0001f1e6-\U0001f1ff]")
MAX_TEXT_LENGTH = 2000


def printable(text: str) -> str:
    """Any text, as one line that can be printed and measured."""
    if text.isascii() and text.isprintable():
        return text
    body = _EMOJI_MODIFIERS.sub("", text)
    return body if body.isprintable() else clean_lines(body[:MAX_TEXT_LENGTH].replace("\n", " "))


def crop(text: str, width: int) -> str:
    if text.isascii():
        return text[: max(0, width)]
    return plain(clip(text, 0, max(0, width)))


def shorten(text: str, width: int) -> str:
    text = printable(text)
    if text_width(text) <= width:
        return text
    return crop(text, width - 1) + "…" if width > 0 else ""


def shorten_middle(text: str, width: int) -> str:
    """Shorten text in the middle, since names that are alike tend to differ at their ends."""
    text = printable(text)
    if (whole := text_width(text)) <= width or width < 4:
        return shorten(text, width)
    head = (width - 1) // 3
    return f"{crop(text, head)}…{plain(clip(text, whole - (width - 1 - head), whole))}"


def pad_column(text: str, width: int) -> str:
    """Text padded or shortened to exactly that width, with a gap after it."""
    text = shorten(text, width - 2)
    return text + " " * (width - text_width(text))


def short_folder(path: str, width: int = MAX_TEXT_LENGTH) -> str:
    """A path's last two parts, or as much of the last one as fits."""
    parts = path.strip("/").split("/")
    forms = (path if len(parts) <= n else "…/" + "/".join(parts[-n:]) for n in (2, 1))
    fitting = (form for form in forms if text_width(form) <= width)
    return next(fitting, shorten_middle(parts[-1], width))


def checkbox(ticked: bool | None) -> str:
    return {True: "[✓] ", False: "[ ] ", None: ""}[ticked]


def size_text(count: float) -> str:
    units = ["B", "KB", "MB", "GB", "TB"]
    while count >= 1000 and len(units) > 1:
        count, units = count / 1000, units[1:]
    decimals = 1 if count < 10 and units[0] != "B" else 0
    return f"{count:.{decimals}f} {units[0]}"


def age_text(seconds: float) -> str:
    if seconds < 60:
        return f"{max(0, int(seconds))}s"
    return f"{int(seconds // 60)}m" if seconds < 3600 else f"{int(seconds // 3600)}h"
