#!/usr/bin/env python3
"""Draws a terminal screen as a PNG: tmux capture-pane -e -p -N | scripts/picture.py out.png"""

import argparse
import sys
import unicodedata
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from wcwidth import iter_graphemes

from vaulterm.base.width import text_width
from vaulterm.terminal.emulator import Colours, Rgb
from vaulterm.terminal.rows.cells import LINK, row_width, split_row
from vaulterm.terminal.schemes.catalog import load_schemes
from vaulterm.terminal.schemes.recolour import ColourSupport, Recolouring, palette_colour

FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, BASELINE = 20, 12, 26, 20
MARGIN, CORNER = 18, 12
# Lines and blocks are drawn this many times too large and then reduced, to smooth their curves.
OVERSAMPLING = 4

STYLES = {(0, 0): "", (1, 0): "-Bold", (0, 1): "-Oblique", (1, 1): "-BoldOblique"}
FALLBACK_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "NotoSansSymbols2-Regular.ttf",
    "Symbola_hint.ttf",
    "DejaVuMathTeXGyre.ttf",
)
ATTRIBUTES = {
    1: "bold",
    2: "dim",
    3: "italic",
    4: "underline",
    7: "reverse",
    8: "hidden",
    9: "struck",
}
ARMS = {"UP": [(0, -1)], "DOWN": [(0, 1)], "LEFT": [(-1, 0)], "RIGHT": [(1, 0)]} | {
    "HORIZONTAL": [(-1, 0), (1, 0)],
    "VERTICAL": [(0, -1), (0, 1)],
}
WEIGHTS = {"LIGHT": 2, "SINGLE": 2, "HEAVY": 4, "DOUBLE": 6}
SHADES = {"░": 64, "▒": 128, "▓": 192}
# Left, top, right and bottom, in eighths of a cell.
BLOCKS = (
    {block: [(0, 7 - n, 8, 8)] for n, block in enumerate("▁▂▃▄▅▆▇█")}
    | {block: [(0, 0, n + 1, 8)] for n, block in enumerate("▏▎▍▌▋▊▉")}
    | {"▀": [(0, 0, 8, 4)], "▐": [(4, 0, 8, 8)], "▔": [(0, 0, 8, 1)], "▕": [(7, 0, 8, 8)]}
    | {"▘": [(0, 0, 4, 4)], "▝": [(4, 0, 8, 4)], "▖": [(0, 4, 4, 8)], "▗": [(4, 4, 8, 8)]}
)
BLOCKS |= {
    block: BLOCKS[one] + BLOCKS[other]
    for block, one, other in ("▚▘▗", "▞▝▖", "▛▀▖", "▜▀▗", "▙▄▘", "▟▄▝")
}


@dataclass(frozen=True)
class Pen:
    foreground: Rgb
    background: Rgb
    attributes: frozenset[str] = frozenset()


@cache
def terminal_colours(light: bool) -> Colours:
    colours = load_schemes(None)["GitHub Light" if light else "Tokyo Night"].colours
    assert colours
    return colours


def render(
    ansi_text: str, columns: int, rows: int, out_png: str | Path, light: bool = False
) -> None:
    colours = terminal_colours(light)
    size = (columns * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, colours.background)
    for x, y, cluster, pen in read_cells(ansi_text, colours):
        if x + text_width(cluster) <= columns and y < rows:
            draw_cell(image, MARGIN + x * CELL_WIDTH, MARGIN + y * CELL_HEIGHT, cluster, pen)
    outline = Image.new("L", (size[0] * 2, size[1] * 2))
    ImageDraw.Draw(outline).rounded_rectangle((0, 0, *outline.size), CORNER * 2, fill=255)
    image.putalpha(outline.reduce(2))
    image.save(out_png, optimize=True)


def read_cells(ansi_text: str, colours: Colours) -> list[tuple[int, int, str, Pen]]:
    """The pen carries over from line to line, as in tmux's captures."""
    # Recolouring leaves every colour spelt one of two ways, and no default colours.
    table = Recolouring(ColourSupport(styled_underlines=False), colours)
    pen = Pen(colours.foreground, colours.background)
    cells = []
    for y, line in enumerate(ansi_text.replace("\x0e", "").replace("\x0f", "").split("\n")):
        x = 0
        for index, part in enumerate(split_row(line)):
            if index % 2 == 0:
                for cluster in filter(text_width, iter_graphemes(part)):
                    cells.append((x, y, cluster, pen))
                    x += text_width(cluster)
            elif not part.startswith(LINK) and table[part]:
                pen = apply_sgr(pen, table[part][2:-1])
    return cells


def apply_sgr(pen: Pen, parameters: str) -> Pen:
    codes = (int(field.partition(":")[0]) for field in parameters.split(";"))
    for code in codes:
        if code in (38, 48):
            if next(codes) == 5:
                colour = palette_colour(next(codes))
            else:
                colour = (next(codes), next(codes), next(codes))
            pen = replace(pen, foreground=colour) if code == 38 else replace(pen, background=colour)
        elif code in ATTRIBUTES:
            pen = replace(pen, attributes=pen.attributes | {ATTRIBUTES[code]})
        elif code == 0:
            pen = replace(pen, attributes=frozenset())
        elif code - 20 in ATTRIBUTES:
            ended = {"bold", "dim"} if code == 22 else {ATTRIBUTES[code - 20]}
            pen = replace(pen, attributes=pen.attributes - ended)
    return pen


