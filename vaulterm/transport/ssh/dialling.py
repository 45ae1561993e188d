"""A server's TCP connection, which a launch opens while asyncssh is still loading.

The greeting is sent early too. Together that saves two round trips.
"""

import asyncio
import socket
from collections.abc import Callable
from typing import Any, cast

from vaulterm.config.models import Host

CLIENT_VERSION = b"AsyncSSH"
NEXT_ADDRESS_DELAY = 0.25
FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}
UNCLAIMED_SECONDS = 5.0


class _GreetingProtocol(asyncio.Protocol):
    """Greets the server, and holds the first read of its answer."""

    answer = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.write(b"SSH-2.0-%s\r\n" % CLIENT_VERSION)

    def data_received(self, data: bytes) -> None:
        self.answer = data
        self._transport.pause_reading()


_prepared: dict[tuple[str, int], asyncio.Task[tuple[asyncio.Transport, _GreetingProtocol]]] = {}


def dial_ahead(host: Host) -> None:
    """Start connecting, if the built-in login is to go straight to this host."""
    ssh, place = host.ssh, (host.address, host.port)
    indirect = host.jump or ssh.proxy_command or ssh.control_path
    if indirect or host.login == "openssh" or ssh.review.for_openssh:
        return

    def drop_if_unclaimed() -> None:
        if (task := _prepared.pop(place, None)) and not task.cancel() and not task.exception():
            task.result()[0].abort()

    _prepared[place] = asyncio.create_task(_connect(host, _GreetingProtocol))
    asyncio.get_running_loop().call_later(UNCLAIMED_SECONDS, drop_if_unclaimed)


async def dial(
    host: Host, factory: Callable[[], Any], skip_greeting: Callable[[Any, bytes], None]
) -> tuple[asyncio.Transport, Any]:
    """Connect a protocol to the host, over the connection that was opened ahead if there is one."""
    if task := _prepared.pop((host.address, host.port), None):
        transport, greeter = await task
        if not transport.is_closing():
            protocol = factory()
            skip_greeting(protocol, CLIENT_VERSION)
            transport.set_protocol(protocol)
            protocol.connection_made(transport)
            transport.resume_reading()
            protocol.data_received(greeter.answer)
            return transport, protocol
    return await _connect(host, factory)


async def _connect(host: Host, factory: Callable[[], Any]) -> tuple[asyncio.Transport, Any]:
    return await asyncio.get_running_loop().create_connection(
        factory,
        host.address,
        host.port,
        family=FAMILIES.get(host.ssh.address_family, 0),
        happy_eyeballs_delay=NEXT_ADDRESS_DELAY,
    )
