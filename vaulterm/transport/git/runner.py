"""Running git through a Machine, and finding the checkout that holds a folder."""

from typing import NamedTuple

from vaulterm.base.text import clean, escaped
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.command import CommandResult
from vaulterm.transport.machines.machine import DEFAULT_MAX_BYTES, Machine
from vaulterm.transport.scripts import script_argv

READ_SECONDS = 60.0
WRITE_SECONDS = 600.0  # a hook may run a test suite
TREE_FIELDS = 6
_MOST_REASON_LINES = 12
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
}


class GitError(MachineError):
    """Git is missing, or it refused. The message has its own words."""


class NotARepository(GitError):
    """The folder is in no checkout."""


class WorkingTree(NamedTuple):
    """A checkout at one moment. Its paths are absolute, and all of it is untrusted."""

    root: str
    git_dir: str
    common_dir: str  # the same for every worktree of a repository
    branch: str | None  # None on a detached head
    head: str | None  # None before the first commit
    operation: str | None  # under way: "merge", "rebase", "cherry-pick", "revert" or "bisect"

    @property
    def is_linked(self) -> bool:
        """Whether it was made by `git worktree add`."""
        return self.git_dir != self.common_dir

    @classmethod
    def of(cls, fields: list[str]) -> "WorkingTree":
        """From the words that `working_tree` in git.sh prints."""
        if len(fields) < TREE_FIELDS or not fields[0].startswith("/"):
            raise GitError("Git's description of the checkout could not be read.")
        root, own, common, branch, head, marker = fields[:TREE_FIELDS]
        return cls(root, own, common, branch or None, head or None, _OPERATIONS.get(marker))


class Git(NamedTuple):
    """Git in one folder. With `check`, a failure raises GitError; a lost link always raises."""

    machine: Machine
    folder: str
    log_in: bool = True  # false for work that the user did not ask for

    async def read(self, *arguments: str, check: bool = True) -> CommandResult:
        """Take no lock, fetch nothing, and run no hook, filter or file monitor.

        A command that prints a patch also needs `--no-ext-diff --no-textconv`.
        """
        return await self.call("read_git", *arguments, check=check)

    async def write(self, *arguments: str, stdin: bytes = b"", check: bool = True) -> CommandResult:
        """Run git as the user would, with hooks and filters, but with no editor or prompt."""
        return await self.call(
            "write_git", *arguments, stdin=stdin, check=check, seconds=WRITE_SECONDS
        )

    async def working_tree(self) -> WorkingTree:
        """The checkout that holds the folder. Raises NotARepository if there is none."""
        return WorkingTree.of((await self.call("working_tree")).text.split("\0"))

    async def call(
        self,
        function: str,
        *arguments: str,
        stdin: bytes = b"",
        check: bool = True,
        seconds: float = READ_SECONDS,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> CommandResult:
        """Run a function of git.sh."""
        result = await self.machine.run(
            script_argv("git.sh", function, *arguments),
            folder=self.folder,
            stdin=stdin,
            max_bytes=max_bytes,
            seconds=seconds,
            log_in=self.log_in,
        )
        if check and not result.ok:
            raise self.failure(result)
        return result

    def failure(self, result: CommandResult) -> GitError:
        """The error for a result that is not ok. It ends with the last lines that git printed."""
        where = self.machine.name
        said = (result.stderr.strip() or result.stdout[-4096:]).decode(errors="replace")
        if result.status is None:
            return GitError(f"Git on {where} printed more than Vaulterm reads.")
        if result.status == 127:
            return GitError(f"Git is not installed on {where}.")
        if said.startswith(("fatal: not a git repository (or", "fatal: this operation must be")):
            return NotARepository(
                f"{escaped(self.folder, 200)} on {where} is not in a git checkout."
            )
        lines = [clean(line, 300).removeprefix("fatal: ") for line in said.splitlines()]
        reason = "\n".join([*filter(None, lines)][-_MOST_REASON_LINES:])
        return GitError(f"Git on {where} failed: {reason or f'exit status {result.status}.'}")
