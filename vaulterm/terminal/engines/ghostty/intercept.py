"""Corrects the output that goes into libghostty-vt, and filters the replies that come out."""

import ctypes
import re
from collections.abc import Callable
from typing import Any

from vaulterm.terminal.emulator import Emulator
from vaulterm.terminal.engines.ghostty import library as lib
from vaulterm.terminal.engines.shared import (
    GRAPHEME_CLUSTERS,
    MAX_REPEAT,
    SUPPORTED_MODES,
    FeedbackCollector,
    RequestedModes,
    empty_osc52_reply,
    is_dark,
    selection_letter,
)

MAX_HELD_BYTES = 256  # of a sequence that is cut short by the end of a read

_SKIPPED = rb"\x00-\x17\x19\x1c-\x1f\x7f-\xff"  # bytes that do not end a sequence
# The lookahead turns the commonest sequences away at once, which halves the cost of the search.
_SEQUENCE = re.compile(
    rb"""\x1b (?! \[ [0-9;]*+ [mHK] )
        (?: \[ (?: \? (?P<modes> (?:\d{1,5};){0,16}? (?:9|10[01]\d|2027) (?:;\d{1,5}){0,16} ) [hl]
                 | > (?P<keys> \d{0,3} (?:;\d{0,3})? ) [mn]
                 | (?P<shape> \d? ) [ ]q
                 | (?P<soft_reset> !p )
                 | (?P<surplus> \d{0,5} (?:;\d{0,5}){1,16} [@A-GLMPSXadejk`] )
                 | (?P<surplus_pair> \d{0,5} (?:;\d{0,5}){2,16} [fr] )
                 | (?P<default> g | 0[ae] ) )
          | \]133; (?P<mark> [ACD] )
          | \]52; (?P<selections> [cpqs0-7]{0,12} ); (?P<read> \?\x07? )?
          | (?P<reset> c )
          | [%b]*+ \[ (?P<repeat> [0-9;%b]{4,}+ ) b )"""
    % (_SKIPPED, _SKIPPED),
    re.VERBOSE,
)
_UNFINISHED = re.compile(
    rb"\x1b(?:\](?:1|13|133;?|5|52(?:;[cpqs0-7]*(?:;\??)?)?)?|[%b]*(?:\[[ -?%b]*)?)"
    % (_SKIPPED, _SKIPPED)
)
_DEFAULTS = {b"g": b"0g", b"0a": b"1a", b"0e": b"1e"}

# Only answers made of numbers and the library's own words. The kitty colour, clipboard and
# graphics protocols repeat names that the program chose, so a file could type at the shell.
_HARMLESS = re.compile(
    rb"""\x1b\[ (?!48;[\d;]+t) [?>]? [\d;]* \$? [cnRtuy]
       | (?: \x1b\] [\d;]+ rgb:[\da-f/]+ (?:\x07|\x1b\\) )+
       | \x1bP (?: >\|libghostty | !\|[\dA-F]+ | 1\+r[\dA-F=]+
                 | [01]\$r [\d;:]* (?:[mrs]|[ ]q)? ) \x1b\\""",
    re.VERBOSE,
)
_MODE_REPORT = re.compile(rb"\x1b\[\?(\d+);\d\$y")


class Interceptor:
    """Passes output on, and handles sequences that the library lacks, misreads or never limits."""

    def __init__(
        self,
        write: Callable[[bytes], None],
        reply: Callable[[bytes], None],
        on_mark: Callable[[str], None],
        on_soft_reset: Callable[[], None],
    ) -> None:
        self.requests = RequestedModes()
        self._write = write
        self._reply = reply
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
            self._write(data[written : match.start()] + _fix_sequence(kind, match[kind], match[0]))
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
        elif kind == "read":
            self._reply(empty_osc52_reply(sequence.split(b";")[1], bell=argument.endswith(b"\a")))
        elif kind == "soft_reset":
            self._on_soft_reset()
        elif kind == "reset":
            self.requests = RequestedModes()


def _fix_sequence(kind: str, argument: bytes, sequence: bytes) -> bytes:
    if kind == "repeat":
        count = re.sub(rb"\D", b"", argument.partition(b";")[0]).lstrip(b"0")[:6]
        return b"\x1b[%db" % min(int(count or 1), MAX_REPEAT)
    if kind == "surplus":  # the library drops the whole sequence, where others drop the surplus
        return b"\x1b[" + argument.partition(b";")[0].lstrip(b"0") + argument[-1:]
    if kind == "surplus_pair":
        return b"\x1b[" + b";".join(argument.split(b";")[:2]) + argument[-1:]
    if kind == "selections":  # the library ignores a request that names several
        return b"\x1b]52;%b;" % selection_letter(argument)
    if kind == "default":
        return b"\x1b[" + _DEFAULTS[argument]
    return sequence


class Callbacks(FeedbackCollector):
    """The library's callbacks. It must outlive the terminal, which holds bare pointers to them."""

    def __init__(self, emulator: Emulator) -> None:
        super().__init__()
        self._emulator = emulator
        self.by_option = {
            lib.Option.WRITE_PTY: lib.TerminalWritePtyFn(self._on_reply),
            lib.Option.BELL: lib.TerminalBellFn(lambda _terminal, _user: self.ring_bell()),
            lib.Option.SIZE: lib.TerminalSizeFn(self._on_size_query),
            lib.Option.COLOR_SCHEME: lib.TerminalColorSchemeFn(self._on_scheme_query),
            lib.Option.CLIPBOARD_WRITE: lib.TerminalClipboardWriteFn(self._on_clipboard_write),
        }

    def _on_reply(self, _terminal: int, _user: int, address: int, length: int) -> None:
        answer = ctypes.string_at(address, length)
        report = _MODE_REPORT.fullmatch(answer)
        if report and int(report[1]) not in SUPPORTED_MODES:
            self.reply(b"\x1b[?%b;0$y" % report[1])
        elif _HARMLESS.fullmatch(answer):
            self.reply(answer)

    def _on_size_query(self, _terminal: int, _user: int, size: Any) -> bool:
        columns, rows = self._emulator.size
        size[0] = lib.SizeReportSize(rows, columns, *self._emulator.cell_pixels)
        return True

    def _on_scheme_query(self, _terminal: int, _user: int, scheme: Any) -> bool:
        scheme[0] = int(is_dark(self._emulator.colours))
        return True

    def _on_clipboard_write(self, _terminal: int, _user: int, write: Any) -> None:
        for content in write[0].contents[: write[0].contents_len]:
            if ctypes.string_at(content.mime.ptr, content.mime.len).startswith(b"text/plain"):
                data = ctypes.string_at(content.data.ptr, content.data.len)
                self.copy(data, primary=bool(write[0].location))
