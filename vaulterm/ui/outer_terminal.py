"""The terminal that a window runs in: its modes, its input and what it says about itself."""

import asyncio
import base64
import os
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, Self

from vaulterm.base.attach_protocol import HAND_BACK, RESET_CURSOR_COLOUR, RESTORE_TITLE
from vaulterm.base.text import clean
from vaulterm.system.tty import Tty
from vaulterm.terminal.emulator import Colours, Modes, Rgb
from vaulterm.terminal.input import key_codes as codes
from vaulterm.terminal.input.decode import (
    AttributesAnswer,
    ColourAnswer,
    Decoded,
    Decoder,
    NotificationClick,
)
from vaulterm.terminal.input.events import InputEvent
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS
from vaulterm.terminal.schemes.recolour import detect_depth
from vaulterm.ui.render.compositor import SET_CURSOR_COLOUR

MAX_TITLE_LENGTH = 256
LATE_ANSWER_SECONDS = 0.3
TMUX_COPY_SECONDS = 5
SCREEN_STRING_BYTES = 200  # GNU screen drops longer device control strings

_OWN_FLAGS = codes.DISAMBIGUATE | codes.ALTERNATE_KEYS
_TAKE_OVER = (
    "\x1b[22;0t"  # save the title
    "\x1b[?1049h\x1b[?25l"
    "\x1b[?1000h\x1b[?1002h\x1b[?1006h"  # clicks and drags, in SGR format
    "\x1b[?1004h\x1b[?2004h"  # focus, paste
    f"\x1b[>4;2m\x1b[>{_OWN_FLAGS}u"  # modifyOtherKeys, and the kitty protocol where there is one
)
_COLOUR_QUERIES = "".join(
    f"\x1b]{slot};?\x1b\\" for slot in ("10", "11", *(f"4;{index}" for index in range(16)))
)


class _Mirrored(NamedTuple):
    kitty_flags: int = _OWN_FLAGS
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
        self.depth = detect_depth(environ)
        self.colours: Colours | None = None
        self.on_notification_click: Callable[[str], None] | None = None
        self._on_input, self._on_resize, self._on_colours = on_input, on_resize, on_colours
        self._on_drained, self._on_lost = on_drained, on_lost
        self._descriptor, self._environ = descriptor, environ
        self._tty: Tty | None = None
        self._decoder = Decoder()
        self._silence: asyncio.TimerHandle | None = None
        self._answers: dict[str | int, Rgb] = {}
        self._answered = asyncio.Event()
        self._mirrored = _Mirrored()
        self._title: str | None = None
        self._cursor_recoloured = False
        self.size = self._measure()

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        self._tty = Tty(self._descriptor, self._received, self._on_drained, self._on_lost)
        self.size = self._measure()
        # The Linux console would print part of a colour query.
        console = self._environ.get("TERM", "").startswith("linux")
        self.write(f"{_TAKE_OVER}{'' if console else _COLOUR_QUERIES}\x1b[c".encode())
        return self

    async def __aexit__(self, *exception: object) -> None:
        tty, self._tty = self._tty, None
        assert tty is not None
        farewell = HAND_BACK + RESET_CURSOR_COLOUR * self._cursor_recoloured
        if self._title is not None:
            farewell += "\x1b]2;\x07"  # for terminals that cannot restore one
        try:
            # After a very short run, answers still on their way would be typed into the shell.
            with suppress(TimeoutError):
                async with asyncio.timeout(LATE_ANSWER_SECONDS):
                    await self._answered.wait()
        finally:
            await tty.close((farewell + RESTORE_TITLE).encode())
            if self._silence:
                self._silence.cancel()

    @property
    def busy(self) -> bool:
        """Whether output is waiting for the terminal. Skip frames until `on_drained`."""
        return self._tty is not None and self._tty.busy

    def write(self, data: bytes) -> None:
        if self._tty:
            self._cursor_recoloured |= data.find(SET_CURSOR_COLOUR.encode(), -64) >= 0
            self._tty.write(data)

    def follow(self, modes: Modes) -> None:
        """Ask the terminal for what the focused pane needs beyond our own."""
        flags = _OWN_FLAGS | modes.kitty_flags
        if flags & codes.ALL_KEYS:
            flags |= codes.ASSOCIATED_TEXT  # or we could not tell what a key types
        old, new = (
            self._mirrored,
            _Mirrored(flags, modes.mouse == "motion", modes.application_keypad),
        )
        self._mirrored = new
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

    def copy(self, text: str) -> None:
        data = text.encode(errors="replace")
        sequence = b"\x1b]52;c;%b\x07" % base64.b64encode(data)
        if "TMUX" in self._environ and self._tty:
            # By default tmux ignores OSC 52 from programs, but it takes the text this way.
            self._loop.run_in_executor(None, self._copy_through_tmux, data)
        elif "STY" in self._environ:
            starts = range(0, len(sequence), SCREEN_STRING_BYTES)
            pieces = (sequence[start : start + SCREEN_STRING_BYTES] for start in starts)
            sequence = b"".join(b"\x1bP%b\x1b\\" % piece for piece in pieces)
        self.write(sequence)

    def resized(self) -> None:
        """Only the process that the terminal belongs to gets the signal."""
        self.size = self._measure()
        self._on_resize()

    def _copy_through_tmux(self, data: bytes) -> None:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                ["tmux", "load-buffer", "-w", "-"],
                input=data,
                env=self._environ,
                capture_output=True,
                timeout=TMUX_COPY_SECONDS,
            )

    def _measure(self) -> tuple[int, int]:
        try:
            columns, rows = os.get_terminal_size(self._descriptor)
        except OSError:
            columns = rows = 0
        return columns or 80, rows or 24

    def _received(self, data: bytes) -> None:
        self._deliver(self._decoder.feed(data))

    def _deliver(self, decoded: list[Decoded]) -> None:
        if self._silence:
            self._silence.cancel()
        if (patience := self._decoder.patience) is not None:
            self._silence = self._loop.call_later(patience, self._fell_silent)
        events: list[InputEvent] = []
        for item in decoded:
            if isinstance(item, ColourAnswer):
                self._note_colour(item)
            elif isinstance(item, AttributesAnswer):
                self._answered.set()
                self._publish_colours()
            elif not isinstance(item, NotificationClick):
                events.append(item)
            elif self.on_notification_click:
                self.on_notification_click(item.identifier)
        if events and self._tty:
            self._on_input(events)

    def _fell_silent(self) -> None:
        # The rest may be waiting already, if it was we who were slow.
        waiting = self._tty.read_waiting() if self._tty else b""
        self._deliver(self._decoder.feed(waiting) if waiting else self._decoder.flush())

    def _note_colour(self, answer: ColourAnswer) -> None:
        self._answers[answer.slot] = answer.colour
        if self._answered.is_set():
            self._publish_colours()

    def _publish_colours(self) -> None:
        known = self._answers
        if "foreground" in known and "background" in known:
            ansi = tuple(known.get(n, usual) for n, usual in enumerate(DEFAULT_COLOURS.ansi))
            colours = Colours(known["foreground"], known["background"], ansi)
            if colours != self.colours:
                self.colours = colours
                self._on_colours()
