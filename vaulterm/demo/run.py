"""`vaulterm demo`: the ordinary app, on the demo's own files and server."""

from functools import partial

from vaulterm.app import run_in_terminal, serve
from vaulterm.base.log import start_log
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.demo.stage import HOST_NAME, DemoError, Stage, demo_stage
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Start
from vaulterm.workspace.stores import Stores


def run_demo() -> int:
    return run_in_terminal(_main)


async def _main() -> None:
    try:
        async with demo_stage() as stage:
            start_log(stage.paths.log_file)
            stores = Stores.load(stage.paths, Secrets(use_keyring=False))
            # The demo's host has no life beyond this run to keep a session for.
            await stores.hosts.save_host(HOST_NAME, {"keep_session": False})
            # The socket is in the usual place, so that `vaulterm panes` finds the demo too.
            await serve(stores, Paths.from_environment().runtime_dir, partial(_open_tabs, stage))
    except DemoError as error:
        raise CommandError(str(error)) from error


async def _open_tabs(stage: Stage, context: Context) -> None:
    host = await context.stores.hosts.resolve(HOST_NAME)
    context.workspace.open_tab(host)
    context.workspace.open_tab(host, Start(command=stage.agent_command), show=False)
