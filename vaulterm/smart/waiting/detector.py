"""Detecting that a program waits: by a prompt on its screen, or by an editor that it opened."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import PROMPT_SIGN
from vaulterm.base.secret_labels import names_secret
from vaulterm.base.width import text_width
from vaulterm.smart.events import Process, ScreenSeen
from vaulterm.smart.programs.naming import UNNAMED_PROGRAM, Program, ProgramNamer
from vaulterm.smart.programs.rules import PromptRule
from vaulterm.smart.status import Choice, Question
from vaulterm.smart.waiting.forms import form_shape
from vaulterm.smart.waiting.input_state import (
    CLEAR_FORMS,
    HIDDEN_LINE,
    InputState,
    TerminalFacts,
    input_state_of,
    is_waiting,
)
from vaulterm.smart.waiting.lines import before_cursor, line_shape
from vaulterm.smart.waiting.shapes import PromptForm, PromptShape, counts_down

QUIET_SECONDS = 0.5  # a screen must keep its shape this long to count as a question
UNEXAMINED_QUIET_SECONDS = 1.3  # the same while the probe can tell only the terminal's mode
FIRST_EXAMINATION_SECONDS = 0.3  # a likely question this old has the probe examine the terminal
LAST_EXAMINATION_SECONDS = 1.2  # the same once several examinations have found no question
KEY_LAG_SECONDS = 1.0  # a key may take this long to reach the program
OWN_EDITOR_SECONDS = 2.5  # an editor that opens this soon after Enter is what the user asked for
UNWORDED_QUESTION = "Waiting for input"

_PLAIN_FORMS = (PromptForm.TEXT, PromptForm.HINT)
_NON_QUESTION_FORMS = (*_PLAIN_FORMS, PromptForm.REPL)
_FINAL_FORMS = (PromptForm.REPL, PromptForm.DEBUGGER, PromptForm.OPTIONS)  # no menu is sought
_AFTER_SHELL_PROMPT = regex(rf"{PROMPT_SIGN} ")
_DIGITS = regex(r"[0-9]+")


def _join_wrapped_rows(screen: ScreenSeen) -> ScreenSeen:
    """The screen with wrapped rows joined, so that a question wider than the pane is one line."""
    if screen.alternate or not screen.wrapped:
        return screen
    lines, row, column = list(screen.lines), screen.cursor_row, screen.cursor_column
    for index, blanks in reversed(screen.wrapped):
        start = lines[index] + " " * blanks
        lines[index : index + 2] = [start + "".join(lines[index + 1 : index + 2])]
        column += text_width(start) if index + 1 == row else 0
        row -= 1 if index < row else 0
    return ScreenSeen(tuple(lines), row, column, False, screen.cursor_hidden)


def shape_of(screen: ScreenSeen, rules: Sequence[PromptRule]) -> PromptShape:
    screen = _join_wrapped_rows(screen)
    line = line_shape(screen, rules)
    at_prompt = line.form in _FINAL_FORMS and not line.below
    # A finder such as fzf has a bare `>` of its own, and a box's cursor may follow anything.
    if at_prompt and line.text not in (">", "❯") and not screen.alternate:
        return line
    menu = form_shape(screen)
    if menu is None:
        return line
    return menu._replace(password=line.password or (menu.typed and names_secret(menu.text)))


class PromptDetector:
    """Finds a terminal's question: a prompt that stays on screen, if a newer reading agrees."""

    def __init__(self, rules: Sequence[PromptRule]) -> None:
        self._rules = rules
        self.question: Question | None = None
        self.input_state: InputState | None = None
        self.examined_at = -math.inf  # when `input_state` was found
        self.wants_evidence = False  # the screen seems to ask, and the last reading is older
        self._examine_at = math.inf
        self._failed_probes = 0  # examinations asked for since the last question
        self._screen: ScreenSeen | None = None
        self._shape: PromptShape | None = None
        self._since = 0.0
        self._first_text: str | None = None  # the shape's text before its countdown ran on
        self._repl_prompt = ""  # the last REPL prompt: text behind it was typed
        self._seen_by_user = False  # the user saw this shape come, or typed it
        self._in_read = False  # a read of a line was under way, and no key has come since
        self._prints_while_reading = False  # so the program is at work despite that read

    @property
    def shows_repl_prompt(self) -> bool:
        return bool(self._shape and self._shape.form is PromptForm.REPL)

    @property
    def line(self) -> str:
        """The text before the cursor."""
        return before_cursor(_join_wrapped_rows(self._screen)) if self._screen else ""

    def no_prompt_shown(self, now: float) -> bool:
        """No prompt of any sort has been shown for a while, so a REPL is at work."""
        screen = self._screen
        blank = screen and not (screen.cursor_column or screen.alternate)
        return bool(blank) and now >= self._since + QUIET_SECONDS

    def on_screen(self, screen: ScreenSeen, drawn_at: float, *, echo: bool = False) -> None:
        """Take a new screen. `echo` means that it changed in answer to a key."""
        if screen == self._screen:
            return
        old, shape = self._shape, shape_of(screen, self._rules)
        # What follows a one-key answer, or the key that quits a pager, is not that key's echo.
        if self.question or (self._screen and self._screen.alternate and not screen.alternate):
            echo = False
        self._screen = screen
        self._prints_while_reading |= bool(
            self._in_read and old and old.form in _PLAIN_FORMS and drawn_at > self._since
        )
        if old and (self.question or old.form in CLEAR_FORMS) and counts_down(old, shape):
            self._shape, self._first_text = shape, self._first_text or old.text
            return
        if self.question and old and _is_same_question(old, shape, self.line):
            begun = old.typed and old.text != shape.text and old.text.rstrip("…") in self.line
            self._shape = old if begun else shape  # a number that changed may be another file's
            if self._shape.text != old.text:
                self._first_text = None
            return
        if shape.form in (PromptForm.REPL, PromptForm.DEBUGGER):
            self._repl_prompt = shape.text
        elif self._repl_prompt and self.line.startswith(f"{self._repl_prompt} "):
            shape = PromptShape(PromptForm.REPL, self._repl_prompt) if shape.typed else shape
        if shape != old:
            self._shape, self._since, self._seen_by_user = shape, drawn_at, echo
            self.question = self._first_text = None
            self.wants_evidence = False

    def forget(self) -> None:
        self.question = self._shape = self._screen = None
        self.wants_evidence = False

    def on_program_left(self) -> None:
        self._repl_prompt, self._failed_probes = "", 0
        self._in_read = self._prints_while_reading = False

    def update(self, facts: TerminalFacts, looking: bool, unchanged_until: float) -> None:
        name = facts.program.name if facts.program else UNNAMED_PROGRAM
        shape, screen, reading = self._shape, self._screen, facts.reading
        self._in_read = reading.awaits_line and reading.at > facts.typed_at + KEY_LAG_SECONDS
        self._prints_while_reading &= reading.awaits_line
        if self._prints_while_reading:
            facts = facts._replace(reading=reading._replace(reader="listening", only_reads=False))
        self.input_state, self.examined_at = input_state_of(facts), reading.at
        self._schedule_examination(facts, unchanged_until)
        if not (shape and screen and is_waiting(shape, self.input_state, facts, screen.alternate)):
            self.question = None
            return
        if self.question:
            # After a reconnection the question is seen before its program is.
            name = name if self.question.program == UNNAMED_PROGRAM else self.question.program
            self.question = self._make_question(shape, facts, name, self.question.since)
            return
        fresh = reading.at > self._since
        if self._seen_by_user or not (fresh or facts.unexamined):
            return
        if unchanged_until >= self._since + (QUIET_SECONDS if fresh else UNEXAMINED_QUIET_SECONDS):
            self._failed_probes = 0
            self._seen_by_user = looking and shape.form is PromptForm.DEBUGGER
            if not self._seen_by_user:
                self.question = self._make_question(shape, facts, name, unchanged_until)

    def timers(self) -> list[float]:
        if self.question or not self._shape:
            return []
        quiet_at = [self._since + QUIET_SECONDS, self._since + UNEXAMINED_QUIET_SECONDS]
        return [self._examine_at, *quiet_at]

    def still_shown(self, lines: Sequence[str]) -> bool:
        """Whether `lines`, which are newer, hold the same question with no answer begun."""
        screen, shape = self._screen, self._shape
        if not (screen and shape):
            return False
        below = screen.cursor_row + 1
        padded = (*lines, *[""] * (below - len(lines)))
        if shape.typed and "".join(padded[below:]).split() != "".join(screen.lines[below:]).split():
            return False
        fresh = shape_of(replace(screen, lines=padded), self._rules)
        return fresh == shape or counts_down(shape, fresh)

    def _make_question(
        self, shape: PromptShape, facts: TerminalFacts, name: str, since: float
    ) -> Question:
        reading, choices, typed = facts.reading, shape.choices, shape.typed
        if shape.form not in (PromptForm.MENU, PromptForm.BUTTONS):
            choices = tuple(_with_enter(each, facts) for each in choices)
        elif reading.in_line_mode:  # no arrow key would reach a menu in line mode
            choices, typed = (), True
        echo_off = reading.mode == HIDDEN_LINE
        return Question(
            name,
            shape.text or UNWORDED_QUESTION,
            shape.context,
            choices,
            secret=shape.password or (echo_off and not choices),
            since=since,
            echo_off=echo_off,
            takes_reply=typed,
            first_text=self._first_text,
            unexaminable=reading.mode is None or self.input_state is InputState.UNEXAMINABLE,
            quotes_command=shape.below and bool(_AFTER_SHELL_PROMPT.search(shape.text)),
        )

    def _schedule_examination(self, facts: TerminalFacts, now: float) -> None:
        shape, reading = self._shape, facts.reading
        if reading.at <= self._since:
            failed = self._failed_probes - 1 if self.wants_evidence else self._failed_probes
            wait = FIRST_EXAMINATION_SECONDS * max(1, failed)
            self._examine_at = self._since + min(wait, LAST_EXAMINATION_SECONDS)
        else:  # the program may not have reached its read, or the examination was partial
            unsure = reading.computing or (reading.reader == "none" and reading.mode is None)
            early = unsure and reading.at < self._since + LAST_EXAMINATION_SECONDS
            self._examine_at = reading.at + FIRST_EXAMINATION_SECONDS if early else math.inf
        settled = facts.unexamined or self._seen_by_user or self.question
        if not shape or shape.form in _NON_QUESTION_FORMS or settled or now < self._examine_at:
            self.wants_evidence = False
        elif not self.wants_evidence:
            self.wants_evidence = True
            self._failed_probes += 1


