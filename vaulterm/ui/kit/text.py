"""Styled, clickable lines of text, and fitting them to a width."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from vaulterm.base.text import clean_lines
from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import clip, plain, split_row, text_width

Click: TypeAlias = Callable[[], object]

# Terminals disagree on the width of what these join or modify, which would shift the chrome.
_EMOJI_GLUE = re.compile("[\u200d\ufe0e\ufe0f\U0001f3fb-\U0001f3ff\U0001f1e6-\U0001f1ff]")
LONGEST_TEXT = 2000
LONGEST_WRAPPED = 20_000


class Span(NamedTuple):
    text: str
    style: str = ""
    click: Click | None = None


Line: TypeAlias = list[Span]


def safe(text: str) -> str:
    """Any text, as one line that can be printed and measured."""
    if text.isascii() and text.isprintable():
        return text
    body = _EMOJI_GLUE.sub("", text)
    return body if body.isprintable() else clean_lines(body[:LONGEST_TEXT].replace("\n", " "))


def width_of(line: Iterable[Span]) -> int:
    texts = [span.text for span in line]
    if (whole := "".join(texts)).isascii() and whole.isprintable():
        return len(whole)
    return sum(map(text_width, map(safe, texts)))


def crop(text: str, width: int) -> str:
    if text.isascii():
        return text[: max(0, width)]
    return plain(clip(text, 0, max(0, width)))


def shorten(text: str, width: int) -> str:
    text = safe(text)
    return text if text_width(text) <= width else crop(text, width - 1) + "…" * (width > 0)


def elide(text: str, width: int) -> str:
    """Shortened in the middle, since names that are alike tend to differ at their ends."""
    text = safe(text)
    if (whole := text_width(text)) <= width or width < 4:
        return shorten(text, width)
    head = (width - 1) // 3
    return f"{crop(text, head)}…{plain(clip(text, whole - (width - 1 - head), whole))}"


def spans_of(row: Row) -> Line:
    """A pane's row in its own colours, on the terminal's own ground."""
    line, pen = [], "0"
    for index, part in enumerate(split_row(row)):
        if index % 2 == 0:
            line += [Span(part, f"sgr:{pen}")] if part else []
        elif part.endswith("m"):
            codes = part[2:-1] or "0"
            pen = codes if codes.partition(";")[0] == "0" else f"{pen};{codes}"
    return line


def column(text: str, width: int) -> str:
    """Exactly that wide, with a gap after the text."""
    text = shorten(text, width - 2)
    return text + " " * (width - text_width(text))


def fit(line: Sequence[Span], width: int, style: str = "", click: Click | None = None) -> Line:
    """Exactly that wide, on top of `style`, and with `click` wherever it has none of its own."""
    if not (style or click):  # most lines only need padding, and keep their spans
        whole = "".join([span.text for span in line])
        if whole.isascii() and whole.isprintable() and (room := width - len(whole)) >= 0:
            return [*line, Span(" " * room)] if room else [*line]
    spans = [(safe(text), own_style, own_click) for text, own_style, own_click in line if text]
    widths = [text_width(span[0]) for span in spans]
    cut, fitted, room = sum(widths) > width, [], max(0, width)
    for (text, own_style, own_click), cells in zip(spans, widths, strict=True):
        if last := cut and cells >= room:
            text = crop(text, room - 1) + ("…" if text.strip() else " ") * (room > 0)
            cells = text_width(text)
        fitted.append(
            Span(text, f"{style} {own_style}" if style else own_style, own_click or click)
        )
        room -= cells
        if last:
            break
    return [*fitted, Span(" " * room, style, click)] if room else fitted


def spread(left: Line, right: Line, width: int) -> Line:
    """One at each end. The left one gives way."""
    return fit(left, width - width_of(right)) + right


def wrap(text: str, width: int, style: str = "") -> list[Line]:
    lines = []
    for paragraph in text[:LONGEST_WRAPPED].splitlines():
        paragraph = safe(paragraph)
        room = width * len(paragraph) // max(1, text_width(paragraph))
        lines += textwrap.wrap(paragraph, max(1, room), break_on_hyphens=False) or [""]
    return [[Span(line, style)] for line in lines]


def joined(parts: Iterable[Span], separator: str = " · ") -> Line:
    line: Line = []
    for part in parts:
        if part.text:
            line += [Span(separator, "dim"), part] if line else [part]
    return line


def button(label: str, click: Click, style: str = "button") -> Span:
    return Span(f" {label} ", style, click)


def positions(line: Line) -> Iterator[tuple[int, int, Span]]:
    x = 0
    for span in line:
        start, x = x, x + text_width(span.text)
        yield start, x, span


def click_at(line: Line, x: int) -> Click | None:
    return next((span.click for start, stop, span in positions(line) if start <= x < stop), None)


def boxed(title: Line, body: Iterable[Line], width: int, border: str = "line") -> list[Line]:
    """A rounded frame, `width` wide in all, with a space inside each side."""
    inner = max(0, width - 4)
    heading = [Span(" "), *fit(title, min(width_of(title), inner - 2)), Span(" ")] if title else []
    rule = "─" * (width - 3 - width_of(heading))
    return [
        [Span("╭─", border), *heading, Span(f"{rule}╮", border)],
        *([Span("│ ", border), *fit(line, inner), Span(" │", border)] for line in body),
        [Span(f"╰{'─' * (width - 2)}╯", border)],
    ]


def progress_bar(share: float, width: int, style: str) -> Line:
    done = round(width * min(1.0, max(0.0, share)))
    return [Span("━" * done, style), Span("─" * (width - done), "line")]


def short_folder(path: str, width: int = LONGEST_TEXT) -> str:
    """Its last two parts, or as much of the last one as fits."""
    parts = path.strip("/").split("/")
    forms = (path if len(parts) <= n else "…/" + "/".join(parts[-n:]) for n in (2, 1))
    return next((form for form in forms if text_width(form) <= width), elide(parts[-1], width))


def size_text(count: float) -> str:
    units = ["B", "KB", "MB", "GB", "TB"]
    while count >= 1000 and len(units) > 1:
        count, units = count / 1000, units[1:]
    return f"{count:.{int(count < 10 and units[0] != 'B')}f} {units[0]}"


def age_text(seconds: float) -> str:
    if seconds < 60:
        return f"{max(0, int(seconds))}s"
    return f"{int(seconds // 60)}m" if seconds < 3600 else f"{int(seconds // 3600)}h"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
