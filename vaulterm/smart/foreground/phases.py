"""Where a shell is between its prompt and a command, and what moves it on.

The probe and the shell's own reports (OSC 133) both say so, and either may be missing or late.
A pair that the table lacks changes nothing, since programs print anything.
"""

from typing import Literal, TypeAlias

ShellPhase: TypeAlias = Literal[
    "prompt",
    "seen",  # a command runs, and only the probe says so
    "reported",  # the shell said that it began one, so it should say when that ends
    "end_overdue",  # the same, but the probe finds the shell idle: the end may never be told
    "inner_prompt",  # the command is ssh or the like, and a shell behind it reports
    "inner_command",
]
# "shell_at_work": the shell itself is in front, and runs a builtin.
ProbeEvent: TypeAlias = Literal[
    "program_in_front", "shell_at_work", "shell_idle", "shell_long_idle", "probe_lost"
]
ReportEvent: TypeAlias = Literal["start", "end", "prompt"]
# A shell's report, while a program that relays another shell is in front.
RelayedEvent: TypeAlias = Literal["relayed_start", "relayed_end", "relayed_prompt"]
ShellEvent: TypeAlias = Literal[ProbeEvent, ReportEvent, RelayedEvent]
# What a transition does to the command. It is abandoned when nothing can report its end.
CommandAction: TypeAlias = Literal["none", "begin", "end", "abandon", "begin_inner"]
_Step: TypeAlias = tuple[ShellPhase, CommandAction]

RELAYED: dict[ReportEvent, RelayedEvent] = {
    "start": "relayed_start",
    "end": "relayed_end",
    "prompt": "relayed_prompt",
}

_BEGIN_REPORTED: _Step = "reported", "begin"
_END: _Step = "prompt", "end"
_BEGIN_INNER: _Step = "inner_command", "begin_inner"
_TO_INNER_PROMPT: _Step = "inner_prompt", "none"

_WITHOUT_START_REPORT: dict[ShellEvent, _Step] = {
    "shell_idle": _END,
    "probe_lost": ("prompt", "abandon"),
    "start": _BEGIN_REPORTED,
    "end": _END,
    "prompt": _END,
}
# A second START is the same one again, as when two integrations are loaded. An END with no
# PROMPT before it is our own shell's, whatever is in front.
_AFTER_START_REPORT: dict[ShellEvent, _Step] = {
    "end": _END,
    "prompt": _END,
    "relayed_end": _END,
    "relayed_prompt": _TO_INNER_PROMPT,
}

TRANSITIONS: dict[ShellPhase, dict[ShellEvent, _Step]] = {
    "prompt": {
        "program_in_front": ("seen", "begin"),
        "shell_at_work": ("seen", "begin"),
        "start": _BEGIN_REPORTED,
    },
    "seen": _WITHOUT_START_REPORT
    | {
        "relayed_start": _BEGIN_INNER,
        "relayed_end": _TO_INNER_PROMPT,
        "relayed_prompt": _TO_INNER_PROMPT,
    },
    "reported": _AFTER_START_REPORT | {"shell_idle": ("end_overdue", "none")},
    "end_overdue": _AFTER_START_REPORT
    | {
        "program_in_front": ("reported", "none"),
        "shell_at_work": ("reported", "none"),
        "shell_long_idle": _END,
    },
    "inner_prompt": _WITHOUT_START_REPORT | {"relayed_start": _BEGIN_INNER},
    "inner_command": _WITHOUT_START_REPORT
    | {"relayed_end": _TO_INNER_PROMPT, "relayed_prompt": _TO_INNER_PROMPT},
}


def transition(phase: ShellPhase, event: ShellEvent) -> _Step:
    return TRANSITIONS[phase].get(event, (phase, "none"))
