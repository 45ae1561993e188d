"""How much a screen must show before a program counts as waiting, given what the system knows."""

import math
from collections.abc import Set
from enum import Enum
from typing import NamedTuple

from vaulterm.smart.events import TtyMode, TtyReading
from vaulterm.smart.foreground.sighting import LINE_EDITING_SHELLS
from vaulterm.smart.programs.naming import Program
from vaulterm.smart.waiting.shapes import Form, Shape

ECHOED_LINE = TtyMode(canonical=True, echo=True)
ECHOED_KEYS = TtyMode(canonical=False, echo=True)
HIDDEN_LINE = TtyMode(canonical=True, echo=False)


class Trust(Enum):
    """Each value is the reason, as `explain` gives it."""

    READS = "a process is blocked reading it"
    READS_KEYS = "a process does nothing but wait for a key"
    LISTENS = "a process listens for keys among other things, so the screen decides"
    IN_REPL = "its reader has a prompt of its own, so only a question counts"
    SERVES = "its reader is a server, so only a clear question counts"
    BLIND = "it cannot be examined, so the screen decides, cautiously"
    AT_PROMPT = "the shell reads it"
    EDITS = "its reader is an editor, so only a row of answers counts"
    RESTS = "its reader is an editor, a pager or a monitor"
    LENT = "nothing in front reads it, but it is set up for keys, so only a dialog counts"
    NOBODY = "nothing reads it"


class _Counts(NamedTuple):
    """The forms that count as waiting, by where the cursor is."""

    behind: Set[Form] = frozenset()
    below: Set[Form] = frozenset()
    full_screen: Set[Form] = frozenset()  # where it is left behind any text at all


_CLEAR = {Form.QUESTION, Form.OPTIONS, Form.MENU, Form.BUTTONS, Form.DEBUGGER}
_ASKED = {Form.FIELD, Form.QUESTION, Form.OPTIONS}
_ANY = set(Form) - {Form.REPL}

_COUNTS = {
    Trust.READS: _Counts(_ANY, _ANY, _ANY),
    Trust.READS_KEYS: _Counts(_ANY - {Form.HINT}, _ANY - {Form.HINT}, _CLEAR | {Form.FIELD}),
    Trust.LISTENS: _Counts(_CLEAR | {Form.FIELD, Form.OPEN}, _ASKED, _CLEAR | {Form.FIELD}),
    Trust.IN_REPL: _Counts(_CLEAR | {Form.FIELD}),
    Trust.SERVES: _Counts(_CLEAR, {Form.OPTIONS}, {Form.BUTTONS}),
    Trust.BLIND: _Counts(
        _CLEAR | {Form.FIELD}, {Form.OPTIONS}, {Form.OPTIONS, Form.QUESTION, Form.BUTTONS}
    ),
    Trust.AT_PROMPT: _Counts({Form.OPTIONS}),
    Trust.LENT: _Counts({Form.BUTTONS}, full_screen={Form.BUTTONS}),
    Trust.EDITS: _Counts(),
    Trust.RESTS: _Counts(),
    Trust.NOBODY: _Counts(),
}


class Scene(NamedTuple):
    """What is known of one terminal, apart from its screen."""

    program: Program | None  # None if unknown
    reading: TtyReading
    at_prompt: bool = False  # as far as processes and shell reports tell, no command runs
    leaf: Program | None = None  # the deepest process in front, which is the one that would read
    unexamined: bool = False  # no examination is to come, so the reading holds at most a mode
    composing: bool = False  # the user's last key was not Enter
    typed_at: float = -math.inf


def trust_in(scene: Scene) -> Trust:
    """The first rule that applies wins."""
    program, leaf, reading = scene.program, scene.leaf, scene.reading
    reader, line_mode = reading.reader, reading.in_line_mode
    named = [each for each in (program, leaf) if each]
    relayed = any(each.hosts_shell for each in named)
    if reader == "none" and reading.mode and not line_mode:
        return Trust.LENT  # as to the dialog of gpg's agent
    if reader == "none" or (reader == "polling" and reading.mode == ECHOED_LINE and not relayed):
        return Trust.NOBODY
    if reading.mode == HIDDEN_LINE:  # such as sudo's question, whatever it is about to run
        return Trust.READS if reader == "blocked" else Trust.LISTENS
    if any(each.kind == "editor" for each in named):
        return Trust.RESTS if scene.composing else Trust.EDITS
    if any(each.pager or each.kind == "monitor" for each in named):
        return Trust.RESTS
    if scene.at_prompt or (program and program.kind == "shell"):
        if reading.mode == ECHOED_KEYS and reader != "unknown":
            return Trust.LISTENS  # its `read` of one key: a line editor does its own echoing
        if not line_mode:
            return Trust.AT_PROMPT if scene.at_prompt else Trust.IN_REPL
        # A shell with a line editor leaves line mode on only for its `read`.
        own_read = reader != "unknown" and program and program.name in LINE_EDITING_SHELLS
        return Trust.READS if own_read else Trust.BLIND if reader == "unknown" else Trust.IN_REPL
    if reader == "unknown" and (reading.at_work or (leaf and leaf.name == "sleep")):
        return Trust.NOBODY
    if reader == "unknown" or (relayed and not line_mode) or (program and program.hosts_shell):
        return Trust.BLIND
    if (program and program.interactive) or (leaf and not line_mode and _has_prompt(leaf)):
        return Trust.IN_REPL
    if program and program.kind == "server" and not reading.alone:
        return Trust.LISTENS if reader == "blocked" else Trust.SERVES
    if reader == "blocked":
        return Trust.READS if line_mode else Trust.READS_KEYS
    return Trust.LISTENS


def _has_prompt(program: Program) -> bool:
    return program.interactive or program.kind == "shell"


def asks(shape: Shape, trust: Trust, scene: Scene, full_screen: bool) -> bool:
    reading, program, counts = scene.reading, scene.program, _COUNTS[trust]
    if trust is Trust.BLIND and shape.password and (shape.below or reading.mode == ECHOED_LINE):
        return False  # a real one would have turned echo off
    if reading.mode == HIDDEN_LINE and reading.reader != "blocked" and shape.below:
        return False
    if shape.progress and reading.reader != "blocked":
        return False
    heading = shape.form is Form.FIELD and shape.below and reading.reader != "blocked"
    if (heading or shape.form is Form.HINT) and not reading.alone:
        return False
    if any(each and shape.text == f"{each.name}:" for each in (program, scene.leaf)):
        return False  # a program that prompts with its own name is a REPL
    if trust is Trust.IN_REPL and shape.form is Form.FIELD and not _is_field(shape, scene):
        return False
    if trust is Trust.EDITS:  # as about a swap file; the text of a file has its status line below
        return shape.form is Form.OPTIONS and len(shape.choices) > 2 and shape.last
    if full_screen:
        lends_screen = program and program.interactive and not program.hosts_shell
        return not lends_screen and shape.form in counts.full_screen
    return shape.form in (counts.below if shape.below else counts.behind)


def _is_field(shape: Shape, scene: Scene) -> bool:
    """In a REPL, words before `>` are its own prompt, and a line is read with no timeout."""
    reading, shell = scene.reading, scene.program and scene.program.kind == "shell"
    asleep = reading.in_line_mode and reading.reader != "blocked" and not shell
    return not asleep and (bool(shape.choices) or not shape.text.endswith(">"))
