"""The control server: HTTP on a Unix socket that only the user can open."""

import asyncio
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from vaulterm.system import control_socket
from vaulterm.workspace.commands.registry import Registry

if TYPE_CHECKING:
    from vaulterm.api.answering import Answerer

CLOSING_SECONDS = 0.2  # for answers that are on their way, such as the one to `quit`


class ControlServer:
    """Serves the routes to scripts, hooks and MCP, one request a connection."""

    def __init__(self, registry: Registry, runtime_dir: Path) -> None:
        workspace = registry.hub.workspace
        self.path = runtime_dir / f"{workspace.instance}.sock"
        self._registry = registry
        self._answerer: Answerer | None = None
        self._server: asyncio.Server | None = None
        self._clients: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        """Again later, it puts the socket back if something has removed it."""
        if self._server and self.path.exists():
            return
        listener = await asyncio.to_thread(control_socket.listen, self.path)
        if self._server:
            self._server.close()
        self._server = await asyncio.start_unix_server(
            self._accept, sock=listener, backlog=control_socket.BACKLOG
        )

    async def close(self) -> None:
        if self._server is None:
            return
        self._server.close()
        self._server = None
        control_socket.remove(self.path)
        if self._clients:
            await asyncio.wait(self._clients, timeout=CLOSING_SECONDS)
        for client in self._clients:
            client.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = asyncio.create_task(self._serve(reader, writer))
        self._clients.add(client)
        client.add_done_callback(self._clients.discard)
        client.add_done_callback(lambda _: writer.transport.abort())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """HTTP and the routes load for the first client, so that no launch waits for them."""
        clients = len(self._clients)
        if self._answerer is None:
            module = await asyncio.to_thread(importlib.import_module, "vaulterm.api.answering")
            self._answerer = self._answerer or module.Answerer(self._registry)
        await self._answerer.serve(reader, writer, clients)
