"""The server's side of a SOCKS 4, 4a or 5 handshake: CONNECT only, with no authentication."""

import ipaddress
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple, TypeAlias

SocksReply: TypeAlias = Literal["granted", "prohibited", "refused", "unreachable", "unsupported"]
ReadExactly: TypeAlias = Callable[[int], Awaitable[bytes]]  # exactly that many bytes, or EOFError
WriteAll: TypeAlias = Callable[[bytes], Awaitable[None]]

MAX_NAME_BYTES = 255
CONNECT = 1
NO_AUTHENTICATION, NO_METHOD = 0, 255
IPV4, NAME, IPV6 = 1, 3, 4
_SOCKS5_CODES: dict[SocksReply, int] = {
    "granted": 0,
    "prohibited": 2,
    "unreachable": 4,
    "refused": 5,
    "unsupported": 7,
}


class SocksError(Exception):
    pass


class SocksRequest(NamedTuple):
    version: int
    address: str
    port: int


def encode_reply(version: int, outcome: SocksReply) -> bytes:
    if version == 4:
        return bytes([0, 90 if outcome == "granted" else 91]) + bytes(6)
    return bytes([5, _SOCKS5_CODES[outcome], 0, IPV4]) + bytes(6)


async def read_request(read: ReadExactly, write: WriteAll) -> SocksRequest:
    """Read the request, and no byte past it. Raises SocksError or EOFError."""
    (version,) = await read(1)
    if version == 4:
        command, address, port = await _read_version_4(read)
    elif version == 5:
        command, address, port = await _read_version_5(read, write)
    else:
        raise SocksError("not SOCKS")
    if command != CONNECT or not (address and address.isascii() and address.isprintable()):
        await write(encode_reply(version, "unsupported"))
        raise SocksError("unsupported request")
    return SocksRequest(version, address, port)


async def _read_version_4(read: ReadExactly) -> tuple[int, str, int]:
    head = await read(7)
    await _read_terminated(read)  # the user's name
    by_name = head[3:6] == bytes(3) and head[6] != 0
    address = await _read_terminated(read) if by_name else str(ipaddress.ip_address(head[3:]))
    return head[0], address, int.from_bytes(head[1:3])


async def _read_version_5(read: ReadExactly, write: WriteAll) -> tuple[int, str, int]:
    if NO_AUTHENTICATION not in await _read_counted(read):
        await write(bytes([5, NO_METHOD]))
        raise SocksError("the client insists on authentication")
    await write(bytes([5, NO_AUTHENTICATION]))
    _, command, _, kind = await read(4)
    if kind == NAME:
        address = (await _read_counted(read)).decode("latin-1")
    elif kind in (IPV4, IPV6):
        address = str(ipaddress.ip_address(await read(4 if kind == IPV4 else 16)))
    else:
        return command, "", 0
    return command, address, int.from_bytes(await read(2))


async def _read_counted(read: ReadExactly) -> bytes:
    (count,) = await read(1)
    return await read(count)


async def _read_terminated(read: ReadExactly) -> str:
    text = b""
    while (byte := await read(1)) != b"\0":
        text += byte
        if len(text) > MAX_NAME_BYTES:
            raise SocksError("name too long")
    return text.decode("latin-1")
