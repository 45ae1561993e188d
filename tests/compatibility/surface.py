"""What a build offers to scripts and to fingers, read through its public interfaces alone.

To record a release, run this with that release first on PYTHONPATH and keep what it prints.
"""

import asyncio
import contextlib
import io
import json
import re
import subprocess
import sys
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

import vaulterm
from vaulterm.cli.subcommands import run
from vaulterm.hub.commands import all_sections


def help_of(*words):
    """In this process, since a start of Python for each would be slow."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        run([*words, "--help"])
    return printed.getvalue()


def command_line():
    names = re.findall(r"^  ([a-z][\w-]*)  ", help_of().partition("options:")[0], re.MULTILINE)
    return {name: sorted(set(re.findall(r"--[a-z][\w-]*", help_of(name)))) for name in names}


def commands():
    return {
        command.name: {
            "key": command.key,
            "arguments": [
                {"name": each.name, "optional": not each.required or each.follows_focus}
                | {"choices": sorted(each.choices)}
                for each in command.arguments
            ],
        }
        for section in all_sections()
        for command in section.commands
    }


def mcp_tools():
    async def listed():
        root = str(Path(vaulterm.__file__).parents[1])
        words = ["-P", "-m", "vaulterm", "mcp"]
        server = StdioServerParameters(command=sys.executable, args=words, env={"PYTHONPATH": root})
        async with stdio_client(server, subprocess.DEVNULL) as ends, ClientSession(*ends) as client:
            await client.initialize()
            return (await client.list_tools()).tools

    return {
        tool.name: {
            "takes": sorted(tool.input_schema["properties"]),
            "needs": sorted(tool.input_schema.get("required", ())),
        }
        for tool in asyncio.run(listed())
    }


def routes():
    declared = (each.route for section in all_sections() for each in section.declared)
    return sorted(re.sub(r"\{\w+\}", "*", route) for route in declared if route)


if __name__ == "__main__":
    parts = (command_line, commands, mcp_tools, routes)
    print(json.dumps({part.__name__: part() for part in parts}, indent=1))
