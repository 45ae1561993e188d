"""What a build offers to scripts and to fingers, read through its public interfaces alone.

To record a release, run this with that release first on PYTHONPATH and keep what it prints.
"""

import asyncio
import contextlib
import importlib
import inspect
import io
import json
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

import vaulterm.client
from vaulterm.api.routes import ROUTES
from vaulterm.cli.parser import run
from vaulterm.ui.commands import ALL_SECTIONS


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
        for section in ALL_SECTIONS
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


def client_modules():
    """Each public name, with the parameters of what can be called."""
    found = {}
    for each in pkgutil.iter_modules(vaulterm.client.__path__, "vaulterm.client."):
        for name, thing in vars(importlib.import_module(each.name)).items():
            if name.startswith("_") or getattr(thing, "__module__", None) != each.name:
                continue
            members = {f"{name}.{key}": value for key, value in vars(thing).items()}
            for path, member in {name: thing, **members}.items():
                is_public = "._" not in path or path.endswith(".__init__")
                if is_public and inspect.isfunction(member):
                    found[f"{each.name}.{path}"] = list(inspect.signature(member).parameters)
                elif is_public and inspect.isclass(member):
                    found[f"{each.name}.{path}"] = list(getattr(member, "_fields", ()))
    return found


def routes():
    return sorted(f"{each.method} /{'/'.join(each.path)}" for each in ROUTES)


if __name__ == "__main__":
    parts = (command_line, commands, mcp_tools, client_modules, routes)
    print(json.dumps({part.__name__: part() for part in parts}, indent=1))
