"""How much a screen must show before a program counts as waiting, given what the system knows."""

from enum import Enum
from typing import NamedTuple

from vaulterm.smart.events import TtyMode, TtyReading
from vaulterm.smart.foreground.sighting import LINE_EDITING_SHELLS
from vaulterm.smart.programs.naming import Program
from vaulterm.smart.waiting.shapes import Form, Shape

HIDDEN_LINE = TtyMode(canonical=True, echo=False)


class Trust(Enum):
    """Each value is the reason, as `explain` gives it."""

    READS = "a process is blocked reading it"
    LISTENS = "a process listens for keys, so the screen decides"
    IN_REPL = "it is read by a program that has a prompt of its own"
    SERVES = "it is read by a program that is also at work, so only a clear question counts"
    BLIND = "it cannot be examined, so the screen decides, cautiously"
    AT_PROMPT = "the shell reads it"
    RESTS = "it is read by an editor, a pager or a monitor"
    NOBODY = "nothing reads it"


_CLEAR = {Form.QUESTION, Form.OPTIONS, Form.MENU, Form.BUTTONS, Form.DEBUGGER}
_ANY = set(Form) - {Form.REPL}

# The forms that count with the cursor behind them, and those that count with it on a later line.
_COUNTS: dict[Trust, tuple[set[Form], set[Form]]] = {
    Trust.READS: (_ANY, _ANY),
    Trust.LISTENS: (_CLEAR | {Form.FIELD, Form.OPEN}, {Form.FIELD, Form.QUESTION, Form.OPTIONS}),
    Trust.IN_REPL: (_CLEAR | {Form.FIELD}, set()),
    Trust.SERVES: (_CLEAR, {Form.OPTIONS}),
    Trust.BLIND: (_CLEAR, {Form.OPTIONS}),
    Trust.AT_PROMPT: ({Form.OPTIONS}, set()),
    Trust.RESTS: (set(), set()),
    Trust.NOBODY: (set(), set()),
}
# A full-screen program leaves its cursor behind any text at all.
_COUNTS_IN_FULL_SCREEN: dict[Trust, set[Form]] = {
    Trust.READS: _ANY,
    Trust.LISTENS: _CLEAR | {Form.FIELD},
    Trust.SERVES: {Form.BUTTONS},
    Trust.BLIND: {Form.OPTIONS, Form.QUESTION, Form.BUTTONS},
}


class Scene(NamedTuple):
    """What is known of one terminal, apart from its screen."""

    program: Program | None  # None if unknown
    reading: TtyReading
    at_prompt: bool = False  # as far as processes and marks tell, no command runs
    relayed: bool = False  # the keys go on to another machine
    asleep: bool = False  # the last process in front is `sleep`
    single_keys: bool = False  # a script's `read -n 1`
    unexamined: bool = False  # no examination is to come, so the reading holds at most a mode


def trust_in(scene: Scene) -> Trust:
    program, reading = scene.program, scene.reading
    reader, line_mode = reading.reader, reading.in_line_mode
    echoes_lines = line_mode and reading.mode != HIDDEN_LINE
    hosts = program is not None and program.hosts_shell
    if reader == "none" or (reader == "polling" and echoes_lines and not hosts):
        return Trust.NOBODY
    if reading.mode == HIDDEN_LINE:  # such as sudo's question, whatever it is about to run
        return Trust.READS if reader == "blocked" else Trust.LISTENS
    if program and (program.pager or program.kind in ("editor", "monitor")):
        return Trust.RESTS
    if scene.at_prompt or (program and program.kind == "shell"):
        if not line_mode:
            return Trust.AT_PROMPT if scene.at_prompt else Trust.IN_REPL
        # A shell with a line editor leaves line mode on only for its `read`.
        own_read = reader != "unknown" and program and program.name in LINE_EDITING_SHELLS
        return Trust.READS if own_read else Trust.BLIND
    if reader == "unknown" and (scene.asleep or reading.at_work):
        return Trust.NOBODY
    if reader == "unknown" or hosts or (scene.relayed and not line_mode):
        return Trust.BLIND
    if program and program.interactive:
        return Trust.IN_REPL
    if program and program.kind == "server":
        return Trust.SERVES if reading.mode and not _sure(reading) else Trust.IN_REPL
    return Trust.READS if _sure(reading) and not reading.at_work else Trust.LISTENS


def _sure(reading: TtyReading) -> bool:
    return reading.reader == "blocked" and reading.in_line_mode


def asks(shape: Shape, trust: Trust, scene: Scene, full_screen: bool) -> bool:
    mode, program = scene.reading.mode, scene.program
    if trust is Trust.BLIND and shape.password and (shape.below or (mode and mode.echo)):
        return False  # a real one would have turned echo off
    if mode == HIDDEN_LINE and scene.reading.reader != "blocked" and shape.below:
        return False
    if full_screen:
        lends_screen = program and program.interactive and not program.hosts_shell
        return not lends_screen and shape.form in _COUNTS_IN_FULL_SCREEN.get(trust, ())
    return shape.form in _COUNTS[trust][shape.below]
