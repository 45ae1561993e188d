"""One declaration gives a named command, a route, a subcommand and an MCP tool."""

import asyncio
import json
from typing import Annotated, Literal

import pytest
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from scripts.reference import manifest
from tests.support.control import App, write_config
from tests.support.headless import headless
from vaulterm.api.server import ControlServer
from vaulterm.cli import parser
from vaulterm.client.mcp_server import McpTools
from vaulterm.client.remote_commands import BY_SUBCOMMAND, parse_manifest
from vaulterm.config.paths import Paths
from vaulterm.hub.commands import headless_sections
from vaulterm.system import environment
from vaulterm.workspace.commands.arguments import NumberRange
from vaulterm.workspace.commands.registry import CommandSection, McpTool
from vaulterm.workspace.pane.pane import Pane

command = CommandSection("Test", uses_caller_folder=True)


@command(
    "pane.echo",
    "Echo",
    route="GET /api/echo/{word}",
    subcommand="echo",
    tool=McpTool("echo", "reads", limits={"times": 3}),
)
async def echo(
    ctx,
    word: str,
    times: Annotated[int, "how often", NumberRange(1, 5)] = 2,
    case: Literal["lower", "upper"] = "lower",
    spaced: bool = True,
    *,
    pane: Pane,
) -> str:
    """Repeat a word."""
    repeated = (" " * spaced).join([getattr(word, case)()] * times)
    return f"{ctx.caller.kind} {pane.id} {repeated}"


@command(route="GET /api/folder")
async def folder(ctx) -> str:
    return str(environment.folder())


@pytest.fixture
async def app():
    async with headless((*headless_sections(), command)) as registry:
        server = ControlServer(registry, Paths.from_environment().runtime_dir)
        await server.start()
        await registry.run("tab.local")
        yield App(registry, server)
        await server.close()


@pytest.fixture
def remote():
    (found,) = parse_manifest(manifest([command]))
    return found


async def test_named_command_and_route_take_the_same_arguments(app):
    assert await app.registry.run("pane.echo", ["a", "3", "upper"]) == "script p1 A A A"
    assert await app.registry.run("pane.echo", ["a"], app.window) == "person p1 a a"
    assert await app.ok("GET /api/echo/a?times=3", case="upper") == "script p1 A A A"
    for values in ({"times": 6}, {"case": "title"}, {"word": "b"}, {"pane": 1}):
        assert (await app.ask("GET /api/echo/a", **values)).status == 400


async def test_route_alone_is_no_named_command_and_is_closed_to_mcp(app):
    listed = await app.ok("GET /api/commands")
    assert all(each["name"] for each in listed)
    assert {each["name"]: each["section"] for each in listed}["tab.new"] == "Tabs"
    assert (await app.ask("GET /api/folder", mcp=True)).status == 403
    asked = await app.raw(b"GET /api/folder HTTP/1.0\r\nX-Vaulterm-Folder: /usr\r\n\r\n")
    assert asked == (200, "/usr")


async def test_subcommand(app, remote, monkeypatch, capsys):
    monkeypatch.setitem(BY_SUBCOMMAND, "echo", remote)
    subcommand = parser.remote_subcommand("echo", remote)
    monkeypatch.setitem(parser.COMMANDS_BY_NAME, "echo", subcommand)
    for line in ("echo a", "echo a --times 3 --no-spaced --pane t1 --json"):
        assert await asyncio.to_thread(parser.run, line.split()) == 0
    assert capsys.readouterr().out == f"script p1 a a\n{json.dumps('script p1 aaa')}\n"
    assert subcommand.text == "repeat a word"


async def test_tool_keeps_to_its_limits_and_cannot_reach_a_hidden_pane(app, remote):
    server = MCPServer("test")
    tool = McpTools(None).for_command(remote, remote.tool)
    server.add_tool(tool)
    (listed,) = await server.list_tools()
    times = listed.input_schema["properties"]["times"]
    assert (listed.name, listed.input_schema["required"]) == ("echo", ["word"])
    assert (times["description"], times["default"], times["maximum"]) == ("how often", 2, 3)
    assert await tool(word="a") == {"result": "mcp p1 a a"}
    write_config("settings.yaml", {"local_mcp": "none"})
    await app.registry.app.configuration.apply_file_changes()
    with pytest.raises(ToolError, match="There is no pane") as refusal:
        await tool(word="a")
    assert "p1" not in str(refusal.value)
