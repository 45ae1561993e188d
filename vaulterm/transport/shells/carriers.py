"""A host's connections: one, until the server's session limit forces another."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import TYPE_CHECKING, Any

from vaulterm.transport.probe.machines import Machine, meet_machine
from vaulterm.transport.probe.monitor import Monitor
from vaulterm.transport.session import SessionError
from vaulterm.transport.shells.backend import ChannelRefused
from vaulterm.transport.shells.hang_ups import HangUps
from vaulterm.transport.ssh.link import Link

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

# A server frees a closed shell's place only once the process has gone.
VACATING_SECONDS = 1.0
VACATING_PAUSE_SECONDS = 0.1


class Carrier:
    """One connection, with the probe that serves its shells."""

    def __init__(self, connection: "SSHClientConnection", monitor: Monitor, *, extra: bool) -> None:
        self.connection = connection
        self.extra = extra
        self.monitor = monitor
        self.shells = 0
        self.full = False
        self.vacated_at = -VACATING_SECONDS

    def leave(self) -> None:
        self.shells -= 1
        if not self.shells:
            self.monitor.stop()
        if self.extra and not self.shells:
            self.full = True
            self.connection.close()


class CarrierPool:
    """Finds each of a host's shells a connection with room for it."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._carriers: list[Carrier] = []
        self._logging_in = asyncio.Lock()
        self._hang_ups = HangUps()

    @contextlib.asynccontextmanager
    async def place(
        self,
        open_channel: Callable[[Carrier], Coroutine[Any, Any, None]],
        close_channel: Callable[[], None],
        *,
        with_probe: bool,
    ) -> AsyncIterator[None]:
        """Open a channel on the first connection with room, for as long as the block lasts."""
        while True:
            carrier = await self._carrier_with_room()
            carrier.shells += 1
            try:
                with carrier.monitor.shells_changing():
                    # The probe asks right after the first shell: early enough to find a place,
                    # but never in place of a terminal.
                    opening = asyncio.create_task(open_channel(carrier))
                    opening.add_done_callback(lambda task: task.cancelled() or task.exception())
                    if with_probe:
                        carrier.monitor.start()
                    await asyncio.shield(opening)
                break
            except ChannelRefused:
                await self._refused(carrier)
            except BaseException:
                close_channel()
                carrier.leave()
                raise
        try:
            yield
        finally:
            close_channel()
            carrier.full, carrier.vacated_at = False, time.monotonic()
            carrier.leave()
            carrier.monitor.retry()

    async def close(self) -> None:
        await asyncio.gather(*(carrier.monitor.close() for carrier in self._carriers))

    def _carrier(self, connection: "SSHClientConnection", *, extra: bool) -> Carrier:
        return Carrier(connection, Monitor(lambda: self._start_probe(connection)), extra=extra)

    async def _start_probe(self, connection: "SSHClientConnection") -> Machine:
        from vaulterm.transport.probe.channel import start_remote_script

        async with self._hang_ups.second_channel(connection):
            script = await start_remote_script(connection)
        return await meet_machine(script)

    async def _refused(self, carrier: Carrier) -> None:
        lost = carrier.connection.is_closed()
        hopeless = carrier.extra and carrier.shells == 1
        carrier.leave()
        if lost or time.monotonic() - carrier.vacated_at < VACATING_SECONDS:
            await asyncio.sleep(VACATING_PAUSE_SECONDS)
        elif hopeless:
            raise SessionError(f"{self._link.host.name} lets you log in but refuses a session.")
        else:
            carrier.full = True

    async def _carrier_with_room(self) -> Carrier:
        connection = await self._link.connection()
        self._carriers = [each for each in self._carriers if not each.connection.is_closed()]
        if all(carrier.connection is not connection for carrier in self._carriers):
            self._carriers.insert(0, self._carrier(connection, extra=False))
        if carrier := self._first_with_room():
            return carrier
        async with self._logging_in:
            if not (carrier := self._first_with_room()):
                # What filled it may have been a file transfer, which will end unseen.
                for idle in self._carriers:
                    idle.full = idle.full and (idle.extra or idle.shells > 0)
                carrier = self._carrier(await self._link.extra_connection(), extra=True)
                self._carriers.append(carrier)
        return carrier

    def _first_with_room(self) -> Carrier | None:
        usable = (each for each in self._carriers if not each.connection.is_closed())
        return next((carrier for carrier in usable if not carrier.full), None)
