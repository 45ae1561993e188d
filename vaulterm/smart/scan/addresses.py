"""Find web addresses in a stream of output, so that one which scrolls by still counts."""

import re
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.width import text_width
from vaulterm.smart.scan.urls import (
    FRESH_START,
    URL_CHARACTER,
    as_sign_in,
    is_loopback,
    parse_url,
    without_punctuation,
)
from vaulterm.smart.status import Address

MAX_ADDRESS = 4096  # bytes, colours included; a longer one gets no button
MAX_LOCAL = 24  # different loopback addresses examined in one read
MAX_OTHERS = 6
_LINE_LOOKBACK = 1024  # bytes kept from before an address, to tell where its line began
_REPAINT_LOOKBACK = 8192
_SAME_PAINT = 0.1  # seconds between reads that belong to one repaint

_SLASH = ord("/")
_SCHEME = rb"://(?:(?<=http://)|(?<=https://))"
_NEXT_BYTES = rb"(?=([!-~\x1b]{0,24}))"  # they tell one address from another
# Cheap and generous: a local host, or the start of one cut short by a colour or a line's end.
_LOCAL = regex(
    _SCHEME + rb"(?:localhost|127\.|0\.0\.0\.0|\[::|[\w.-]{1,200}+(?<=\.localhost)"
    rb"|(?:l[ocalhst]*+|[0-9.]*+|\[:?)[\r\x1b])" + _NEXT_BYTES
)
_WITH_PORT = regex(_SCHEME + rb"(?!localhost|127\.)[\w.-]{1,200}+:" + _NEXT_BYTES)
_ANY = regex(_SCHEME + rb"(?=([!-~\x1b]{0,200}))")
_STYLE = regex(rb"\x1b(?:\[[0-9;:]*+[mK]|\(B)")
_CUT_SEQUENCE = regex(rb"\x1b(?:\[[0-9;:]*+|\()?\Z")
_SEQUENCE = regex(rb"\x1b\[[0-?]*+[ -/]*+[@-~]")
_CURSOR_BACK = regex(rb"\x1b(?:\[[0-9;]*+[HfAFdu]|[8M])")
_WORD = regex(URL_CHARACTER.encode() + rb"*+")
_FRESH_START = regex(FRESH_START.encode())
_REQUEST = regex(rb"\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS|[Rr]eferr?er)\b")


class PrintedAddress(NamedTuple):
    address: Address
    repaint: bool = False  # drawn after the cursor moved back, rather than printed as new output
    in_request: bool = False  # on a line that logs a request


class AddressFinder:
    """Reads each address whole, across reads, colours and breaks at the right edge."""

    def __init__(self) -> None:
        self.columns = 0
        self.unfinished: Address | None = None  # the output so far stops inside this address
        self._tail = b""
        self._scanned_to = 0  # candidates that begin before this offset in the tail are done with
        self._previous = b""
        self._previous_at = 0.0

    def feed(self, text: bytes, now: float) -> list[PrintedAddress]:
        """The addresses that `text` completes, oldest first."""
        data = self._tail + text
        resume = max(self._scanned_to, len(data) - 256)  # a host's name may be cut short
        self.unfinished = None
        found: list[PrintedAddress] = []
        if _SLASH in data and (first := data.find(b"://", self._scanned_to)) >= 0:
            # A program that prints a sign-in then waits, so one can only be near the end.
            end = max(first, len(data) - 2 * MAX_ADDRESS)
            starts = {
                *_first_and_last(_LOCAL, data, first, MAX_LOCAL),
                *_first_and_last(_WITH_PORT, data, first, MAX_OTHERS),
                *_first_and_last(_ANY, data, end, MAX_OTHERS),
            }
            if starts:
                found, resume = self._read_addresses(data, sorted(starts), resume, now)
        keep = max(0, resume - _LINE_LOOKBACK)
        self._tail, self._scanned_to = data[keep:], resume - keep
        self._previous, self._previous_at = text, now
        return found

    def link(self, target: str, now: float) -> PrintedAddress | None:
        """The target of an OSC 8 link that begins where the text so far ends."""
        address = parse_address(target) if len(target) <= MAX_ADDRESS else None
        line = self._tail.rpartition(b"\n")[2]
        repaint = b"\r" in line or self._cursor_moved_back(self._tail, len(self._tail), now)
        return PrintedAddress(address, repaint) if address else None

    def reset(self) -> None:
        """Forget the text so far, so that what comes next does not continue an address."""
        self._tail, self._scanned_to, self.unfinished = b"", 0, None

    def _read_addresses(
        self, data: bytes, starts: list[int], resume: int, now: float
    ) -> tuple[list[PrintedAddress], int]:
        moved = self._cursor_moved_back(data, starts[-1], now)
        found: list[PrintedAddress] = []
        for colon in starts:
            start = colon - (5 if data[colon - 1] == ord("s") else 4)
            line = data[max(0, start - _LINE_LOOKBACK) : start].rpartition(b"\n")[2]
            word, ended = self._read_word(data[start : start + MAX_ADDRESS], line)
            if not ended and len(data) - start < MAX_ADDRESS:
                self.unfinished = parse_address(word)
                return found, colon
            resume = max(resume, colon + 1)
            if ended and (address := parse_address(word)):
                in_request = bool(_REQUEST.search(_STYLE.sub(b"", line)))
                found.append(PrintedAddress(address, moved or b"\r" in line, in_request))
        return found, resume

    def _read_word(self, window: bytes, line: bytes) -> tuple[str, bool]:
        """The word that `window` begins with, and whether its end has been seen."""
        word = b""
        before = _SEQUENCE.sub(b"", line.rpartition(b"\r")[2]).decode(errors="replace")
        column = text_width(before)
        while True:
            row, newline, window = window.partition(b"\n")
            row = _CUT_SEQUENCE.sub(b"", _STYLE.sub(b"", row))
            if word and _FRESH_START.match(row):
                return word.decode(), True
            match = _WORD.match(row)
            part = match[0] if match else b""
            word += part
            after = row[len(part) :]
            # Full-screen programs break a long line themselves, exactly at the right edge.
            broken = column + len(part) == self.columns and not after.strip(b"\r")
            if not (broken and newline):
                return word.decode(), bool(after or newline) and not broken
            column = 0

    def _cursor_moved_back(self, data: bytes, end: int, now: float) -> bool:
        fresh = len(self._tail)
        if _CURSOR_BACK.search(data, max(fresh, end - _REPAINT_LOOKBACK), end):
            return True
        same_paint = now - self._previous_at < _SAME_PAINT or end < fresh
        return same_paint and bool(_CURSOR_BACK.search(self._previous[-_REPAINT_LOOKBACK:]))


def _first_and_last(pattern: re.Pattern[bytes], data: bytes, start: int, most: int) -> list[int]:
    """Where distinct addresses begin. Of too many, keep the first (a banner) and the newest."""
    found = {match[0] + match[1]: match.start() for match in pattern.finditer(data, start)}
    starts = sorted(found.values())
    return starts[: most // 3] + starts[-most:]


def parse_address(word: str) -> Address | None:
    """Parse a URL, if it is loopback, a sign-in, or has a port and so may be the pane's own."""
    address = parse_url(without_punctuation(word))
    if address is None:
        return None
    has_port = address.url.removesuffix(address.rest).endswith(f":{address.port}")
    return as_sign_in(address) or (address if has_port or is_loopback(address.host) else None)
