import asyncio
import json
import os
import subprocess

import pytest

from tests.support.programs import require
from tests.support.sshd import Sshd
from tests.support.waiting import until
from vaulterm.transport.probe import script_client
from vaulterm.transport.probe.queries.claude_session import ClaudeSession
from vaulterm.transport.probe.queries.inspector import Checkout


@pytest.fixture
def tools(tmp_path):
    (tmp_path / "bin").mkdir()

    def install(name, body):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return install


@pytest.fixture(params=["local", "remote", "remote with no free session"])
async def shell(request, shells, tmp_path, home, monkeypatch, tools):
    path = f"{tmp_path}/bin:/usr/bin:/bin"
    if request.param == "local":
        monkeypatch.setenv("SHELL", require("bash"))
        monkeypatch.setenv("PATH", path)
        yield await shells.open()
        return
    options = {} if request.param == "remote" else {"MaxSessions": 2}
    with Sshd(tmp_path, env={"PATH": path, "HOME": home}, options=options) as sshd:
        yield await shells.open(sshd.host())
        assert sshd.logins() == 1


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run([require("git"), "-C", folder, *identity, *arguments], check=True)


async def test_checkout_reads_without_running_or_writing_anything(shell, tmp_path):
    repository = tmp_path / "it's a\nrepo"
    (repository / "sub").mkdir(parents=True)
    git(repository, "init", "-q", "-b", "topic/x")
    inspector = shell.session.machine.inspector
    assert await inspector.checkout(str(repository)) == Checkout(str(repository), "topic/x", 0)
    (repository / "a").write_text("1")
    (repository / ".gitattributes").write_text("* filter=trap\n")
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "first")
    for key in ("core.fsmonitor", "filter.trap.clean", "filter.trap.process"):
        git(repository, "config", key, f"touch {tmp_path}/ran")
    git(repository, "config", "filter.trap.required", "true")
    (repository / "a").write_text("2")
    (repository / "new\nfile").touch()
    index = (repository / ".git/index").stat().st_mtime_ns

    assert await inspector.checkout(f"{repository}/sub") == Checkout(str(repository), "topic/x", 2)
    assert not (tmp_path / "ran").exists()
    assert (repository / ".git/index").stat().st_mtime_ns == index
    for folder in (str(tmp_path), "/no/such", "relative", "/a\0b"):
        assert await inspector.checkout(folder) is None


async def test_pull_request_through_a_stand_in_for_gh(shell, tools, tmp_path):
    tools("gh", "echo 'no pull requests found' >&2; exit 1")
    assert await shell.session.machine.inspector.pull_request(str(tmp_path)) is None
    tools("gh", '[ "$1 $2" = "pr view" ] && printf "#12 OPEN Mend it"')
    assert await shell.session.machine.inspector.pull_request(str(tmp_path)) == "#12 OPEN Mend it"


async def test_disk_usage_and_process_usage(shell, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/file").write_bytes(os.urandom(300_000))
    assert 300_000 <= await shell.session.machine.inspector.disk_usage(f"{tmp_path}/data") < 400_000
    shell.type("sleep 100")
    pid = (await shell.running("sleep", "100")).foreground[0].pid
    [usage] = await shell.session.machine.inspector.usage([pid])
    assert (usage.pid, usage.command) == (pid, "sleep 100")
    assert usage.memory_bytes > 100_000


async def test_a_slow_question_stalls_nothing_and_ends_with_the_probe(shell, tools, tmp_path):
    tools("du", f"echo $$ >{tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid; exec sleep 100")
    tools("gh", "echo quick")
    slow = asyncio.create_task(shell.session.machine.inspector.disk_usage("/"))
    await until((tmp_path / "pid").exists)
    await shell.report()
    assert await shell.session.machine.inspector.pull_request("/") == "quick"
    assert not slow.done()
    shell.session.set_smart(False)
    assert await slow is None
    command_line = f"/proc/{int((tmp_path / 'pid').read_text())}/exe"
    await until(lambda: not os.path.exists(command_line))


async def test_a_question_has_a_time_limit(shell, tools, monkeypatch):
    tools("du", "exec sleep 1000")
    monkeypatch.setattr(script_client, "ANSWER_SECONDS", 1)
    assert await shell.session.machine.inspector.disk_usage("/") is None


async def test_claude_session_from_files_written_from_a_description(shell, home):
    pid = (await shell.report()).shell.pid
    assert await shell.session.machine.inspector.claude_session([pid]) is None
    (home / ".claude/sessions").mkdir(parents=True)
    (home / ".claude/projects/-srv-app").mkdir(parents=True)
    (home / f".claude/sessions/{pid}.json").write_text('{"sessionId": "abc-1"}')
    tool = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}
    records = [
        {"type": "user", "message": {"content": "x" * 400_000}},
        {"type": "ai-title", "aiTitle": "Mend the build"},
        {"type": "user", "message": {"content": "Why does it fail?"}},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": "Voilà"}, tool]}},
    ]
    transcript = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    (home / ".claude/projects/-srv-app/abc-1.jsonl").write_text(transcript + '{"type": "us')
    assert await shell.session.machine.inspector.claude_session([1, pid]) == ClaudeSession(
        "abc-1", "Mend the build", "Why does it fail?", "Voilà", "Bash: make"
    )


async def test_a_closed_session_cannot_tell(shell):
    await shell.session.close()
    inspector = shell.session.machine.inspector
    assert await inspector.checkout("/") is None
    assert await inspector.usage([1]) == await inspector.listeners() == []
