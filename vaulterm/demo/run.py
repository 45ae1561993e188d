"""`vaulterm demo`: the ordinary app, on the demo's own files and server."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from vaulterm.base.log import start_log
from vaulterm.config.secrets import Secrets
from vaulterm.demo.stage import HOST_NAME, DemoError, Stage, demo_stage
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.pane.pane import Start
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import Window


@contextlib.asynccontextmanager
async def demo() -> AsyncIterator[tuple[Stores, Callable[[Hub, Window], Awaitable[None]]]]:
    """The files for the demo's hub, and what opens its tabs."""
    try:
        async with demo_stage() as stage:
            start_log(stage.paths.log_file)
            stores = Stores.load(stage.paths, Secrets(use_keyring=False))
            # The demo's host has no life beyond this run to keep a session for.
            await stores.hosts.save_host(HOST_NAME, {"keep_session": False})
            yield stores, partial(_open_tabs, stage)
    except DemoError as error:
        raise CommandError(str(error)) from error


async def _open_tabs(stage: Stage, hub: Hub, window: Window) -> None:
    host = await hub.stores.hosts.resolve(HOST_NAME)
    window.open_tab(host)
    window.open_tab(host, Start(command=stage.agent_command), show=False)
