"""asyncssh, imported quickly and without the warnings that it would print over the screen.

Import this before anything else imports asyncssh. Only this package uses its private names.
"""

import asyncio
import ctypes.util
import logging
import sys
import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import Any

from vaulterm.base.tasks import shield_and_undo

# A lasting filter, since catch_warnings is not safe while other threads import.
warnings.filterwarnings("ignore", module=r"asyncssh(\.|$)")

# X.509 certificates, which OpenSSH does not have, are a fifth of asyncssh's import time.
sys.modules.setdefault("asyncssh.crypto.x509", None)  # type: ignore[arg-type]

# Looking for these optional libraries runs ldconfig, gcc and ld. They add only UMAC, and
# sntrup761, which we take from pqcrypto. Every other algorithm comes from `cryptography`.
_UNWANTED = ("oqs", "nettle")
_find_library = ctypes.util.find_library
ctypes.util.find_library = lambda name: (
    None if any(word in name for word in _UNWANTED) else _find_library(name)
)
try:
    import asyncssh
    from asyncssh import auth, encryption, kex, mac, public_key
    from asyncssh.constants import MSG_IGNORE
    from asyncssh.sftp import start_sftp_client

    from vaulterm.transport.ssh.adapter import key_exchange  # noqa: F401 (it registers sntrup761)
finally:
    ctypes.util.find_library = _find_library

# asyncssh logs each command that it runs, and at debug level every packet.
logging.getLogger("asyncssh").setLevel(logging.WARNING)

__all__ = ["asyncssh"]

SFTP_VERSION = 3
DISCONNECT_DELAY = 0.05
_IMPLEMENTED = frozenset(
    name.decode()
    for name in (
        *kex.get_kex_algs(),
        *encryption.get_encryption_algs(),
        *mac.get_mac_algs(),
        *public_key.get_public_key_algs(),
        *public_key.get_certificate_algs(),
    )
)


def supported_algorithms(algorithms: Iterable[str]) -> list[str]:
    """Keep only the algorithms that asyncssh has."""
    return [name for name in algorithms if name in _IMPLEMENTED]


def first_unimplemented(algorithms: Iterable[str], allowed: Collection[str]) -> str | None:
    """The first of the algorithms that ssh is allowed to use and asyncssh does not have."""
    return next((name for name in algorithms if name in allowed and name not in _IMPLEMENTED), None)


def expect_host_keys(connection: Any, keys: Iterable[asyncssh.SSHKey]) -> None:
    """Name the known host keys, so that a server that announces its keys proves only the rest."""
    connection._trusted_host_keys = set(keys)


def delay_login_disconnect(connection: asyncssh.SSHClientConnection) -> None:
    """Delay a hang-up during login, or it would overtake the packet that says why."""
    lost = connection.connection_lost

    def connection_lost(exc: Exception | None = None) -> None:
        if connection._auth_complete:
            lost(exc)
        else:
            connection._loop.call_later(DISCONNECT_DELAY, lost, exc)

    vars(connection)["connection_lost"] = connection_lost


def on_kerberos_offered(connection: Any, callback: Callable[[], Awaitable[None]]) -> None:
    """Call back if the server offers Kerberos. Unless that raises, the next method is tried."""
    connection.set_extra_info(kerberos_offered=callback)


class _KerberosDetector(auth.ClientAuth):
    """Detects a Kerberos offer. asyncssh's own support needs a library that has no wheels."""

    async def _start(self) -> None:
        if callback := self._conn.get_extra_info("kerberos_offered"):
            await callback()
        self._conn.try_next_auth(next_method=True)


auth._client_auth_handlers[b"gssapi-with-mic"] = _KerberosDetector


async def bind_agent(connection: Any, agent: asyncssh.SSHAgentClient) -> None:
    """Tell the agent which host this is. Without that it will not use a key from `ssh-add -h`."""
    await connection._bind_agent(agent)


def lists_signature_algorithms(connection: asyncssh.SSHClientConnection) -> bool:
    """Whether the server lists its signature algorithms. Before OpenSSH 7.2, RSA means SHA-1."""
    return bool(connection._server_sig_algs)


def on_connection_lost(connection: Any, callback: Callable[[Exception | None], None]) -> None:
    """Call back as the connection ends, before any task sees a closed channel."""
    if client := connection.get_owner():
        client.connection_lost = callback


def on_congestion(connection: Any, pause: Callable[[], None], resume: Callable[[], None]) -> None:
    """Call back when the transport fills and drains, which asyncssh itself ignores.

    `pause` runs in the middle of a write, so it must not send a packet.
    """
    vars(connection).update(pause_writing=pause, resume_writing=resume)


def skip_ignore_packets(connection: asyncssh.SSHClientConnection) -> None:
    """Drop the empty packet that asyncssh sends before each real one. OpenSSH sends none."""
    send = connection.send_packet

    def send_packet(kind: int, *parts: bytes, handler: Any = None) -> None:
        if kind != MSG_IGNORE:
            send(kind, *parts, handler=handler)

    vars(connection)["send_packet"] = send_packet


async def start_sftp(connection: asyncssh.SSHClientConnection, window: int) -> asyncssh.SFTPClient:
    """Start SFTP on a channel with this receive window, which asyncssh does not offer."""
    opening = connection.open_session(subsystem="sftp", encoding=None, window=window)
    # After a cancellation asyncssh leaves the channel open, and so one of the server's sessions.
    writer, reader, _ = await shield_and_undo(opening, lambda streams: streams[0].channel.abort())
    loop = asyncio.get_running_loop()
    try:
        return await start_sftp_client(
            connection, loop, "replace", reader, writer, "utf-8", "surrogateescape", SFTP_VERSION
        )
    except BaseException:
        writer.channel.abort()
        raise
