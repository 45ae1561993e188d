"""The control server: HTTP on a Unix socket that only the user can open."""

import asyncio
import importlib
from pathlib import Path
from types import ModuleType

from vaulterm.base.tasks import TaskOwner
from vaulterm.system.ipc import BACKLOG, listen_for_instance, remove_instance_socket
from vaulterm.workspace.commands.registry import Registry

CLOSING_SECONDS = 0.2  # for answers that are on their way, such as the one to `quit`


class ControlServer:
    """Serves the routes to scripts, hooks and MCP, one request a connection."""

    def __init__(self, registry: Registry, runtime_dir: Path) -> None:
        self.path = runtime_dir / f"{registry.app.workspace.instance}.sock"
        self._registry = registry
        self._handler: ModuleType | None = None
        self._server: asyncio.Server | None = None
        self._clients = TaskOwner()

    async def start(self) -> None:
        """Listen. A further call puts the socket back if something has removed it."""
        if self._server and self.path.exists():
            return
        listener = await asyncio.to_thread(listen_for_instance, self.path)
        if self._server:
            self._server.close()
        self._server = await asyncio.start_unix_server(self._accept, sock=listener, backlog=BACKLOG)

    async def close(self) -> None:
        if self._server is None:
            return
        self._server.close()
        self._server = None
        remove_instance_socket(self.path)
        await self._clients.close(CLOSING_SECONDS)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = self._clients.start(self._serve(reader, writer))
        client.add_done_callback(lambda _: writer.transport.abort())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        clients = len(self._clients)
        if self._handler is None:  # h11 loads for the first client, so that no launch waits for it
            self._handler = await asyncio.to_thread(importlib.import_module, "vaulterm.api.handler")
        await self._handler.serve_client(self._registry, reader, writer, clients)
