"""A headless app with its control server, and the real command line to drive it."""

import asyncio
import contextlib
import json
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.headless import headless
from tests.support.waiting import until
from vaulterm.api.server import ControlServer
from vaulterm.config.paths import Paths
from vaulterm.hub.commands import all_sections

REPOSITORY = Path(__file__).resolve().parents[2]
VAULTERM = (sys.executable, "-m", "vaulterm")


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert (self.status, self.err) == (0, "")
        return json.loads(self.out)


async def run(*command, stdin=b"", env=None, cwd=None):
    """With no terminal, as in a script."""
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": str(REPOSITORY), **(env or {})},
        cwd=cwd,
        start_new_session=True,
    )
    out, err = await process.communicate(stdin)
    assert b"Traceback" not in err, err.decode()
    return Ran(process.returncode, out.decode(), err.decode())


async def vaulterm(*words, **how):
    return await run(*VAULTERM, *words, **how)


def put_on_path(folder, monkeypatch):
    """For shells that call `vaulterm` by name."""
    script = folder / "bin" / "vaulterm"
    script.parent.mkdir()
    script.write_text(
        f'#!/bin/sh\nPYTHONPATH="{REPOSITORY}" exec "{sys.executable}" -m vaulterm "$@"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}{os.pathsep}{os.environ['PATH']}")


def write_config(name, values):
    folder = Paths.from_environment().config_dir
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(values if isinstance(values, str) else json.dumps(values, indent=1))


def save_hosts(sshd, *, groups=None, trusted=True, **hosts):
    """Hosts that all log in to that server."""
    login = {
        "address": "127.0.0.1",
        "port": sshd.port,
        "user": sshd.user,
        "identity_file": str(sshd.key_file),
    }
    saved = {name: login | values for name, values in hosts.items()}
    write_config("hosts.yaml", {"groups": groups or {}, "hosts": saved})
    if trusted:
        (Path.home() / ".ssh").mkdir(exist_ok=True)
        (Path.home() / ".ssh" / "known_hosts").write_text(sshd.known_hosts_line + "\n")


class Answer(NamedTuple):
    status: int
    value: object


class App:
    def __init__(self, registry, server):
        self.registry = registry
        self.server = server
        self.workspace = registry.workspace
        self.window = registry.window
        self.socket = server.path.readlink() if server.path.is_symlink() else server.path

    async def open(self, host="local"):
        """A new tab's pane, once it is known to be at its prompt."""
        pane = self.workspace.find_pane(await self.registry.run("tab.new", [host]))
        await until(
            lambda: pane.session.ready and pane.status.settled and pane.report,
            lambda: f"{pane.state} {pane.status}",
        )
        return pane

    @contextlib.asynccontextmanager
    async def connect(self, data):
        reader, writer = await asyncio.open_unix_connection(self.socket)
        writer.write(data)
        try:
            yield reader, writer
        finally:
            writer.transport.abort()

    async def raw(self, data):
        async with self.connect(data) as (reader, _):
            head, _, body = (await reader.read()).partition(b"\r\n\r\n")
        return Answer(int(head.split()[1]), json.loads(body or "null"))

    async def ask(self, line, *, mcp=False, **values):
        return await self.raw(request(line, mcp=mcp, **values))

    async def ok(self, line, **how):
        status, value = await self.ask(line, **how)
        assert status == 200, value
        return value

    @contextlib.asynccontextmanager
    async def events(self, *, mcp=False):
        """A list that grows as they arrive."""
        seen = []

        async def collect(reader):
            await reader.readuntil(b"\r\n\r\n")
            async for line in reader:
                seen.append(json.loads(line))

        async with self.connect(request("GET /api/events", mcp=mcp)) as (reader, _):
            collecting = asyncio.create_task(collect(reader))
            await until(lambda: any(each["event"] == "ready" for each in seen))
            try:
                yield seen
            finally:
                collecting.cancel()


def routes():
    declared = (each.route for section in all_sections() for each in section.declared)
    return sorted(re.sub(r"\{\w+\}", "*", route) for route in declared if route)


def request(line, *, mcp=False, **values):
    body = json.dumps(values) if values else ""
    client = "X-Vaulterm-Client: mcp\r\n" if mcp else ""
    return f"{line} HTTP/1.0\r\n{client}Content-Length: {len(body)}\r\n\r\n{body}".encode()


@contextlib.asynccontextmanager
async def serving():
    async with headless() as registry:
        server = ControlServer(registry, Paths.from_environment().runtime_dir)
        await server.start()
        try:
            yield App(registry, server)
        finally:
            await server.close()
