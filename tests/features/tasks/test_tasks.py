import asyncio
import os
from pathlib import Path

import pytest

from tests.support.app import config_file, save_host
from tests.support.headless import at_prompt, text_of
from tests.support.repositories import commit, git, new_repository, write_files
from tests.support.waiting import until
from vaulterm.features.tasks.starting import open_task
from vaulterm.transport.git import worktrees
from vaulterm.transport.git.runner import Git, GitError
from vaulterm.transport.git.worktrees import TaskWorktree
from vaulterm.workspace.errors import CommandError


async def shows(pane, text):
    await until(lambda: text in text_of(pane), lambda: text_of(pane))


async def new_task(registry, beside, *words):
    return registry.workspace.find_pane(await registry.run("task.new", words, pane=beside.id))


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


async def test_a_person_starts_tasks_on_this_computer(registry, home, programs, monkeypatch):
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    window = registry.attach()
    main = new_repository(home / "app", {"a": "", ".gitignore": "said\n"})
    script(programs / "codex", 'printf "[%s]" "$READY" "${PWD##*/}" "$@"; read -r _')
    await registry.run("tab.local", (), window)
    shell = window.focused
    await until(lambda: shell.status.cwd)
    with pytest.raises(GitError, match="not in a git checkout"):
        await new_task(registry, shell, "fix")
    shell.write(b"cd app\r")
    await until(lambda: shell.cwd == str(main))
    with pytest.raises(CommandError, match="AGENT is one of"):
        await new_task(registry, shell, "fix", "rm -rf")
    with pytest.raises(CommandError, match="is not a task's folder"):
        await registry.run("task.discard", [shell.id])

    prompt, setup = "-p '$(id)'", "export READY=yes; cd /"
    window.answers = ["my fix", "vim", "codex -m 'a b'", prompt, "my-fix", setup]
    first = registry.workspace.find_pane(await registry.run("task.new", (), window))
    await shows(first, f"[yes][my-fix][ {prompt}][-m][a b]")
    assert "AGENT is one of" in window.texts[2] and "cannot be a branch's" in window.texts[4]
    assert registry.workspace.tab_of(first).name == "my-fix"

    long = "word " * 300 + "end"
    second = await new_task(registry, first, "second", str(programs / "claude"), long)
    await until(lambda: window.said("Press Enter there"), lambda: text_of(second))
    second.write(b"\r")
    said = Path(f"{main}.tasks/second/said")
    await until(lambda: said.exists() and said.read_text() == f"{long}\n")

    assert await registry.run("task.setup", pane=second.id) == setup
    await registry.run("task.setup", ["false"], pane=shell.id)
    await shows(await new_task(registry, shell, "third", "codex"), "set-up line failed")
    listed = await registry.run("task.list", [shell.id])
    assert {each["name"]: each["panes"] for each in listed}["second"] == [second.id]

    folder, tabs = f"{main}.tasks/second", len(registry.workspace.tabs)
    for answers, opened in ((["n"], 0), (["y", "fourth", ""], 1), (["h"], 2)):
        window.answers = answers
        await registry.run("agent.new", ["claude", "local", folder], window)
        assert not answers and len(registry.workspace.tabs) == tabs + opened
    assert f"Claude Code already works in {folder}" in window.texts[-1]
    assert Path(f"{main}.tasks/fourth").is_dir() and window.focused.cwd == folder
    await until(lambda: window.focused.status.agent)
    await registry.run("task.list", [shell.id])  # an offer would have come by now
    assert not window.said("already works")


async def test_in_the_users_tmux_a_second_agent_gets_an_offer_and_nothing_is_closed(
    registry, link, main
):
    window = registry.window
    first, shell = await at_prompt(registry, "web"), await at_prompt(registry, "web")
    first.write(b"claude\r")
    await until(lambda: first.status.agent)
    shell.write(b"tmux new 'claude; bash'\r")
    (offer,) = await until(lambda: window.said(f"Claude Code already works in {main}"))
    window.answers = ["fix", "claude", "", ""]
    offer.action()
    task = await until(lambda: window.focused is not shell and window.focused)
    await until(lambda: task.status.agent and task.session.kept_id)

    folder = f"{main}.tasks/fix"
    shell.write(b"/exit\r")
    await until(lambda: not shell.status.agent)
    shell.write(f"cd {folder}; echo work >b\r".encode())
    await until(lambda: shell.report.tmux[0].cwd == folder and Path(folder, "b").exists())
    window.answers = ["y", "Add b"]
    await registry.run("task.merge", [shell.id], window)
    assert "This ends Claude Code" in window.texts[-2] and "in your tmux" in window.texts[-2]
    assert git(main, "log", "-1", "--format=%s") == "Add b" and task.closed and not shell.closed
    shell.write(b"tmux kill-server\r")
    await until(lambda: not shell.report.tmux)


async def test_a_script_may_use_a_new_tasks_pane_at_once(registry, link, main):
    first = await new_task(registry, await at_prompt(registry, "web"), "first")
    second = await new_task(registry, first, "second")
    assert "Discarded second." in await registry.run("task.discard", [second.id])
    with pytest.raises(CommandError, match="folder of lost is gone"):
        open_task(registry.window, None, TaskWorktree("/lost", "lost", "main", state="missing"))


