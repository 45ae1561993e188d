"""Sets up the demo: an SSH server on loopback, and the files that make it a saved host."""

import asyncio
import contextlib
import json
import os
import shutil
import sys
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from vaulterm.config.paths import Paths
from vaulterm.demo.home import AGENT_NAME, HOME_NAME, KEY_NAME, USER

HOST_NAME = "demo"
START_TIMEOUT = 60.0
STOP_TIMEOUT = 10.0


class DemoError(Exception):
    """The message is one plain sentence."""


@dataclass(frozen=True, slots=True)
class Stage:
    paths: Paths
    home: Path  # the demo account's, on the server's side
    agent_command: tuple[str, ...]


@contextlib.asynccontextmanager
async def demo_stage() -> AsyncIterator[Stage]:
    """The server is a child process that cleans up when its stdin ends: even if we are killed."""
    server = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "vaulterm.demo.server"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
    )
    assert server.stdin is not None and server.stdout is not None
    folder = None
    try:
        try:
            async with asyncio.timeout(START_TIMEOUT):
                report = json.loads(await server.stdout.readline())
        except (TimeoutError, ValueError):
            report = {"problem": "it did not answer"}
        if "problem" in report:
            raise DemoError(f"The demo's server could not start: {report['problem']}.")
        folder = Path(report["folder"])
        paths, home = Paths.under(folder), folder / HOME_NAME
        await asyncio.to_thread(_save_host, paths, report["port"], report["host_key"])
        yield Stage(paths, home, (str(home / "bin" / AGENT_NAME),))
    finally:
        server.stdin.close()
        try:
            async with asyncio.timeout(STOP_TIMEOUT):
                await server.wait()
        except TimeoutError:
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
