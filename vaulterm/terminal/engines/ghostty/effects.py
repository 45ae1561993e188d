"""libghostty-vt's callbacks, and which of its answers may reach the program."""

import ctypes
import re
from typing import Any

from vaulterm.terminal.engines.feedback import CELL_PIXELS, SUPPORTED_MODES, FeedbackCollector
from vaulterm.terminal.engines.ghostty import library as lib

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


class Effects(FeedbackCollector):
    """Must live as long as the terminal, which holds bare pointers to its callbacks."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size
        self.dark = True
        self.callbacks = {
            lib.Option.WRITE_PTY: lib.TerminalWritePtyFn(self._answered),
            lib.Option.BELL: lib.TerminalBellFn(lambda _terminal, _user: self.ring()),
            lib.Option.SIZE: lib.TerminalSizeFn(self._tell_size),
            lib.Option.COLOR_SCHEME: lib.TerminalColorSchemeFn(self._tell_darkness),
            lib.Option.CLIPBOARD_WRITE: lib.TerminalClipboardWriteFn(self._copied),
        }

    def _answered(self, _terminal: int, _user: int, address: int, length: int) -> None:
        answer = ctypes.string_at(address, length)
        report = _MODE_REPORT.fullmatch(answer)
        if report and int(report[1]) not in SUPPORTED_MODES:
            self.reply(b"\x1b[?%b;0$y" % report[1])
        elif _HARMLESS.fullmatch(answer):
            self.reply(answer)

    def _tell_size(self, _terminal: int, _user: int, size: Any) -> bool:
        columns, rows = self.size
        size[0] = lib.SizeReportSize(rows, columns, *CELL_PIXELS)
        return True

    def _tell_darkness(self, _terminal: int, _user: int, scheme: Any) -> bool:
        scheme[0] = int(self.dark)
        return True

    def _copied(self, _terminal: int, _user: int, write: Any) -> None:
        for content in write[0].contents[: write[0].contents_len]:
            if ctypes.string_at(content.mime.ptr, content.mime.len).startswith(b"text/plain"):
                self.copy(ctypes.string_at(content.data.ptr, content.data.len))
