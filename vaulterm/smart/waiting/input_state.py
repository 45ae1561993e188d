"""How much a screen must show before a program counts as waiting, given what the system knows."""

import math
from collections.abc import Set
from enum import Enum
from typing import NamedTuple

from vaulterm.smart.events import TtyMode, TtyReading
from vaulterm.smart.programs.naming import Program
from vaulterm.smart.waiting.shapes import PromptForm, PromptShape

ECHOED_LINE = TtyMode(canonical=True, echo=True)
ECHOED_KEYS = TtyMode(canonical=False, echo=True)
HIDDEN_LINE = TtyMode(canonical=True, echo=False)


class InputState(Enum):
    """What reads a terminal. Each value is the text that `explain` shows for it."""

    READS = "a process is blocked reading it"
    READS_KEYS = "a process does nothing but wait for a key"
    LISTENS = "a process listens for keys among other things, so the screen decides"
    IN_REPL = "its reader has a prompt of its own, so only a question counts"
    SERVES = "its reader is a server, so only a clear question counts"
    UNEXAMINABLE = "it cannot be examined, so the screen decides, cautiously"
    AT_PROMPT = "the shell reads it"
    EDITS = "its reader is an editor, so only a row of answers counts"
    RESTS = "its reader is an editor, a pager or a monitor"
    RAW_WITHOUT_READER = (
        "nothing in front reads it, but it is set up for keys, so only a dialog counts"
    )
    NO_READER = "nothing reads it"


class _WaitingForms(NamedTuple):
    """The forms that count as waiting, by where the cursor is."""

    behind: Set[PromptForm] = frozenset()  # at the end of the prompt's line
    below: Set[PromptForm] = frozenset()  # on a new line
    full_screen: Set[PromptForm] = frozenset()  # stricter: a cursor may rest behind any text


CLEAR_FORMS = {
    PromptForm.QUESTION,
    PromptForm.OPTIONS,
    PromptForm.MENU,
    PromptForm.BUTTONS,
    PromptForm.DEBUGGER,
}
_ASKED = {PromptForm.FIELD, PromptForm.QUESTION, PromptForm.OPTIONS}
_ANY = set(PromptForm) - {PromptForm.REPL}

_WAITING_FORMS = {
    InputState.READS: _WaitingForms(_ANY, _ANY, _ANY),
    InputState.READS_KEYS: _WaitingForms(
        _ANY - {PromptForm.HINT}, _ANY - {PromptForm.HINT}, CLEAR_FORMS | {PromptForm.FIELD}
    ),
    InputState.LISTENS: _WaitingForms(
        CLEAR_FORMS | {PromptForm.FIELD, PromptForm.OPEN}, _ASKED, CLEAR_FORMS | {PromptForm.FIELD}
    ),
    InputState.IN_REPL: _WaitingForms(CLEAR_FORMS | {PromptForm.FIELD}),
    InputState.SERVES: _WaitingForms(CLEAR_FORMS, {PromptForm.OPTIONS}, {PromptForm.BUTTONS}),
    InputState.UNEXAMINABLE: _WaitingForms(
        CLEAR_FORMS | {PromptForm.FIELD},
        {PromptForm.OPTIONS},
        {PromptForm.OPTIONS, PromptForm.QUESTION, PromptForm.BUTTONS},
    ),
    InputState.AT_PROMPT: _WaitingForms({PromptForm.OPTIONS}),
    InputState.RAW_WITHOUT_READER: _WaitingForms(
        {PromptForm.BUTTONS}, full_screen={PromptForm.BUTTONS}
    ),
}


class TerminalFacts(NamedTuple):
    """What is known of one terminal, apart from its screen."""

    program: Program | None  # None if unknown
    reading: TtyReading
    at_prompt: bool = False  # as far as processes and shell reports tell, no command runs
    leaf: Program | None = None  # the deepest process in front, which is the one that would read
    unexamined: bool = False  # no examination is to come, so the reading holds at most a mode
    composing: bool = False  # the user's last key was not Enter
    typed_at: float = -math.inf


