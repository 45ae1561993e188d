"""Sends a request without waiting for the answer to the one before, to save a round trip."""

import asyncio
from collections.abc import Callable
from typing import Any

from asyncssh import SSHKeyPair
from asyncssh.packet import Boolean

# Known to take requests in order. An appliance might drop one that comes early.
PIPELINING_SERVERS = ("SSH-2.0-OpenSSH", "SSH-2.0-dropbear")


def skip_greeting(connection: Any, version: bytes) -> None:
    """Drop a new connection's first write, its greeting: one with this version was sent ahead."""
    connection._version = version  # the key exchange signs it
    vars(connection)["_send"] = lambda _: vars(connection).pop("_send")


def pipeline_login(connection: Any, signs_unattended: Callable[[SSHKeyPair], bool]) -> None:
    """Save up to two round trips of a login. Call it as the connection is made.

    The first attempt goes out with the request for the login service. A key that needs no
    passphrase, touch or confirmation signs without asking whether it would be accepted.
    """
    request_service = connection.send_service_request
    send_attempt = connection.send_userauth_request

    def send_service_request(service: bytes) -> None:
        request_service(service)
        if connection.get_extra_info("server_version", "").startswith(PIPELINING_SERVERS):
            connection.try_next_auth()
            # The service's acceptance would begin the same attempt again.
            vars(connection)["try_next_auth"] = lambda: vars(connection).pop("try_next_auth")

    async def send_userauth_request(method: bytes, *parts: bytes, **options: Any) -> None:
        is_query = method == b"publickey" and parts[0] == Boolean(False)
        if is_query and signs_unattended(connection._auth._keypair):
            await connection._auth._send_signed_request()
        else:
            await send_attempt(method, *parts, **options)

    vars(connection).update(
        send_service_request=send_service_request, send_userauth_request=send_userauth_request
    )


def request_terminal_ahead(channel: Any) -> "asyncio.Future[bool]":
    """Ask for a session's shell together with its terminal. Call it as the channel is made.

    The result, which is in before the shell starts, says whether the terminal was granted.
    """
    granted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
    granted.add_done_callback(lambda _: granted.cancelled() or granted.exception())

    async def make_request(request: bytes, *parts: bytes) -> bool:
        del vars(channel)["_make_request"]
        if request != b"pty-req" or channel._send_chan is None:
            return bool(await channel._make_request(request, *parts))
        channel._request_waiters.append(granted)
        channel._send_request(request, *parts, want_reply=True)
        return True

    vars(channel)["_make_request"] = make_request
    return granted
