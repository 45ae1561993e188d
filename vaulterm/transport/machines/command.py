"""A running command, read from the output of remote_scripts/run.sh. No I/O is done here."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from vaulterm.base.text import clean
from vaulterm.transport.errors import CommandTimeout, FolderUnusable, MachineError
from vaulterm.transport.scripts import escaped_for_printf, script_with_arguments

MAX_INPUT_BYTES = 32 << 20
MAX_STDERR_BYTES = 64 << 10  # the end is kept, where a program says why it failed
MAX_UNREAD_BYTES = 1 << 20  # past this, the command waits for its reader
_MAX_STATUS_BYTES = 8


class CommandResult(NamedTuple):
    """How a command ended. Its output is untrusted."""

    status: int | None  # 127: no such program; 128 + N: signal N; None: ended at `max_bytes`
    stdout: bytes
    stderr: bytes

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def text(self) -> str:
        """The stdout as text. Names that are not UTF-8 survive being passed to another command."""
        return self.stdout.decode(errors="surrogateescape")


class Pipes(Protocol):
    """Our end of a process that has no terminal."""

    def write(self, data: bytes) -> None: ...

    def set_reading(self, reading: bool) -> None: ...

    def close(self) -> None:
        """Close the process's stdin, and stop reading its output."""


class PipeListener(Protocol):
    """Receives the events of a process that has no terminal."""

    def pipes_opened(self, pipes: Pipes) -> None: ...

    def stdout_received(self, data: bytes) -> None: ...

    def stderr_received(self, data: bytes) -> None: ...

    def pipes_closed(self, error: MachineError | None) -> None:
        """The process has gone; `error` is the cause, if known. May be called more than once."""


class ShProcess(PipeListener, Protocol):
    """A script for `sh -c`, and the listener of its process."""

    script: str

    @property
    def started(self) -> bool:
        """Whether the machine has got as far as running the script."""


class MarkedOutput:
    """Picks out what lies between run.sh's two marks, wherever reads happen to end."""

    def __init__(self, token: str) -> None:
        self.started = False
        self.ending: bytes | None = None  # the text of the second mark
        self._mark = b"\x1e" + token.encode()
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        if self.ending is not None:
            return b""
        data, self._held = self._held + data, b""
        if not self.started:
            _, found, rest = data.partition(self._mark + b"\n")
            if not found:
                self._held = data[-len(self._mark) :]
                return b""
            self.started, data = True, rest
        output, found, rest = data.partition(self._mark)
        if found and (b"\n" in rest or len(rest) > _MAX_STATUS_BYTES):
            self.ending = rest[:_MAX_STATUS_BYTES].partition(b"\n")[0]
        elif found:
            self._held = found + rest
        else:  # the data may end in the first part of a mark
            at = data.rfind(b"\x1e", -len(self._mark))
            if at >= 0 and self._mark.startswith(data[at:]):
                output, self._held = data[:at], data[at:]
        return output


def run_script(
    argv: Sequence[str],
    folder: str | None,
    variables: Mapping[str, str] | None,
    token: str = "",
    input_bytes: int = 0,
) -> str:
    """run.sh with its arguments. Without a token, the script execs the command."""
    variables = variables or {}
    assignments = [f"{name}={value}" for name, value in variables.items()]
    if not argv or not all(name.isascii() and name.isidentifier() for name in variables):
        raise ValueError("A command needs a program, and plain names for its variables.")
    words = (token, str(input_bytes), folder or "~", *assignments, "--", *argv)
    return script_with_arguments("run.sh", *words)


class RunningCommand(AsyncIterator[bytes]):
    """A command that yields its stdout as it comes. Then `status` and `stderr` are complete."""

    def __init__(
        self,
        machine_name: str,
        argv: Sequence[str],
        folder: str | None,
        variables: Mapping[str, str] | None,
        stdin: bytes,
        max_bytes: int | None,
    ) -> None:
        if len(stdin) > MAX_INPUT_BYTES:
            raise MachineError(f"A command takes at most {MAX_INPUT_BYTES >> 20} MB of input.")
        token = secrets.token_hex(12)
        stdin = escaped_for_printf(stdin)
        self._input = stdin and stdin + b"\\c" + token.encode()  # printf stops at \c
        self.script = run_script(argv, folder, variables, token, len(self._input))
        self.status: int | None = None
        self.stderr = b""
        self._label = f"{clean(argv[0])} on {machine_name}"
        self._folder_label = f"{clean(folder or '~')} on {machine_name}"
        self._bytes_left = max_bytes
        self._stdout, self._stderr = MarkedOutput(token), MarkedOutput(token)
        self._unread: deque[bytes] = deque()
        self._unread_bytes = 0
        self._changed = asyncio.Event()
        self._pipes: Pipes | None = None
        self._finished = False
        self._error: MachineError | None = None

    @property
    def started(self) -> bool:
        return self._stdout.started

    async def __anext__(self) -> bytes:
        while not (self._unread or self._finished):
            self._changed.clear()
            await self._changed.wait()
        if not self._unread:
            raise self._error or StopAsyncIteration
        data = self._unread.popleft()
        self._unread_bytes -= len(data)
        if self._pipes and not self._unread:
            self._pipes.set_reading(True)
        return data

    def finish(self, error: MachineError | None = None) -> None:
        """End the process if it still runs. The reader gets `error` after the output so far."""
        if not self._finished:
            self._finished = True
            self._error = error
            self._changed.set()
        pipes, self._pipes = self._pipes, None
        if pipes:
            pipes.close()

    def time_out(self, seconds: float) -> None:
        self.finish(CommandTimeout(f"{self._label} did not finish within {seconds:g} seconds."))

    def pipes_opened(self, pipes: Pipes) -> None:
        self._pipes = pipes

    def stdout_received(self, data: bytes) -> None:
        if self._finished:
            return
        data = self._stdout.feed(data)
        # Not before the first mark: a shell that took sh's place would run the input as commands.
        if self._input and self.started and self._pipes:
            self._pipes.write(self._input)
            self._input = b""
        if self._bytes_left is not None:
            room = self._bytes_left
            self._bytes_left -= len(data)
            data = data[:room]
        if data:
            self._unread.append(data)
            self._unread_bytes += len(data)
            self._changed.set()
        if self._bytes_left is not None and self._bytes_left < 0:
            self.finish()
        elif self._pipes and self._unread_bytes > MAX_UNREAD_BYTES:
            self._pipes.set_reading(False)
        self._finish_if_marked()

    def stderr_received(self, data: bytes) -> None:
        self.stderr = (self.stderr + self._stderr.feed(data))[-MAX_STDERR_BYTES:]
        self._finish_if_marked()

    def pipes_closed(self, error: MachineError | None) -> None:
        self._finish_if_marked(closed=True)
        outcome = "was ended from outside" if self.started else "was not run"
        self.finish(error or MachineError(f"{self._label} {outcome}."))

    def _finish_if_marked(self, *, closed: bool = False) -> None:
        """Finish at run.sh's last marks, since a job in the background may keep the pipes open."""
        ending = self._stdout.ending
        if self._finished or ending is None or (self._stderr.ending is None and not closed):
            return
        if ending.isdigit():
            self.status = int(ending)
            self.finish()
        else:
            self.finish(FolderUnusable(f"{self._folder_label} cannot be entered."))
