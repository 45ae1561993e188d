"""Drive a real agent over SSH through one task, and record what a pane's watcher was told.

    python -m tests.agents.record claude --path DIR [--plain] [--tmux] [--choice N] [--out FILE]

The agent gets an empty home and the fake model. Its question is answered with the keys that
Vaulterm read from the screen, and the run fails unless they had the effect of that choice.
"""

import argparse
import asyncio
import contextlib
import re
import tempfile
import threading
from pathlib import Path

import psutil

from tests.agents import fake_model, homes
from tests.agents.pane import open_pane
from tests.agents.recording import Recording
from tests.support.sshd import Sshd
from vaulterm.cli.hooks.claude_settings import Hook, edit
from vaulterm.smart import events
from vaulterm.terminal.input.encode import encode_focus

READY = (
    r"for shortcuts|Type your message|Ask anything|Ask Codex|\n>\s*\n|mode on"
    r"|/ commands|ctrl\+p commands|context: \d|Auto-approve"
)


def way_in(choices):
    """Of a question at start-up, the choice that lets the agent start and still ask."""
    wanted = ("No, keep manual", "Yes", "Trust", "No")
    return next(c for start in wanted for c in choices if c.label.startswith(start))


async def drive(pane, options, home):
    def ready():
        return re.search(READY, "\n".join(pane.emulator.screen_text()))

    def asking():
        return any(question.choices for question in pane.watcher.status.questions)

    pane.type(f"PATH={options.path}:$PATH; . ~/agents.env; cd ~/app; clear\r".encode())
    if options.tmux:
        pane.type(b"tmux\r")
        await pane.pause(2)
        pane.type(f"PATH={options.path}:$PATH; clear\r".encode())
    pane.type(f"{options.agent}\r".encode())
    while True:
        await pane.expect(lambda: ready() or asking())
        await pane.pause(4)
        if "any other key to close" in "".join(pane.emulator.screen_text()):
            pane.type(b"\x1b")  # Cline's advertisement
        elif not asking():
            break
        else:
            await pane.answer(way_in)
    await give(pane, options.task)
    if options.tmux:
        await pane.pause(0.5)
        pane.type(b"\x02c")  # the agent carries on in a window that is not shown
    await pane.expect(lambda: asking() or pane.watcher.status.mark == "done")
    label = "Yes, unasked"
    if asking():
        await pane.pause(3)
        label = pane.watcher.status.questions[0].choices[options.choice].label
        await pane.answer(lambda choices: choices[options.choice])
        await pane.expect(lambda: pane.watcher.status.mark == "done")
    await pane.pause(4)
    made = (home / "app" / "made.txt").exists()
    print(f"picked {label!r}; the command {'ran' if made else 'did not run'}")
    assert made == bool(re.search("^(Yes|Allow|Always|Continue)|Approve", label))
    for task in options.then:
        await give(pane, task)
        await pane.expect(lambda: pane.watcher.status.mark)
        await pane.pause(3)


async def give(pane, task):
    pane.tell(events.LookingChanged(True))
    pane.type(task.encode())
    await pane.expect(lambda: task in "".join(pane.emulator.screen_text()))
    await pane.pause(1)
    pane.type(b"\r")
    pane.tell(events.LookingChanged(False))
    pane.session.reply(encode_focus(False, pane.emulator.modes))


def add_hooks(home):
    script = Path(__file__).parents[2] / "remote_scripts/agent-hook.sh"
    settings, hook = home / ".claude/settings.json", Hook(f"sh {script}", script.name)
    settings.write_bytes(edit(settings.read_bytes(), str(settings), hook, install=True))


def stop_daemons(home):
    """Codex leaves a server running. Only this run's processes have this throwaway home."""
    for process in psutil.process_iter(["environ"]):
        if (process.info["environ"] or {}).get("HOME") == str(home):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


async def record(options, folder):
    model = fake_model.make_server()
    threading.Thread(target=model.serve_forever, daemon=True).start()
    with Sshd(folder) as sshd:
        homes.prepare(sshd.home, f"http://127.0.0.1:{model.server_port}")
        if options.trusted:
            homes.skip_first_questions(sshd.home)
        if options.hooks:
            add_hooks(sshd.home)
        (sshd.home / ".bash_profile").write_text("PS1='$ '\n")
        recording = Recording(sshd.home, options.path)
        try:
            async with open_pane(sshd.host(), recording, options.plain) as pane:
                await drive(pane, options, sshd.home)
        finally:
            stop_daemons(sshd.home)
            if options.out:
                recording.save(options.out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", help="its command line")
    parser.add_argument("--path", required=True, help="folders to put before the server's PATH")
    parser.add_argument("--plain", action="store_true", help="as if OSC 7501 did not exist")
    parser.add_argument("--tmux", action="store_true", help="in a hidden window of tmux")
    parser.add_argument("--trusted", action="store_true", help="skip the questions at start-up")
    parser.add_argument("--hooks", action="store_true", help="with the hook for servers")
    parser.add_argument("--choice", type=int, default=0, help="which to pick; -1 is the last")
    parser.add_argument("--task", default="make a file", help="one of those in tasks.py")
    parser.add_argument("--then", nargs="*", default=(), help="further tasks, which ask nothing")
    parser.add_argument("--out", type=Path, help="where to write the recording")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        asyncio.run(record(parser.parse_args(), scratch))
