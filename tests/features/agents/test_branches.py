"""A tab that is named after its agent's branch, on a real server."""

import subprocess

from tests.support.control import save_hosts, serving
from tests.support.programs import require
from tests.support.sshd import Sshd
from tests.support.waiting import until
from vaulterm.features.agents import branches


async def test_the_name_follows_the_branch_beside_the_host_until_renamed(tmp_path, monkeypatch):
    def git(*words):
        subprocess.run([require("git"), "-C", repo, *words], check=True)

    monkeypatch.setattr(branches, "POLL_SECONDS", 0.3)
    with Sshd(tmp_path) as sshd:
        (repo := sshd.home / "it's $(here)").mkdir()
        git("init", "-qb", "first")
        (sshd.home / "codex").write_text("#!/bin/sh\nread x\n")
        (sshd.home / "codex").chmod(0o755)
        (sshd.home / ".bash_profile").write_text("PATH=$HOME:$PATH\n")
        save_hosts(sshd, web={"keep_session": False})
        async with serving() as app:
            run = app.registry.run
            pane = app.workspace.find_pane(await run("agent.new", ["codex", "web", str(repo)]))
            tab = app.workspace.tab_of(pane)
            await until(lambda: tab.label == "web · first" and pane.status.agent, lambda: tab.label)
            git("symbolic-ref", "HEAD", "refs/heads/second")
            await until(lambda: tab.label == "web · second", lambda: tab.label)
            await run("tab.rename", ["mine", tab.id])
            git("symbolic-ref", "HEAD", "refs/heads/third")
            await until(lambda: pane.branch == "third")
            assert tab.label == "mine"
