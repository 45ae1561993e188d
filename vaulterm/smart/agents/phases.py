"""The phases of an agent's turn, and what moves it from one to the next."""

from typing import Literal, TypeAlias

TurnPhase: TypeAlias = Literal[
    "starting",  # the agent has had no task
    "greeting",  # a question before the first task, as whether to trust the folder
    "idle",
    "offering",  # a question between turns
    "working",
    "asking",  # a question in the middle of a turn
    "pausing",  # no sign of work, but not yet for long enough to be sure
    "finished",
    "failed",
    "seen",  # the user knows that the turn is over, and has given no new task
]
TurnEvent: TypeAlias = Literal[
    "work",  # some evidence says that the agent works
    "question",  # some evidence says that the agent asks
    "calm",  # no evidence says either
    "ring",  # a bell or a notification, which may be for a question not yet drawn
    "done",  # the agent said so, or a pause has lasted
    "error",
    "key",
    "enter",
]

_ENDS: dict[TurnEvent, TurnPhase] = {"done": "finished", "error": "failed"}
_BETWEEN_TURNS: dict[TurnEvent, TurnPhase] = {"work": "working", "question": "offering"}

# An event that a phase does not list changes nothing, so a turn ends only once.
TRANSITIONS: dict[TurnPhase, dict[TurnEvent, TurnPhase]] = {
    "starting": _ENDS
    | {"work": "working", "question": "greeting", "ring": "pausing", "enter": "idle"},
    "greeting": _ENDS | {"work": "working", "calm": "starting"},
    "idle": _ENDS | _BETWEEN_TURNS | {"ring": "pausing"},
    "offering": _ENDS | {"work": "working", "calm": "idle"},
    "working": _ENDS | {"question": "asking", "calm": "pausing", "ring": "pausing"},
    "asking": _ENDS | {"work": "working", "calm": "pausing"},
    "pausing": _ENDS | {"work": "working", "question": "asking"},
    "finished": _BETWEEN_TURNS | {"error": "failed", "key": "seen", "enter": "idle"},
    "failed": _BETWEEN_TURNS | {"key": "seen", "enter": "idle"},
    "seen": _BETWEEN_TURNS | {"enter": "idle"},
}

BEFORE_FIRST_TASK: frozenset[TurnPhase] = frozenset({"starting", "greeting"})
AT_REST: frozenset[TurnPhase] = frozenset({"starting", "idle", "seen"})
BUSY: frozenset[TurnPhase] = frozenset({"working", "pausing"})
ASKING: frozenset[TurnPhase] = frozenset({"greeting", "offering", "asking"})
OVER: frozenset[TurnPhase] = frozenset({"finished", "failed"})
