"""Finding out whether a server's start-up files stand in the way of the commands that we run."""

import asyncio
import contextlib
from typing import NamedTuple

from vaulterm.base.text import clean
from vaulterm.transport.ssh.adapter import asyncssh

ANSWER_SECONDS = 10.0
MAX_ANSWER_BYTES = 64 * 1024
WORD = b"vaulterm-ran"
COMMAND = "echo vaulterm''-ran"  # so that a forced command which quotes it does not pass
DIVERTED = (
    "a start-up file on the server, such as ~/.bashrc, starts another shell (`exec fish`) even "
    "for a command, or a ForceCommand takes the command's place"
)


class Trial(NamedTuple):
    diverted: bool = False
    noise: str = ""  # printed before the command ran


async def why_no_commands(connection: asyncssh.SSHClientConnection) -> str | None:
    """A clause for the middle of a sentence. None if commands run, or it cannot tell."""
    return DIVERTED if (await _trial(connection)).diverted else None


async def why_no_sftp(connection: asyncssh.SSHClientConnection) -> str | None:
    trial = await _trial(connection)
    if trial.noise and not trial.diverted:
        return f'a start-up file on the server, such as ~/.bashrc, prints "{trial.noise}"'
    return await why_no_commands(connection)


async def _trial(connection: asyncssh.SSHClientConnection) -> Trial:
    running: asyncio.Task[Trial] | None = connection.get_extra_info("command_trial")
    if running is None:
        running = asyncio.create_task(_try_a_command(connection))
        connection.set_extra_info(command_trial=running)
    return await asyncio.shield(running)


async def _try_a_command(connection: asyncssh.SSHClientConnection) -> Trial:
    """With its input at an end, a shell that has taken the command's place leaves at once."""
    output = b""
    with contextlib.suppress(asyncssh.Error, OSError):
        async with asyncio.timeout(ANSWER_SECONDS):
            process: asyncssh.SSHClientProcess[bytes] = await connection.create_process(
                COMMAND, stdin=asyncssh.DEVNULL, stderr=asyncssh.DEVNULL, encoding=None
            )
            with contextlib.closing(process):
                while len(output) < MAX_ANSWER_BYTES and (data := await process.stdout.read(4096)):
                    output += data
                noise, ran, _ = output.partition(WORD)
                if not ran and len(output) < MAX_ANSWER_BYTES:
                    await process.wait_closed()
                    return Trial(diverted=process.returncode is not None)
                return Trial(noise=clean(noise.decode(errors="replace"), 40) or "\\n" * bool(noise))
    return Trial()
