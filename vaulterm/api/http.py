"""One HTTP request and its answer on a stream, within limits of size and time."""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator, Iterable, Iterator
from http import HTTPStatus
from urllib.parse import parse_qsl, unquote

import h11
from msgspec import Struct

from vaulterm.workspace.commands.context import Caller

MAX_HEAD_BYTES = 16 * 1024
MAX_BODY_BYTES = 4 * 1024 * 1024
REQUEST_SECONDS = 10.0  # to send a whole request
STALL_SECONDS = 30.0  # to take the next part of an answer
LINGER_SECONDS = 1.0
HALF_CLOSED_CHECK_SECONDS = 1.0
READ_BYTES = 65536


class HttpError(Exception):
    """A request that is answered with this status and sentence."""

    def __init__(self, status: int, message: str, *headers: tuple[str, str]) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


class Request(Struct, frozen=True):
    method: str
    path: tuple[str, ...]
    values: dict[str, object]  # from the query and from the JSON body
    caller: Caller


class HttpExchange:
    """Reads one client's request and writes its answer. There is no keep-alive."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._http = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_HEAD_BYTES)
        self._head_only = False

    async def receive(self) -> Request | None:
        """Read the request. None if the client left without sending one."""
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                head = await self._next_event(MAX_HEAD_BYTES + 1)
                if not isinstance(head, h11.Request):
                    return None
                self._head_only = head.method == b"HEAD"
                return _parse_request(head, await self._read_body(head))
        except TimeoutError:
            raise HttpError(408, f"The request took over {REQUEST_SECONDS:g} seconds.") from None
        except h11.RemoteProtocolError as error:
            if error.error_status_hint == HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE:
                raise HttpError(431, f"The headers are over {MAX_HEAD_BYTES >> 10} KB.") from None
            raise HttpError(400, f"This is not valid HTTP: {str(error)[:100]}") from None

    async def answer(self, status: int, value: object, *headers: tuple[str, str]) -> None:
        body = _json_line(value)
        self._send_head(status, "application/json", ("Content-Length", str(len(body))), *headers)
        if not self._head_only:
            await self._send(h11.Data(body))

    async def answer_long(self, fields: dict[str, object], text: Iterable[str]) -> None:
        """Answer with `fields` and a long "text", in pieces: once for its length, once to send."""

        def encoded() -> Iterator[bytes]:
            yield _json_line(fields | {"text": ""}).removesuffix(b'"}\n')
            for piece in text:
                yield json.dumps(piece)[1:-1].encode()
            yield b'"}\n'

        length = 0
        for part in encoded():
            length += len(part)
            await asyncio.sleep(0)
        self._send_head(200, "application/json", ("Content-Length", str(length)))
        for part in encoded():
            await self._send(h11.Data(part))
            await asyncio.sleep(0)

    async def stream(self, values: AsyncGenerator[object, None]) -> None:
        self._send_head(200, "application/x-ndjson")
        async for value in values:
            await self._send(h11.Data(_json_line(value)))
        await self._send(h11.EndOfMessage())

    async def wait_until_client_left(self) -> None:
        with contextlib.suppress(OSError):
            while await self._reader.read(READ_BYTES):
                pass
            # Tools such as nc shut their sending half and go on listening.
            with self._writer.get_extra_info("socket").dup() as probe:
                while True:
                    probe.send(b"")
                    await asyncio.sleep(HALF_CLOSED_CHECK_SECONDS)

    async def finish(self) -> None:
        """Flush the answer, and read leftover input, which would reset the connection on close."""
        self._writer.transport.set_write_buffer_limits(0)
        async with asyncio.timeout(STALL_SECONDS):
            await self._writer.drain()
        self._writer.write_eof()
        async with asyncio.timeout(LINGER_SECONDS):
            while await self._reader.read(READ_BYTES):
                pass

    async def _next_event(self, read_bytes: int) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            room = max(1, read_bytes - len(self._http.trailing_data[0]))
            self._http.receive_data(await self._reader.read(room))
        return event

    async def _read_body(self, head: h11.Request) -> bytearray:
        too_large = HttpError(413, f"The body is over {MAX_BODY_BYTES >> 20} MB.")
        if int(dict(head.headers).get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise too_large
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := await self._next_event(READ_BYTES), h11.Data):
            body += event.data
            if len(body) > MAX_BODY_BYTES:
                raise too_large
        return body

    def _send_head(self, status: int, content_type: str, *headers: tuple[str, str]) -> None:
        fields = [("Content-Type", content_type), ("Connection", "close"), *headers]
        head = h11.Response(status_code=status, headers=fields, reason=HTTPStatus(status).phrase)
        self._writer.write(self._http.send(head))

    async def _send(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")
        async with asyncio.timeout(STALL_SECONDS):
            await self._writer.drain()


def _json_line(value: object) -> bytes:
    return json.dumps(value, default=str).encode() + b"\n"


def _parse_request(head: h11.Request, body: bytearray) -> Request:
    path, _, query = head.target.decode("latin-1").partition("?")
    values: dict[str, object] = dict(parse_qsl(query, keep_blank_values=True))
    if body.strip():
        try:
            sent = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise HttpError(400, f"The body is not JSON: {str(error)[:100]}") from None
        if not isinstance(sent, dict):
            raise HttpError(400, "The body must be a JSON object.")
        values |= sent
    from_mcp = any(
        name == b"x-vaulterm-client" and b"mcp" in value.lower() for name, value in head.headers
    )
    parts = tuple(unquote(part) for part in path.strip("/").split("/"))
    quoted = dict(head.headers).get(b"x-vaulterm-folder", b"")
    folder = unquote(quoted, errors="surrogateescape") or None
    if folder and (not folder.startswith("/") or "\0" in folder):
        raise HttpError(400, "X-Vaulterm-Folder must be a full path.")
    caller = Caller("mcp" if from_mcp else "script", folder)
    return Request(head.method.decode(), parts, values, caller)
