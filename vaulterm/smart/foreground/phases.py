"""Where a shell is between its prompt and a command, and what moves it on.

The probe and the shell's own reports (OSC 133) both say so, and either may be missing or late.
A pair that the table lacks changes nothing, since programs print anything.
"""

from enum import Enum, auto


class Phase(Enum):
    PROMPT = auto()
    SEEN = auto()  # a command runs, and only the probe says so
    REPORTED = auto()  # the shell said that it began one, so it should say when that ends
    DOUBTED = auto()  # the same, but the probe finds the shell idle: the end may never be told
    INNER_PROMPT = auto()  # the command is ssh or the like, and a shell behind it reports
    INNER_COMMAND = auto()


class Cue(Enum):
    # From the probe.
    PROGRAM_IN_FRONT = auto()
    SHELL_AT_WORK = auto()  # it is in front, and runs a builtin
    SHELL_IDLE = auto()
    SHELL_LONG_IDLE = auto()
    PROBE_LOST = auto()
    # From the shell.
    START = auto()
    END = auto()
    PROMPT = auto()
    # The same, while a program that relays another shell is in front.
    RELAYED_START = auto()
    RELAYED_END = auto()
    RELAYED_PROMPT = auto()


class Step(Enum):
    """What happens to the command on the way."""

    NONE = auto()
    BEGIN = auto()
    END = auto()
    ABANDON = auto()  # it is over or out of sight, and nobody knows which
    BEGIN_INNER = auto()
    END_INNER = auto()


RELAYED = {Cue.START: Cue.RELAYED_START, Cue.END: Cue.RELAYED_END, Cue.PROMPT: Cue.RELAYED_PROMPT}

_BEGIN_REPORTED = Phase.REPORTED, Step.BEGIN
_END = Phase.PROMPT, Step.END
_BEGIN_INNER = Phase.INNER_COMMAND, Step.BEGIN_INNER
_END_INNER = Phase.INNER_PROMPT, Step.END_INNER
_TO_INNER_PROMPT = Phase.INNER_PROMPT, Step.NONE

_UNPROMISED = {
    Cue.SHELL_IDLE: _END,
    Cue.PROBE_LOST: (Phase.PROMPT, Step.ABANDON),
    Cue.START: _BEGIN_REPORTED,
    Cue.END: _END,
    Cue.PROMPT: _END,
}
# A second START is the same one again, as when two integrations are loaded. An END with no
# PROMPT before it is our own shell's, whatever is in front.
_PROMISED = {
    Cue.END: _END,
    Cue.PROMPT: _END,
    Cue.RELAYED_END: _END,
    Cue.RELAYED_PROMPT: _TO_INNER_PROMPT,
}

TRANSITIONS: dict[Phase, dict[Cue, tuple[Phase, Step]]] = {
    Phase.PROMPT: {
        Cue.PROGRAM_IN_FRONT: (Phase.SEEN, Step.BEGIN),
        Cue.SHELL_AT_WORK: (Phase.SEEN, Step.BEGIN),
        Cue.START: _BEGIN_REPORTED,
    },
    Phase.SEEN: _UNPROMISED
    | {
        Cue.RELAYED_START: _BEGIN_INNER,
        Cue.RELAYED_END: _TO_INNER_PROMPT,
        Cue.RELAYED_PROMPT: _TO_INNER_PROMPT,
    },
    Phase.REPORTED: _PROMISED | {Cue.SHELL_IDLE: (Phase.DOUBTED, Step.NONE)},
    Phase.DOUBTED: _PROMISED
    | {
        Cue.PROGRAM_IN_FRONT: (Phase.REPORTED, Step.NONE),
        Cue.SHELL_AT_WORK: (Phase.REPORTED, Step.NONE),
        Cue.SHELL_LONG_IDLE: _END,
    },
    Phase.INNER_PROMPT: _UNPROMISED | {Cue.RELAYED_START: _BEGIN_INNER},
    Phase.INNER_COMMAND: _UNPROMISED
    | {Cue.RELAYED_END: _END_INNER, Cue.RELAYED_PROMPT: _END_INNER},
}


def transition(phase: Phase, cue: Cue) -> tuple[Phase, Step]:
    return TRANSITIONS[phase].get(cue, (phase, Step.NONE))
