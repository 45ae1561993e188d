"""The handler of each control and escape sequence, and the answers to queries."""

import base64
import binascii
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import pyte
from pyte import modes

from vaulterm.terminal.emulator import Emulator, Rgb
from vaulterm.terminal.engines.pyte.line import cell_style
from vaulterm.terminal.engines.pyte.parser import INNER_CONTROLS, SequenceHandler, ignore
from vaulterm.terminal.engines.pyte.screen import ANSI_MODES, PRIVATE_MODES, PyteScreen
from vaulterm.terminal.engines.shared import (
    FeedbackCollector,
    empty_osc52_reply,
    selection_letter,
    theme_report,
)
from vaulterm.terminal.rows.cells import open_link
from vaulterm.terminal.schemes.recolour import palette_colour

_ATTRIBUTES = {"": "\x1b[?62;22c", ">": "\x1b[>1;0;0c", "=": "\x1bP!|00000000\x1b\\"}
_MODE_STATES = {True: 1, False: 2}  # set and reset; 0 is an unknown mode

MAX_PARAMETER = 65535
MAX_PARAMETERS = 32

_CSI = re.compile(r"\x1b\[([<-?]?)([0-;]*)([ -/]*[@-~])")
_CHARSET = re.compile(r"\x1b([(-+])([0-~])")
_INNER_CONTROL = re.compile(f"[{INNER_CONTROLS}]")
# pyte raises on surplus parameters, so each handler is given as many as it takes: one, or these.
_ARITY = {"H": 2, "f": 2, "r": 2, "=u": 2, ">m": 2, "s": 0, "u": 0, "?u": 0, ">q": 0, "!p": 0}
_ARITY |= dict.fromkeys(("h", "l", "?h", "?l", "?s", "?r"), MAX_PARAMETERS)


class QueryResponder(FeedbackCollector):
    """Answers a program's queries. No answer repeats anything but a number that it sent."""

    def __init__(self, screen: PyteScreen, emulator: Emulator) -> None:
        super().__init__()
        self._screen = screen
        self._emulator = emulator

    def _answer(self, answer: str) -> None:
        self.reply(answer.encode())

    def report_attributes(self, kind: str, request: int = 0) -> None:
        if request == 0:
            self._answer(_ATTRIBUTES[kind])

    def report_version(self) -> None:
        self._answer("\x1bP>|pyte\x1b\\")

    def report_status(self, request: int = 0) -> None:
        screen = self._screen
        if request == 5:
            self._answer("\x1b[0n")
        elif request == 6:
            y = screen.cursor.y - (screen.region.top if modes.DECOM in screen.mode else 0)
            self._answer(f"\x1b[{max(y, 0) + 1};{min(screen.cursor.x + 1, screen.columns)}R")

    def report_private_status(self, request: int = 0) -> None:
        if request == 996:
            self.reply(theme_report(self._emulator.colours))

    def report_mode(self, number: int = 0) -> None:
        state = _MODE_STATES[number in self._screen.mode] if number in ANSI_MODES else 0
        self._answer(f"\x1b[{number};{state}$y")

    def report_private_mode(self, number: int = 0) -> None:
        state = _MODE_STATES[self._screen.has_mode(number)] if number in PRIVATE_MODES else 0
        self._answer(f"\x1b[?{number};{state}$y")

    def report_keyboard(self) -> None:
        self._answer(f"\x1b[?{self._screen.active_buffer.keyboard[-1]}u")

    def report_window(self, request: int = 0) -> None:
        (columns, rows), (width, height) = self._emulator.size, self._emulator.cell_pixels
        sizes = {14: (rows * height, columns * width), 16: (height, width), 18: (rows, columns)}
        if request in sizes:
            self._answer("\x1b[{};{};{}t".format(request - 10, *sizes[request]))

    def report_setting(self, name: str) -> None:
        screen = self._screen
        value = {
            "m": screen.style.sgr.removeprefix("\x1b["),
            "r": f"{screen.region.top + 1};{screen.region.bottom + 1}r",
            " q": f"{screen.requests.cursor_shape or 2} q",
        }.get(name, "")
        self._answer(f"\x1bP{1 if value else 0}$r{value}\x1b\\")

    def report_palette(self, arguments: list[str], terminator: str) -> None:
        for index, request in zip(arguments[::2], arguments[1::2], strict=False):
            valid = index.isdecimal() and len(index) <= 3 and int(index) < 256
            if valid and request == "?":
                colour = palette_colour(int(index), self._emulator.colours)
                self._answer_colour(f"4;{int(index)}", colour, terminator)

    def report_dynamic_colours(self, first: int, arguments: list[str], terminator: str) -> None:
        colours = self._emulator.colours
        for number, request in zip(range(first, 13), arguments, strict=False):
            if request == "?":
                colour = colours.background if number == 11 else colours.foreground
                self._answer_colour(str(number), colour, terminator)

    def handle_selection(self, request: bytes, terminator: str) -> None:
        selections, _, text = request.partition(b";")
        if text == b"?":
            self.reply(empty_osc52_reply(selections, bell=terminator == "\x07"))
            return
        with suppress(binascii.Error):
            data = base64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
            self.copy(data, primary=selection_letter(selections) == b"p")

    def _answer_colour(self, name: str, colour: Rgb, terminator: str) -> None:
        channels = "/".join(f"{channel * 0x101:04x}" for channel in colour)
        self._answer(f"\x1b]{name};rgb:{channels}{terminator}")


