"""The web addresses on a pane's screen and in its scrollback: printed, wrapped or behind OSC 8."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.text import UNSAFE
from vaulterm.base.width import text_width
from vaulterm.smart.scan.addresses import MAX_ADDRESS
from vaulterm.smart.scan.urls import FRESH_START, without_punctuation
from vaulterm.terminal.emulator import Emulator, Point, Row
from vaulterm.terminal.rows.cells import LINK, plain, split_row

MAX_LINES = 2000  # read for the list, from the newest back
MAX_LINKS = 200

_CHARACTER = r"[\w!#-;=?-\[\]_{}~]"
_PRINTED_URL = regex(rf"https?://{_CHARACTER}+")
_REST_IF_WRAPPED = regex(rf"()({_CHARACTER}+)")
_REST_IF_BROKEN = regex(rf"( *)((?!{FRESH_START}){_CHARACTER}+)")
_OSC8_TARGET = regex(r"\x1b\]8;[^;]*;(.*?)(?:\x1b\\|\x07)")
_COMMAND_AT_PROMPT = regex(r"(?:\S*[$#%]|.*?[\w~/\])] ?[$%]|.*?[❯➜]) (.+)")
_COMPOSE_LABEL = regex(r"\[?([\w.-]+)\]? +\| ")
_WEB_ADDRESS = regex(r"https?://[^\s/?#\\]+(?:[/?#]\S*)?")


class RowSpan(NamedTuple):
    line: int
    start: int
    stop: int


class WebLink(NamedTuple):
    url: str
    text: str  # what the screen shows for it
    cells: tuple[RowSpan, ...]

    @property
    def host(self) -> str:
        """The URL's host, with its port if it names one."""
        return re.split("[/?#]", self.url)[2].rpartition("@")[2]

    @property
    def has_user_name(self) -> bool:
        """Whether its host comes after a user name, which can be made to look like another."""
        return "@" in re.split("[/?#]", self.url)[2]

    @property
    def hides_target(self) -> bool:
        """Whether reading the screen would not tell where it leads."""
        return self.text.strip() != self.url or self.has_user_name


def is_web_address(url: str) -> bool:
    return len(url) <= MAX_ADDRESS and bool(_WEB_ADDRESS.fullmatch(url)) and not UNSAFE.search(url)


def newest_links(emulator: Emulator) -> list[WebLink]:
    """The pane's links, each address once, newest first."""
    stop = emulator.line_count
    start = emulator.history_size if emulator.modes.alternate_screen else stop - MAX_LINES
    links: dict[str, WebLink] = {}
    for link in reversed(_find_links(emulator, start, stop)):
        links.setdefault(link.url, link)
    return list(links.values())[:MAX_LINKS]


def link_at(emulator: Emulator, point: Point) -> WebLink | None:
    max_rows = MAX_ADDRESS // emulator.size[0] + 1
    for link in _find_links(emulator, point.line - max_rows, point.line + max_rows):
        if any(line == point.line and a <= point.column < b for line, a, b in link.cells):
            return link
    return None


def command_above(emulator: Emulator, link: WebLink) -> str:
    """The command at the nearest prompt above the link, as far as the screen can tell."""
    line = link.cells[0].line
    start = max(line - MAX_LINES, 0)
    rows = (plain(row) for row in reversed(emulator.rows_at(start, line - start)))
    return next((typed[1] for row in rows if (typed := _COMMAND_AT_PROMPT.match(row))), "")


def compose_label(emulator: Emulator, port: int) -> str:
    """What compose wrote before the newest address with that port: `web-1` in `web-1  | …`."""
    link = next((each for each in newest_links(emulator) if each.host.endswith(f":{port}")), None)
    if link is None:
        return ""
    line = link.cells[0].line
    while line > max(link.cells[0].line - MAX_LINES, 0) and emulator.is_wrapped(line - 1):
        line -= 1
    label = _COMPOSE_LABEL.match(plain(emulator.rows_at(line, 1)[0]))
    return label[1] if label else ""


def _find_links(emulator: Emulator, start: int, stop: int) -> list[WebLink]:
    """The links in these rows, in order. An OSC 8 link wins over the address in its text."""
    start, stop = max(start, 0), min(stop, emulator.line_count)
    rows = emulator.rows_at(start, stop - start)
    marked = _osc8_links(rows, start)
    taken = {(each.line, x) for link in marked for each in link.cells for x in range(*each[1:])}
    printed = _printed_links([plain(row).rstrip() for row in rows], start, emulator)
    links = marked + [link for link in printed if link.cells[0][:2] not in taken]
    return sorted((link for link in links if is_web_address(link.url)), key=lambda link: link.cells)


def _osc8_links(rows: Sequence[Row], first_line: int) -> list[WebLink]:
    links: list[WebLink] = []
    for line, row in enumerate(rows, first_line):
        if LINK not in row or "http" not in row:
            continue
        column, url = 0, ""
        for index, part in enumerate(split_row(row)):
            if index % 2:
                url = target[1] if (target := _OSC8_TARGET.fullmatch(part)) else url
                continue
            cells = RowSpan(line, column, column := column + text_width(part))
            if not (url and part):
                continue
            last = links[-1] if links else None
            is_unfinished = last and last.url == url and last.text != url
            if last and is_unfinished and last.cells[-1].line >= line - 1:
                links[-1] = WebLink(url, last.text + part, (*last.cells, cells))
            else:
                links.append(WebLink(url, part, (cells,)))
    return links


def _printed_links(rows: Sequence[str], first_line: int, emulator: Emulator) -> Iterator[WebLink]:
    """The printed links. One that reaches the right edge continues in the next row."""
    read_up_to = 0, 0  # the row and index at which the last link ended
    for first_row, row in enumerate(rows):
        for match in _PRINTED_URL.finditer(row) if "://" in row else ():
            if (first_row, match.start()) < read_up_to:
                continue
            spans, url, number = [], "", first_row
            start, text = match.start(), match[0]
            while True:
                left = text_width(rows[number][:start])
                spans.append(RowSpan(first_line + number, left, left + text_width(text)))
                url += text
                if spans[-1].stop < emulator.size[0] or number + 1 == len(rows):
                    break
                wrapped = emulator.is_wrapped(first_line + number)
                rest = (_REST_IF_WRAPPED if wrapped else _REST_IF_BROKEN).match(rows[number + 1])
                # A program that indents its text indents the rest of an address no further.
                if not rest or len(rest[1]) > spans[0].start:
                    break
                number += 1
                start, text = rest.start(2), rest[2]
            read_up_to = number, start + len(text)
            url = without_punctuation(url)
            yield WebLink(url, url, tuple(spans))
