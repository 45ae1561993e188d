"""`vaulterm agent-event`. The hooks' JSON is written from Claude Code's description of it."""

import asyncio
import json
import socket
import sys

import pytest

from tests.support.control import put_on_path, run, serving, vaulterm
from tests.support.waiting import until
from vaulterm.config.paths import Paths
from vaulterm.smart.events import HookReported

ASKING = {"message": "Claude needs your permission", "notification_type": "permission_prompt"}
REMINDER = {"message": "Still there?", "notification_type": "idle_prompt"}
SILENT = (0, "", "")


async def report(state, fields, marker=""):
    env = {"LC_VAULTERM_PANE": marker}
    assert (
        await vaulterm("agent-event", state, stdin=json.dumps(fields).encode(), env=env) == SILENT
    )


async def start(app, pane, command):
    await app.ok(f"POST /api/panes/{pane.id}/send", text=command, enter=True)
    await until(lambda: pane.report and pane.report.foreground)


def hooks_told(pane, monkeypatch):
    told, handle_event = [], pane.handle_event

    def record(event):
        if isinstance(event, HookReported):
            told.append(event.state)
        handle_event(event)

    monkeypatch.setattr(pane, "handle_event", record)
    return told


async def test_marker_finds_the_pane_and_a_reminder_is_no_question(app):
    pane, _ = await app.open(), await app.open()
    await start(app, pane, "(exec -a claude sleep 100)")
    steps = [
        ("working", {}, ("running", None)),
        ("waiting", ASKING, ("needs_you", "question")),
        ("working", {}, ("running", None)),
        ("waiting", REMINDER, ("needs_you", "finished")),
        ("done", {"background_tasks": [{"id": "a", "status": "running"}]}, ("running", None)),
        ("done", {"background_tasks": [{"status": "completed"}]}, ("needs_you", "finished")),
    ]
    for state, fields, expected in steps:
        await report(state, fields, pane.marker)
        await until(
            lambda e=expected: (pane.status.state, pane.status.reason) == e, lambda: pane.status
        )


async def test_tty_of_an_ancestor_finds_the_pane(app, home, monkeypatch):
    put_on_path(home, monkeypatch)
    pane, other = await app.open(), await app.open()
    told, not_told = hooks_told(pane, monkeypatch), hooks_told(other, monkeypatch)
    (home / "agent.py").write_text(
        "import subprocess\n"
        "subprocess.run(['vaulterm', 'agent-event', 'done'], input=b'{}', start_new_session=True)"
    )
    command = f"env -u LC_VAULTERM_PANE PATH={home}/bin:$PATH {sys.executable} agent.py\r"
    await app.ok(f"POST /api/panes/{pane.id}/send", text=command)
    await until(lambda: told, pane.emulator.screen_text)
    assert (told, not_told) == (["done"], [])


async def test_folder_finds_the_pane_unless_another_app_has_one_there_too(app, home, monkeypatch):
    pane = await app.open()
    told = hooks_told(pane, monkeypatch)
    await report("done", {"cwd": str(home / "deeper")}, marker=f"{app.workspace.instance}-p99")
    async with serving() as second:
        also_told = hooks_told(await second.open(), monkeypatch)
        await report("working", {"cwd": str(home)})
    assert (told, also_told) == (["done"], [])


@pytest.mark.parametrize(
    ("words", "stdin"),
    [((), b""), (("asleep",), b"{}"), (("done", "--what"), b"\xff[[["), (("done",), b'{"cwd": 3}')],
)
async def test_it_is_silent_and_succeeds_whatever_it_is_given(app, words, stdin):
    await app.open()
    assert await vaulterm("agent-event", *words, stdin=stdin) == SILENT


async def test_it_gives_up_on_open_input_and_on_an_app_that_does_not_answer():
    folder = Paths.from_environment().runtime_dir
    folder.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as frozen:
        frozen.bind("frozen")
        frozen.listen()
        (Paths.from_environment().home / "frozen").rename(folder / "ab.sock")
        script = 'mkfifo input; "$0" -m vaulterm agent-event done <>input'
        assert await asyncio.wait_for(run("sh", "-c", script, sys.executable), 30) == SILENT
