"""One line of cells, edited by slices. pyte's own dictionary of cells costs a call for each."""

from itertools import groupby

from vaulterm.terminal.emulator import Row
from vaulterm.terminal.engines.pyte.glyphs import TAIL
from vaulterm.terminal.engines.pyte.looks import PLAIN, Look
from vaulterm.terminal.rows.cells import LINK_END, RESET
from vaulterm.terminal.rows.pens import fit_row


class Line:
    """`text` has a character for each cell up to the last one used; `looks` may be shorter."""

    __slots__ = ("_row", "looks", "number", "prompt", "text", "wrapped")

    def __init__(self, text: str = "", looks: list[Look] | None = None) -> None:
        self.text = text
        self.looks = looks or []
        self.wrapped = self.prompt = False
        self.number = -1  # of the rows that have entered the scrollback, once it has
        self._row: Row | None = None

    def put(self, x: int, cells: str, look: Look) -> None:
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
        looks = self.looks
        if look is not PLAIN or x < len(looks):
            if len(looks) < x:
                looks += [PLAIN] * (x - len(looks))
            looks[x:stop] = [look] * (stop - x)
        self._row = None

    def cut(self, x: int) -> None:
        """Drop the cells from x on."""
        self._split_at(x)
        self.text = self.text[:x]
        del self.looks[x:]
        self._row = None

    def erase(self, start: int, stop: int, look: Look) -> None:
        if look is PLAIN and stop >= len(self.text):
            self.cut(start)
        else:
            self.put(start, " " * (stop - start), look)

    def insert(self, x: int, count: int, look: Look, columns: int) -> None:
        count = min(count, columns - x)
        self._split_at(x)
        self.text = self.text[:x] + " " * count + self.text[x:]
        self.looks[x:x] = [PLAIN] * count if x < len(self.looks) else []
        self.erase(x, x + count, look)
        self.cut(columns)

    def delete(self, x: int, count: int, look: Look, columns: int) -> None:
        count = min(count, columns - x)
        self._split_at(x)
        self._split_at(x + count)
        self.text = self.text[:x] + self.text[x + count :]
        del self.looks[x : x + count]
        self.erase(columns - count, columns, look)

    def _split_at(self, x: int) -> None:
        """Blank a wide character that an edit is about to cut in two."""
        if self.text[x : x + 1] == TAIL:
            self.text = f"{self.text[: x - 1]}  {self.text[x + 1 :]}"
            self.looks[x - 1 : x + 1] = [PLAIN] * len(self.looks[x - 1 : x + 1])

    def look_at(self, x: int) -> Look:
        return self.looks[x] if x < len(self.looks) else PLAIN

    def start_of(self, x: int) -> int:
        """The first cell of the character that covers x."""
        return x - 1 if self.text[x : x + 1] == TAIL else x

    def _runs(self, start: int, stop: int) -> list[tuple[Look, str]]:
        runs = []
        for look, cells in groupby(self.looks[start:stop]):
            end = start + len(list(cells))
            text = self.text[start:end].replace(TAIL, "")
            if look.marks:
                text = "".join(character + look.marks for character in text)
            runs.append((look, text))
            start = end
        return [*runs, (PLAIN, self.text[start:stop].replace(TAIL, ""))]

    def plain(self, start: int, stop: int) -> str:
        return "".join(text for _, text in self._runs(self.start_of(start), stop))

    def row(self, columns: int) -> Row:
        if self._row is None:
            row = self._format()
            self._row = row if row.isascii() else fit_row(row, columns)
        return self._row

    def _format(self) -> Row:
        runs = self._runs(0, len(self.text))
        while runs and runs[-1][0] is PLAIN:
            if text := runs.pop()[1].rstrip(" "):
                runs.append((PLAIN, text))
                break
        parts, sgr, link = [], RESET, ""
        for look, text in runs:
            if link and look.link != link:
                parts.append(LINK_END)
            if look.sgr != sgr:
                parts.append(look.sgr)
            parts += (look.link if look.link != link else "", text)
            sgr, link = look.sgr, look.link
        return "".join(parts) + (LINK_END if link else "")
