"""Recordings of the real agents, made by tests/agents/record.py. Nobody is looking at the pane.

Logos and start-up warnings were cut. In `-plain` and `-ghostty`, OSC 7501 was filtered out. In
`-ghostty`, TERM_PROGRAM turned on the agent's own progress and notifications.
"""

from pathlib import Path

import pytest

from tests.agents.recording import load
from tests.smart.playing import Play
from vaulterm.smart.events import Looking, ProcessReport, ScreenSeen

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
    for at, item in load(Path(__file__).with_name("replays") / f"{name}.jsonl"):
        play.at(at)
        if item == Looking(True):  # the user comes to type the task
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
