"""What each route does."""

import os
import typing
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from vaulterm import __version__
from vaulterm.api.access import Access
from vaulterm.api.events import EventStream
from vaulterm.api.http import Refusal, Request
from vaulterm.api.sending import send_to
from vaulterm.api.values import checked
from vaulterm.api.waiting import wait_for_state
from vaulterm.base.operations import READ, SEND, WAIT, Operation, Value
from vaulterm.base.text import clean
from vaulterm.smart.events import HookReported
from vaulterm.terminal.copy_mode import tail_text
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.errors import CommandError, NotFound, UsageError
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_ports, pane_record, pane_state
from vaulterm.workspace.ports.destinations import address_of, plain_address
from vaulterm.workspace.workspace import Workspace

QUOTED_CHARACTERS = 80
COMMAND_LINE_CHARACTERS = 1000
HOOK_STATES = {
    state: state for state in typing.get_args(typing.get_type_hints(HookReported)["state"])
}


@dataclass(frozen=True)
class Call:
    """One request, and as much of the hub as its client may see."""

    registry: Registry
    access: Access
    request: Request
    name: str  # what stood for `*` in the path

    @property
    def hub(self) -> Hub:
        return self.registry.hub

    @property
    def workspace(self) -> Workspace:
        return self.hub.workspace

    def shows_pane(self, pane: Pane) -> bool:
        return not self.request.from_mcp or self.access.level(pane.host) != "none"

    def shows_host(self, name: str) -> bool:
        return not self.request.from_mcp or self.access.shows_saved(name)

    def panes(self) -> list[Pane]:
        return [pane for pane in self.workspace.panes() if self.shows_pane(pane)]

    def pane(self) -> Pane:
        """A hidden pane gets the same answer as one that does not exist."""
        try:
            if self.shows_pane(pane := self.workspace.find_pane(self.name)):
                return pane
        except NotFound:
            pass
        raise self.no_such_pane()

    def no_such_pane(self) -> NotFound:
        return NotFound(f"There is no pane or tab {self.name[:40]!r}. `vaulterm panes` lists them.")

    def record(self, pane: Pane) -> dict[str, Any]:
        return pane_record(pane, self.workspace.tab_of(pane))

    async def reload(self) -> None:
        """A script may have edited the files since the app last looked."""
        await self.hub.configuration.catch_up()


Handler: TypeAlias = Callable[..., Awaitable[object]]  # takes a Call, then its values by name


class Route(NamedTuple):
    method: str
    path: tuple[str, ...]
    handler: Handler
    blocks: bool  # it can take long, and is given up when the client leaves
    for_mcp: bool
    values: Sequence[Value]

    async def answer(self, call: Call) -> object:
        # A route that takes no values ignores any that come.
        values = checked(call.request.values, self.values) if self.values else {}
        return await self.handler(call, **values)


ROUTES: list[Route] = []


def route(
    method: str, path: str, *values: Value, blocks: bool = False, for_mcp: bool = True
) -> Callable[[Handler], Handler]:
    def declare(handler: Handler) -> Handler:
        ROUTES.append(Route(method, tuple(path[1:].split("/")), handler, blocks, for_mcp, values))
        return handler

    return declare


def performs(operation: Operation) -> Callable[[Handler], Handler]:
    path = f"/api/panes/*/{operation.name}"
    return route(operation.method, path, *operation.values, blocks=operation.blocks)


def find_route(request: Request) -> tuple[Route, str]:
    """The route, and the name in its path if it has one."""
    asked = request.path
    name = asked[2] if len(asked) > 2 else ""
    pattern = (*asked[:2], "*", *asked[3:]) if name else asked
    found = next((each for each in ROUTES if each.path == pattern), None)
    if found is None:
        raise Refusal(404, f"There is no route /{'/'.join(asked)[:100]}. Try /api/panes.")
    if found.method != request.method:
        raise Refusal(405, f"This route takes {found.method}.", ("Allow", found.method))
    if request.from_mcp and not found.for_mcp:
        raise Refusal(403, "MCP clients cannot use this route.")
    return found, name


@route("GET", "/api/instance")
async def instance(call: Call) -> object:
    return {
        "instance": call.workspace.instance,
        "pid": os.getpid(),
        "version": __version__,
        "panes": len(call.panes()),
        "windows": len(call.hub.windows),
        "shared": call.hub.shared,
    }


@route("GET", "/api/panes")
async def panes(call: Call) -> object:
    return [call.record(pane) for pane in call.panes()]


@route("GET", "/api/panes/*")
async def one_pane(call: Call) -> object:
    return call.record(call.pane())


@performs(READ)
async def read(call: Call, lines: int | None = None) -> object:
    pane = call.pane()
    return {"id": pane.id, "text": tail_text(pane.emulator, lines)}