def _is_same_question(old: PromptShape, new: PromptShape, line: str) -> bool:
    """The same question, with its pointer moved, a number changed or an answer begun."""
    if old.context != new.context or old.below != new.below:
        return False
    if not old.typed:
        return old.text == new.text and old.form is new.form
    alike = _DIGITS.sub("", old.text) == _DIGITS.sub("", new.text) and old.form is new.form
    answering = old.text and not old.below and old.text.rstrip("…") in line
    return alike or bool(answering and new.form is not PromptForm.OPTIONS)


def _with_enter(choice: Choice, facts: TerminalFacts) -> Choice:
    """Add Enter where it is surely needed. A needless one would answer the next question."""
    if facts.reading.in_line_mode or len(choice.keys) > 1:
        return choice._replace(keys=choice.keys + b"\r")
    return choice._replace(enter_if_needed=True)


class EditorDetector:
    """Holds a question while an editor that opened unseen, as for `git commit`, awaits a key."""

    def __init__(self, namer: ProgramNamer) -> None:
        self.question: Question | None = None
        self._namer = namer
        self._previous: Program | None = None

    def on_program(
        self,
        program: Program | None,
        processes: Sequence[Process],
        looking: bool,
        entered_at: float,
        now: float,
    ) -> None:
        """Raise a question if another program opened an editor unseen. Drop it when that ends."""
        before, self._previous = self._previous, program
        if not (program and program.kind == "editor"):
            self.question = None
        elif not looking and not (before and before.kind == "editor"):
            index = next((i for i, each in enumerate(processes) if each.pid == program.pid), 0)
            openers = self._namer.from_processes(processes[:index]), before
            for opener in openers if now > entered_at + OWN_EDITOR_SECONDS else openers[:1]:
                if opener and not opener.has_prompt:
                    text = f"{program.name} has opened, after {opener.name}"
                    text = text if opener is before else f"{opener.name} has opened {program.name}"
                    self.question = Question(program.name, text, since=now, takes_reply=False)
                    break
