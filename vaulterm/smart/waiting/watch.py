"""Follows one terminal's screen and evidence, and holds its question while one is asked."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.status import Choice, Question
from vaulterm.smart.waiting.lines import before_cursor, line_shape
from vaulterm.smart.waiting.menus import menu_shape
from vaulterm.smart.waiting.shapes import Form, Shape
from vaulterm.smart.waiting.trust import HIDDEN_LINE, Scene, Trust, asks, trust_in

QUIET = 0.5  # seconds that a screen must keep its shape
PATIENCE = 1.3  # the same while the probe cannot examine the terminal, but may yet tell its mode
FIRST_DOUBT = 0.3  # seconds after which a shape like a question's is worth an examination
LAST_DOUBT = 1.2  # the same once several were in vain
KEY_LAG = 1.0  # seconds in which a key may still be on its way to the program
NO_WORDS = "Waiting for input"

_PLAIN = (Form.TEXT, Form.HINT)
_UNREMARKABLE = (*_PLAIN, Form.REPL)
_SECRET = re.compile(r"(?i)\bpass ?(?:w|phrase|code)|\b(?:pin|secret|token|masked)\b")
_DIGITS = re.compile(r"[0-9]+")


def unwrapped(screen: ScreenSeen) -> ScreenSeen:
    """A question that is wider than the pane is one line."""
    if screen.alternate or not screen.wrapped:
        return screen
    lines, row, column = list(screen.lines), screen.cursor_row, screen.cursor_column
    for index, blanks in reversed(screen.wrapped):
        start = lines[index] + " " * blanks
        lines[index : index + 2] = [start + "".join(lines[index + 1 : index + 2])]
        column += len(start) if index + 1 == row else 0
        row -= index < row
    return ScreenSeen(tuple(lines), row, column, False, screen.cursor_hidden)


def shape_of(screen: ScreenSeen) -> Shape:
    screen = unwrapped(screen)
    line = line_shape(screen)
    at_prompt = line.form in (Form.REPL, Form.DEBUGGER, Form.OPTIONS) and not line.below
    # A finder such as fzf has a bare `>` of its own, and a box's cursor may follow anything.
    if at_prompt and line.text not in (">", "❯") and not screen.alternate:
        return line
    menu = menu_shape(screen)
    if menu is None:
        return line
    return menu._replace(password=line.password or (menu.typed and bool(_SECRET.search(menu.text))))


class PromptWatch:
    """A shape becomes a question once it has lasted, and evidence newer than it agrees."""

    def __init__(self) -> None:
        self.question: Question | None = None
        self.trust: Trust | None = None
        self.wants_evidence = False  # the screen seems to ask, and the last reading is older
        self._doubt_at = math.inf
        self._in_vain = 0  # examinations asked for since the last question
        self._screen: ScreenSeen | None = None
        self._shape: Shape | None = None
        self._since = 0.0
        self._resting_prompt = ""  # of a REPL: whatever follows it was typed
        self._waived = False  # the user saw this shape come, or typed it
        self._in_read = False  # a read of a line was under way, and no key has come since
        self._chatters = False  # it printed during such a read, so it is at work beside it

    @property
    def like_shell(self) -> bool:
        return bool(self._shape and self._shape.form is Form.REPL)

    @property
    def line(self) -> str:
        """What the cursor rests behind."""
        return before_cursor(unwrapped(self._screen)) if self._screen else ""

    def absent(self, now: float) -> bool:
        """No prompt of any sort has been shown for a while, so a REPL is at work."""
        screen = self._screen
        blank = screen and not (screen.cursor_column or screen.alternate)
        return bool(blank) and now >= self._since + QUIET

    def screen_seen(self, screen: ScreenSeen, drawn_at: float, *, echo: bool = False) -> None:
        """`echo`: it changed in answer to a key."""
        if screen == self._screen:
            return
        old, shape, self._screen = self._shape, shape_of(screen), screen
        self._chatters |= bool(
            self._in_read and old and old.form in _PLAIN and drawn_at > self._since
        )
        if self.question and old and _continues(old, shape, self.line):
            self._shape = old if old.typed and old.text != shape.text else shape
            return
        if shape.form in (Form.REPL, Form.DEBUGGER):
            self._resting_prompt = shape.text
        elif self._resting_prompt and self.line.startswith(f"{self._resting_prompt} "):
            shape = Shape(Form.REPL, self._resting_prompt) if shape.typed else shape
        if shape != old:
            self._shape, self._since, self._waived, self.question = shape, drawn_at, echo, None
            self.wants_evidence = False

    def forget(self) -> None:
        self.question = self._shape = self._screen = None
        self.wants_evidence = False

    def program_left(self) -> None:
        self._resting_prompt, self._in_vain = "", 0
        self._in_read = self._chatters = False

    def update(self, scene: Scene, name: str, looking: bool, unchanged_until: float) -> None:
        shape, screen, reading = self._shape, self._screen, scene.reading
        self._in_read = reading.awaits_line and reading.at > scene.typed_at + KEY_LAG
        self._chatters &= reading.awaits_line
        if self._chatters:
            scene = scene._replace(reading=reading._replace(reader="listening", alone=False))
        self.trust = trust_in(scene)
        self._weigh_evidence(scene, unchanged_until)
        if not (shape and screen and asks(shape, self.trust, scene, screen.alternate)):
            self.question = None
            return
        if self.question:
            self.question = _question(shape, scene, self.question.program, self.question.since)
            return
        fresh = reading.at > self._since
        if self._waived or not (fresh or scene.unexamined):
            return
        if unchanged_until >= self._since + (QUIET if fresh else PATIENCE):
            self._in_vain, self._waived = 0, looking and shape.form is Form.DEBUGGER
            self.question = None if self._waived else _question(shape, scene, name, unchanged_until)

    def timers(self) -> list[float]:
        pending = self._shape and not self.question
        return [self._doubt_at, self._since + QUIET, self._since + PATIENCE] if pending else []

    def still_shown(self, lines: Sequence[str]) -> bool:
        """Whether `lines`, which are newer, hold the same question with no answer begun."""
        screen, shape = self._screen, self._shape
        if not (screen and shape):
            return False
        below = screen.cursor_row + 1
        padded = (*lines, *[""] * (below - len(lines)))
        if shape.typed and "".join(padded[below:]).split() != "".join(screen.lines[below:]).split():
            return False
        return shape_of(replace(screen, lines=padded)) == shape

    def _weigh_evidence(self, scene: Scene, now: float) -> None:
        shape, reading = self._shape, scene.reading
        if reading.at <= self._since:
            wait = FIRST_DOUBT * max(1, self._in_vain - self.wants_evidence)
            self._doubt_at = self._since + min(wait, LAST_DOUBT)
        else:  # it may have been on its way to the read, or the look was only a quick one
            unsure = reading.at_work or (reading.reader == "none" and reading.mode is None)
            early = unsure and reading.at < self._since + LAST_DOUBT
            self._doubt_at = reading.at + FIRST_DOUBT if early else math.inf
        settled = scene.unexamined or self._waived or self.question
        if not shape or shape.form in _UNREMARKABLE or settled or now < self._doubt_at:
            self.wants_evidence = False
        elif not self.wants_evidence:
            self.wants_evidence = True
            self._in_vain += 1


def _continues(old: Shape, new: Shape, line: str) -> bool:
    """The same question, with its pointer moved, its countdown run on or an answer begun."""
    if old.context != new.context or old.below != new.below:
        return False
    if not old.typed:
        return old.text == new.text and old.form is new.form
    alike = _DIGITS.sub("", old.text) == _DIGITS.sub("", new.text) and old.form is new.form
    answering = old.text and not old.below and old.text.rstrip("…") in line
    return alike or bool(answering and new.form is not Form.OPTIONS)


def _question(shape: Shape, scene: Scene, name: str, since: float) -> Question:
    reading, choices, typed = scene.reading, shape.choices, shape.typed
    if shape.form not in (Form.MENU, Form.BUTTONS):
        choices = tuple(_with_enter(each, scene) for each in choices)
    elif reading.in_line_mode:  # it only looks like a menu: no arrow key would reach it
        choices, typed = (), True
    echo_off = reading.mode == HIDDEN_LINE
    return Question(
        name,
        shape.text or NO_WORDS,
        shape.context,
        choices,
        secret=shape.password or (echo_off and not choices),
        since=since,
        echo_off=echo_off,
        takes_reply=typed,
    )


def _with_enter(choice: Choice, scene: Scene) -> Choice:
    """After a program has taken one key, an Enter would answer whatever it asks next."""
    if scene.reading.in_line_mode or len(choice.keys) > 1:
        return choice._replace(keys=choice.keys + b"\r")
    return choice._replace(enter_if_needed=True)