@performs(SEND)
async def send(call: Call, text: str, enter: bool = False, paste: bool = False) -> object:
    pane = call.pane()
    try:
        data = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise UsageError("text is not valid Unicode: it holds a lone surrogate.") from None
    if call.request.from_mcp:
        quoted = clean(text, QUOTED_CHARACTERS)
        await call.access.require_write(pane.host, f'type "{quoted}" into pane {pane.id}')
    driver = "MCP" if call.request.from_mcp else "API"
    await send_to(pane, data, driver, enter=enter, paste=paste)
    return call.record(pane)


@performs(WAIT)
async def wait(
    call: Call, state: list[str], reason: Sequence[str] = (), timeout: float | None = None
) -> object:
    if reason and "needs_you" not in state:
        raise UsageError("Only the state needs_you has a reason.")
    pane = call.pane()
    try:
        return await wait_for_state(call.workspace, pane, state, reason, timeout)
    finally:
        if not call.shows_pane(pane):  # hidden meanwhile
            raise call.no_such_pane()


@route("GET", "/api/panes/*/explain")
async def explain(call: Call) -> object:
    pane = call.pane()
    if pane.sensor is None:
        raise CommandError("Smart panes are off, so there is no verdict to explain.")
    evidence = [each._asdict() | {"age": round(each.age, 1)} for each in pane.sensor.explain()]
    return {"pane": call.record(pane), "evidence": evidence}


@route(
    "POST",
    "/api/panes/*/agent-event",
    Value("state", str, required=True),
    Value("message", str),
    Value("notification_type", str),
    for_mcp=False,
)
async def agent_event(
    call: Call, state: str, message: str | None = None, notification_type: str | None = None
) -> object:
    pane = call.pane()
    if state not in HOOK_STATES:
        raise UsageError(f"state is one of {', '.join(HOOK_STATES)}.")
    pane.tell(HookReported(HOOK_STATES[state], message, notification_type))
    return call.record(pane)


@route("GET", "/api/processes")
async def processes(call: Call) -> object:
    return [_process_record(call, pane) for pane in call.panes()]


def _process_record(call: Call, pane: Pane) -> dict[str, object]:
    report, record = pane.report, call.record(pane)
    in_front = (report.foreground or (report.shell,)) if report else ()
    shared = ("id", "tab", "tab_name", "host", "program", "kind", "agent", "reason", "cwd")
    return {field: record[field] for field in shared} | {
        "state": pane_state(pane),
        "pid": pane.status.pid or (in_front[0].pid if in_front else None),
        "tty": report.tty if report else None,
        "foreground": [
            {
                "pid": each.pid,
                "parent": each.parent,
                "command": clean(" ".join(each.argv), COMMAND_LINE_CHARACTERS),
            }
            for each in in_front
        ],
    }


@route("GET", "/api/hosts")
async def hosts(call: Call) -> object:
    await call.reload()
    store = call.hub.stores.hosts
    if store.error and not call.request.from_mcp:  # the message can name a hidden host
        raise store.error
    return [each._asdict() for each in await store.exact_summaries() if call.shows_host(each.name)]


@route("GET", "/api/tunnels")
async def tunnels(call: Call) -> object:
    await call.reload()
    entries = call.hub.forwarding.entries()
    return [entry.record() for entry in entries if call.shows_host(entry.host)]


@route(
    "POST",
    "/api/forward",
    Value("host", str, required=True),
    Value("port", int, required=True, bounds=(1, 65535)),
    blocks=True,
)
async def forward(call: Call, host: str, port: int) -> object:
    store = call.hub.stores.hosts
    await call.reload()
    if not (store.is_saved(host) and call.shows_host(host)):
        raise NotFound(f"There is no saved host {host[:100]!r}.")
    if call.request.from_mcp:
        await call.access.require_write(await store.resolve(host), f"forward port {port}")
    on_host = (pane for pane in call.panes() if pane.host and pane.host.name == host)
    serving = next((pane for pane in on_host if port in pane_ports(pane)), None)
    address = address_of(serving, port) if serving else plain_address("localhost", port)
    tunnel = await call.hub.forwarding.forward(host, address)
    return {"host": host, "name": tunnel.spec.name, "port": port, "listen": tunnel.spec.listen}


@route("GET", "/api/commands", for_mcp=False)
async def commands(call: Call) -> object:
    fields = ("name", "title", "section", "usage", "description")
    return [{field: getattr(command, field) for field in fields} for command in call.registry]


@route("POST", "/api/commands/*", Value("args", list), Value("pane", str), for_mcp=False)
async def run_command(call: Call, args: Sequence[str] = (), pane: str | None = None) -> object:
    named = {}
    if pane is not None:
        targets = [each.name for each in call.registry[call.name].arguments if each.follows_focus]
        if not targets:
            raise UsageError(f"{call.name} does not work on a pane or a tab.")
        named[targets[0]] = pane
    return {"result": await call.registry.run(call.name, args, **named)}


@route("GET", "/api/events", blocks=True)
async def events(call: Call) -> object:
    return EventStream(call.hub, call.shows_pane, call.shows_host).read()
