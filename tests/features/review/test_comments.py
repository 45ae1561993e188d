"""Commenting and sending from a script, against the stand-in for Claude Code."""

import asyncio
import subprocess

import pytest

from tests.agents import stand_in
from tests.support.app import save_host
from tests.support.headless import at_prompt, headless, text_of
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.repositories import new_repository, write_files
from tests.support.waiting import until
from vaulterm.features.review import reports
from vaulterm.workspace.errors import CommandError

FILES = {"a.py": "one\ntwo \x1b[201~\rrm -rf\nthree\n", ".gitignore": "said\n"}


async def start_agent(pane, home, line="cd app; {}"):
    pane.write(line.format(stand_in.install(home)).encode() + b"\r")
    await until(lambda: "❯" in text_of(pane) and pane.status.turns, lambda: text_of(pane))
    await until(lambda: pane.status.agent and pane.status.source == "process", lambda: pane.status)


def kept(registry):
    saved = registry.app.stores.state.reviews.read().values()
    return [comment["text"] for notes in saved for comment in notes["comments"]]


async def test_comments_outlast_the_hub_and_every_refusal(home):
    repo = new_repository(home / "app", FILES)
    async with headless() as registry:
        pane = await at_prompt(registry)
        pane.write(b"cd app\r")
        await until(lambda: pane.cwd == str(repo))
        await registry.run("review.comment", ["a.py", "2-3", "Merge these"])
        for path, line, reason in [
            ("a.py", "4", "ends at line 3"),
            ("a.py", "3-2", "LINE is a number"),
            ("missing", "1", "not a file"),
            ("../x", "1", "outside the checkout"),
        ]:
            with pytest.raises(CommandError, match=reason):
                await registry.run("review.comment", [path, line, "No"])
        with pytest.raises(CommandError, match="No agent is in front"):
            await registry.run("review.send")
    async with headless() as registry:
        await start_agent(pane := await at_prompt(registry), home)
        pane.write(b"long command\r")
        await until(lambda: pane.status.questions, lambda: text_of(pane))
        with pytest.raises(CommandError, match="asks something"):
            await registry.run("review.send")
        pane.write(b"2")
        await until(lambda: pane.status.reason == "finished", lambda: text_of(pane))
        pane.write(b"\x07")
        await until(lambda: "~\n~" in text_of(pane), lambda: text_of(pane))
        with pytest.raises(CommandError, match="Claude Code has vim open"):
            await registry.run("review.send")
        pane.write(b":q\r")
        await until(lambda: len(pane.report.foreground) == 1)
        write_files(repo, {"a.py": "zero\n" + FILES["a.py"]})
        sends = (registry.run("review.send") for _ in range(2))
        first, second = await asyncio.gather(*sends, return_exceptions=True)
        assert "Pasted 1 comment" in first and "no comments" in str(second)
        assert kept(registry) == []
        pane.write(b"\r")
        wanted = "a.py:3-4\n> two \\x1b[201~\\rrm -rf\n> three\nMerge these\n"
        await until(lambda: (repo / "said").read_text().endswith(wanted), lambda: text_of(pane))


async def test_in_the_users_tmux_it_follows_the_pane_in_front(registry, home, monkeypatch):
    repo = new_repository(home / "app", FILES)
    write_files(repo, {"big": "line\n" * 30_000, "small": "\udcff\n"})
    tmux = [require("tmux"), "-S", str(home / "s")]
    try:
        pane = await at_prompt(registry)
        await start_agent(pane, home, " ".join(tmux) + " new -c app {}")
        await registry.run("review.comment", ["a.py", "1", text := "é" + "-" * 600])
        beside = ["split-window", "-d", "cat", ";", "set", "-w", "synchronize-panes", "on"]
        subprocess.run([*tmux, *beside, ";", "copy-mode"], check=True)
        await registry.run("review.send")
        assert not subprocess.check_output([*tmux, "capture-pane", "-p", "-t", "%1"]).strip()
        pane.write(b"q\r")
        said = repo / "said"
        await until(lambda: said.exists() and said.read_text().endswith(f"a.py:1\n> one\n{text}\n"))
        big, small = (await reports.diff_report(pane, "uncommitted", None, brief=True))["files"]
        assert (big["added"], big["patch"], len(big["notes"])) == (30_000, "", 1)
        assert small["patch"].endswith("+\\xff\n")
    finally:
        subprocess.run([*tmux, "kill-server"], capture_output=True)


@pytest.mark.parametrize(
    ("typed", "reason"), [(b"long command\r", "asks something"), (b"/exit\r", "no longer there")]
)
async def test_what_happens_during_a_slow_round_trip_stops_the_paste(sshd, typed, reason):
    new_repository(sshd.home / "app", FILES)
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=False)
        async with headless() as registry:
            await start_agent(pane := await at_prompt(registry, "web"), sshd.home)
            await registry.run("review.comment", ["a.py", "1", "Too late"])
            proxy.delay = 0.15
            pane.write(typed)
            with pytest.raises(CommandError, match=reason):
                await registry.run("review.send")
            assert kept(registry) == ["Too late"] and "Too late" not in text_of(pane)
            proxy.delay = 0
