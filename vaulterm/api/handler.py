"""Serves one request: finds its route, checks its arguments, runs the command and answers."""

import asyncio
import contextlib
import difflib
from collections.abc import AsyncGenerator, Iterable, Mapping
from typing import Annotated, Any, NamedTuple

import msgspec

from vaulterm.api.http import HttpError, HttpExchange, Request
from vaulterm.base.tasks import TaskOwner
from vaulterm.workspace.commands.arguments import Argument
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Command, Registry
from vaulterm.workspace.errors import (
    EXPECTED,
    Forbidden,
    NotFound,
    UsageError,
    WaitTimeout,
    explain_error,
)
from vaulterm.workspace.pane.transcript import Transcript

EXPECTED_VALUE = {
    bool: "true or false",
    int: "a whole number from {} to {}",
    float: "a number from {} to {}",
    list: "a list of strings",
    str: "a string",
}
MAX_CLIENTS = 200
STATUSES = (
    (UsageError, 400),
    (Forbidden, 403),
    (NotFound, 404),
    (WaitTimeout, 408),
    (EXPECTED, 409),
)


class ApiRoute(NamedTuple):
    """The method and path at which a command is served."""

    method: str
    path: tuple[str, ...]  # a part in braces is an argument
    command: Command

    def matches(self, path: tuple[str, ...]) -> bool:
        return len(path) == len(self.path) and all(
            given if part.startswith("{") else given == part
            for part, given in zip(self.path, path, strict=True)
        )

    def bind(self, context: Context, request: Request) -> dict[str, object]:
        """The handler's keyword arguments. A route that takes no values ignores any that come."""
        declared = self.command.body_arguments
        values = _check_values(context, request.values, declared) if declared else {}
        for argument in self.command.arguments:
            if (part := f"{{{argument.name}}}") in self.path:
                values[argument.name] = argument.parse(context, request.path[self.path.index(part)])
        return values


def find_route(routes: Iterable[ApiRoute], request: Request) -> ApiRoute:
    found = {each.method: each for each in routes if each.matches(request.path)}
    if not found:
        raise HttpError(404, f"There is no route /{'/'.join(request.path)[:100]}. Try /api/panes.")
    if request.method not in found:
        raise HttpError(405, f"This route takes {' or '.join(found)}.", ("Allow", ", ".join(found)))
    return found[request.method]


def _check_values(
    context: Context, given: Mapping[str, object], declared: list[Argument]
) -> dict[str, object]:
    known = [each.name for each in declared]
    for name in given.keys() - known:
        close = difflib.get_close_matches(name[:40], known, n=1)
        advice = f" Did you mean {close[0]}?" if close else ""
        raise UsageError(f"This route takes no value called {name[:40]!r}.{advice}")
    values = {}
    for argument in declared:
        if (raw := given.get(argument.name)) is not None:
            values[argument.name] = _parse_value(context, argument, raw)
        elif argument.follows_focus:
            values[argument.name] = argument.focused(context)
        elif argument.required:
            raise UsageError(f"{argument.name} is missing.")
    return values


def _parse_value(context: Context, argument: Argument, raw: object) -> object:
    if argument.choices or argument.kind not in EXPECTED_VALUE:  # also a pane or a tab, by its id
        return argument.parse(context, _convert_argument(argument, raw, str))
    return _convert_argument(argument, raw, argument.kind)


def _convert_argument(argument: Argument, raw: object, kind: type) -> Any:
    try:
        if kind in (int, float):
            within = msgspec.Meta(ge=argument.range.least, le=argument.range.greatest)
            return msgspec.convert(float(str(raw)), Annotated[kind, within], strict=False)
        if kind is list:
            return [str(each) for each in msgspec.convert(raw, list[str | int])]
        return msgspec.convert(raw, kind, strict=False)
    except (msgspec.ValidationError, ValueError):
        expected = EXPECTED_VALUE[kind].format(*argument.range)
        raise UsageError(f"{argument.name} must be {expected}.") from None


class RequestHandler:
    """Answers requests from the commands in a registry that have a route."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        routed = ((each.route.split(" /"), each) for each in registry.declared if each.route)
        self._routes = [
            ApiRoute(verb, tuple(path.split("/")), each) for (verb, path), each in routed
        ]

    async def serve(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, clients: int
    ) -> None:
        exchange = HttpExchange(reader, writer)
        with contextlib.suppress(OSError):  # the client left or stalled
            try:
                await self._respond(exchange, clients)
            except HttpError as refusal:
                await exchange.answer(refusal.status, {"error": str(refusal)}, *refusal.headers)
            await exchange.finish()

    async def _respond(self, exchange: HttpExchange, clients: int) -> None:
        if clients > MAX_CLIENTS:
            raise HttpError(429, f"{MAX_CLIENTS} clients are connected, which is the limit.")
        if (request := await exchange.receive()) is None:
            return
        route = find_route(self._routes, request)
        if not route.command.blocks:
            await self._run_route(route, request, exchange)
            return
        tasks = TaskOwner(on_error=None)
        work = tasks.start(self._run_route(route, request, exchange))
        departure = tasks.start(exchange.client_left())
        try:
            await asyncio.wait((work, departure), return_when=asyncio.FIRST_COMPLETED)
        finally:
            await tasks.close()
        if not work.cancelled():
            work.result()

    async def _run_route(self, route: ApiRoute, request: Request, exchange: HttpExchange) -> None:
        try:
            context = self._registry.context_for(route.command, request.caller)
            result = await self._registry.call(route.command, context, route.bind(context, request))
        except Exception as error:
            status = next((status for kind, status in STATUSES if isinstance(error, kind)), 500)
            raise HttpError(status, explain_error(error)) from None
        if isinstance(result, AsyncGenerator):
            async with contextlib.aclosing(result):
                await exchange.stream(result)
        elif isinstance(result, dict) and isinstance(result.get("text"), Transcript):
            text = result.pop("text")
            await exchange.answer_long(result, text)
        else:
            await exchange.answer(200, result)
