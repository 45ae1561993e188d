"""The routes about the hub and its panes, and those that list and run named commands."""

import os
from typing import Annotated, Any, Literal

from vaulterm import __version__
from vaulterm.base.text import clean
from vaulterm.features.automation.events import EventStream
from vaulterm.features.automation.pane_control import refuse_to_answer, send_to, wait_for_state
from vaulterm.smart.events import HookReported
from vaulterm.smart.status import PaneState, WaitReason
from vaulterm.terminal.emulator import Point
from vaulterm.workspace.commands.arguments import NumberRange
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection, McpTool, Registry
from vaulterm.workspace.errors import CommandError, UsageError, no_such_pane
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.records import pane_record
from vaulterm.workspace.pane.transcript import read_lines

command = CommandSection("Automation")
QUOTED_CHARACTERS = 80
COMMAND_LINE_CHARACTERS = 1000
MAX_LINES = 1_000_000
MAX_WAIT_SECONDS = 30 * 24 * 3600


def _pane_record_of(ctx: Context, pane: Pane) -> dict[str, Any]:
    return pane_record(pane, ctx.workspace.tab_of(pane))


@command(route="GET /api/instance", for_mcp=True)
async def instance(ctx: Context) -> object:
    """Describe this hub."""
    return {
        "instance": ctx.workspace.instance,
        "pid": os.getpid(),
        "version": __version__,
        "panes": len(ctx.panes()),
        "windows": len(ctx.app.windows),
        "shared": ctx.app.shared,
    }


@command(route="GET /api/panes", subcommand="panes", for_mcp=True)
async def list_panes(ctx: Context) -> object:
    """List the running app's panes."""
    return [_pane_record_of(ctx, pane) for pane in ctx.panes()]


@command(route="GET /api/panes/{pane}", for_mcp=True)
async def describe_pane(ctx: Context, pane: Pane) -> object:
    """Describe one pane."""
    return _pane_record_of(ctx, pane)


@command(
    title="Type into a pane",
    route="POST /api/panes/{pane}/send",
    blocks=True,
    subcommand="send",
    tool=McpTool("send_input", "destroys", omit=("paste",), result_key="pane"),
)
async def send(
    ctx: Context,
    pane: Pane,
    text: Annotated[str, "what to type"],
    enter: Annotated[bool, "then press Enter"] = False,
    paste: Annotated[bool, "paste it, so that line breaks run nothing"] = False,
) -> object:
    r"""Type text into a pane, and with `enter` press Enter. "\u0003" is Ctrl-C.

    The user may be asked for permission first. While the pane asks a question, only Ctrl-C
    is taken: questions are for the user to answer.
    """
    try:
        data = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise UsageError("text is not valid Unicode: it holds a lone surrogate.") from None
    if ctx.from_mcp:  # first, so that the user is not asked to permit what would be refused
        refuse_to_answer(pane, data, enter)
    quoted = clean(text, QUOTED_CHARACTERS)
    await ctx.require_write(pane.host, f'type "{quoted}" into pane {pane.id}')
    await send_to(pane, data, "MCP" if ctx.from_mcp else "API", enter=enter, paste=paste)
    return _pane_record_of(ctx, pane)


@command(
    title="Print a pane's text",
    route="GET /api/panes/{pane}/read",
    blocks=True,
    subcommand="read",
    tool=McpTool("read_pane", "reads", limits={"lines": 2000}),
)
async def read(
    ctx: Context,
    pane: Pane,
    lines: Annotated[
        int | None, "this many last lines, not the screen", NumberRange(1, MAX_LINES)
    ] = None,
) -> object:
    """Read a pane's screen, or with `lines` its last lines, scrollback included."""
    if lines is not None:
        return {"id": pane.id, "text": await read_lines(pane, lines)}
    top, (columns, rows) = pane.emulator.history_size, pane.emulator.size
    text = pane.emulator.text_between(Point(top, 0), Point(top + rows - 1, columns - 1))
    return {"id": pane.id, "text": text}


