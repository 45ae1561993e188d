"""Telling a server that hangs up at a second channel, as some appliances do, from a bad link."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from vaulterm.transport.probe.script import ProbeError

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

HANG_UPS_FOR_A_VERDICT = 4
SETTLING_SECONDS = 1.5
PROMPT_SECONDS = 2.0  # a connection that ends later than this was not ended by our asking
VERDICT_SECONDS = 600.0


class HangUps:
    """Counts the connections to one host that ended just as they were asked for a second channel.

    After the second, a connection must last a while unasked, so that a link which drops anyway
    does not count. A verdict lapses, but only for later connections, which have nothing to lose.
    """

    def __init__(self) -> None:
        self._count = 0
        self._latest = 0.0
        self._spared: SSHClientConnection | None = None

    @contextlib.asynccontextmanager
    async def second_channel(self, connection: "SSHClientConnection") -> AsyncIterator[None]:
        recent = time.monotonic() - self._latest < VERDICT_SECONDS
        if connection is self._spared or (recent and self._count >= HANG_UPS_FOR_A_VERDICT):
            self._spared = connection
            raise ProbeError("The server hangs up when asked for a second channel.")
        if self._count > 1:
            await asyncio.sleep(SETTLING_SECONDS)
        was_open, asked_at = not connection.is_closed(), time.monotonic()
        try:
            yield
        finally:
            if not connection.is_closed():
                self._count = 0
            elif was_open and time.monotonic() - asked_at < PROMPT_SECONDS:
                self._count, self._latest = self._count + 1, time.monotonic()
