"""Corrects the output that goes into libghostty-vt, and filters the replies that come out."""

import ctypes
import re
from typing import Any

from vaulterm.terminal.emulator import Emulator
from vaulterm.terminal.engines.ghostty import library as lib
from vaulterm.terminal.engines.shared import (
    MAX_REPEAT,
    SUPPORTED_MODES,
    FeedbackCollector,
    is_dark,
    selection_letter,
)

_SKIPPED = rb"\x00-\x17\x19\x1c-\x1f\x7f-\xff"  # bytes that do not end a sequence
# The sequences that the library lacks, misreads or never limits, and those that we track ourselves.
# The lookahead rejects the commonest sequences at once, which halves the cost of the search.
INTERCEPTED = re.compile(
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
UNFINISHED = re.compile(
    rb"\x1b(?:\](?:1|13|133;?|5|52(?:;[cpqs0-7]*(?:;\??)?)?)?|[%b]*(?:\[[ -?%b]*)?)"
    % (_SKIPPED, _SKIPPED)
)
_EXPLICIT_DEFAULTS = {b"g": b"0g", b"0a": b"1a", b"0e": b"1e"}

# Only answers made of numbers and the library's own words. The kitty colour, clipboard and
# graphics protocols repeat names that the program chose, so a file could type at the shell.
_SAFE_REPLY = re.compile(
    rb"""\x1b\[ (?!48;[\d;]+t) [?>]? [\d;]* \$? [cnRtuy]
       | (?: \x1b\] [\d;]+ rgb:[\da-f/]+ (?:\x07|\x1b\\) )+
       | \x1bP (?: >\|libghostty | !\|[\dA-F]+ | 1\+r[\dA-F=]+
                 | [01]\$r [\d;:]* (?:[mrs]|[ ]q)? ) \x1b\\""",
    re.VERBOSE,
)
_MODE_REPORT = re.compile(rb"\x1b\[\?(\d+);\d\$y")


def correct_sequence(kind: str, argument: bytes, sequence: bytes) -> bytes:
    """What to give the library in place of a match of INTERCEPTED, whose last group is `kind`."""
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
        return b"\x1b[" + _EXPLICIT_DEFAULTS[argument]
    return sequence


class LibraryCallbacks(FeedbackCollector):
    """Collects feedback. Must outlive the terminal, which holds bare pointers to the callbacks."""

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
        elif _SAFE_REPLY.fullmatch(answer):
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
