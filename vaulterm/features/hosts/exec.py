"""One host's part of `vaulterm exec`: running the command, and keeping a bounded result."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Sequence
from time import monotonic
from typing import NamedTuple

from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError, MachineError, NoFreeSession
from vaulterm.transport.machines.command import MAX_STDERR_BYTES, RunningCommand
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.scripts import RUN_IN_USER_SHELL

MAX_KEPT_BYTES = 1 << 20
MAX_PRINTED_BYTES = 64 << 20  # a verbose upgrade may finish, but a flood is ended
MAX_SECONDS = 30 * 24 * 3600


class HostResult(NamedTuple):
    """How the command went on one host. All its text is untrusted."""

    host: str
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    problem: str | None = None

    @property
    def failed(self) -> bool:
        return self.exit_code != 0 or self.problem is not None


def _argv_and_input(words: Sequence[str], host: Host) -> tuple[list[str], bytes]:
    """The `sh -c` command that runs the words, and the input that exports the host's variables.

    One word is a line for the account's shell. Of several, each stays one argument.
    """
    script = RUN_IN_USER_SHELL if len(words) == 1 else shlex.join(words)
    arguments = words if len(words) == 1 else ()
    # The host's variables may be secret, so they stay out of the process list.
    exports = [shlex.join(["export", f"{k}={v}"]) for k, v in host.env.items() if k.isidentifier()]
    if exports:
        script = f'eval "$(cat)"; {script}'
    return ["sh", "-c", script, "sh", *arguments], "\n".join(exports).encode(errors="replace")


async def run_on(
    machine: Machine,
    host: Host,
    words: Sequence[str],
    seconds: float | None,
    *,
    log_in: Callable[[], Awaitable[None]] | None = None,
    clock: Callable[[], float] = monotonic,
) -> HostResult:
    """Run a command within `seconds`, login included. Raises NoFreeSession if it was not run."""
    argv, stdin = _argv_and_input(words, host)
    stdout = bytearray()
    printed = 0
    command: RunningCommand | None = None

    async def run() -> str | None:
        nonlocal command, printed
        try:
            if log_in:
                await log_in()
            async with machine.stream(
                argv,
                folder="~+" if host.container else None,  # where its panes start
                stdin=stdin,
                max_bytes=MAX_PRINTED_BYTES,
                seconds=None,
                log_in=bool(log_in),
            ) as command:
                async for data in command:
                    stdout.extend(data[: MAX_KEPT_BYTES - len(stdout)])
                    printed += len(data)
        except NoFreeSession:
            raise
        except (ConnectError, MachineError) as error:
            return str(error).replace(f"sh on {machine.name} ", "The command ")
        if command.status is None:
            return f"The command was ended after {MAX_PRINTED_BYTES >> 20} MB of output."
        return None

    seconds = seconds or MAX_SECONDS
    deadline = clock() + seconds  # the clock may stop while the user answers a login
    running = asyncio.create_task(run())
    try:
        while not running.done() and (left := deadline - clock()) > 0:
            await asyncio.wait([running], timeout=left)
    finally:
        running.cancel()
        await asyncio.wait([running])
    late = "the command did not finish" if command else "the host did not answer"
    timed_out = f"Timed out: {late} within {seconds:g} s."
    problems = [timed_out if running.cancelled() else running.result()]
    status, stderr = (command.status, command.stderr) if command else (None, b"")
    if printed > MAX_KEPT_BYTES:
        problems.append(f"The output is cut: only its first {MAX_KEPT_BYTES >> 20} MB is kept.")
    if len(stderr) >= MAX_STDERR_BYTES:
        problems.append(f"Its stderr is cut: only the last {MAX_STDERR_BYTES >> 10} KB is kept.")
    texts = stdout.decode(errors="replace"), stderr.decode(errors="replace")
    return HostResult(host.name, status, *texts, " ".join(filter(None, problems)) or None)
