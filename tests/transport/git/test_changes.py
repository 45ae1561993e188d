"""Reading real repositories, on this computer and over SSH."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.linking import new_client
from tests.support.repositories import commit, git, new_repository, write_files
from tests.support.sshd import Sshd
from vaulterm.features.review.reports import checkout_remarks
from vaulterm.transport.git import changes as reading
from vaulterm.transport.git.changes import ChangeReader, commit_all
from vaulterm.transport.git.runner import Git, GitError, NotARepository
from vaulterm.transport.machines.local import LocalMachine
from vaulterm.transport.machines.ssh import SshMachine

NAMES = ["a b", 'it\'s "q"', "two\nlines\n", "\udcff é", "-", "--help", ":(top)*", "x b/y", "end"]
TEXT = "".join(f"line {n}\n" for n in range(20))


@pytest.fixture
async def machine():
    yield (local := LocalMachine())
    await local.close()


@pytest.fixture
def repo(tmp_path):
    return new_repository(tmp_path / "repo", {"kept.txt": TEXT})


@pytest.fixture
def read(machine, repo):
    async def read(scope="uncommitted", folder=repo):
        return await ChangeReader().read(Git(machine, str(folder)), scope)

    return read


def table(changes):
    return {
        file.path: (file.status, (file.added, file.removed))
        if file.content == "text"
        else (file.status, file.content)
        for file in changes.files
    }


def everything_in(folder):
    return {path: path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


async def test_every_kind_of_change_is_listed_under_any_name_over_ssh(tmp_path):
    old = {name: f"{name!r}\n" for name in ("gone", "mode", "link", "touched", "undone", "mv")}
    tracked = {f"old/{name}": TEXT for name in NAMES}
    repo = new_repository(
        tmp_path / "my 'repo'\n", old | tracked | {"from": TEXT.upper(), "logo": b"\0\1", "big": ""}
    )
    git(repo, "mv", "from", "to")
    write_files(repo, {"undone": "staged\n", "staged": "a\nb", "intended": "x\n"})
    git(repo, "add", "undone", "staged")
    git(repo, "add", "-N", "intended")
    write_files(repo, dict.fromkeys(tracked, TEXT + "=0\ndiff --git a/x b/x\n"))
    write_files(repo, dict.fromkeys(NAMES, "new\n") | {"undone": old["undone"], "empty": ""})
    write_files(repo, {"logo": b"\0\2", "big": "x\n" * (3 << 20), "to": TEXT.upper() + "more\n"})
    (repo / "gone").unlink()
    (repo / "link").unlink()
    (repo / "link").symlink_to("old")
    (repo / "new link").symlink_to("old")
    (repo / "mode").chmod(0o755)
    (repo / "mv").rename(repo / "moved")
    os.utime(repo / "touched", (1, 1))
    new_repository(repo / "nested", {"a": "a"})
    with Sshd(tmp_path) as sshd:
        async with new_client() as client:
            machine = SshMachine(client.held(sshd.host()))
            changes = await ChangeReader().read(Git(machine, f"{repo}/old"), "uncommitted")
            await machine.close()
    assert (changes.tree.root, changes.tree.branch, changes.warnings) == (str(repo), "main", [])
    assert table(changes) == {
        **dict.fromkeys(tracked, ("modified", (2, 0))),
        **dict.fromkeys([*NAMES, "new link"], ("untracked", (1, 0))),
        "big": ("modified", "huge"),
        "empty": ("untracked", (0, 0)),
        "gone": ("deleted", (0, 1)),
        "intended": ("added", (1, 0)),
        "link": ("modified", (1, 1)),
        "logo": ("modified", "binary"),
        "mode": ("modified", (0, 0)),
        "moved": ("renamed", (0, 0)),
        "nested": ("untracked", "submodule"),
        "staged": ("added", (2, 0)),
        "to": ("renamed", (1, 0)),
    }


async def test_patches_that_come_early_are_whole_or_left_out(repo, machine):
    commit(repo, {"long": ""})
    write_files(repo, {"kept.txt": "short\n", "long": TEXT * 200})
    steps = []
    final = await ChangeReader().read(Git(machine, str(repo)), "uncommitted", steps.append)
    assert steps[0].files[0] == final.files[0] and steps[0].files[1].content == "pending"
    assert table(final)["long"] == ("modified", (4000, 0))


async def test_looking_runs_and_writes_nothing(repo, read, tmp_path):
    inner = new_repository(tmp_path / "inner", {"a": "a\n", ".gitattributes": "* filter=own\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", inner, "sub")
    commit(repo, {".gitattributes": "* filter=f.x diff=d\n", "same": "same\n"})
    trap = tmp_path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n")
    trap.chmod(0o755)
    shutil.copy(trap, repo / ".git/hooks/post-index-change")
    keys = "filter.f.x.clean filter.f.x.process diff.d.textconv diff.d.command diff.external"
    for key in [*keys.split(), "core.fsmonitor"]:
        git(repo, "config", key, trap)
    git(repo, "config", "filter.f.x.required", "true")
    git(repo / "sub", "config", "filter.own.clean", trap)
    write_files(repo, {"kept.txt": TEXT.upper(), "new": "new\n", "sub/a": "b\n"})
    os.utime(repo / "same", (1, 1))
    before = everything_in(repo)
    for scope in ("uncommitted", "branch"):
        assert table(await read(scope)) == {
            "kept.txt": ("modified", (20, 20)),
            "new": ("untracked", (1, 0)),
            "sub": ("modified", "submodule"),
        }
    assert everything_in(repo) == before
    assert not (tmp_path / "ran").exists()


async def test_the_branch_scope_starts_at_the_merge_base(repo, read, tmp_path):
    git(repo, "checkout", "-q", "-b", "release")
    commit(repo, {"released": "1\n"})
    git(repo, "worktree", "add", "-q", "-b", "task", task := tmp_path / "task")
    commit(repo, {"later": "1\n"})
    commit(task, {"done": "1\n"})
    write_files(task, {"done": "1\n2\n", "loose": "1\n"})
    changes = await read("branch", task)
    assert table(changes) == {"done": ("added", (2, 0)), "loose": ("untracked", (1, 0))}
    assert (changes.base_name, changes.tree.root) == ("release", str(task))
    git(repo, "checkout", "-q", "--detach")
    changes = await read("branch")
    assert (changes.tree.branch, changes.base_name) == (None, "main")
    assert list(table(changes)) == ["later", "released"]


async def test_what_git_is_told_cannot_hide_a_change(repo, read):
    commit(repo, dict.fromkeys(["assumed", "skipped", "sparse", "undone"], "1\n"))
    git(repo, "checkout", "-q", "-b", "task")
    git(repo, "config", "branch.task.vaultermBase", "main")
    commit(repo, {"kept.txt": TEXT + "more\n"})
    git(repo, "branch", "develop")
    git(repo, "tag", "main")
    git(repo, "replace", "refs/heads/main^{tree}", "HEAD^{tree}")
    git(repo, "update-index", "--assume-unchanged", "assumed")
    git(repo, "update-index", "--skip-worktree", "skipped", "sparse")
    write_files(repo, {"undone": "2\n", "gone": "2\n"})
    git(repo, "add", "undone", "gone")
    write_files(
        repo, {"undone": "1\n", "new": "1\n", "logo": "\0", ".git/info/attributes": "* -diff"}
    )
    for name in ("gone", "sparse"):
        (repo / name).unlink()
    changes = await read("branch")
    assert table(changes) == {
        "kept.txt": ("modified", (1, 0)),
        "logo": ("untracked", "binary"),
        "new": ("untracked", (1, 0)),
    }
    assert checkout_remarks(changes) == [
        "Git is told to overlook changes to assumed, skipped.",
        "A change is staged, but undone in the file: gone, undone.",
    ]


async def test_no_git_no_repository_no_commit_and_a_damaged_index(repo, read, tmp_path, home):
    with pytest.raises(NotARepository, match="on this computer is not in a git checkout"):
        await read(folder=tmp_path)
    write_files(fresh := new_repository(tmp_path / "fresh"), {"a": "a\n", "b": "b\n"})
    git(fresh, "add", "a")
    changes = await read("branch", fresh)
    assert changes.tree.head is None
    assert table(changes) == {"a": ("added", (1, 0)), "b": ("untracked", (1, 0))}
    (repo / ".git/index").write_text("damaged")
    with pytest.raises(GitError, match="index file"):
        await read()
    write_files(home, {"bin/git": "#!/bin/sh\nexit 127\n"})  # as sh answers for a missing program
    (home / "bin/git").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(GitError, match="not installed"):
        patch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
        await read()


async def test_a_merge_under_way_shows_its_conflicts_and_is_not_committed(repo, read, machine):
    git(repo, "checkout", "-q", "-b", "other")
    commit(repo, {"kept.txt": "theirs\n"})
    git(repo, "checkout", "-q", "main")
    commit(repo, {"kept.txt": "ours\n"})
    git(repo, "merge", "other", check=False)
    changes = await read()
    assert table(changes) == {"kept.txt": ("conflicted", (4, 0))}
    with pytest.raises(GitError, match="A merge is under way"):
        await commit_all(Git(machine, str(repo)), changes, "No")


async def test_what_passes_a_limit_or_cannot_be_read_is_said(repo, read, monkeypatch):
    commit(repo, {"lost": "an object that goes missing\n"})
    name = git(repo, "rev-parse", "HEAD:lost")
    Path(repo, ".git/objects", name[:2], name[2:]).unlink()
    write_files(repo, {"lost": "x\n", "kept.txt": "x\n"} | {f"n{n}": "x\n" * 400 for n in range(5)})
    assert list(table(await read()).values())[:3] == [
        ("modified", (1, 20)),
        ("modified", "unreadable"),
        ("untracked", (400, 0)),
    ]
    for limit, value in {"MAX_FILES": 6, "MAX_TOTAL_BYTES": 2000, "_BATCH_BYTES": 10}.items():
        monkeypatch.setattr(reading, limit, value)
    changes = await read()
    assert changes.warnings == ["1 more files changed, and are not listed."]
    assert table(changes)["n3"] == ("untracked", "skipped")


async def test_a_commit_takes_only_what_was_seen_and_a_failing_hook_loses_nothing(
    repo, read, machine
):
    here = Git(machine, str(repo))
    write_files(repo, {"kept.txt": "staged\n"})
    git(repo, "add", "kept.txt")
    write_files(repo, {"kept.txt": "loose\n", "*": "new\n"})
    seen = await read()
    write_files(repo, {"kept.txt": "later\n"})
    with pytest.raises(GitError, match="changed since you looked"):
        await commit_all(here, seen, "Stale")
    write_files(repo, {".git/hooks/pre-commit": "#!/bin/sh\necho lint failed; exit 1\n"})
    (hook := repo / ".git/hooks/pre-commit").chmod(0o755)
    with pytest.raises(GitError, match=r"Nothing was committed.*lint failed"):
        await commit_all(here, await read(), "Refused")
    assert git(repo, "show", ":kept.txt") == "staged"
    assert "?? *" in git(repo, "status", "--porcelain")
    hook.unlink()
    name = await commit_all(here, await read("branch"), "-a $(id)\n\n# Body")
    assert git(repo, "log", "-1", "--format=%h %B") == f"{name} -a $(id)\n\n# Body"
    assert (await read()).files == []
