"""Find local web addresses in a stream of output, so that one which scrolls by still counts."""

import re
from typing import NamedTuple

from vaulterm.smart.status import Address

MAX_ADDRESS = 4096  # bytes, colours included; a longer one gets no button
MAX_CANDIDATES = 24  # different addresses examined in one read, newest first
_LINE_LOOKBACK = 1024  # bytes kept from before an address, to tell where its line began
_REPAINT_LOOKBACK = 8192
_SAME_PAINT = 0.1  # seconds between reads that belong to one repaint

_SLASH = ord("/")
# Cheap and generous: a local host, or the start of one cut short by a colour or a line's end.
_CANDIDATE = re.compile(
    rb"://(?:(?<=http://)|(?<=https://))"
    rb"(?:localhost|127\.|0\.0\.0\.0|\[::|[\w.-]{1,200}+(?<=\.localhost)"
    rb"|(?:l[ocalhst]*+|[0-9.]*+|\[:?)[\r\x1b])(?=([!-~\x1b]{0,24}))"
)
_STYLE = re.compile(rb"\x1b(?:\[[0-9;:]*+[mK]|\(B)")
_CUT_SEQUENCE = re.compile(rb"\x1b(?:\[[0-9;:]*+|\()?\Z")
_SEQUENCE = re.compile(rb"\x1b\[[0-?]*+[ -/]*+[@-~]")
_CURSOR_BACK = re.compile(rb"\x1b(?:\[[0-9;]*+[HfAFdu]|[8M])")
_WORD = re.compile(rb"[!#-;=?-\[\]_a-{}~]*+")
_ADDRESS = re.compile(
    r"(https?)://(localhost|(?:[\w-]+\.)+localhost|127(?:\.\d{1,3}){3}|0\.0\.0\.0|\[::1?\])"
    r"(?::(\d{1,5}))?(?:([/?#].*)|[,;')\]}].*)?"
)
_OPENERS = {")": "(", "]": "[", "}": "{"}


class Sighting(NamedTuple):
    address: Address
    repaint: bool  # drawn after the cursor moved back, rather than printed as new output


class AddressFinder:
    def __init__(self) -> None:
        self.columns = 0
        self.unfinished: Address | None = None  # the output so far stops inside this address
        self._tail = b""
        self._examined = 0  # candidates that begin before this offset in the tail are done with
        self._previous = b""
        self._previous_at = 0.0

    def feed(self, text: bytes, now: float) -> list[Sighting]:
        """The addresses that `text` completes, oldest first."""
        data = self._tail + text
        resume = max(self._examined, len(data) - 256)  # a host's name may be cut short
        self.unfinished = None
        sightings: list[Sighting] = []
        if _SLASH in data:
            matches = _CANDIDATE.finditer(data, self._examined)
            starts = sorted({match[0] + match[1]: match.start() for match in matches}.values())
            if starts:
                sightings, resume = self._examine(data, starts[-MAX_CANDIDATES:], resume, now)
        keep = max(0, resume - _LINE_LOOKBACK)
        self._tail, self._examined = data[keep:], resume - keep
        self._previous, self._previous_at = text, now
        return sightings

    def interrupt(self) -> None:
        """What comes next does not continue the text so far."""
        self._tail, self._examined, self.unfinished = b"", 0, None

    def _examine(
        self, data: bytes, starts: list[int], resume: int, now: float
    ) -> tuple[list[Sighting], int]:
        moved = self._cursor_moved_back(data, starts[-1], now)
        sightings: list[Sighting] = []
        for colon in starts:
            start = colon - (5 if data[colon - 1] == ord("s") else 4)
            line = data[max(0, start - _LINE_LOOKBACK) : start].rpartition(b"\n")[2]
            word, ended = self._read_word(data[start : start + MAX_ADDRESS], line)
            if not ended and len(data) - start < MAX_ADDRESS:
                self.unfinished = parse_address(word)
                return sightings, colon
            resume = max(resume, colon + 1)
            if ended and (address := parse_address(word)):
                sightings.append(Sighting(address, moved or b"\r" in line))
        return sightings, resume

    def _read_word(self, window: bytes, line: bytes) -> tuple[str, bool]:
        """The word that `window` begins with, and whether its end has been seen."""
        word = b""
        before = _SEQUENCE.sub(b"", line.rpartition(b"\r")[2]).decode(errors="replace")
        column = len(before)
        while True:
            row, newline, window = window.partition(b"\n")
            row = _CUT_SEQUENCE.sub(b"", _STYLE.sub(b"", row))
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


def parse_address(word: str) -> Address | None:
    url = _without_punctuation(word)
    match = _ADDRESS.fullmatch(url)
    if not match:
        return None
    scheme, host, digits, rest = match.groups("")
    port = int(digits) if digits else 443 if scheme == "https" else 80
    url = f"{scheme}://{host}{':' if digits else ''}{digits}{rest}"
    return Address(url, scheme, host.strip("[]"), port, rest) if 0 < port < 65536 else None


def _without_punctuation(word: str) -> str:
    """Drop what belongs to the sentence around an address."""
    word = word.rstrip(".,;:!?'*")
    for _ in range(4):
        last = word[-1:]
        if last not in _OPENERS or word.count(_OPENERS[last]) >= word.count(last):
            break
        word = word[:-1].rstrip(".,;:!?'*")
    return word


def local_url(address: Address, port: int, *, forwarded: bool = False) -> str:
    """What a browser on this computer should open to reach `address` at `port`."""
    host = address.host
    tunnelled = forwarded or port != address.port
    # A tunnel listens on the usual loopback addresses, whichever one the server chose.
    unusual = host != "127.0.0.1" and not host.endswith("localhost")
    if host in ("0.0.0.0", "::") or (tunnelled and unusual):
        host = "localhost"
    return f"{address.scheme}://{f'[{host}]' if ':' in host else host}:{port}{address.rest}"
