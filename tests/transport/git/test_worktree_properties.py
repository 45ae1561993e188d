"""Random histories of work, merges and discards. Nothing that was written may become unreachable.

TASK_SEEDS=50 runs more of them. TASK_FAULTS=1 also shows that each of FAULTS would be found.
"""

import contextlib
import os
import random
import re
import subprocess
from collections import Counter

import pytest

from tests.support.repositories import git, new_repository
from vaulterm.transport.git import worktrees
from vaulterm.transport.git.runner import Git, GitError
from vaulterm.transport.machines.local import LocalMachine

FILES = [
    "shared.txt",
    "a b.txt",
    'q"uote',
    "new\nline",
    os.fsdecode(b"caf\xe9"),
    "-dash",
    "d/e.txt",
]
COMMIT_OR_LINE = re.compile(rb"[0-9a-f]{40} commit|line-\d+-end")
SEEDS = range(int(os.environ.get("TASK_SEEDS", "1")))
FAULTS = {
    "untracked files are not saved": ('git "$@" add -A', 'git "$@" add -u'),
    "the reflog is forgotten": ("git rev-list -g HEAD", "git rev-list HEAD"),
    "ignored files are not kept": ("\nkeep_ignored\n", "\n"),
    "a staged version is committed over": ("'^[MAT][MDT]' || save", "'' || :"),
    "the real index is trusted": (
        'update-index -z --index-info <"$scratch/entries"',
        'version >&2 && cp -p "$git_dir/index" "$GIT_INDEX_FILE"',
    ),
    "the base is reset": ("merge -q --ff-only --no-squash --no-overwrite-ignore", "reset --hard"),
}


