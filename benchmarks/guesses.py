"""How many keys show at once on a slow link, and how many show wrong, in a stretch of typing."""

import random
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.clients import Client, Figures, Vaulterm, in_turns
from benchmarks.mosh import Mosh
from benchmarks.stage import Stage
from benchmarks.table import Result, Target
from benchmarks.terminal import Spoiled, Terminal
from tests.support.programs import require

AT_ONCE_SECONDS = 0.03
KEY_GAP_SECONDS = (0.08, 0.22)  # 80 words a minute
LINE_GAP_SECONDS = 0.6
SPECIAL_KEYS = {"⌫": "\x7f", "←": "\x1b[D", "→": "\x1b[C"}
LINES = (
    "grep -rn tiem⌫⌫meout src/server --include py←←*.→→",
    "git log --onelnie⌫⌫⌫ine --author ada main",
    "echo deploying to staging←←←←←←←eu-→→→→→→→ now",
)
SUGGESTIONS = Path("/usr/share/zsh-autosuggestions/zsh-autosuggestions.zsh")
ZSHRC = f"""\
PS1='zsh% ' RPS1='%~'
source {SUGGESTIONS}
print -s 'grep -rn timeout docs'; print -s 'git log --oneline'; print -s 'echo deployed'
"""


class Program(NamedTuple):
    name: str
    command: str
    prompt: str
    ready: str  # on the screen once it takes text
    next_line: str = "\r"


def _programs(stage: Stage, agent: str | None) -> Iterator[Program]:
    if not SUGGESTIONS.exists():
        raise Spoiled(f"{SUGGESTIONS} is missing. Debian's package is zsh-autosuggestions.")
    (stage.sshd.home / ".zshrc").write_text(ZSHRC)
    yield Program("bash", "PS1='bash''$ '", "bash$ ", "bash$")
    yield Program("zsh with suggestions", require("zsh"), "zsh% ", "zsh%")
    yield Program("vim", f"{require('vim')} -n -u NONE -N +startinsert", "", "-- INSERT --")
    if agent:
        yield Program("Claude Code", agent, "❯\xa0", "mode on", next_line="\x15")


def _states(line: str) -> Iterator[tuple[str, str, str]]:
    """Each key, with the text before and behind the caret once it has arrived."""
    before = behind = ""
    for key in line:
        if key == "→":
            before, behind = before + behind[0], behind[1:]
        elif key in SPECIAL_KEYS:
            before, behind = before[:-1], before[-1] + behind if key == "←" else behind
        else:
            before += key
        yield SPECIAL_KEYS.get(key, key), before, behind


def _type_line(terminal: Terminal, prompt: str, line: str, choose: random.Random) -> Iterator[str]:
    """A verdict on each key. Wrong is a line, soon after it, that no keys so far could make."""

    def shows(before: str, behind: str) -> bool:
        caret = terminal.caret_line()
        return bool(caret and caret.before == prompt + before and caret.behind.startswith(behind))

    so_far = [("", "")]
    for key, *state in _states(line):
        so_far.append(state)
        verdict, pressed = "late", terminal.press(key)
        for arrived in terminal.frames(choose.uniform(*KEY_GAP_SECONDS)):
            if arrived - pressed < AT_ONCE_SECONDS and verdict != "wrong":
                if shows(*state):
                    verdict = "at once"
                elif not any(shows(*each) for each in so_far):
                    verdict = "wrong"
        yield verdict
    terminal.idle(LINE_GAP_SECONDS)
    if not shows(*so_far[-1]):
        raise terminal.spoiled("The line is not what was typed.")


def _take(program: Program, client: Client) -> Figures:
    terminal, choose, verdicts = client.terminal, random.Random(1), Counter()
    terminal.press(f"{program.command}\r")
    terminal.wait(lambda: terminal.shows(program.ready))
    for line in LINES:
        terminal.idle(LINE_GAP_SECONDS)
        verdicts.update(_type_line(terminal, program.prompt, line, choose))
        terminal.press(program.next_line)
    return {name: verdicts[name] / verdicts.total() * 100 for name in ("at once", "wrong")}


def guesses(stage: Stage, runs: int, agent: str | None = None) -> Iterator[Result]:
    for program in _programs(stage, agent):
        ours, mosh = in_turns(stage, 1, partial(_take, program), (Vaulterm, Mosh))
        measure = f"Keys shown at once {stage.link}, {program.name}"
        target = Target("90 % or more", ours["at once"] >= 90)
        yield Result(measure, "%", ours["at once"], mosh["at once"], target, "mosh")
        target = Target("under 1 %", ours["wrong"] < 1)
        yield Result("Shown wrong", "%", ours["wrong"], mosh["wrong"], target, "mosh")
