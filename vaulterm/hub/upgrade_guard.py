"""Keeps an upgrade from mixing two versions in a running hub.

The source of our modules that are not loaded yet is read into memory at once, which takes a few
milliseconds. Libraries cannot be held in that way, so they are imported a little later.
"""

import asyncio
import contextlib
import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from time import monotonic
from types import ModuleType
from typing import Any

import vaulterm
from vaulterm.base.attach_protocol import was_replaced
from vaulterm.transport.scripts import read_all_scripts
from vaulterm.workspace.workspace import Workspace

# Libraries, and modules of ours that import one.
LIBRARIES = (
    "vaulterm.transport.ssh.choice",
    "vaulterm.api.handler",
    "vaulterm.notify.dbus",
    "prompt_toolkit",
    "ruamel.yaml",
    "keyring",
    "psutil",
)
FIRST_FRAME_SECONDS = 0.2
IMPORT_AFTER_SECONDS = 10.0
TYPING_PAUSE_SECONDS = 1.0
NOT_IN_A_HUB = ("cli", "client", "demo", "__main__")


async def guard_against_upgrade(workspace: Workspace, *, window_due: bool) -> None:
    await asyncio.sleep(FIRST_FRAME_SECONDS if window_due else 0)
    await asyncio.to_thread(_read_sources)
    await asyncio.sleep(IMPORT_AFTER_SECONDS)
    for name in LIBRARIES:
        # An import holds up the loop's thread in bursts, so each waits for a pause in typing.
        while (left := workspace.typed_at + TYPING_PAUSE_SECONDS - monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        with contextlib.suppress(Exception):  # the feature that needs it reports the failure
            await asyncio.to_thread(importlib.import_module, name)


def _read_sources() -> None:
    """Read the modules that are not loaded yet, and import them from memory from now on."""
    root = Path(vaulterm.__path__[0])
    finder = _MemoryFinder()
    with contextlib.suppress(OSError):
        for folder, subfolders, files in os.walk(root):
            subfolders[:] = {*subfolders} - {"__pycache__", *NOT_IN_A_HUB}
            package = ".".join(Path(folder).relative_to(root.parent).parts)
            for stem in {file[:-3] for file in files if file.endswith(".py")} - {*NOT_IN_A_HUB}:
                name = package if stem == "__init__" else f"{package}.{stem}"
                if name not in sys.modules:
                    finder.loaders[name] = _MemoryLoader(name, f"{folder}/{stem}.py")
        read_all_scripts()
    if not was_replaced():  # otherwise the sources may be of the other version
        sys.meta_path.insert(0, finder)


class _MemoryFinder:
    def __init__(self) -> None:
        self.loaders: dict[str, _MemoryLoader] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        loader = self.loaders.get(name)
        return spec_from_file_location(name, loader.path, loader=loader) if loader else None


class _MemoryLoader(SourceFileLoader):
    """Loads a module from the source read earlier, or from bytecode that matches it."""

    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        self._stats = super().path_stats(path)
        self._source: bytes | None = super().get_data(path)

    def path_stats(self, path: str) -> Any:
        return self._stats

    def get_data(self, path: str) -> bytes:
        if path == self.path and self._source is not None:
            return self._source
        return super().get_data(path)

    def set_data(self, path: str, data: Any, **options: Any) -> None:
        if not was_replaced():
            super().set_data(path, data, **options)

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._source = None
