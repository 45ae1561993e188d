"""Loading the rest of the program early, so that an upgrade cannot change it under a hub."""

import asyncio
import contextlib
import importlib
import pkgutil
from time import monotonic

import vaulterm
from vaulterm.transport.scripts import remote_script, script_path
from vaulterm.workspace.workspace import Workspace

PACKAGES = (
    "base",
    "system",
    "config",
    "smart",
    "notify",
    "transport",
    "workspace",
    "ui",
    "api",
    "terminal",
)
LIBRARIES = ("keyring",)
AFTER_SECONDS = 10.0
QUIET_SECONDS = 1.0


async def preload(workspace: Workspace) -> None:
    """An import holds up the loop's thread in bursts, so each waits for a pause in typing."""
    await asyncio.sleep(AFTER_SECONDS)
    for name in await asyncio.to_thread(_read_scripts_and_list_modules):
        while (left := workspace.typed_at + QUIET_SECONDS - monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        with contextlib.suppress(Exception):  # such as an engine that has no build here
            await asyncio.to_thread(importlib.import_module, name)


def _read_scripts_and_list_modules() -> list[str]:
    for script in script_path("").glob("*.*"):
        remote_script(script.name)
    modules = (
        module.name
        for package in PACKAGES
        for module in pkgutil.walk_packages(
            [f"{vaulterm.__path__[0]}/{package}"], f"vaulterm.{package}."
        )
    )
    return [*modules, *LIBRARIES]