def draw_cell(image: Image.Image, left: int, top: int, cluster: str, pen: Pen) -> None:
    ink, paper, has = pen.foreground, pen.background, pen.attributes.__contains__
    if has("reverse"):
        ink, paper = paper, ink
    if has("dim"):
        red, green, blue = ((3 * a + 2 * b) // 5 for a, b in zip(ink, paper, strict=True))
        ink = (red, green, blue)
    right = left + text_width(cluster) * CELL_WIDTH
    image.paste(paper, (left, top, right, top + CELL_HEIGHT))
    if has("hidden"):
        return
    image.paste(ink, (left, top), glyph(cluster, has("bold"), has("italic")))
    for attribute, y in (("underline", BASELINE + 3), ("struck", BASELINE - 6)):
        if has(attribute):
            image.paste(ink, (left, top + y, right, top + y + 1))


@cache
def glyph(cluster: str, bold: bool, italic: bool) -> Image.Image:
    """A mask of the cluster's cells."""
    size = (text_width(cluster) * CELL_WIDTH, CELL_HEIGHT)
    if cluster in SHADES:
        return Image.new("L", size, SHADES[cluster])
    words = unicodedata.name(cluster[0], "").split()
    is_line = words[:1] == ["BOX"] and not {"DASH", "DIAGONAL"} & set(words)
    if is_line or cluster in BLOCKS:
        mask = Image.new("L", (CELL_WIDTH * OVERSAMPLING, CELL_HEIGHT * OVERSAMPLING))
        if is_line:
            draw_lines(mask, words)
        for x0, y0, x1, y1 in BLOCKS.get(cluster, ()):
            width, height = mask.size
            mask.paste(255, (x0 * width // 8, y0 * height // 8, x1 * width // 8, y1 * height // 8))
        return mask.reduce(OVERSAMPLING)
    text = "".join(c for c in cluster if c not in "\ufe0e\ufe0f").partition("\u200d")[0]
    regular = load_font("DejaVuSansMono.ttf")
    if regular is None:
        raise SystemExit("DejaVu Sans Mono is not installed (on Debian: fonts-dejavu).")
    fonts = map(load_font, (f"DejaVuSansMono{STYLES[bold, italic]}.ttf", "DejaVuSansMono.ttf"))
    candidates = (*fonts, *map(load_font, FALLBACK_FONTS))
    font = next((font for font in candidates if font and has_glyph(font, text[0])), regular)
    left, _, right, _ = font.getbbox(text)
    if font.getlength(text) > size[0] + 1 and right - left > size[0]:
        font = font.font_variant(size=FONT_SIZE * size[0] / (right - left))
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).text((size[0] / 2, BASELINE), text, fill=255, font=font, anchor="ms")
    return mask


def draw_lines(mask: Image.Image, words: list[str]) -> None:
    """Draw a box-drawing character from its Unicode name, so that it meets its neighbours."""
    arms: dict[tuple[int, int], int] = {}
    weight = WEIGHTS["LIGHT"]
    for phrase in " ".join(words).split(" AND "):
        weight = next((WEIGHTS[word] for word in phrase.split() if word in WEIGHTS), weight)
        arms |= {arm: weight for word in phrase.split() for arm in ARMS.get(word, ())}
    width, height = mask.size
    x, y = width // 2, height // 2
    if "ARC" in words:
        (dx, dy), half = map(sum, zip(*arms, strict=True)), weight * OVERSAMPLING // 2
        xs, ys = sorted((x - dx * half, x + dx * 999)), sorted((y - dy * half, y + dy * 999))
        box = (xs[0], ys[0], xs[1] - 1, ys[1] - 1)
        ImageDraw.Draw(mask).rounded_rectangle(box, x + half, outline=255, width=2 * half)
        return
    gaps = {arm: WEIGHTS["LIGHT"] for arm, weight in arms.items() if weight == WEIGHTS["DOUBLE"]}
    for fill, strokes in ((255, arms), (0, gaps)):
        for (dx, dy), weight in strokes.items():
            half = weight * OVERSAMPLING // 2
            start = (0 if dx < 0 else x - half, 0 if dy < 0 else y - half)
            mask.paste(
                fill, (*start, width if dx > 0 else x + half, height if dy > 0 else y + half)
            )


@cache
def load_font(file_name: str) -> ImageFont.FreeTypeFont | None:
    try:
        return ImageFont.truetype(file_name, FONT_SIZE)
    except OSError:
        return None


def has_glyph(font: ImageFont.FreeTypeFont, character: str) -> bool:
    return bytes(font.getmask(character)) != bytes(font.getmask("\U0010ffff")) or character == " "


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("png", type=Path)
    parser.add_argument("--columns", type=int, help="default: the widest line")
    parser.add_argument("--rows", type=int, help="default: the number of lines")
    parser.add_argument("--light", action="store_true", help="as on a light terminal")
    options = parser.parse_args()
    text = sys.stdin.buffer.read().decode(errors="replace").removesuffix("\n")
    lines = text.split("\n")
    columns = options.columns or max(map(row_width, lines))
    render(text, columns, options.rows or len(lines), options.png, options.light)


if __name__ == "__main__":
    main()