class SequenceRunner:
    """Carries out each parsed sequence on a screen."""

    def __init__(
        self,
        screen: PyteScreen,
        queries: QueryResponder,
        on_mark: Callable[[str], None],
        soft_reset: SequenceHandler,
    ) -> None:
        self._screen = screen
        self._queries = queries
        self._on_mark = on_mark
        self._fixed = self._fixed_sequences()
        self._csi = self._csi_handlers() | {"!p": soft_reset}

    def _fixed_sequences(self) -> dict[str, SequenceHandler]:
        screen = self._screen
        return {
            **{code: getattr(screen, name) for code, name in pyte.Stream.basic.items()},
            **{f"\x1b{code}": getattr(screen, name) for code, name in pyte.Stream.escape.items()},
            "\r\n": screen.next_line,
            "\x07": self._queries.ring_bell,
            "\x0e": partial(screen.use_charset, 1),
            "\x0f": partial(screen.use_charset, 0),
            "\x1bn": partial(screen.use_charset, 2),
            "\x1bo": partial(screen.use_charset, 3),
            "\x1bE": screen.next_line,
            "\x1bZ": partial(self._queries.report_attributes, ""),
            "\x1b=": partial(screen.switch_private_modes, 66, on=True),
            "\x1b>": partial(screen.switch_private_modes, 66, on=False),
            "\x1b#8": screen.alignment_display,
        }

    def _csi_handlers(self) -> dict[str, Callable[..., object]]:
        """The CSI handlers, keyed by private marker, intermediates and final character."""
        screen, queries = self._screen, self._queries
        return {
            **{code: getattr(screen, name) for code, name in pyte.Stream.csi.items()},
            "I": screen.tab_forward,
            "J": screen.erase_display,
            "K": screen.erase_line,
            "S": screen.scroll_up,
            "T": screen.scroll_down,
            "Z": screen.tab_back,
            "`": screen.cursor_to_column,
            "b": screen.repeat,
            "c": partial(queries.report_attributes, ""),
            "e": screen.line_forward,
            "h": partial(screen.switch_modes, on=True),
            "j": screen.cursor_back,
            "k": screen.cursor_up,
            "l": partial(screen.switch_modes, on=False),
            "n": queries.report_status,
            "s": screen.save_cursor,
            "t": queries.report_window,
            "u": screen.restore_cursor,
            " @": screen.shift_left,
            " A": screen.shift_right,
            " q": lambda *shape: screen.requests.set_cursor_shape(*shape),
            "$p": queries.report_mode,
            "'}": screen.insert_columns,
            "'~": screen.delete_columns,
            "?$p": queries.report_private_mode,
            "?J": screen.erase_display,
            "?K": screen.erase_line,
            "?h": partial(screen.switch_private_modes, on=True),
            "?l": partial(screen.switch_private_modes, on=False),
            "?n": queries.report_private_status,
            "?r": screen.restore_modes,
            "?s": screen.save_modes,
            "?u": queries.report_keyboard,
            ">c": partial(queries.report_attributes, ">"),
            ">m": lambda *request: screen.requests.set_key_modifiers(*request),
            ">n": lambda *resource: screen.requests.set_key_modifiers(*resource),
            ">q": queries.report_version,
            ">u": screen.push_keyboard,
            "<u": screen.pop_keyboard,
            "=c": partial(queries.report_attributes, "="),
            "=u": screen.set_keyboard,
        }

    def interpret(self, token: str) -> SequenceHandler:
        if csi := _CSI.fullmatch(token):
            return self._interpret_csi(csi[1] + csi[3], csi[2])
        if token in self._fixed:
            return self._fixed[token]
        if token.startswith("\x1b]"):
            return partial(self._handle_osc, token)
        if token.startswith("\x1bP$q"):
            return partial(self._queries.report_setting, token[4:])
        if charset := _CHARSET.fullmatch(token):
            return partial(self._screen.designate_charset, "()*+".index(charset[1]), charset[2])
        is_string = token[1:2] in ("", "P", "X", "^", "_")
        if not is_string and (controls := _INNER_CONTROL.findall(token)):
            handlers = [self.interpret(part) for part in (*controls, _INNER_CONTROL.sub("", token))]
            return lambda: [handler() for handler in handlers]
        return ignore

    def _interpret_csi(self, name: str, parameters: str) -> SequenceHandler:
        if name == "m":
            return partial(self._screen.change_style, parameters)
        if name not in self._csi or ":" in parameters:
            return ignore
        wanted = parameters.split(";")[: _ARITY.get(name, 1)] if parameters else []
        return partial(self._csi[name], *[min(int(n or 0), MAX_PARAMETER) for n in wanted])

    def _handle_osc(self, token: str) -> None:
        terminator = "\x07" if token.endswith("\x07") else "\x1b\\"
        command, _, body = token[2:].removesuffix("\x07").partition(";")
        if command == "4":
            self._queries.report_palette(body.split(";", 512), terminator)
        elif command in ("10", "11", "12"):
            self._queries.report_dynamic_colours(int(command), body.split(";", 3), terminator)
        elif command == "8":
            link = open_link(body.partition(";")[2].encode())
            self._screen.style = cell_style(self._screen.style.pen, link)
        elif command == "52":
            self._queries.handle_selection(body.encode(), terminator)
        elif command == "133":
            self._handle_mark(body[:1], body.split(";"))

    def _handle_mark(self, kind: str, options: list[str]) -> None:
        screen = self._screen
        self._on_mark(kind)
        if kind == "A" and screen.cursor.x:
            screen.next_line()
        if kind in ("A", "P") and {"k=c", "k=s"}.isdisjoint(options):
            screen.grid.lines[screen.cursor.y].is_prompt = True
