"""What output may ask of the world outside the screen, and the limits on it."""

from vaulterm.terminal.emulator import Colours, Feedback, Rgb

MAX_REPLY_BYTES = 16 * 1024  # for one piece of output; room to ask for all 256 colours
MAX_CLIPBOARD_BYTES = 1024 * 1024
CELL_PIXELS = (8, 16)  # what size queries answer; nothing here is drawn in pixels

# The private modes that a program is told exist. One that believed in in-band resize reports, say,
# would stop listening for SIGWINCH and wait for reports that never come.
SUPPORTED_MODES = frozenset(
    {1, 6, 7, 9, 12, 25, 45, 47, 66, 69}
    | {1000, 1002, 1003, 1004, 1005, 1006, 1007, 1015, 1047, 1048, 1049, 2004, 2026, 2027}
)

_NOTHING = Feedback()


class FeedbackCollector:
    def __init__(self) -> None:
        self._pending = _NOTHING

    def reply(self, answer: bytes) -> None:
        replies, clipboard, bell = self._pending
        if len(replies) + len(answer) <= MAX_REPLY_BYTES:
            self._pending = Feedback(replies + answer, clipboard, bell)

    def copy(self, text: bytes) -> None:
        if 0 < len(text) <= MAX_CLIPBOARD_BYTES:
            self._pending = self._pending._replace(clipboard=text.decode(errors="replace"))

    def ring(self) -> None:
        if not self._pending.bell:
            self._pending = self._pending._replace(bell=True)

    def take(self) -> Feedback:
        feedback, self._pending = self._pending, _NOTHING
        return feedback


def palette_colour(colours: Colours, index: int) -> Rgb:
    """One of the 256 colours: the scheme's 16, then the standard cube and greys."""
    if index < 16:
        return colours.ansi[index]
    if index >= 232:
        grey = 8 + 10 * (index - 232)
        return grey, grey, grey
    levels = (0, 95, 135, 175, 215, 255)
    cube = index - 16
    return levels[cube // 36], levels[cube // 6 % 6], levels[cube % 6]


def is_dark(colours: Colours) -> bool:
    return sum(colours.background) < sum(colours.foreground)
