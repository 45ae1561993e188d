"""Recordings of the real agents, made by tests/agents/record.py. Nobody is looking at the pane.

Logos and start-up warnings were cut. In `-plain` and `-ghostty`, OSC 7501 was filtered out. In
`-ghostty`, TERM_PROGRAM turned on the agent's own progress and notifications. `claude-hooks` has
the hook for servers in place of OSC 7501.
"""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.agents.recording import load
from tests.smart.playing import Play
from vaulterm.smart.events import LookingChanged, ProcessReport, ScreenSeen

FOLDER = Path(__file__).with_name("replays")
TURN = ["idle", "running", "question", "running", "finished"]
# The agent works on in a window that is not shown, while the active one has a shell.
HIDDEN_TURN = ["idle", "running", "idle", "question", "idle"]
CLAUDE_ASKS = ("Do you want to proceed?", 4, "No", b"4")
CODEX_ASKS = ("Would you like to run the following command?", 3, "No, and tell Codex", b"3")
QWEN_ASKS = ("Allow execution of: 'touch'?", 4, "No, suggest changes", b"4")
GEMINI_ASKS = ("Allow execution of [Shell]?", 3, "No, suggest changes", b"3")

# The program, its questions at start-up, its states in the task, and its question with the
# number of choices and the last of them.
REPLAYS = {
    "claude": ("Claude Code", 2, TURN, CLAUDE_ASKS),
    "claude-plain": ("Claude Code", 2, TURN, CLAUDE_ASKS),
    "claude-ghostty": ("Claude Code", 2, TURN, CLAUDE_ASKS),
    "claude-ask": ("Claude Code", 2, TURN, ("Which colour?", 3, "Type something", b"\x1b[B")),
    "claude-tmux": ("Claude Code", 2, HIDDEN_TURN, CLAUDE_ASKS),
    "codex": ("Codex", 0, TURN, CODEX_ASKS),
    "codex-plain": ("Codex", 0, TURN, CODEX_ASKS),
    "codex-ghostty": ("Codex", 0, TURN, CODEX_ASKS),
    "codex-tmux": ("Codex", 0, HIDDEN_TURN, CODEX_ASKS),
    "gemini": ("Gemini CLI", 1, TURN, GEMINI_ASKS),
    "qwen": ("Qwen Code", 0, TURN, QWEN_ASKS),
    "qwen-ghostty": ("Qwen Code", 0, TURN, QWEN_ASKS),
    "opencode": ("OpenCode", 0, TURN, ("△ Permission required", 3, "Reject", b"\x1b[<35;35;")),
    "aider": ("Aider", 0, TURN, ("Run shell command?", 3, "Don't ask again", b"d\r")),
}


@pytest.mark.parametrize("name", REPLAYS)
def test_a_real_turn_has_no_flicker_and_no_false_mark(name):
    program, dialogs, states, (text, count, label, keys) = REPLAYS[name]
    play, asked, at_start = Play(), {}, None
    for at, item in load(FOLDER / f"{name}.jsonl"):
        play.at(at)
        if item == LookingChanged(True):  # the user comes to type the task
            at_start = (set(play.history), len(asked), {n.split()[-1] for n in play.notices})
            play.history, play.effects, asked = [], [], {}
        play.prints(item) if isinstance(item, bytes) else play.tell(item)
        if isinstance(item, ScreenSeen | ProcessReport):
            asked |= {q.text: q for q in play.status.questions if q.choices}
    play.at(play.now + 120)

    assert at_start == (
        ({"idle", "question"}, dialogs, {"you"}) if dialogs else ({"idle"}, 0, set())
    )
    assert play.history == states
    assert play.notices == [f"{program} needs you", f"{program} finished"]
    assert list(asked) == [text]
    choices = asked[text].choices
    assert len(choices) == count
    assert choices[-1].label.startswith(label) and choices[-1].keys.startswith(keys)


# In `three-tasks` the agent runs a command, is rate-limited three times, and is refused outright.
# For each: its choices at the command, and words from its note while it retries, if it says so.
THREE_TASKS = {
    "claude": ("Yes", "No", "retrying in"),
    "claude-hooks": ("Yes", "No", "retrying in"),
    "codex": ("Yes, proceed", "No, and tell", "reconnecting 1/5"),
    "gemini": ("Allow once", "No, suggest", "Retrying in"),
    "qwen": ("Yes, allow once", "No, suggest", None),
    "opencode": ("Allow once", "Reject", "Rate limit reached"),
    "kilo": ("Allow once", "Reject", "Rate limit reached"),
    "aider": ("Yes", "Don't ask again", "Retrying in"),
    "copilot": ("Yes", "No, and tell", None),
    "crush": ("Allow", "Deny", None),
    "pi": (None, None, "Retrying (1/3)"),  # it never asks
    "cline": ("[y] Approve", "[n] Deny", None),
    "kimi": ("Approve once", "Reject", "RateLimitError"),
    "continue": ("Continue", "No, and tell", None),
    "vibe": ("Allow once", "Deny", "Retrying"),
}


def tasks_of(name):
    """For each task: the states that it went through, its news, its notes and its last choices."""
    play, tasks = Play(), []
    for at, item in [*load(FOLDER / "three-tasks" / f"{name}.jsonl"), (1000, LookingChanged(True))]:
        play.at(at)
        if item == LookingChanged(False):  # the task has been given
            play.history, play.effects = [], []
            tasks.append(SimpleNamespace(states=play.history, notes=[], choices=()))
        elif item == LookingChanged(True) and tasks:
            tasks[-1].news, tasks[-1].end = play.notices, play.status
            play.history = []
        play.prints(item) if isinstance(item, bytes) else play.tell(item)
        if tasks and play.status.state == "running":
            tasks[-1].notes.append(play.status.note or "")
        for question in play.status.questions if tasks else ():
            tasks[-1].choices = question.choices or tasks[-1].choices
    return tasks


@pytest.mark.parametrize("name", THREE_TASKS)
def test_a_question_a_rate_limit_and_an_error(name):
    first, last, retrying = THREE_TASKS[name]
    command, limited, refused = tasks_of(name)
    program = command.end.program
    assert command.end.agent == name.partition("-")[0]

    states = [state for state in command.states if state != "idle"]
    assert states == (TURN[1:] if first else TURN[-2:])
    assert command.news == [f"{program} needs you"] * bool(first) + [f"{program} finished"]
    if first:
        assert command.choices[0].label.startswith(first)
        assert command.choices[-1].label.startswith(last)

    gave_up = name == "crush"  # it tries only three times
    assert limited.news == [f"{program} {'failed' if gave_up else 'finished'}"]
    assert any(retrying in note for note in limited.notes) if retrying else not any(limited.notes)

    assert refused.news == [f"{program} failed"]
    assert re.search("refused this request|400 Bad Request", refused.end.note)
