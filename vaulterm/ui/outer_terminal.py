"""The terminal that a window runs in: its modes, its input and its answers to queries."""

import asyncio
import base64
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, Self

from vaulterm.base.attach_protocol import HAND_BACK, RESET_CURSOR_COLOUR, RESTORE_TITLE
from vaulterm.base.patterns import regex
from vaulterm.base.tasks import TaskOwner
from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.system.environment import is_mac
from vaulterm.system.processes import programs
from vaulterm.system.tty.device import Tty, cell_pixels
from vaulterm.terminal.emulator import DEFAULT_CELL_PIXELS, Colours, Modes, Rgb
from vaulterm.terminal.input import key_codes as codes
from vaulterm.terminal.input.decode import (
    AttributesAnswer,
    CellSizeAnswer,
    ColourAnswer,
    DecodedInput,
    GraphicsAnswer,
    InputDecoder,
    NameAnswer,
    ThemeChange,
)
from vaulterm.terminal.input.events import Focus, InputEvent
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS
from vaulterm.terminal.schemes.recolour import detect_colour_support
from vaulterm.ui.render.compositor import SET_CURSOR_COLOUR

MAX_TITLE_LENGTH = 256
LATE_ANSWER_SECONDS = 0.3
TMUX_COPY_SECONDS = 5
SCREEN_STRING_BYTES = 200  # GNU screen drops longer device control strings

_BASE_KITTY_FLAGS = codes.DISAMBIGUATE | codes.ALTERNATE_KEYS
_SETUP_SEQUENCE = (
    "\x1b[22;0t"  # save the title
    "\x1b[?1049h\x1b[?25l"
    "\x1b[?1000h\x1b[?1002h\x1b[?1006h"  # clicks and drags, in SGR format
    "\x1b[?1004h\x1b[?2004h\x1b[?2031h"  # focus, paste, changes of theme
    f"\x1b[>4;2m\x1b[>{_BASE_KITTY_FLAGS}u"  # modifyOtherKeys, and the kitty keyboard protocol
)
_COLOUR_QUERIES = "".join(
    f"\x1b]{slot};?\x1b\\" for slot in ("10", "11", *(f"4;{index}" for index in range(16)))
)
_GRAPHICS_QUERY = b"\x1b_Ga=q,i=1,s=1,v=1,f=24;AAAA\x1b\\"
_CELL_SIZE_QUERY = b"\x1b[16t\x1b[14t"  # of a cell, and of the screen, which VTE needs
MAX_CELL_PIXELS = 256
_NAME_QUERY = "\x1b[>q"
# Which terminals obey OSC 52 as they are shipped, by their names or else by their variables.
_COPYING_TERMINALS = regex(
    r"(?i)kitty|ghostty|wezterm|foot|alacritty|contour|iterm|vscode|xterm\.js"
)
_NON_COPYING_TERMINALS = regex(r"^(?:XTerm|VTE)\(| (?:linux|rxvt|Apple_Terminal)")
_NON_COPYING_VARIABLES = {"VTE_VERSION", "XTERM_VERSION"}


class _ForwardedModes(NamedTuple):
    """The modes that are set in the outer terminal on the focused pane's behalf."""

    kitty_flags: int = _BASE_KITTY_FLAGS
    all_motion: bool = False
    keypad: bool = False


