"""Running git through a Machine, and finding the checkout that holds a folder."""

from typing import NamedTuple

from vaulterm.base.text import clean, escaped
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.command import CommandResult
from vaulterm.transport.machines.machine import DEFAULT_MAX_BYTES, Machine
from vaulterm.transport.scripts import script_argv

READ_SECONDS = 60.0
WRITE_SECONDS = 600.0  # a hook may run a test suite
TREE_FIELDS = 4
_MAX_REASON_LINES = 12


class GitError(MachineError):
    """Git is missing, or it refused. The message quotes what git printed."""


class NotARepository(GitError):
    """The folder is in no checkout."""


class WorkingTree(NamedTuple):
    """A checkout at one moment. Its root is absolute, and all of it is untrusted."""

    root: str
    branch: str | None  # None on a detached head
    head: str | None  # None before the first commit
    operation: str | None  # under way: "merge", "rebase", "cherry-pick", "revert" or "bisect"

    @classmethod
    def parse(cls, fields: list[str]) -> "WorkingTree":
        """Parse the fields that `working_tree` in git.sh prints."""
        if len(fields) < TREE_FIELDS or not fields[0].startswith("/"):
            raise GitError("Git's description of the checkout could not be read.")
        root, branch, head, operation = fields[:TREE_FIELDS]
        return cls(root, branch or None, head or None, clean(operation, 20) or None)


class Git(NamedTuple):
    """Runs git.sh in one folder of a machine."""

    machine: Machine
    folder: str
    log_in: bool = True  # false for work that the user did not ask for

    async def working_tree(self) -> WorkingTree:
        """The checkout that holds the folder. Raises NotARepository if there is none."""
        return WorkingTree.parse((await self.call("working_tree")).text.split("\0"))

    async def call(
        self,
        function: str,
        *arguments: str,
        stdin: bytes = b"",
        check: bool = True,
        seconds: float = READ_SECONDS,
        max_bytes: int = DEFAULT_MAX_BYTES,
    ) -> CommandResult:
        """Run a function of git.sh. With `check`, a failure raises; a lost link always does."""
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
        machine = self.machine.name
        output = (result.stderr.strip() or result.stdout[-4096:]).decode(errors="replace")
        if result.status is None:
            return GitError(f"Git on {machine} printed more than Vaulterm reads.")
        if result.status == 127:
            return GitError(f"Git is not installed on {machine}.")
        if output.startswith(("fatal: not a git repository (or", "fatal: this operation must be")):
            folder = escaped(self.folder, 200)
            return NotARepository(f"{folder} on {machine} is not in a git checkout.")
        lines = [clean(line, 300).removeprefix("fatal: ") for line in output.splitlines()]
        reason = "\n".join([*filter(None, lines)][-_MAX_REASON_LINES:])
        return GitError(f"Git on {machine} failed: {reason or f'exit status {result.status}.'}")
