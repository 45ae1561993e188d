"""Serves one request: finds its route, checks its arguments, runs the command and answers."""

import asyncio
import contextlib
import difflib
from collections.abc import AsyncGenerator, Mapping
from typing import Annotated, Any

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

TYPE_DESCRIPTIONS = {
    bool: "true or false",
    int: "a whole number from {} to {}",
    float: "a number from {} to {}",
    list: "a list of strings",
    str: "a string",
}
MAX_CLIENTS = 200
HTTP_CODES = (
    (UsageError, 400),
    (Forbidden, 403),
    (NotFound, 404),
    (WaitTimeout, 408),
    (EXPECTED, 409),
)


async def serve_client(
    registry: Registry, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, clients: int
) -> None:
    """Answer one request. `clients` counts all that are connected."""
    exchange = HttpExchange(reader, writer)
    with contextlib.suppress(OSError):  # the client left or stalled
        try:
            if clients > MAX_CLIENTS:
                raise HttpError(429, f"{MAX_CLIENTS} clients are connected, which is the limit.")
            if request := await exchange.receive():
                await _respond(registry, request, exchange)
        except HttpError as refusal:
            await exchange.answer(refusal.status, {"error": str(refusal)}, *refusal.headers)
        await exchange.finish()


async def _respond(registry: Registry, request: Request, exchange: HttpExchange) -> None:
    """Run the request's command. One that blocks is cancelled if its client leaves."""
    command, in_path = _find_route(registry, request)
    running = _run_route(registry, command, in_path, request, exchange)
    if not command.blocks:
        return await running
    tasks = TaskOwner(on_error=None)
    work = tasks.start(running)
    departure = tasks.start(exchange.wait_until_client_left())
    try:
        await asyncio.wait((work, departure), return_when=asyncio.FIRST_COMPLETED)
    finally:
        await tasks.close()
    return None if work.cancelled() else work.result()


async def _run_route(
    registry: Registry,
    command: Command,
    in_path: dict[str, str],
    request: Request,
    exchange: HttpExchange,
) -> None:
    try:
        context = registry.context_for(command, request.caller)
        declared = command.body_arguments  # a route that takes no values ignores any that come
        values = _check_values(context, request.values, declared) if declared else {}
        for argument in command.arguments:
            if argument.name in in_path:
                values[argument.name] = argument.parse(context, in_path[argument.name])
        result = await registry.call(command, context, values)
    except Exception as error:
        status = next((status for kind, status in HTTP_CODES if isinstance(error, kind)), 500)
        raise HttpError(status, explain_error(error)) from None
    if isinstance(result, AsyncGenerator):
        async with contextlib.aclosing(result):
            await exchange.stream(result)
    elif isinstance(result, dict) and isinstance(result.get("text"), Transcript):
        text = result.pop("text")
        await exchange.answer_long(result, text)
    else:
        await exchange.answer(200, result)


def _find_route(registry: Registry, request: Request) -> tuple[Command, dict[str, str]]:
    """The request's command, and the arguments for which its route has parts in braces."""
    found = {}
    for command in registry.declared:
        method, _, route = (command.route or "").partition(" /")
        if route and len(parts := route.split("/")) == len(request.path):
            pairs = list(zip(parts, request.path, strict=True))
            in_path = {part[1:-1]: given for part, given in pairs if part.startswith("{")}
            if all(given if part.startswith("{") else given == part for part, given in pairs):
                found[method] = command, in_path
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
    if argument.choices or argument.kind not in TYPE_DESCRIPTIONS:  # a pane or tab, by its id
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
        expected = TYPE_DESCRIPTIONS[kind].format(*argument.range)
        raise UsageError(f"{argument.name} must be {expected}.") from None
