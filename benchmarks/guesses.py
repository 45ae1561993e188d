"""How many keys show at once on a slow link, and how many show wrong, in a stretch of typing."""

import random
import shlex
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
from tests.agents import homes
from tests.support.programs import require
from tests.support.sshd import free_port

AT_ONCE_SECONDS = 0.03
KEY_GAP_SECONDS = (0.08, 0.22)  # 80 words a minute
LINE_GAP_SECONDS = 0.6
SPECIAL_KEYS = {"⌫": "\x7f", "←": "\x1b[D", "→": "\x1b[C"}
LINES = (
    "grep -rn tiem⌫⌫meout src/server --include py←←*.→→",
    "git log --onelnie⌫⌫⌫ine --author ada main",
    "echo deploying to staging←←←←←←←eu-→→→→→→→ now",
)
FIRST_RUN_QUESTION = "enter to confirm"  # Claude Code's, whose second choice goes on
SUGGESTIONS = Path("/usr/share/zsh-autosuggestions/zsh-autosuggestions.zsh")
ZSHRC = f"""\
PS1='zsh%% ' RPS1='%~'
source {SUGGESTIONS}
print -s 'grep -rn timeout docs'; print -s 'git log --oneline'; print -s 'echo deployed'
"""


class Program(NamedTuple):
    name: str
    command: str
    prompt: str
    ready: str  # on the screen once it takes text
    next_line: str = "\r"


def _programs(stage: Stage, claude: str | None) -> Iterator[Program]:
    if not SUGGESTIONS.exists():
        raise Spoiled(f"{SUGGESTIONS} is missing. Debian's package is zsh-autosuggestions.")
    (stage.sshd.home / ".zshrc").write_text(ZSHRC)
    yield Program("bash", "PS1='bash''$ '", "bash$ ", "bash$")
    yield Program("zsh with suggestions", require("zsh"), "zsh% ", "zsh%")
    yield Program("vim", f"{require('vim')} -n -u NONE -N +startinsert", "", "-- INSERT --")
    if claude:
        homes.prepare(stage.sshd.home, f"http://127.0.0.1:{free_port()}")  # no prompt is sent
        command = f". ~/agents.env; cd ~/app; {shlex.quote(claude)}"
        yield Program("Claude Code", command, "❯\xa0", "mode on", next_line="\x15")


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
        return bool(
            caret and caret.text_before == prompt + before and caret.text_after.startswith(behind)
        )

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
    while not terminal.shows(program.ready):
        terminal.wait(lambda: any(map(terminal.shows, (program.ready, FIRST_RUN_QUESTION))))
        terminal.idle(2 * LINE_GAP_SECONDS)
        if terminal.shows(FIRST_RUN_QUESTION):
            for key in ("\x1b[B", "\r"):
                terminal.press(key)
                terminal.idle(LINE_GAP_SECONDS)
    for line in LINES:
        terminal.idle(LINE_GAP_SECONDS)
        verdicts.update(_type_line(terminal, program.prompt, line, choose))
        terminal.press(program.next_line)
    return {name: verdicts[name] / verdicts.total() * 100 for name in ("at once", "wrong")}


def guesses(stage: Stage, runs: int, claude: str | None = None) -> Iterator[Result]:
    for program in _programs(stage, claude):
        clients = (Vaulterm, Mosh) if program.name == "bash" else (Vaulterm,)
        ours, *mosh = in_turns(stage, 1, partial(_take, program), clients)
        for measure, name, target in (
            ("Keys shown at once", "at once", Target("90 % or more", ours["at once"] >= 90)),
            ("Keys shown wrong", "wrong", Target("under 1 %", ours["wrong"] < 1)),
        ):
            peer, beside = (mosh[0][name], "mosh") if mosh else (None, "")
            measure = f"{measure} {stage.link}, {program.name}"
            yield Result(measure, "%", ours[name], peer, target, beside)
