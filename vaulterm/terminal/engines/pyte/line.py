"""A line of styled cells, edited by slices. pyte's dictionary of cells costs a call for each."""

import functools
from itertools import groupby

from wcwidth import iter_graphemes, wcswidth, wcwidth

from vaulterm.terminal.emulator import Row
from vaulterm.terminal.rows.cells import LINK_END, MAX_CLUSTER, RESET, fit_row
from vaulterm.terminal.rows.pens import Pen, apply_sgr, pen_sgr

TAIL = "\x01"  # the second cell of a wide character
JOINER = "\x02"  # a character that may belong to the one before it
_MAX_CACHED = 65536


class CellStyle:
    """A cell's pen, link and combining marks. Compared by identity, so runs are quick to find."""

    __slots__ = ("link", "marks", "pen", "sgr")
    bytes_allocated = 0  # by all panes, ever

    def __init__(self, pen: Pen, link: str, marks: str) -> None:
        self.pen = pen
        self.sgr = pen_sgr(pen)
        self.link = link  # the sequence that opens it
        self.marks = marks  # the code points that follow the cell's first
        CellStyle.bytes_allocated += self.size_in_bytes

    @property
    def size_in_bytes(self) -> int:
        return 400 + len(self.link) + 4 * len(self.marks)  # roughly


PLAIN = CellStyle(Pen(), "", "")


@functools.lru_cache(maxsize=4096)
def cell_style(pen: Pen, link: str = "", marks: str = "") -> CellStyle:
    return CellStyle(pen, link, marks) if link or marks or pen != PLAIN.pen else PLAIN


@functools.lru_cache(maxsize=256)
def blank_of(style: CellStyle) -> CellStyle:
    """The style of an erased cell, which keeps only the background."""
    return cell_style(Pen(background=style.pen.background))


@functools.lru_cache(maxsize=4096)
def style_after_sgr(style: CellStyle, parameters: str) -> CellStyle:
    return cell_style(apply_sgr(style.pen, parameters), style.link)


class _CellTable(dict[int, str]):
    """A table for str.translate, from characters to the cells that they fill."""

    def __missing__(self, point: int) -> str:
        if len(self) > _MAX_CACHED:
            self.clear()
        character = chr(point)
        is_flag_or_skin = 0x1F1E6 <= point <= 0x1F1FF or 0x1F3FB <= point <= 0x1F3FF
        joins = is_flag_or_skin or wcwidth(character) < 1
        self[point] = cells = JOINER if joins else character + TAIL * (wcwidth(character) - 1)
        return cells


CELLS = _CellTable()


@functools.lru_cache(maxsize=4096)
def extends_cluster(cluster: str, character: str) -> bool:
    return len(list(iter_graphemes(cluster + character))) == 1


@functools.lru_cache(maxsize=4096)
def cells_of(cluster: str) -> str:
    """The cluster's first character, and a tail if it is wide. Empty if it takes no room."""
    width = wcswidth(cluster[:MAX_CLUSTER])
    return "" if width < 1 else cluster[0].ljust(min(width, 2), TAIL)


class CellLine:
    """A line: `text` has a character for each cell up to the last used; `styles` may be shorter."""

    __slots__ = ("_row", "is_prompt", "number", "styles", "text", "wrapped")

    def __init__(self, text: str = "", styles: list[CellStyle] | None = None) -> None:
        self.text = text
        self.styles = styles or []
        self.wrapped = self.is_prompt = False
        self.number = -1  # its serial number in the scrollback, once it is there
        self._row: Row | None = None

    def put(self, x: int, cells: str, style: CellStyle) -> None:
        text = self.text
        stop = x + len(cells)
        if x >= len(text):
            self.text = text.ljust(x) + cells
        else:
            if TAIL in text:
                self._split_at(x)
                self._split_at(stop)
                text = self.text
            self.text = f"{text[:x]}{cells}{text[stop:]}"
        styles = self.styles
        if style is not PLAIN or x < len(styles):
            if len(styles) < x:
                styles += [PLAIN] * (x - len(styles))
            styles[x:stop] = [style] * (stop - x)
        self._row = None

    def truncate(self, x: int) -> None:
        """Drop the cells from x on."""
        self._split_at(x)
        self.text = self.text[:x]
        del self.styles[x:]
        self._row = None

    def erase(self, start: int, stop: int, style: CellStyle) -> None:
        if style is PLAIN and stop >= len(self.text):
            self.truncate(start)
        else:
            self.put(start, " " * (stop - start), style)

    def insert(self, x: int, count: int, style: CellStyle, columns: int) -> None:
        count = min(count, columns - x)
        self._split_at(x)
        self.text = self.text[:x] + " " * count + self.text[x:]
        self.styles[x:x] = [PLAIN] * count if x < len(self.styles) else []
        self.erase(x, x + count, style)
        self.truncate(columns)

    def delete(self, x: int, count: int, style: CellStyle, columns: int) -> None:
        count = min(count, columns - x)
        self._split_at(x)
        self._split_at(x + count)
        self.text = self.text[:x] + self.text[x + count :]
        del self.styles[x : x + count]
        self.erase(columns - count, columns, style)

    def _split_at(self, x: int) -> None:
        """Blank a wide character that an edit is about to cut in two."""
        if self.text[x : x + 1] == TAIL:
            self.text = f"{self.text[: x - 1]}  {self.text[x + 1 :]}"
            self.styles[x - 1 : x + 1] = [PLAIN] * len(self.styles[x - 1 : x + 1])

    def style_at(self, x: int) -> CellStyle:
        return self.styles[x] if x < len(self.styles) else PLAIN

    def start_of(self, x: int) -> int:
        """The first cell of the character that covers x."""
        return x - 1 if self.text[x : x + 1] == TAIL else x

    def _style_runs(self, start: int, stop: int) -> list[tuple[CellStyle, str]]:
        runs = []
        for style, cells in groupby(self.styles[start:stop]):
            end = start + len(list(cells))
            text = self.text[start:end].replace(TAIL, "")
            if style.marks:
                text = "".join(character + style.marks for character in text)
            runs.append((style, text))
            start = end
        return [*runs, (PLAIN, self.text[start:stop].replace(TAIL, ""))]

    def plain(self, start: int, stop: int) -> str:
        return "".join(text for _, text in self._style_runs(self.start_of(start), stop))

    def row(self, columns: int) -> Row:
        if self._row is None:
            row = self._format()
            self._row = row if row.isascii() else fit_row(row, columns)
        return self._row

    def _format(self) -> Row:
        runs = self._style_runs(0, len(self.text))
        while runs and runs[-1][0] is PLAIN:
            if text := runs.pop()[1].rstrip(" "):
                runs.append((PLAIN, text))
                break
        parts, sgr, link = [], RESET, ""
        for style, text in runs:
            if link and style.link != link:
                parts.append(LINK_END)
            if style.sgr != sgr:
                parts.append(style.sgr)
            parts += (style.link if style.link != link else "", text)
            sgr, link = style.sgr, style.link
        return "".join(parts) + (LINK_END if link else "")
