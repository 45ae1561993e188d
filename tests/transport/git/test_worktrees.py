import os
import shutil
from pathlib import Path

import pytest

from tests.support.repositories import commit, git, new_repository, write_files
from vaulterm.transport.git import worktrees
from vaulterm.transport.git.runner import Git, GitError, NotARepository
from vaulterm.transport.git.worktrees import TaskChanged, TaskWorktree
from vaulterm.transport.machines.local import LocalMachine

ODD = os.fsdecode(b"it's \"a\nb\xff")


def git_in(folder):
    return Git(LocalMachine(), str(folder))


@pytest.fixture
def main(tmp_path):
    return new_repository(tmp_path / ODD, {"a": "1\n", "b": "1\n", ".gitignore": "*.env\nbig/\n"})


async def new_task(main, name="fix", files=None):
    task, _ = await worktrees.create_task(git_in(main), name)
    if files:
        commit(task.folder, files)
    return task


async def finish(main, task, action, meanwhile=None):
    seen = await worktrees.preview(git_in(main), task, action)
    if meanwhile:
        meanwhile()
    if action == "merge":
        return await worktrees.merge(git_in(main), seen, "Finish")
    return await worktrees.discard(git_in(main), seen)


async def refused(main, task, action, words, meanwhile=None):
    base = git(main, "rev-parse", "main")
    with pytest.raises(GitError, match=words):
        await finish(main, task, action, meanwhile)
    assert git(main, "rev-parse", "main") == base and os.path.isdir(task.folder)


