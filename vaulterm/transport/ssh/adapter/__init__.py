"""asyncssh, imported quickly and without the warnings that it would print over the screen.

Import this before anything else imports asyncssh. Only this package uses its private names.
"""

import ctypes.util
import logging
import sys
import warnings
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import Any

# A lasting filter, since catch_warnings is not safe while other threads import.
warnings.filterwarnings("ignore", module=r"asyncssh(\.|$)")

# X.509 certificates, which OpenSSH does not have, are a fifth of its import time.
sys.modules.setdefault("asyncssh.crypto.x509", None)  # type: ignore[arg-type]

# Looking for these optional libraries runs ldconfig, gcc and ld. They add only sntrup761 and
# UMAC; ML-KEM and every other algorithm come from `cryptography`.
_UNWANTED = ("oqs", "nettle")
_find_library = ctypes.util.find_library
ctypes.util.find_library = lambda name: (
    None if any(word in name for word in _UNWANTED) else _find_library(name)
)
try:
    import asyncssh
    from asyncssh import auth, encryption, kex, mac, public_key
    from asyncssh.constants import MSG_IGNORE
finally:
    ctypes.util.find_library = _find_library

# It logs each command that it runs, and at debug level every packet.
logging.getLogger("asyncssh").setLevel(logging.WARNING)

__all__ = [
    "asyncssh",
    "bind_agent",
    "expect_host_keys",
    "implemented",
    "lacking",
    "lists_its_signatures",
    "on_congestion",
    "on_kerberos_offered",
    "read_last_words",
    "skip_ignore_packets",
]

LAST_WORDS_SECONDS = 0.05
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


def implemented(algorithms: Iterable[str]) -> list[str]:
    return [name for name in algorithms if name in _IMPLEMENTED]


def lacking(algorithms: Iterable[str], allowed: Collection[str]) -> str | None:
    """The first that ssh is allowed and that asyncssh does not have."""
    return next((name for name in algorithms if name in allowed and name not in _IMPLEMENTED), None)


def expect_host_keys(
    connection: asyncssh.SSHClientConnection, keys: Iterable[asyncssh.SSHKey]
) -> None:
    """When the server announces its keys, it need prove only those that are not among these."""
    connection._trusted_host_keys = set(keys)


def read_last_words(connection: asyncssh.SSHClientConnection) -> None:
    """A login's packets are handled in tasks, which a hang-up in the same read would overtake."""
    lost = connection.connection_lost

    def connection_lost(exc: Exception | None = None) -> None:
        if connection._auth_complete:
            lost(exc)
        else:
            connection._loop.call_later(LAST_WORDS_SECONDS, lost, exc)

    vars(connection)["connection_lost"] = connection_lost


def on_kerberos_offered(
    connection: asyncssh.SSHClientConnection, notice: Callable[[], Awaitable[None]]
) -> None:
    """The login goes on to the next method after `notice`, unless that raises."""
    connection.set_extra_info(kerberos_offered=notice)


class _KerberosNotice(auth.ClientAuth):
    """In place of asyncssh's own Kerberos, which needs a library that has no wheels."""

    async def _start(self) -> None:
        if notice := self._conn.get_extra_info("kerberos_offered"):
            await notice()
        self._conn.try_next_auth(next_method=True)


auth._client_auth_handlers[b"gssapi-with-mic"] = _KerberosNotice


async def bind_agent(
    connection: asyncssh.SSHClientConnection, agent: asyncssh.SSHAgentClient
) -> None:
    """Tell the agent which host this is. Without that it will not use a key from `ssh-add -h`."""
    await connection._bind_agent(agent)


def lists_its_signatures(connection: asyncssh.SSHClientConnection) -> bool:
    """A server that does not (OpenSSH before 7.2) knows RSA only with SHA-1."""
    return bool(connection._server_sig_algs)


def on_congestion(
    connection: asyncssh.SSHClientConnection, pause: Callable[[], None], resume: Callable[[], None]
) -> None:
    """asyncssh itself ignores a full transport."""
    vars(connection).update(pause_writing=pause, resume_writing=resume)


def skip_ignore_packets(connection: asyncssh.SSHClientConnection) -> None:
    """asyncssh sends an empty packet before each real one, for CBC ciphers. OpenSSH does not."""
    send = connection.send_packet

    def send_packet(kind: int, *parts: bytes, handler: Any = None) -> None:
        if kind != MSG_IGNORE:
            send(kind, *parts, handler=handler)

    vars(connection)["send_packet"] = send_packet
