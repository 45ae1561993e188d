"""Answers to a program's questions. None repeats anything but a number that it sent."""

from pyte import modes

from vaulterm.terminal.emulator import Rgb
from vaulterm.terminal.engines.feedback import (
    CELL_PIXELS,
    FeedbackCollector,
    is_dark,
    palette_colour,
)
from vaulterm.terminal.engines.pyte.screen import ANSI_MODES, PRIVATE_MODES, Screen
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS

_ATTRIBUTES = {"": "\x1b[?62;22c", ">": "\x1b[>1;0;0c", "=": "\x1bP!|00000000\x1b\\"}


class Queries(FeedbackCollector):
    """Answers what programs ask of their terminal."""

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._screen = screen
        self.colours = DEFAULT_COLOURS

    def _say(self, answer: str) -> None:
        self.reply(answer.encode())

    def attributes(self, kind: str, request: int = 0) -> None:
        if request == 0:
            self._say(_ATTRIBUTES[kind])

    def version(self) -> None:
        self._say("\x1bP>|pyte\x1b\\")

    def status(self, request: int = 0) -> None:
        screen = self._screen
        if request == 5:
            self._say("\x1b[0n")
        elif request == 6:
            y = screen.cursor.y - (screen.region.top if modes.DECOM in screen.mode else 0)
            self._say(f"\x1b[{max(y, 0) + 1};{min(screen.cursor.x + 1, screen.columns)}R")

    def private_status(self, request: int = 0) -> None:
        if request == 996:
            self._say(f"\x1b[?997;{1 if is_dark(self.colours) else 2}n")

    def mode(self, number: int = 0) -> None:
        state = 2 - (number in self._screen.mode) if number in ANSI_MODES else 0
        self._say(f"\x1b[{number};{state}$y")

    def private_mode(self, number: int = 0) -> None:
        state = 2 - self._screen.has_mode(number) if number in PRIVATE_MODES else 0
        self._say(f"\x1b[?{number};{state}$y")

    def keyboard(self) -> None:
        self._say(f"\x1b[?{self._screen.side.keyboard[-1]}u")

    def window(self, request: int = 0) -> None:
        columns, rows, (width, height) = self._screen.columns, self._screen.lines, CELL_PIXELS
        sizes = {14: (rows * height, columns * width), 16: (height, width), 18: (rows, columns)}
        if request in sizes:
            self._say("\x1b[{};{};{}t".format(request - 10, *sizes[request]))

    def setting(self, name: str) -> None:
        screen = self._screen
        value = {
            "m": screen.look.sgr.removeprefix("\x1b["),
            "r": f"{screen.region.top + 1};{screen.region.bottom + 1}r",
            " q": f"{screen.requests.cursor_shape or 2} q",
        }.get(name, "")
        self._say(f"\x1bP{int(bool(value))}$r{value}\x1b\\")

    def palette(self, arguments: list[str], terminator: str) -> None:
        for index, request in zip(arguments[::2], arguments[1::2], strict=False):
            valid = index.isdecimal() and len(index) <= 3 and int(index) < 256
            if valid and request == "?":
                colour = palette_colour(self.colours, int(index))
                self._say_colour(f"4;{int(index)}", colour, terminator)

    def dynamic_colours(self, first: int, arguments: list[str], terminator: str) -> None:
        for number, request in zip(range(first, 13), arguments, strict=False):
            if request == "?":
                colour = self.colours.background if number == 11 else self.colours.foreground
                self._say_colour(str(number), colour, terminator)

    def _say_colour(self, name: str, colour: Rgb, terminator: str) -> None:
        channels = "/".join(f"{channel * 0x101:04x}" for channel in colour)
        self._say(f"\x1b]{name};rgb:{channels}{terminator}")