def hook(main, name, script):
    write_files(main, {f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (main / ".git/hooks" / name).chmod(0o755)


async def test_a_new_task_gets_the_files_that_are_both_ignored_and_listed(main):
    listed = {f"d/{ODD}.env": "key", "big/x": "x", "loose": "", "unlisted.env": ""}
    write_files(main, listed | {".worktreeinclude": "d/*.env\nbig/\nloose\n"})
    (main / f"d/{ODD}.env").chmod(0o600)
    hook(main, "post-checkout", "echo no tools >&2; exit 1")
    task, remarks = await worktrees.create_task(git_in(main), "ui/login")
    assert task == TaskWorktree(f"{main}.tasks/ui-login", "ui/login", "main")
    assert {name for name in listed if Path(task.folder, name).exists()} == {
        f"d/{ODD}.env",
        "big/x",
    }
    assert Path(task.folder, f"d/{ODD}.env").stat().st_mode & 0o777 == 0o600
    assert "without the uncommitted changes" in remarks and "hook failed. no tools" in remarks

    commit(task.folder, {"c": ""})
    sibling = await new_task(task.folder, "ui-login")
    assert sibling == TaskWorktree(f"{task.folder}-2", "ui-login", "main")
    assert not Path(sibling.folder, "c").exists() and Path(sibling.folder, "big/x").exists()


async def test_what_stands_in_the_way_of_a_new_task_is_named(main, tmp_path):
    for name in ("", "a b", "-f", "a..b", "HEAD", "@", "@{-1}", "x.lock", "$(id)\n"):
        with pytest.raises(worktrees.BadTaskName, match="cannot be a branch's name"):
            await new_task(main, name)
    git(main, "branch", "ui/login")
    for name, other in {"main": "main", "main/x": "main", "ui": "ui/login"}.items():
        with pytest.raises(worktrees.BadTaskName, match=f"already a branch called {other}.$"):
            await new_task(main, name)
    await worktrees.check_new_task(git_in(main), "ui/log")
    git(main, "branch", "-d", "ui/login")
    with pytest.raises(NotARepository):
        await new_task(tmp_path)
    with pytest.raises(GitError, match="main has no commit yet"):
        await new_task(new_repository(tmp_path / "empty"))
    git(main, "checkout", "--detach")
    with pytest.raises(GitError, match="detached head"):
        await new_task(main)
    assert git(main, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


async def test_worktrees_made_by_hand_are_tasks_but_a_bare_repositorys_main_is_not(main, tmp_path):
    bare = tmp_path / "app.git"
    git(tmp_path, "clone", "--bare", "-c", "user.name=T", "-c", "user.email=t@t", main, bare)
    for words in (["../trunk", "main"], ["-b", "x", f"../{ODD}2"], ["--detach", "../y"], ["../z"]):
        git(bare, "worktree", "add", *words)
    commit(tmp_path / f"{ODD}2", {"c": ""})
    write_files(tmp_path / "y", {"d/1": "", "d/2": ""})
    shutil.rmtree(tmp_path / "z")
    found = await worktrees.read_repository(git_in(tmp_path / "y"), counted=True)
    by_hand, _, missing = found.tasks
    assert found.tasks == [
        TaskWorktree(f"{main}2", "x", "main", 1, 0, 0),
        TaskWorktree(f"{tmp_path}/y", "", "main", 0, 0, 2),
        TaskWorktree(f"{tmp_path}/z", "z", "main", state="missing"),
    ]
    with pytest.raises(GitError, match="is gone"):
        await finish(bare, missing, "discard")
    await refused(
        bare, TaskWorktree(f"{tmp_path}/trunk", "x", "main"), "discard", "which is no task"
    )
    assert (await finish(bare, by_hand, "merge")).removed and (tmp_path / "trunk/c").exists()
    assert await new_task(bare) == TaskWorktree(f"{tmp_path}/app.tasks/fix", "fix", "main")


async def test_only_a_folder_that_git_lists_as_the_task_is_removed(main, tmp_path):
    task = await new_task(main, files={"c": ""})
    shutil.copytree(task.folder, tmp_path / "copy")
    (tmp_path / "link").symlink_to(task.folder)
    Path(task.folder, "d").mkdir()
    other = new_repository(tmp_path / "other", {"a": ""})
    for folder in (main, tmp_path, other, tmp_path / "copy", tmp_path / "link", f"{task.folder}/d"):
        await refused(main, task._replace(folder=str(folder)), "discard", "does not list")

    git(main, "worktree", "lock", task.folder)
    await refused(main, task, "discard", "locked")
    git(main, "worktree", "unlock", task.folder)
    git(main, "worktree", "add", f"{task.folder}/big/inner")
    await refused(main, task, "discard", "Another checkout lies inside")
    assert "Another checkout" in (await finish(main, task, "merge")).problem
    git(main, "worktree", "remove", f"{task.folder}/big/inner")

    def swap():
        os.rename(task.folder, tmp_path / "moved")
        os.rename(other, task.folder)

    await refused(main, task, "discard", "does not list", swap)


async def test_a_merge_that_cannot_go_on_says_why_and_leaves_the_base_alone(main):
    task = await new_task(main)
    await refused(main, task, "merge", "nothing that main lacks")
    write_files(task.folder, {"a": "task\n", ODD: ""})
    hook(main, "pre-commit", "echo lint says no; exit 1")
    await refused(main, task, "merge", "(?s)could not be committed.*lint says no")
    assert not git(task.folder, "diff", "--cached")
    hook(main, "pre-commit", "")

    write_files(main, {"a": "mine\n"})
    await refused(main, task, "merge", "(?s)uncommitted changes to the same files.*\na$")
    git(main, "commit", "-qam", "Mine")
    (main / ".git/MERGE_HEAD").write_text(git(main, "rev-parse", "HEAD"))
    await refused(main, task, "merge", "a merge is under way in")
    (main / ".git/MERGE_HEAD").unlink()
    write_files(main, {".git/rebase-merge/head-name": "refs/heads/main\n"})
    await refused(main, task, "merge", "a rebase of main is under way")
    shutil.rmtree(main / ".git/rebase-merge")
    await refused(main, task, "merge", "(?s)conflicts with main.*\na$")
    assert "<<<<" in Path(task.folder, "a").read_text() and not git(main, "status", "-s")
    await refused(main, task, "merge", "A merge is under way in fix")

    commit(task.folder, {"a": "both\n", ".gitignore": "big/\n", "x.env": "tracked"})
    write_files(main, {"x.env": "secret", "b": "unrelated\n"})
    await refused(main, task, "merge", "(?s)could not be fast-forwarded.*x.env")
    (main / "x.env").rename(main / "y.env")
    git(main, "config", "merge.autoStash", "true")
    assert (await finish(main, task, "merge")).removed
    assert (main / "a").read_text() == "both\n" and (main / "b").read_text() == "unrelated\n"
    assert git(main, "branch") == "* main" and not os.path.exists(f"{main}.tasks")


async def test_what_changes_during_a_merge_is_kept(main):
    task = await new_task(main, files={"c": ""})
    commit(main, {"d": ""})
    hook(main, "post-merge", 'unset GIT_DIR; cd "$(git rev-parse --git-common-dir)/.."; rm "$0"')
    with (main / ".git/hooks/post-merge").open("a") as file:
        file.write("git commit -q --allow-empty -m Meanwhile\n")
    with pytest.raises(GitError, match="main moved"):
        await finish(main, task, "merge")
    hook(main, "post-merge", 'echo late >"$(git rev-parse --show-toplevel).tasks/fix/late" || :')
    outcome = await finish(main, task, "merge")
    assert "changed again" in outcome.problem and Path(task.folder, "late").exists()

    git(main, "switch", "-qc", "elsewhere")
    assert (await finish(main, task, "merge")).removed
    assert git(main, "show", "main:late") == "late" and not (main / "late").exists()


async def test_an_ignored_file_is_not_overwritten_by_what_the_base_adds(main):
    task = await new_task(main, files={"c": ""})
    write_files(task.folder, {"same.env": "", "file.env": "", "logs/a.env": "", "d/a.env": ""})
    write_files(main, {"same.env": "", "file.env/x": "", "logs": "", "d/b": ""})
    git(main, "add", "-f", ".")
    commit(main, {})
    await refused(main, task, "merge", "Move them first:\nfile.env\nlogs/a.env\nsame.env$")

    git(main, "switch", "-qc", "other")
    git(task.folder, "branch", "-M", "main")
    await refused(main, task, "discard", "has main checked out, which is no task")


async def test_ignored_files_of_any_size_are_kept_and_return_if_the_folder_stays(main):
    task = await new_task(main)
    own = {f"{ODD}.env": "", "big/db": os.urandom(2 << 20), "linked.env": "", "t/.gitignore": "*"}
    caches = {"t/node_modules/x": "", "t/target/CACHEDIR.TAG": "", "t/venv/pyvenv.cfg": ""}
    write_files(task.folder, files := own | caches | {"copy.env": "same"})
    write_files(main, {"copy.env": "same"})
    (main / "linked.env").symlink_to(f"{task.folder}/linked.env")
    seen = await worktrees.preview(git_in(main), task, "discard")
    assert seen.caches == ["t/node_modules/", "t/target/", "t/venv/"]

    hook(main, "reference-transaction", "echo late >late")
    await refused(main, task, "discard", "has changed meanwhile")
    assert all(Path(task.folder, name).exists() for name in files)
    hook(main, "reference-transaction", "")
    outcome = await finish(main, task, "discard")
    (kept,) = (main / ".git/vaulterm/ignored").iterdir()
    assert {str(each.relative_to(kept)) for each in kept.rglob("*") if each.is_file()} == set(own)
    assert (kept / "big/db").read_bytes() == own["big/db"] and kept.stat().st_mode & 0o077 == 0
    assert outcome.ignored_kept_in.startswith(f"{kept.relative_to(main)} (2.")


async def test_a_discard_is_bound_to_what_was_listed_and_can_be_undone(main):
    task = await new_task(main, files={"c": "committed"})
    write_files(task.folder, {ODD: "one"})
    seen = await worktrees.preview(git_in(main), task, "discard")
    assert (len(seen.commits), seen.changes) == (1, [f"?? {ODD}"])
    write_files(task.folder, {ODD: "two"})
    with pytest.raises(TaskChanged):
        await worktrees.discard(git_in(main), seen)
    git(main, "config", "--unset", "user.email")
    outcome = await finish(main, task, "discard")
    assert not os.path.exists(task.folder) and git(main, "branch") == "* main"
    assert git(main, "show", f"{outcome.saved_refs[0]}:{ODD}") == "two"


async def test_work_inside_a_submodule_is_never_deleted(main, tmp_path):
    write_files(
        Path.home(), {".gitconfig": '[protocol "file"]\nallow=always\n[user]\nname=T\nemail=t@t'}
    )
    git(main, "submodule", "add", new_repository(tmp_path / "lib", {".gitignore": "key"}), "lib")
    commit(main, {})
    task, remarks = await worktrees.create_task(git_in(main), "fix")
    assert "git submodule update --init" in remarks
    lib = Path(task.folder, "lib")
    write_files(lib, {"unseen": "work"})
    await refused(main, task, "discard", "submodule lib was never set up")
    (lib / "unseen").unlink()
    git(task.folder, "submodule", "update", "--init")
    write_files(lib, {"l": "work", "key": "ignored"})
    await refused(main, task, "discard", "submodule lib has work")
    commit(lib, {})
    await refused(main, task, "merge", "not pushed")
    git(lib, "push", "-q", "origin", "HEAD:refs/heads/work")
    assert (await finish(main, task, "merge")).removed
    assert [each.read_text() for each in main.glob(".git/vaulterm/*/*/lib/key")] == ["ignored"]

    inner = await new_task(main / "lib", "inner", {"m": ""})
    assert inner.folder == f"{Path.home()}/lib.tasks/inner"
    assert (await finish(main / "lib", inner, "merge")).removed and (main / "lib/m").exists()