class History:
    """Does what users and agents do. Every line that it writes is unique."""

    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.top = folder
        self.main = new_repository(folder / "app", {"shared.txt": "", ".gitignore": "*.env\n"})
        (self.main / ".git/info/attributes").write_text("* merge=union\nshared.txt !merge\n")
        self.git = Git(LocalMachine(), str(self.main))
        self.lines, self.tasks = 0, []
        self.log, self.outcomes = [], Counter()

    @property
    def wanted(self):
        return [action for action in ("merge", "discard") if self.outcomes[action] < 2]

    def new_line(self):
        self.lines += 1
        return b"line-%d-end\n" % self.lines

    def write(self, folder, name=None):
        path = folder / (name or self.random.choice(FILES))
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(self.new_line())

    def commit(self, folder, *options):
        self.write(folder)
        git(folder, "add", "-A")
        git(folder, "commit", "-qm", "Work", *options, check=False)

    def stage_and_overwrite(self, folder):
        name = f"staged-{self.lines}"
        self.write(folder, name)
        git(folder, "add", name)
        (folder / name).write_bytes(self.new_line())

    def amend(self, folder):
        self.commit(folder)
        self.commit(folder, "--amend")

    def commit_detached(self, folder):
        if branch := git(folder, "branch", "--show-current"):
            git(folder, "checkout", "-q", "--detach", check=False)
            self.commit(folder)
            git(folder, "checkout", "-q", branch, check=False)

    def write_untracked(self, folder):
        self.write(folder, f"untracked-{self.lines}")

    def write_ignored(self, folder):
        self.write(folder, "local.env")

    def write_overlooked(self, folder):
        self.write(folder, name := f"overlooked-{self.lines}")
        self.commit(folder)
        git(folder, "update-index", "--assume-unchanged", name)
        self.write(folder, name)

    def work(self, folder, chance):
        """Each kind of step with that chance. Commits come first, to leave work loose."""
        committing = [self.commit, self.amend, self.commit_detached, self.write_overlooked]
        loose = [self.write, self.write_untracked, self.stage_and_overwrite, self.write_ignored]
        if folder == self.main:
            committing = [self.commit]
        for steps in (committing, loose):
            for step in self.random.sample(steps, len(steps)):
                if self.random.random() < chance:
                    self.log.append(f"{step.__name__} in {folder.name}")
                    step(folder)

    async def play_round(self):
        while len(self.tasks) < 2:
            self.tasks.append((await worktrees.create_task(self.git, f"t{len(self.log)}"))[0])
            self.log.append(f"new {self.tasks[-1].name}")
        task = self.random.choice(self.tasks)
        folders = {each: self.top / each.folder for each in self.tasks}
        action = self.random.choice(self.wanted)
        chance = 0.7 if self.outcomes[action] else 1  # so that even one history has every step
        for folder in (self.main, *folders.values()):
            self.work(folder, chance if folder == folders[task] else 0.2)
        if action == "merge" and self.random.random() < 0.7:  # clear the way, as it was told to
            self.commit(self.main)
            self.stage_and_overwrite(self.main)
            git(folders[task], "merge", "--abort", check=False)
        with contextlib.suppress(GitError):
            seen = await worktrees.preview(self.git, task, action)
            if self.random.random() < 0.25:  # while the question stands
                self.work(self.random.choice([self.main, folders[task]]), 0.3)
            await self.act(action, seen, [self.main, *(folders[t] for t in folders if t != task)])

    async def act(self, action, seen, others):
        self.log.append(f"{action} {seen.task.name}")
        before, base = list(map(loose_work, others)), git(self.main, "rev-parse", "main")
        reachable = self.reachable()
        tip = git(seen.task.folder, "rev-parse", "HEAD")
        try:
            if action == "merge":
                outcome = await worktrees.merge(self.git, seen, "Finish")
                git(self.main, "merge-base", "--is-ancestor", tip, "main")
            else:
                outcome = await worktrees.discard(self.git, seen)
                git(self.main, "merge-base", "--is-ancestor", tip, outcome.saved_refs[0])
            self.outcomes[action] += 1
            assert outcome.removed != os.path.exists(seen.task.folder)
            if outcome.removed:
                self.tasks.remove(seen.task)
        except GitError as error:
            self.log.append(f"refused: {error}")
            assert git(self.main, "rev-parse", "main") == base and os.path.isdir(seen.task.folder)
        assert list(map(loose_work, others)) == before, ("disturbed", self.log)
        assert sorted(reachable - self.reachable()) == [], ("lost", self.log)

    def reachable(self):
        """Every commit and line. A reflog or an index counts only while its worktree is there."""
        roots = ["--all"]
        for folder in [self.main, *(task.folder for task in self.tasks)]:
            roots += git(folder, "rev-list", "-g", "HEAD").split()
            roots += [row.split()[1] for row in git(folder, "ls-files", "-s").splitlines()]
        objects = git(self.main, "rev-list", "--objects", "--no-object-names", *roots)
        read = ["git", "-C", self.main, "cat-file", "--batch"]
        found = subprocess.run(read, input=objects.encode(), capture_output=True, check=True).stdout
        for parent, folders, files in os.walk(self.top):
            folders[:] = set(folders) - {"objects", "hooks", "logs", "refs"}
            found += b"".join((self.top / parent / name).read_bytes() for name in files)
        return set(COMMIT_OR_LINE.findall(found))


def loose_work(folder):
    entries = git(folder, "status", "--porcelain=2", "-z", "-uall", "--no-renames", "--ignored")
    fields = {"1": 8, "u": 10, "?": 1, "!": 1}
    names = (each.split(" ", fields[each[0]])[-1] for each in entries.split("\0") if each)
    return entries, [(folder / name).read_bytes() for name in names]


async def play(folder, seed):
    history = History(folder, seed)
    while history.wanted:
        await history.play_round()


@pytest.mark.parametrize("seed", SEEDS)
async def test_no_commit_and_no_uncommitted_line_becomes_unreachable(tmp_path, seed):
    await play(tmp_path, seed)


@pytest.mark.skipif("TASK_FAULTS" not in os.environ, reason="a check of the test above")
@pytest.mark.parametrize("fault", FAULTS)
async def test_the_histories_find_a_fault_in_the_script(tmp_path, monkeypatch, fault):
    right, wrong = FAULTS[fault]
    whole = worktrees.script_with_arguments
    assert right in whole("tasks.sh")
    monkeypatch.setattr(
        worktrees, "script_with_arguments", lambda *call: whole(*call).replace(right, wrong)
    )
    with pytest.raises(AssertionError, match=r"lost|disturbed"):
        for seed in SEEDS:
            await play(tmp_path / str(seed), seed)
