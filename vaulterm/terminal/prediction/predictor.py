"""Matches keys with their echoes, and guesses the effect of the keys still in flight.

SSH does not acknowledge input, so only the screen can say which keys have arrived. A guess is
the server's line with the keys in flight applied to it. It is shown while that line is one that
the keys explain, up to the first key whose effect is unknown, and until a key is overdue.
"""

from collections import deque

from vaulterm.base.width import text_width
from vaulterm.terminal.prediction.keystrokes import Keystroke
from vaulterm.terminal.prediction.line import InputLine, read_line
from vaulterm.terminal.prediction.safety import (
    ScreenFacts,
    continues_prompt,
    in_line_editor,
    is_awaiting_command,
    is_prompt,
    may_be_new_field,
    may_take_secret,
)
from vaulterm.terminal.rows.cells import RESET

MAX_KEYS = 256  # without an echo; beyond this, the oldest are dropped
MAX_APPEARED_PIECES = 8
# In round trips: nothing is echoed sooner than the first, and a key is overdue after the second.
EARLIEST_ECHO, LATEST_ECHO = 0.7, 1.5
PROGRAM_SECONDS = 0.05  # added to the timeout, for the program to draw
MASK_CHARACTERS = frozenset("*•●·#xX. ")  # a password prompt may print these for any key


