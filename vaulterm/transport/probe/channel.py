"""The SSH channel on which the probe runs."""

import asyncio
import contextlib

from vaulterm.transport.probe.script import ANSWER_SECONDS, ProbeError, Script
from vaulterm.transport.shells.startup.diversion import why_no_commands
from vaulterm.transport.ssh.adapter import asyncssh

GREETING = b"vaulterm-probe\n"
# Nothing is sent before the greeting: a forced command or a start-up file might be reading.
COMMAND = "exec sh -c 'echo vaulterm-probe; exec sh'"
NOT_RUN = "The server did not run sh"
SUSPICION_SECONDS = 1.5  # with no greeting, after which the cause is looked for


class _ProbeChannel(asyncssh.SSHClientSession[bytes]):
    def __init__(self) -> None:
        self.greeted = asyncio.Event()
        self._noise = b""

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self._channel = chan
        self.script = Script(self._write, chan.abort)

    def _write(self, data: bytes) -> None:
        if not self._channel.is_closing():
            self._channel.write(data)

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        if datatype == asyncssh.EXTENDED_DATA_STDERR:
            self.script.background_output_received(data)
        elif self.greeted.is_set():
            self.script.output_received(data)
        else:
            heard = self._noise + data
            self._noise = heard[-len(GREETING) :]
            if GREETING in heard:
                self.greeted.set()

    def connection_lost(self, exc: Exception | None) -> None:
        started = self.greeted.is_set()
        self.script.close("The probe has ended." if started else f"{NOT_RUN}.")
        self.greeted.set()


async def start_remote_script(connection: asyncssh.SSHClientConnection) -> Script:
    try:
        _, session = await connection.create_session(
            _ProbeChannel, COMMAND, encoding=None, request_pty=False, env={}, send_env=[]
        )
    except (asyncssh.Error, OSError):
        raise ProbeError("The server refused a second channel.") from None
    assert isinstance(session, _ProbeChannel)
    session.script.shares_login = bool(connection.get_extra_info("shared_master"))
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await _await_greeting(session, connection)
    except TimeoutError:
        session.script.close(f"{NOT_RUN}.")
    except asyncio.CancelledError:
        session.script.close()
        raise
    return session.script


async def _await_greeting(session: _ProbeChannel, connection: asyncssh.SSHClientConnection) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(SUSPICION_SECONDS):
            await session.greeted.wait()
    if not session.greeted.is_set():
        cause = await why_no_commands(connection)
        if cause and not session.greeted.is_set():
            session.script.close(f"{NOT_RUN}: {cause}.")
            return
    await session.greeted.wait()