@command(route="GET /api/panes/{pane}/wait", blocks=True, subcommand="wait", for_mcp=True)
async def wait(
    ctx: Context,
    pane: Pane,
    state: Annotated[list[PaneState], "the state to wait for"],
    reason: Annotated[list[WaitReason] | None, "why it needs you"] = None,
    timeout: Annotated[
        float | None, "give up after this many seconds", NumberRange(0, MAX_WAIT_SECONDS)
    ] = None,
) -> object:
    """Wait until a pane is in a state, then print it as JSON."""
    if reason and "needs_you" not in state:
        raise UsageError("Only the state needs_you has a reason.")
    try:
        return await wait_for_state(ctx.workspace, pane, state, reason or (), timeout)
    finally:
        if not ctx.sees_pane(pane):  # its host was hidden during the wait
            raise no_such_pane(pane.id)


@command(route="GET /api/panes/{pane}/explain", subcommand="explain", for_mcp=True)
async def explain(ctx: Context, pane: Pane) -> object:
    """Show the evidence behind a pane's program and state."""
    if pane.sensor is None:
        raise CommandError("Smart panes are off, so there is no verdict to explain.")
    evidence = [each._asdict() | {"age": round(each.age, 1)} for each in pane.sensor.explain()]
    return {"pane": _pane_record_of(ctx, pane), "evidence": evidence}


@command(route="POST /api/panes/{pane}/agent-event")
async def agent_event(
    ctx: Context,
    pane: Pane,
    state: Literal["waiting", "done", "failed", "working"],
    message: str | None = None,
    notification_type: str | None = None,
) -> object:
    """Take a report from the hooks of the agent in a pane."""
    pane.handle_event(HookReported(state, message, notification_type))
    return _pane_record_of(ctx, pane)


@command(route="GET /api/processes", for_mcp=True)
async def processes(ctx: Context) -> object:
    """List each pane's program with its terminal and foreground processes."""
    return [_process_record(ctx, pane) for pane in ctx.panes()]


def _process_record(ctx: Context, pane: Pane) -> dict[str, object]:
    report = pane.report
    record = _pane_record_of(ctx, pane)
    foreground = (report.foreground or (report.shell,)) if report else ()
    shared = "id tab tab_name host program kind agent reason cwd state"
    return {field: record[field] for field in shared.split()} | {
        "pid": pane.status.pid or (foreground[0].pid if foreground else None),
        "tty": report.tty if report else None,
        "foreground": [
            {
                "pid": each.pid,
                "parent": each.parent,
                "command": clean(" ".join(each.argv), COMMAND_LINE_CHARACTERS),
            }
            for each in foreground
        ],
    }


@command(route="GET /api/events", blocks=True, subcommand="events", for_mcp=True)
async def events(ctx: Context) -> object:
    """Print each change as a line of JSON."""
    return EventStream(ctx).read()


@command(route="GET /api/commands")
async def list_commands(ctx: Context) -> object:
    """List the named commands."""
    fields = ("name", "title", "section", "usage", "description")
    return [{field: getattr(each, field) for field in fields} for each in ctx.app[Registry]]


@command(route="POST /api/commands/{name}")
async def run_command(
    ctx: Context, name: str, args: list[str] | None = None, pane: str | None = None
) -> object:
    """Run a named command, on `pane` if that is given."""
    registry = ctx.app[Registry]
    named = {}
    if pane is not None:
        targets = [each.name for each in registry[name].arguments if each.follows_focus]
        if not targets:
            raise UsageError(f"{name} does not work on a pane or a tab.")
        named[targets[0]] = pane
    remarks: list[str] = []
    result = await registry.run(name, args or (), ctx.caller._replace(remarks=remarks), **named)
    return {"result": result, "remarks": remarks} if remarks else {"result": result}