class Predictor:
    """Predicts the caret's line. Give it each key and finished screen, and the `round_trip`."""

    def __init__(self) -> None:
        self.round_trip = 0.0
        self._keys: list[Keystroke] = []  # sent, and not yet seen to take effect
        self._screen: ScreenFacts | None = None
        self._line: InputLine | None = None  # on that screen
        # The line before each key and after the last that can be guessed. Empty until an echo.
        self._predicted: list[InputLine] = []
        # What has appeared at the caret, screen by screen, while looking for that echo.
        self._appeared: deque[str] = deque(maxlen=MAX_APPEARED_PIECES)
        self._prompt = ""  # the part of the line that is not known to be input
        self._input_column = 0  # the column after the prompt
        self._pen = RESET
        self._submitted_at = float("-inf")
        self._submitted_ahead = False  # the last Enter was typed before a prompt waited for it

    @property
    def deadline(self) -> float | None:
        """When the present guess expires, unless the screen changes first."""
        return self._keys[0].sent_at + self._echo_timeout if len(self._predicted) > 1 else None

    def record_key(self, key: Keystroke) -> None:
        if key.submits:
            self._record_submission(key.sent_at)
        self._drop_cancelled_keys(key.sent_at)
        if len(self._keys) == MAX_KEYS:
            del self._keys[0]
            self._predicted = []
        self._keys.append(key)
        if len(self._predicted) == len(self._keys):
            self._extend_prediction()

    def record_screen(self, screen: ScreenFacts, now: float) -> None:
        previous, self._screen = self._screen, screen
        if previous and previous[:3] == screen[:3]:  # the rows, the cursor and the width
            return
        old, line = self._line, read_line(screen.rows, screen.cursor, screen.columns)
        if line == old:
            return
        self._line = line
        if line and (arrived := self._possible_arrivals(line)):
            self._restart_from(line, arrived[0])
        elif line and old and line.x > old.x and line.text_before.startswith(old.text_before):
            self._appeared.append(line.text_before.removeprefix(old.text_before))
            if line.glyphs != old.glyphs or line.pens != old.pens:  # not a mere move
                self._look_for_echo(screen, line, now)
        else:
            self._appeared.clear()

    def guess(self, now: float) -> InputLine | None:
        """The caret's line as it will be, or None to show the screen as it is."""
        deadline = self.deadline
        if deadline is None or now >= deadline or self._predicted[0] is not self._line:
            return None
        # A label, or the probe's report of what runs, may come after the first echo.
        secret = self._screen and may_take_secret(self._screen, self._predicted[0], self._prompt)
        return None if secret else self._predicted[-1]

    @property
    def _echo_timeout(self) -> float:
        return self.round_trip * LATEST_ECHO + PROGRAM_SECONDS

    def _possible_arrivals(self, line: InputLine) -> list[int]:
        """How many keys may have arrived. The first will do: equal lines lead to equal guesses."""
        before = line.text_before
        matching = [
            n for n, p in enumerate(self._predicted) if p.x == line.x and p.text_before == before
        ]
        return [n for n in matching if self._predicted[n].text_after == line.text_after] or matching

    def _restart_from(self, line: InputLine, arrived: int) -> None:
        """Take the server's line as the result of the first `arrived` keys, and guess the rest."""
        del self._keys[:arrived]
        self._predicted = [line]
        self._appeared.clear()
        self._extend_prediction()

    def _extend_prediction(self) -> None:
        lines = self._predicted
        for key in self._keys[len(lines) - 1 :]:
            if (line := lines[-1].after_key(key, self._input_column, self._pen)) is None:
                break
            lines.append(line)
        if len(lines) == 1 and self._keys and self._keys[0].effect == "unknown":
            self._predicted = []

    def _drop_cancelled_keys(self, now: float) -> None:
        """Drop letters undone by Backspace: the two may arrive together and show nothing."""
        deadline, line = self.deadline, self._line
        if deadline is not None and now >= deadline and line is self._predicted[0]:
            self._restart_from(line, self._possible_arrivals(line)[-1])

    def _look_for_echo(self, screen: ScreenFacts, line: InputLine, now: float) -> None:
        """Start guessing if what appeared is the echo of keys, in a place that is safe."""
        # The first pieces may be the prompt, or a completion.
        pieces = list(self._appeared)
        echoes = ("".join(pieces[first:]) for first in range(len(pieces)))
        found = (self._echoed_keys(echo, now) for echo in echoes if set(echo) - MASK_CHARACTERS)
        candidates = next(filter(None, found), [])
        if len(candidates) != 1 or (arrived := candidates[0]) is None:
            return
        typed = self._typed_before(line, arrived)
        prompt = line.text_before.removesuffix(typed)
        same_prompt = continues_prompt(prompt, self._prompt)
        at_prompt = not self._submitted_ahead and (
            is_prompt(screen, prompt) or (same_prompt and is_prompt(screen, self._prompt))
        )
        trusted = at_prompt or in_line_editor(screen, line, prompt)
        if not trusted or may_take_secret(screen, line, prompt):
            return
        if not same_prompt:
            if may_be_new_field(screen, prompt):
                return
            self._prompt = prompt
            self._input_column = line.x - text_width(typed)
        self._pen = line.pens[line.x - 1]
        self._restart_from(line, arrived)

    def _echoed_keys(self, echo: str, now: float) -> list[int | None]:
        """Each run of keys that this could be the echo of, by its end; None for a paste.

        There must be just one: a password may begin as the command before it does.
        """
        latest = now - self.round_trip * EARLIEST_ECHO
        keys = [key for key in self._keys if key.sent_at <= latest]
        text = "".join(key.text if key.effect == "insert" else "\0" for key in keys)
        ends = [end for end in range(1, len(text) + 1) if text.endswith(echo, 0, end)]
        pastes = [None for key in keys if key.effect == "unknown" and echo in key.text]
        return [*ends, *pastes]

    def _typed_before(self, line: InputLine, arrived: int) -> str:
        typed, before = "", line.text_before
        for key in reversed(self._keys[:arrived]):
            if key.effect != "insert" or not before.endswith(key.text + typed):
                break
            typed = key.text + typed
        return typed

    def _record_submission(self, now: float) -> None:
        """Record whether Enter was typed ahead. A shell prints its prompt for such a line too."""
        screen, line = self._screen, self._line
        at_prompt = screen and line and is_awaiting_command(screen, line)
        too_soon = now - self._submitted_at < self._echo_timeout
        self._submitted_ahead = too_soon or not at_prompt
        self._submitted_at = now
