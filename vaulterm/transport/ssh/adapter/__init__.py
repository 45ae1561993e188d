"""asyncssh, imported quickly and without the warnings that it would print over the screen.

Import this before anything else imports asyncssh. Only this package uses its private names.
"""

import ctypes.util
import logging
import warnings
from collections.abc import Callable
from typing import Any

# A lasting filter, since catch_warnings is not safe while other threads import.
warnings.filterwarnings("ignore", module=r"asyncssh(\.|$)")

# Looking for these optional libraries runs ldconfig, gcc and ld. They add only sntrup761 and
# UMAC; ML-KEM and every other algorithm come from `cryptography`.
_UNWANTED = ("oqs", "nettle")
_find_library = ctypes.util.find_library
ctypes.util.find_library = lambda name: (
    None if any(word in name for word in _UNWANTED) else _find_library(name)
)
try:
    import asyncssh
    from asyncssh.constants import MSG_IGNORE
    from asyncssh.public_key import get_default_certificate_algs, get_default_public_key_algs
finally:
    ctypes.util.find_library = _find_library

# It logs each command that it runs, and at debug level every packet.
logging.getLogger("asyncssh").setLevel(logging.WARNING)

__all__ = [
    "asyncssh",
    "bind_agent",
    "get_default_certificate_algs",
    "get_default_public_key_algs",
    "lists_its_signatures",
    "on_congestion",
    "set_window",
    "skip_ignore_packets",
]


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


def set_window(
    channel: asyncssh.SSHTCPChannel[bytes] | asyncssh.SSHClientChannel[bytes], size: int
) -> None:
    """The size to which the channel's receive window is topped up from now on."""
    channel._init_recv_window = size


def skip_ignore_packets(connection: asyncssh.SSHClientConnection) -> None:
    """asyncssh sends an empty packet before each real one, to protect CBC ciphers. We use none."""
    send = connection.send_packet

    def send_packet(kind: int, *parts: bytes, handler: Any = None) -> None:
        if kind != MSG_IGNORE:
            send(kind, *parts, handler=handler)

    vars(connection)["send_packet"] = send_packet
