"""The control server: HTTP on a Unix socket that only the user can open."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from pathlib import Path

from vaulterm.api.access import Access
from vaulterm.api.http import Exchange, Refusal
from vaulterm.api.routes import Call, Route, find_route
from vaulterm.system import control_socket
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.errors import EXPECTED, NotFound, UsageError, explain

MAX_CLIENTS = 200
CLOSING_SECONDS = 0.2  # for answers that are on their way, such as the one to `quit`


class ControlServer:
    """Serves the routes to scripts, hooks and MCP, one request a connection."""

    def __init__(self, registry: Registry, runtime_dir: Path) -> None:
        workspace = registry.hub.workspace
        self.path = runtime_dir / f"{workspace.instance}.sock"
        self._registry = registry
        self._access = Access(registry.hub)
        self._server: asyncio.Server | None = None
        self._clients: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        """Again later, it puts the socket back if something has removed it."""
        if self._server and self.path.exists():
            return
        listener = await asyncio.to_thread(control_socket.listen, self.path)
        if self._server:
            self._server.close()
        self._server = await asyncio.start_unix_server(
            self._accept, sock=listener, backlog=control_socket.BACKLOG
        )

    async def close(self) -> None:
        if self._server is None:
            return
        self._server.close()
        self._server = None
        control_socket.remove(self.path)
        if self._clients:
            await asyncio.wait(self._clients, timeout=CLOSING_SECONDS)
        for client in self._clients:
            client.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = asyncio.create_task(self._serve(Exchange(reader, writer)))
        self._clients.add(client)
        client.add_done_callback(self._clients.discard)
        client.add_done_callback(lambda _: writer.transport.abort())

    async def _serve(self, exchange: Exchange) -> None:
        with contextlib.suppress(OSError):  # the client left or stalled
            try:
                await self._respond(exchange)
            except Refusal as refusal:
                await exchange.answer(refusal.status, {"error": str(refusal)}, *refusal.headers)
            await exchange.finish()

    async def _respond(self, exchange: Exchange) -> None:
        if len(self._clients) > MAX_CLIENTS:
            raise Refusal(429, f"{MAX_CLIENTS} clients are connected, which is the limit.")
        if (request := await exchange.receive()) is None:
            return
        route, name = find_route(request)
        call = Call(self._registry, self._access, request, name)
        if not route.blocks:
            await _carry_out(route, call, exchange)
            return
        work = asyncio.create_task(_carry_out(route, call, exchange))
        departure = asyncio.create_task(exchange.client_left())
        try:
            await asyncio.wait((work, departure), return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            departure.cancel()
            await asyncio.gather(work, departure, return_exceptions=True)
        if not work.cancelled():
            work.result()


async def _carry_out(route: Route, call: Call, exchange: Exchange) -> None:
    try:
        result = await route.answer(call)
    except Refusal:
        raise
    except Exception as error:
        raise Refusal(_status_of(error), explain(error)) from None
    if isinstance(result, AsyncGenerator):
        async with contextlib.aclosing(result):
            await exchange.stream(result)
    else:
        await exchange.answer(200, result)


def _status_of(error: Exception) -> int:
    if isinstance(error, UsageError):
        return 400
    if isinstance(error, NotFound):
        return 404
    return 409 if isinstance(error, EXPECTED) else 500
