import contextlib
import io
import random

import pytest

from vaulterm.transport.tunnels.socks import SocksError, SocksRequest, read_request

REQUESTS = {
    b"\5\2\2\0\5\1\0\1\x7f\0\0\1\0P": SocksRequest(5, "127.0.0.1", 80),
    b"\5\1\0\5\1\0\4" + bytes(15) + b"\1\0P": SocksRequest(5, "::1", 80),
    b"\5\1\0\5\1\0\3\3web\1\xbb": SocksRequest(5, "web", 443),
    b"\4\1\0P\x0a\0\0\5me\0": SocksRequest(4, "10.0.0.5", 80),
    b"\4\1\0P\0\0\0\1\0web\0": SocksRequest(4, "web", 80),
}


async def parse(data, written=None):
    stream = io.BytesIO(data)

    async def read(size):
        if len(piece := stream.read(size)) < size:
            raise EOFError
        return piece

    async def write(answer):
        if written is not None:
            written.append(answer)

    return await read_request(read, write), stream.read()


@pytest.mark.parametrize("data", REQUESTS)
async def test_a_request_is_read_and_what_follows_is_left(data):
    assert await parse(data + b"rest") == (REQUESTS[data], b"rest")


@pytest.mark.parametrize(
    ("data", "answer"),
    [
        (b"\5\1\2", b"\5\xff"),
        (b"\5\1\0\5\2\0\1\0\0\0\0\0\0", b"\5\0\5\7"),
        (b"\5\1\0\5\1\0\x09", b"\5\0\5\7"),
        (b"\5\1\0\5\1\0\3\1\n\0P", b"\5\0\5\7"),
        (b"\4\1\0P\1\1\1\1" + b"u" * 300, b""),
    ],
)
async def test_other_requests_are_refused(data, answer):
    written = []
    with pytest.raises(SocksError):
        await parse(data, written)
    assert b"".join(written)[:4] == answer


async def test_damaged_requests_are_refused_or_give_a_clean_address():
    chance = random.Random(5)
    for _ in range(3000):
        data = bytearray(chance.choice(list(REQUESTS)) + chance.randbytes(20))
        for _ in range(chance.randrange(4)):
            data[chance.randrange(len(data))] = chance.randrange(256)
        with contextlib.suppress(SocksError, EOFError):
            request, _ = await parse(bytes(data))
            assert request.address.isprintable()
