"""`vaulterm demo`: the ordinary app, with a server on loopback as its one saved host."""

import asyncio
import contextlib
import json
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.demo.home import AGENT_NAME, HOME_NAME, KEY_NAME, USER
from vaulterm.features.ports.addresses.opener import AddressOpener
from vaulterm.system.processes.programs import pipe_reader, start_piped
from vaulterm.system.processes.spawn import python_module
from vaulterm.workspace.app import App
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import PaneStart
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import Window

HOST_NAME = "demo"
START_TIMEOUT = 60.0
STOP_TIMEOUT = 10.0


class DemoSetup(NamedTuple):
    paths: Paths  # the demo's own, in a temporary folder

    @property
    def home(self) -> Path:
        """The demo account's home folder, on the server's side."""
        return self.paths.home / HOME_NAME

    @property
    def agent_command(self) -> tuple[str]:
        return (str(self.home / "bin" / AGENT_NAME),)

    def load_stores(self) -> Stores:
        return Stores.load(self.paths, Secrets(use_keyring=False))


@contextlib.asynccontextmanager
async def demo_setup() -> AsyncIterator[DemoSetup]:
    """Start the demo's server and write its host's files.

    The server is a child process that cleans up when its stdin ends, even if we are killed.
    """
    argv, variables = python_module("vaulterm.demo.server", os.environ)
    server, (stdin, stdout) = start_piped(argv, variables, outputs=1)
    folder = None
    try:
        try:
            async with asyncio.timeout(START_TIMEOUT), pipe_reader(stdout) as output:
                report = json.loads(await output.readline())
        except (TimeoutError, ValueError):
            report = {"problem": "it did not answer"}
        if "problem" in report:
            raise CommandError(f"The demo's server could not start: {report['problem']}.")
        folder = Path(report["folder"])
        paths = Paths.under(folder)
        await asyncio.to_thread(_save_host, paths, report["port"], report["host_key"])
        yield DemoSetup(paths)
    finally:
        stdin.close()
        if not await server.ends_within(STOP_TIMEOUT):
            server.kill()
        if folder:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


def _save_host(paths: Paths, port: int, host_key: str) -> None:
    paths.hosts_file.write_text(
        f"""\
version: 1
hosts:
  {HOST_NAME}:
    address: 127.0.0.1
    port: {port}
    user: {USER}
    identity_file: ~/{KEY_NAME}
    shell_integration: true
    keep_session: false  # the host ends with this run
"""
    )
    paths.ssh_config.write_text(
        f"""\
Host *
  UserKnownHostsFile ~/known_hosts
Host {HOST_NAME}
  IdentityAgent none
  IdentitiesOnly yes
  StrictHostKeyChecking yes
"""
    )
    (paths.home / "known_hosts").write_text(f"[127.0.0.1]:{port} {host_key}")
    paths.agents_file.write_text(f'[agents.{AGENT_NAME}]\nname = "Stand-in agent"\n')
    paths.settings_file.write_text(
        f"version: 1\nscheme: Default\nagent_schemes: {{{AGENT_NAME}: Tokyo Night}}\n"
    )


async def open_demo_tabs(app: App, window: Window) -> None:
    # The demo's server shares this computer's ports, so each of its forwards has to move.
    app[AddressOpener].warns_of_moved_ports = False
    host = await app.stores.hosts.resolve(HOST_NAME)
    window.open_tab(host)
    agent = DemoSetup(app.stores.paths).agent_command
    window.open_tab(host, PaneStart(command=agent), show=False)
