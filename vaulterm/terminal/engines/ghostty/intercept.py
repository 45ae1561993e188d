"""The few sequences that libghostty-vt lacks, misreads, keeps to itself or obeys without limit."""

import re
from collections.abc import Callable

from vaulterm.terminal.engines.requests import GRAPHEME_CLUSTERS, MAX_REPEAT, Requests

MAX_HELD_BYTES = 256  # of a sequence that is cut short by the end of a read

_SKIPPED = rb"\x00-\x17\x19\x1c-\x1f\x7f-\xff"  # bytes that do not end a sequence
# The lookahead turns the commonest sequences away at once, which halves the cost of the search.
_SEQUENCE = re.compile(
    rb"""\x1b (?! \[ [0-9;]*+ [mHK] )
        (?: \[ (?: \? (?P<modes> (?:\d{1,5};){0,16}? (?:9|10[01]\d|2027) (?:;\d{1,5}){0,16} ) [hl]
                 | > (?P<keys> \d{0,3} (?:;\d{0,3})? ) [mn]
                 | (?P<shape> \d? ) [ ]q
                 | (?P<soft_reset> !p )
                 | (?P<surplus> \d{0,5} (?:;\d{0,5}){1,16} [@A-GLMPSXade`] )
                 | (?P<default> g | 0[ae] ) )
          | \]133; (?P<mark> [ACD] )
          | (?P<reset> c )
          | [%b]*+ \[ (?P<repeat> [0-9;%b]{4,}+ ) b )"""
    % (_SKIPPED, _SKIPPED),
    re.VERBOSE,
)
_UNFINISHED = re.compile(rb"\x1b(?:\](?:1|13|133;?)?|[%b]*(?:\[[ -?%b]*)?)" % (_SKIPPED, _SKIPPED))
_DEFAULTS = {b"g": b"0g", b"0a": b"1a", b"0e": b"1e"}


class Interceptor:
    """Passes output on to `write`, and calls the others when it has got that far."""

    def __init__(
        self,
        write: Callable[[bytes], None],
        on_mark: Callable[[str], None],
        on_soft_reset: Callable[[], None],
    ) -> None:
        self.requests = Requests()
        self._write = write
        self._on_mark = on_mark
        self._on_soft_reset = on_soft_reset
        self._held = b""

    def feed(self, data: bytes) -> None:
        data, self._held = self._held + data, b""
        last = data.rfind(b"\x1b")
        if last < 0:
            self._write(data)
            return
        if len(data) - last <= MAX_HELD_BYTES and _UNFINISHED.fullmatch(data, last):
            data, self._held = data[:last], data[last:]
        written = 0
        for match in _SEQUENCE.finditer(data):
            kind = match.lastgroup or ""
            self._write(data[written : match.start()] + _mended(kind, match[kind], match[0]))
            self._observe(kind, match[kind], match[0])
            written = match.end()
        self._write(data[written:])

    def _observe(self, kind: str, argument: bytes, sequence: bytes) -> None:
        if kind == "modes":
            for mode in map(int, argument.split(b";")):
                self.requests.set_private_mode(mode, sequence.endswith(b"h"))
                if mode == GRAPHEME_CLUSTERS:
                    self._write(b"\x1b[?%dh" % mode)
        elif kind == "keys":
            numbers = argument.split(b";") if argument else []
            self.requests.set_key_modifiers(*(int(number or 0) for number in numbers))
        elif kind == "shape":
            self.requests.set_cursor_shape(int(argument or 0))
        elif kind == "mark":
            self._on_mark(argument.decode())
        elif kind == "soft_reset":
            self._on_soft_reset()
        elif kind == "reset":
            self.requests = Requests()


def _mended(kind: str, argument: bytes, sequence: bytes) -> bytes:
    if kind == "repeat":
        count = re.sub(rb"\D", b"", argument.partition(b";")[0]).lstrip(b"0")[:6]
        return b"\x1b[%db" % min(int(count or 1), MAX_REPEAT)
    if kind == "surplus":  # the library drops the whole sequence, where others drop the surplus
        return b"\x1b[" + argument.partition(b";")[0].lstrip(b"0") + argument[-1:]
    if kind == "default":
        return b"\x1b[" + _DEFAULTS[argument]
    return sequence
