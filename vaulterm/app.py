"""Runs the full-screen app from start to exit."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from vaulterm.api.server import ControlServer
from vaulterm.base.log import start_log
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.transport.errors import plain_reason
from vaulterm.ui.screen import Screen
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.errors import CommandError, explain
from vaulterm.workspace.stores import Stores

CLOSING_SECONDS = 5.0
TOUR_FLAG = "tour offered"


def run(opening: Literal["restore", "connect", "local"], target: str | None = None) -> int:
    async def main() -> None:
        paths = Paths.from_environment()
        start_log(paths.log_file)
        stores = Stores.load(paths, Secrets())
        # Before the screen is taken, so that a bad name is an error on the command line.
        host = await stores.hosts.resolve(target) if target is not None else None

        async def open_tabs(context: Context) -> None:
            if opening == "restore":
                await context.layout.restore()
            elif not (host and await context.layout.restore(kept_on=host.name)):
                context.workspace.open_tab(host)

        await serve(stores, paths.runtime_dir, open_tabs)

    return run_in_terminal(main)


def run_in_terminal(main: Callable[[], Coroutine[Any, Any, None]]) -> int:
    try:
        if not (os.isatty(0) and os.isatty(1)):
            raise CommandError("The app needs a terminal. For scripts, see `vaulterm --help`.")
        asyncio.run(main())
    except Exception as error:
        with suppress(OSError):
            print(f"vaulterm: {explain(error)}", file=sys.stderr)
        return 1
    return 0


async def serve(
    stores: Stores, runtime_dir: Path, open_tabs: Callable[[Context], Awaitable[None]]
) -> None:
    """Show the app until the user quits or a signal ends it."""
    loop, screen = asyncio.get_running_loop(), Screen(stores)
    desk, workspace = screen.desk, screen.desk.workspace
    server = ControlServer(desk.registry, runtime_dir)
    desk.offering_tour = not stores.state.seen(TOUR_FLAG)
    loop.set_exception_handler(lambda _, context: _log_stray(context))
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        loop.add_signal_handler(ending, screen.frontend.quit)
    try:
        with screen.outer:
            await open_tabs(desk.context)
            screen.show()
            try:
                await server.start()
            except OSError as error:
                problem = f"{runtime_dir}: {plain_reason(error)}"
                workspace.report(CommandError(f"Scripts cannot reach this window. {problem}."))
            if desk.offering_tour:
                workspace.background.start(stores.state.mark_seen(TOUR_FLAG))
            await screen.frontend.quitting.wait()
            screen.hide()
    finally:
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSING_SECONDS):
                await screen.close()
        await server.close()


def _log_stray(context: dict[str, Any]) -> None:
    if isinstance(error := context.get("exception"), BaseException):
        explain(error)
