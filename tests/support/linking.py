"""Fixtures and small servers for tests of links, tunnels and transfers."""

import asyncio
import contextlib
import socket

import pytest

from tests.support.prompter import MemorySecrets, ScriptedPrompter
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.ssh.link import LinkPool


class Client:
    """One run of the app, as far as connections go."""

    def __init__(self, secrets=None):
        self.prompter = ScriptedPrompter()
        self.secrets = secrets or MemorySecrets()
        self.links = LinkPool(self.prompter, self.secrets)
        self.machines = Machines(self.links)

    @property
    def prompts(self):
        return [question.prompt for question in self.prompter.secret_questions]

    def held(self, host):
        link = self.links.link(host)
        link.hold()
        return link

    async def run(self, host, command="echo in"):
        connection = await self.held(host).connection()
        return (await connection.run(command, check=True)).stdout.strip()

    async def failure(self, host):
        with pytest.raises(ConnectError) as caught:
            await self.held(host).connection()
        assert self.links.link(host).problem == str(caught.value)
        return str(caught.value)


@contextlib.asynccontextmanager
async def new_client(secrets=None):
    """Also fails the test if a callback raised."""
    errors, client = [], Client(secrets)
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
    try:
        yield client
    finally:
        await client.links.close()
    assert not errors


@pytest.fixture
async def client():
    async with new_client() as running:
        yield running


@pytest.fixture
def start_sshd(tmp_path):
    with contextlib.ExitStack() as running:
        yield lambda **arguments: running.enter_context(Sshd(tmp_path, **arguments))


@pytest.fixture
def sshd(start_sshd):
    return start_sshd()


@pytest.fixture
def proxy(sshd):
    with FaultyProxy(sshd.port) as running:
        yield running


@contextlib.asynccontextmanager
async def tcp_server(handle, address="127.0.0.1", port=0):
    async def serve(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            await handle(reader, writer)

    async with await asyncio.start_server(serve, address, port, backlog=512) as server:
        yield server.sockets[0].getsockname()[1]


def require_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
