"""The few sequences that libghostty-vt lacks, keeps to itself, or obeys without limit."""

import re
from collections.abc import Callable

from vaulterm.terminal.requests import MAX_REPEAT, Requests

MAX_HELD_BYTES = 256  # of a sequence that is cut short by the end of a read

_SEQUENCE = re.compile(
    rb"""\x1b (?: \[ (?: (?P<repeat> [\d;]{4,}+ ) b
                      | \? (?P<modes> (?:\d{1,5};){0,16}? (?:9|10[01]\d) (?:;\d{1,5}){0,16} ) [hl]
                      | > (?P<keys> \d{0,3} (?:;\d{0,3})? ) [mn]
                      | (?P<shape> \d? ) [ ]q
                      | (?P<soft_reset> !p ) )
              | \]133; (?P<mark> [ACD] )
              | (?P<reset> c ) )""",
    re.VERBOSE,
)
_UNFINISHED = re.compile(rb"\x1b(?:\[[ -?]*|\](?:1|13|133;?)?)?")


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
            self._write(data[written : match.start()])
            written = match.end()
            self._obey(match)
        self._write(data[written:])

    def _obey(self, match: re.Match[bytes]) -> None:
        sequence, kind = match[0], match.lastgroup or ""
        argument = match[kind]
        if kind == "repeat":
            count = argument.partition(b";")[0].lstrip(b"0")[:6]
            sequence = b"\x1b[%db" % min(int(count or 1), MAX_REPEAT)
        self._write(sequence)
        if kind == "modes":
            for mode in argument.split(b";"):
                self.requests.set_private_mode(int(mode), sequence.endswith(b"h"))
        elif kind == "keys":
            self.requests.set_key_modifiers(*(int(n) for n in argument.split(b";") if n))
        elif kind == "shape":
            self.requests.set_cursor_shape(int(argument or 0))
        elif kind == "mark":
            self._on_mark(argument.decode())
        elif kind == "soft_reset":
            self._on_soft_reset()
        elif kind == "reset":
            self.requests = Requests()
