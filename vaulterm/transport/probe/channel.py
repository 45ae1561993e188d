"""The SSH channel on which the probe runs."""

import asyncio

from vaulterm.transport.probe.script import ANSWER_SECONDS, ProbeError, Script
from vaulterm.transport.ssh.adapter import asyncssh

GREETING = b"vaulterm-probe\n"
# Nothing is sent before the greeting: a forced command or a start-up file might be reading.
COMMAND = "exec sh -c 'echo vaulterm-probe; exec sh'"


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
            self._noise = (self._noise + data)[-len(GREETING) :]
            if self._noise == GREETING:
                self.greeted.set()

    def connection_lost(self, exc: Exception | None) -> None:
        started = self.greeted.is_set()
        self.script.close("The probe has ended." if started else "The server did not run sh.")
        self.greeted.set()


async def start_remote_script(connection: asyncssh.SSHClientConnection) -> Script:
    try:
        _, session = await connection.create_session(
            _ProbeChannel, COMMAND, encoding=None, request_pty=False, env={}, send_env=[]
        )
    except (asyncssh.Error, OSError):
        raise ProbeError("The server refused a second channel.") from None
    assert isinstance(session, _ProbeChannel)
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await session.greeted.wait()
    except TimeoutError:
        session.script.close("The server did not run sh.")
    except asyncio.CancelledError:
        session.script.close()
        raise
    return session.script
