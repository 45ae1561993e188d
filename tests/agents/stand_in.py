"""A stand-in for Claude Code, written from what version 2.1.358 draws. `install` makes it `claude`.

Like the real one it takes the alternate screen, cuts a dialog to fit, and draws again on a resize.
It takes the prompts of tasks.py, and appends each prompt and answer to `said` in its folder.
"""

import os
import re
import signal
import sys
import tty
from pathlib import Path

from tests.agents import tasks

KEYS = re.compile(r"\x1b\[200~.*?\x1b\[201~|\x1b\[.|.", re.DOTALL)
SESSION = "0b5e55ed-0000-4000-8000-00000000c0de"
RED = "\x1b[31m"


def install(folder):
    program = Path(folder, "claude")
    root = str(Path(__file__).parents[2])
    start = f"import sys; sys.path.insert(0, {root!r}); from tests.agents.stand_in import main"
    program.write_text(f"#!{sys.executable} -S\n{start}\nmain()\n")
    program.chmod(0o755)
    return program


def say(text):
    with open("said", "a") as file:
        print(text, file=file)


class Terminal:
    def __init__(self):
        self._draw = None
        self._keys = []
        tty.setraw(0)
        signal.signal(signal.SIGWINCH, lambda *_: self._paint())
        os.write(1, b"\x1b[?1049h\x1b[?2004h")

    def report(self, state):
        os.write(1, f"\x1b]7501;state={state}:app=claude-code\x1b\\".encode())

    def key(self, draw):
        """Show what `draw(columns, rows)` gives, until a key comes."""
        self._draw = draw
        self._paint()
        while not self._keys:
            data = b""
            while not data or data.count(b"\x1b[200~") > data.count(b"\x1b[201~"):
                data += os.read(0, 4096) or sys.exit()
            self._keys = KEYS.findall(data.decode())
        return self._keys.pop(0)

    def _paint(self):
        if self._draw:
            columns, rows = os.get_terminal_size(1)
            lines = self._draw(columns, rows)[-rows:]
            os.write(1, ("\x1b[H\x1b[2J" + "\x1b[m\r\n".join(lines)).encode())


def read_prompt(terminal, conversation):
    def draw(columns, _):
        return [*conversation, "", "─" * columns, f"❯ {draft}", "─" * columns]

    draft = ""
    while (key := terminal.key(draw)) != "\r":
        if key == "\x07":  # Ctrl-G
            os.system("vim --clean")
            os.write(1, b"\x1b[?1049h\x1b[?2004h")
            continue
        draft += key.removeprefix("\x1b[200~").removesuffix("\x1b[201~")
    return draft


def approve(terminal, title, subject):
    def draw(columns, rows):
        end = ["", " Do you want to proceed?", " ❯ 1. Yes", "   2. No"]
        lines = ["─" * columns, f" {title}", *(f"   {RED}{line}" for line in subject), *end]
        hidden = len(lines) + 2 - rows
        return [*lines, f" ↑ {hidden} more lines" * (hidden > 0), " esc to cancel"]

    while (key := terminal.key(draw)) not in "12":
        subject = [*subject[:1], "rm -rf /srv", *subject[2:]] if key == "!" else subject
    return "Yes" if key == "1" else "No"


def tick(terminal, question):
    def draw(columns, _):
        rows = [f"{n}. [{'✔' if x in ticked else ' '}] {x}" for n, x in enumerate(labels, 1)]
        rows = [f"{'❯' if n == at else ' '} {x}" for n, x in enumerate([*rows, "   Submit"])]
        hints = "Enter to select · ↑/↓ to navigate · Esc to cancel"
        return ["─" * columns, question["question"], "", *rows, "", hints]

    labels, ticked, at = [option["label"] for option in question["options"]], set(), 0
    while (key := terminal.key(draw)) != "\r" or at < len(labels):
        if key == "\r":
            ticked ^= {labels[at]}
        at += {"\x1b[A": -1, "\x1b[B": 1}.get(key, 0)
    return ", ".join(label for label in labels if label in ticked)


def ask(terminal, task):
    if task.command:
        return approve(terminal, "Bash command", task.command.split("\n"))
    tool, arguments = task.tools[0]
    if tool == "Write":
        return approve(terminal, "Create file", arguments["content"].splitlines())
    return tick(terminal, arguments["questions"][-1])


def main():
    terminal, conversation = Terminal(), [" ".join(["Claude Code", *sys.argv[1:]])]
    sessions = Path.home() / ".claude/sessions"
    sessions.mkdir(parents=True, exist_ok=True)
    (sessions / f"{os.getpid()}.json").write_text(f'{{"sessionId":"{SESSION}"}}')
    terminal.report("idle")
    while (prompt := read_prompt(terminal, conversation)) != "/exit":
        say(prompt)
        terminal.report("working")
        task = tasks.TASKS.get(prompt, tasks.Task(f"You said {prompt}."))
        if task.command or task.tools:
            terminal.report("blocked:kind=permission")
            say(ask(terminal, task))
            terminal.report("working")
        said = "API Error: 400 Refused" if task.fails else task.say
        conversation += ["", f"❯ {prompt}", "", *f"● {said}".split("\n")]
        terminal.report("error" if task.fails else "done")
    os.write(1, b"\x1b[?1049l\x1b[?2004l")