def input_state_of(facts: TerminalFacts) -> InputState:
    """Decide what reads the terminal. The first rule that applies wins."""
    program, leaf, reading = facts.program, facts.leaf, facts.reading
    reader, line_mode = reading.reader, reading.in_line_mode
    named = [each for each in (program, leaf) if each]
    relayed = any(each.hosts_shell for each in named)
    if reader == "none" and reading.mode and not line_mode:
        return InputState.RAW_WITHOUT_READER  # as for the dialog that gpg's agent draws
    if reader == "none" or (reader == "polling" and reading.mode == ECHOED_LINE and not relayed):
        return InputState.NO_READER
    if reading.mode == HIDDEN_LINE:  # such as sudo's question, whatever it is about to run
        return InputState.READS if reader == "blocked" else InputState.LISTENS
    if any(each.kind == "editor" for each in named):
        return InputState.RESTS if facts.composing else InputState.EDITS
    if any(each.pager or each.kind == "monitor" for each in named):
        return InputState.RESTS
    if facts.at_prompt or (program and program.kind == "shell"):
        if reading.mode == ECHOED_KEYS and reader != "unknown":
            # This is the shell's `read` of one key, since a line editor does its own echoing.
            return InputState.READS_KEYS if reader == "blocked" else InputState.LISTENS
        if not line_mode:
            return InputState.AT_PROMPT if facts.at_prompt else InputState.IN_REPL
        if reader == "unknown":
            return InputState.UNEXAMINABLE
        # A shell with a line editor is in line mode only during its `read` builtin.
        return InputState.READS if program and program.line_editor else InputState.IN_REPL
    if reader == "unknown" and (reading.computing or (leaf and leaf.never_reads)):
        return InputState.NO_READER
    if reader == "unknown" or (relayed and not line_mode) or (program and program.hosts_shell):
        return InputState.UNEXAMINABLE
    if (program and program.interactive) or (leaf and not line_mode and leaf.has_prompt):
        return InputState.IN_REPL
    if program and program.kind == "server" and not reading.only_reads:
        return InputState.LISTENS if reader == "blocked" else InputState.SERVES
    if reader == "blocked":
        return InputState.READS if line_mode else InputState.READS_KEYS
    return InputState.LISTENS


def is_waiting(
    shape: PromptShape, state: InputState, facts: TerminalFacts, full_screen: bool
) -> bool:
    reading, program = facts.reading, facts.program
    forms = _WAITING_FORMS.get(state, _WaitingForms())
    unhidden = shape.below or reading.mode == ECHOED_LINE
    if state is InputState.UNEXAMINABLE and shape.password and unhidden:
        return False  # a real password prompt would have turned echo off
    if reading.mode == HIDDEN_LINE and reading.reader != "blocked" and shape.below:
        return False
    if shape.progress and reading.reader != "blocked":
        return False
    heading = shape.form is PromptForm.FIELD and shape.below and reading.reader != "blocked"
    if (heading or shape.form is PromptForm.HINT) and not reading.only_reads:
        return False
    if any(each and shape.text == f"{each.name}:" for each in (program, facts.leaf)):
        return False  # a program that prompts with its own name is a REPL
    in_repl = state is InputState.IN_REPL
    if in_repl and shape.form is PromptForm.FIELD and not _is_field(shape, facts):
        return False
    if state is InputState.EDITS:  # such as vim's swap file question, with no status line below
        return shape.form is PromptForm.OPTIONS and len(shape.choices) > 2 and shape.last
    if in_repl and program and program.kind == "shell" and shape.below:
        # The shell runs a line and shows no prompt, so this is its `read` of one hidden key.
        reads_key = reading.reader == "blocked" and reading.only_reads and not reading.in_line_mode
        return reads_key and shape.form is not PromptForm.HINT and not full_screen
    if full_screen:
        owns_screen = program and program.interactive and not program.hosts_shell
        return not owns_screen and shape.form in forms.full_screen
    return shape.form in (forms.below if shape.below else forms.behind)


def _is_field(shape: PromptShape, facts: TerminalFacts) -> bool:
    """Whether the prompt asks for a value, and is not a REPL's own `words>` prompt."""
    reading, shell = facts.reading, facts.program and facts.program.kind == "shell"
    asleep = reading.in_line_mode and reading.reader != "blocked" and not shell
    return not asleep and (bool(shape.choices) or not shape.text.endswith(">"))