async def test_no_worktree_is_made_for_a_tab_that_would_be_refused(registry, sshd, link, main):
    shell = await at_prompt(registry, "web")
    config_file("hosts.yaml").unlink()
    save_host(sshd)  # it now leads past the proxy
    registry.app.stores.reload_changed()
    shell.set_host(await registry.app.stores.hosts.resolve("web"))
    with pytest.raises(CommandError, match="has been edited"):
        await new_task(registry, shell, "fix")
    assert git(main, "branch") == "* main" and not Path(f"{main}.tasks").exists()


async def test_work_done_after_the_question_stops_the_action_on_a_slow_link(registry, link, main):
    shell, window = await at_prompt(registry, "web"), registry.window
    folder = main.parent / "by hand"
    git(main, "worktree", "add", "-b", "fix", folder)
    write_files(folder, {"b": "seen"})

    async def agree_and_write(title, text, *_, **__):
        assert "1 file not committed:\n  new      b" in text
        link.delay = 0.15
        asyncio.get_running_loop().call_later(0.1, write_files, folder, {"b": "late"})
        return "y"

    window.decide = agree_and_write
    with pytest.raises(GitError, match="fix has changed meanwhile"):
        await registry.run("task.discard", [shell.id, "fix"], window)
    link.delay = 0
    assert (folder / "b").read_text() == "late"


async def test_typed_text_is_offered_again_until_its_action_succeeds(registry, link, main):
    shell, window = await at_prompt(registry, "web"), registry.window
    typed, offered = {"First": "Fix the login", "Commit": "Add b"}, []

    async def ask_text(title, label, initial="", *_):
        if (word := label.split()[0]) not in typed:
            return "k" if word == "Closing" else initial
        offered.append(initial)
        if len(offered) == 4:
            write_files(folder, {"b": "late"})
        return typed[word]

    window.ask_text, folder = ask_text, Path(f"{main}.tasks/fix")
    folder.parent.touch()
    with pytest.raises(GitError):
        await registry.run("task.new", ["fix", "claude"], window, pane=shell.id)
    folder.parent.unlink()
    for name in ("fix", "other"):
        await registry.run("task.new", [name, "claude"], window, pane=shell.id)
    write_files(folder, {"b": "seen"})
    with pytest.raises(GitError, match="changed meanwhile"):
        await registry.run("task.merge", [shell.id, "fix"], window)
    for name in "cd":
        write_files(folder, {name: ""})
        await registry.run("task.merge", [shell.id, "fix"], window)
    assert offered == ["", "Fix the login", "", "fix", "Add b", "fix"]


async def test_a_merge_goes_on_to_its_end_wherever_the_link_is_cut(registry, link, main, tmp_path):
    shell = await at_prompt(registry, "web")
    pause = f'touch "$0.reached"; until [ -e {tmp_path}/go ]; do sleep 0.1; done'
    steps = {
        "committing": ("pre-commit", pause),
        "updating": ("pre-merge-commit", pause),
        "forwarding": ("reference-transaction", f"grep -q heads/main || exit 0; {pause}"),
        "removing": ("reference-transaction", f"grep -q vaulterm/saved || exit 0; {pause}"),
    }

    async def cut_at(step, hook, text):
        base, folder = new_repository(tmp_path / step, {"a": ""}), tmp_path / f"{step}-task"
        git(base, "worktree", "add", folder)
        commit(folder, {"b": "draft"})
        git(folder, "commit", "--amend", "-m", "Amended")
        write_files(folder, {"b": "loose"})
        commit(base, {"a": "moved"})
        script(base / ".git/hooks" / hook, text)
        there = Git(shell.machine, str(base))
        seen = await worktrees.preview(
            there, TaskWorktree(str(folder), folder.name, "main"), "merge"
        )
        with pytest.raises(GitError, match="lost its link"):
            await worktrees.merge(there, seen, "Finish")
        return base, folder

    merges = asyncio.gather(*(cut_at(step, *how) for step, how in steps.items()))
    try:
        await until(lambda: len([*tmp_path.glob("*/.git/hooks/*.reached")]) == 4 or merges.done())
        link.cut()
        await until(lambda: not shell.connected)
        await until(lambda: shell.connected)  # by now the server has ended the old sessions
    finally:
        (tmp_path / "go").touch()
    await until(lambda: not [*tmp_path.glob("*/.git/*.lock")])
    for base, folder in await merges:
        assert (base / "b").read_text() == "loose" and not folder.exists()
        assert not git(base, "status", "-s") and git(base, "branch") == "* main"


async def test_a_machine_without_git_says_so(registry, home, tmp_path, monkeypatch):
    script(tmp_path / "git", "exit 127")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    window = registry.attach()
    shell = await at_prompt(registry)
    with pytest.raises(GitError, match="Git is not installed on this computer"):
        await registry.run("task.new", ["fix", "claude", "go"], window, pane=shell.id)
