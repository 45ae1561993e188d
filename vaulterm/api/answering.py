"""One client's request, from its first byte to its answer."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

from vaulterm.api.access import Access
from vaulterm.api.http import Exchange, Refusal
from vaulterm.api.routes import Call, Route, find_route
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.errors import EXPECTED, NotFound, UsageError, explain

MAX_CLIENTS = 200


class Answerer:
    """Finds each request its route, and turns failures into statuses."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._access = Access(registry.hub)

    async def serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, clients: int
    ) -> None:
        exchange = Exchange(reader, writer)
        with contextlib.suppress(OSError):  # the client left or stalled
            try:
                await self._respond(exchange, clients)
            except Refusal as refusal:
                await exchange.answer(refusal.status, {"error": str(refusal)}, *refusal.headers)
            await exchange.finish()

    async def _respond(self, exchange: Exchange, clients: int) -> None:
        if clients > MAX_CLIENTS:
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