class OuterTerminal:
    """A window's terminal. Entering takes it over, and leaving undoes every mode."""

    def __init__(
        self,
        on_input: Callable[[list[InputEvent]], None],
        on_resize: Callable[[], None],
        on_drained: Callable[[], None],
        on_lost: Callable[[], None],
        on_colours: Callable[[], None],
        *,
        descriptor: int = 0,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        self.depth = detect_colour_support(environ)
        self.colours: Colours | None = None
        self.has_graphics = False  # the kitty graphics protocol
        self.cell_pixels = DEFAULT_CELL_PIXELS
        self.on_notification_click: Callable[[str], None] | None = None
        self._on_input = on_input
        self._on_resize = on_resize
        self._on_colours = on_colours
        self._on_drained = on_drained
        self._on_lost = on_lost
        self._descriptor = descriptor
        self._environ = environ
        self._copy_tasks = TaskOwner()
        self._tty: Tty | None = None
        self._decoder = InputDecoder()
        self._flush_timer = Timer(self._flush_input)
        self._reported_colours: dict[str | int, Rgb] = {}
        self._answered = asyncio.Event()
        self._reports_cell_size = False
        self._drained = asyncio.Event()
        self._forwarded = _ForwardedModes()
        self.name = ""  # with its version, once the terminal has reported it
        self._title: str | None = None
        self._cursor_recoloured = False
        self.size = self._measure_size()

    async def __aenter__(self) -> Self:
        self._tty = Tty(self._descriptor, self._input_received, self._on_tty_drained, self._on_lost)
        self.size = self._measure_size()
        term = self._environ.get("TERM", "")
        # The Linux console would print part of a colour query.
        queries = "" if term.startswith("linux") else _COLOUR_QUERIES + _NAME_QUERY
        self.write(f"{_SETUP_SEQUENCE}{queries}".encode())
        if not term.startswith(("linux", "tmux", "screen")):  # the last two take it for a title
            self.write(_GRAPHICS_QUERY)
        self._measure_cell()
        self.write(b"\x1b[c")
        return self

    async def __aexit__(self, *exception: object) -> None:
        tty, self._tty = self._tty, None
        assert tty is not None
        restore = HAND_BACK + (RESET_CURSOR_COLOUR if self._cursor_recoloured else "")
        if self._title is not None:
            restore += "\x1b]2;\x07"  # for terminals that cannot restore one
        try:
            # After a very short run, answers still on their way would be typed into the shell.
            with suppress(TimeoutError):
                async with asyncio.timeout(LATE_ANSWER_SECONDS):
                    await self._answered.wait()
        finally:
            await tty.close((restore + RESTORE_TITLE).encode())
            self._flush_timer.cancel()

    @property
    def busy(self) -> bool:
        """Whether output is waiting for the terminal. Skip frames until `on_drained`."""
        return self._tty is not None and self._tty.busy

    async def drained(self) -> None:
        """Wait until no output is waiting, and let keys and frames go first."""
        await asyncio.sleep(0)
        while self.busy:
            self._drained.clear()
            await self._drained.wait()

    def _on_tty_drained(self) -> None:
        self._on_drained()
        self._drained.set()

    def write(self, data: bytes) -> None:
        if self._tty:
            self._tty.write(data)
            self._cursor_recoloured |= data.find(SET_CURSOR_COLOUR.encode(), -64) >= 0

    def forward_modes(self, modes: Modes, *, key_positions: bool = False) -> None:
        """Ask the terminal for what the focused pane needs beyond our own.

        With `key_positions`, even a key that types is reported with its place on the keyboard.
        """
        flags = _BASE_KITTY_FLAGS | modes.kitty_flags | (codes.ALL_KEYS if key_positions else 0)
        if flags & codes.ALL_KEYS:
            flags |= codes.ASSOCIATED_TEXT  # or we could not tell what a key types
        new = _ForwardedModes(flags, modes.mouse == "motion", modes.application_keypad)
        old, self._forwarded = self._forwarded, new
        if new.kitty_flags != old.kitty_flags:
            self.write(b"\x1b[=%d;1u" % flags)
        if new.all_motion != old.all_motion:
            self.write(b"\x1b[?1003h" if new.all_motion else b"\x1b[?1003l\x1b[?1000h\x1b[?1002h")
        if new.keypad != old.keypad:
            self.write(b"\x1b=" if new.keypad else b"\x1b>")

    def set_title(self, text: str) -> None:
        title = clean(text, MAX_TITLE_LENGTH)
        if title != self._title:
            self._title = title
            self.write(f"\x1b]2;{title}\x07".encode())

    @property
    def copies(self) -> bool | None:
        """Whether the terminal obeys `copy`. None if unknown, since no terminal confirms it."""
        environ = self._environ
        names = f"{self.name} {environ.get('TERM', '')} {environ.get('TERM_PROGRAM', '')}"
        if _NON_COPYING_TERMINALS.search(names):
            return False
        if _COPYING_TERMINALS.search(names):
            return True
        return False if environ.keys() & _NON_COPYING_VARIABLES else None

    def copy(self, text: str, *, primary: bool = False) -> None:
        if primary and ("TMUX" in self._environ or is_mac()):
            return  # there, the text would end up in the clipboard
        data = text.encode(errors="replace")
        sequence = b"\x1b]52;%b;%b\x07" % (b"p" if primary else b"c", base64.b64encode(data))
        if "TMUX" in self._environ and self._tty:
            # By default tmux ignores OSC 52 from programs, but it takes the text this way.
            self._copy_tasks.start(self._copy_through_tmux(data))
        elif "STY" in self._environ:
            starts = range(0, len(sequence), SCREEN_STRING_BYTES)
            pieces = (sequence[start : start + SCREEN_STRING_BYTES] for start in starts)
            sequence = b"".join(b"\x1bP%b\x1b\\" % piece for piece in pieces)
        self.write(sequence)

    def resized(self) -> None:
        """Read the size again. The attaching process asks for this, as only it gets SIGWINCH."""
        self.size = self._measure_size()
        self._measure_cell()
        self._on_resize()

    async def _copy_through_tmux(self, data: bytes) -> None:
        command = ["tmux", "load-buffer", "-w", "-"]
        with suppress(OSError):
            await programs.run(command, self._environ, seconds=TMUX_COPY_SECONDS, stdin=data)

    def _measure_size(self) -> tuple[int, int]:
        try:
            columns, rows = os.get_terminal_size(self._descriptor)
        except OSError:
            columns = rows = 0
        return columns or 80, rows or 24

    def _measure_cell(self) -> None:
        if pixels := cell_pixels(self._descriptor):
            self._set_cell_pixels(pixels)
        else:
            self.write(_CELL_SIZE_QUERY)

    def _cell_size_received(self, answer: CellSizeAnswer) -> None:
        if answer.is_whole_screen and self._reports_cell_size:
            return
        self._reports_cell_size = not answer.is_whole_screen
        columns, rows = self.size if answer.is_whole_screen else (1, 1)
        if self._set_cell_pixels((answer.pixels[0] // columns, answer.pixels[1] // rows)):
            self._on_resize()

    def _set_cell_pixels(self, pixels: tuple[int, int]) -> bool:
        """Store the size, and return True, if it is new and plausible."""
        is_new = pixels != self.cell_pixels and all(0 < n <= MAX_CELL_PIXELS for n in pixels)
        if is_new:
            self.cell_pixels = pixels
        return is_new

    def _input_received(self, data: bytes) -> None:
        self._handle_decoded(self._decoder.feed(data))

    def _handle_decoded(self, decoded: list[DecodedInput]) -> None:
        events: list[InputEvent] = []
        for item in decoded:
            if isinstance(item, InputEvent):
                events.append(item)
                # Many terminals do not report a change of theme, which is made while unfocused.
                if isinstance(item, Focus) and item.focused and self._answered.is_set():
                    self._ask_colours_again()
            elif isinstance(item, ColourAnswer):
                self._reported_colours[item.slot] = item.colour
                if self._answered.is_set():
                    self._publish_colours()
            elif isinstance(item, AttributesAnswer):
                self._answered.set()
                self._publish_colours()
            elif isinstance(item, GraphicsAnswer):
                self.has_graphics = True
                self._on_drained()  # requests a frame, to replace any half blocks
            elif isinstance(item, CellSizeAnswer):
                self._cell_size_received(item)
            elif isinstance(item, NameAnswer):
                self.name = item.name
            elif isinstance(item, ThemeChange):
                self._ask_colours_again()
            elif self.on_notification_click:
                self.on_notification_click(item.identifier)
        if events and self._tty:
            self._on_input(events)
        self._flush_timer.cancel()
        if (timeout := self._decoder.timeout) is not None:
            self._flush_timer.schedule(timeout)

    def _flush_input(self) -> None:
        # The rest of a sequence may be waiting already, if the event loop was late.
        waiting = self._tty.read_available() if self._tty else b""
        self._handle_decoded(self._decoder.feed(waiting) if waiting else self._decoder.flush())

    def _ask_colours_again(self) -> None:
        if self.colours:
            self._answered.clear()
            self.write(f"{_COLOUR_QUERIES}\x1b[c".encode())

    def _publish_colours(self) -> None:
        known = self._reported_colours
        if "foreground" in known and "background" in known:
            ansi = tuple(known.get(n, usual) for n, usual in enumerate(DEFAULT_COLOURS.ansi))
            colours = Colours(known["foreground"], known["background"], ansi)
            if colours != self.colours:
                self.colours = colours
                self._on_colours()
