"""Tunes the interpreter for the imports that make up most of the hub's start."""

import gc
import importlib
import sys

USUAL_SWITCH_SECONDS = sys.getswitchinterval()
# The event loop waits this long after each system call, while another thread imports.
LOADING_SWITCH_SECONDS = 0.0002


def begin_loading() -> None:
    gc.disable()  # imports make little garbage
    sys.setswitchinterval(LOADING_SWITCH_SECONDS)
    # Import asyncio without ssl, which is slow to load and which the hub never uses.
    sys.modules["ssl"] = None  # type: ignore[assignment]
    importlib.import_module("asyncio")
    del sys.modules["ssl"]


async def import_in_thread(*modules: str) -> None:
    """Import the modules without holding up a login that is under way."""
    import asyncio

    await asyncio.to_thread(lambda: [importlib.import_module(name) for name in modules])


def end_loading() -> None:
    sys.setswitchinterval(USUAL_SWITCH_SECONDS)
    gc.freeze()
    gc.enable()
