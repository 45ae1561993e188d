"""What a build offers to scripts and to fingers, read through its public interfaces and docs.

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
from unittest import mock

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

import vaulterm
from vaulterm.cli import main

ROOT = Path(vaulterm.__file__).parents[1]
ARROWS = str.maketrans({"←": "left", "→": "right", "↑": "up", "↓": "down"})


def help_of(*words):
    """In this process, since a start of Python for each would be slow."""
    argv = mock.patch.object(sys, "argv", ["vaulterm", *words, "--help"])
    with argv, contextlib.redirect_stdout(io.StringIO()) as printed:
        main()
    return printed.getvalue()


def command_line():
    names = re.findall(r"^  ([a-z][\w-]*)  ", help_of().partition("options:")[0], re.MULTILINE)
    return {name: sorted(set(re.findall(r"--[a-z][\w-]*", help_of(name)))) for name in names}


def commands():
    """From the manual's tables, which tests/test_docs.py holds equal to the code."""
    manual = (ROOT / "docs/reference/keys.md").read_text().replace(r"\|", "|")
    rows = re.findall(
        r"^\| (?:`(\S+)`)?.* \| `([a-z][\w.-]+)(.*?)` \| (.*) \|$", manual, re.MULTILINE
    )
    return {
        name: {
            "key": (re.sub(r"(\w)-", r"\1+", key.lower()) if key[1:] else key).translate(ARROWS),
            "arguments": [
                {"name": word.lower(), "optional": bool(bracket)}
                for bracket, word in re.findall(r" (\[?)(\w+)", usage)
            ],
            "does": does,
        }
        for key, name, usage, does in rows
    }


def mcp_tools():
    async def listed():
        root = str(ROOT)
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
    """From the manual's examples, which tests/cli/test_commands.py runs."""
    examples = re.findall(r"(/api/[\w/.$-]+)(.*)", (ROOT / "docs/reference/api.md").read_text())
    return sorted(
        ("POST " if " -d " in rest else "GET ") + re.sub(r"/(p1|tab\.new|\$id)\b", "/*", path)
        for path, rest in examples
    )


if __name__ == "__main__":
    parts = (command_line, commands, mcp_tools, routes)
    print(json.dumps({part.__name__: part() for part in parts}, indent=1))
