"""What the app remembers between runs: the layout, offers, forwards' ports, sessions to end."""

import asyncio
import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from vaulterm.config.files import read_file, update_file
from vaulterm.config.models import ConfigError
from vaulterm.config.paths import Paths

log = logging.getLogger(__name__)

STATE_VERSION = 1
MAX_PORT_USERS = 1024  # past it, the oldest are forgotten
MAX_SERVERS = 4096

Data: TypeAlias = dict[str, Any]


def _parse_state(content: bytes | None) -> Data | None:
    try:
        match json.loads(content or b""):
            case {"version": version, "data": dict(data)} if version == STATE_VERSION:
                return data
    except (ValueError, RecursionError):
        pass
    return None


def _with_entry(data: Data, key: str, value: object, limit: int | None) -> Data:
    """The data with this entry last, or without it if `value` is None. The oldest go first."""
    entries = [entry for entry in data.items() if entry[0] != key]
    if value is not None:
        entries.append((key, value))
    return dict(entries[-limit:] if limit else entries)


class StateFile:
    """A JSON object that instances share. A file that cannot be read is copied aside first."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._in_order = asyncio.Lock()  # so that an older change never lands after a newer one

    def read(self) -> Data:
        """Read the file (blocking). Empty if it is missing or cannot be read."""
        try:
            return _parse_state(read_file(self._path)) or {}
        except ConfigError as error:
            log.warning("%s", error)
            return {}

    async def read_after_saves(self) -> Data:
        async with self._in_order:
            return await asyncio.to_thread(self.read)

    async def update(self, change: Callable[[Data], Data]) -> None:
        """Apply `change` to the data on disk, in a thread and under the file's lock."""

        def rewrite(old: bytes | None) -> bytes:
            data = _parse_state(old)
            if data is None and old is not None:
                kept = self._path.with_name(f"{self._path.name}.unreadable-{time.time_ns()}")
                kept.touch(0o600)
                kept.write_bytes(old)
                log.warning("%s is damaged or from a newer version; kept as %s", self._path, kept)
            content = {"version": STATE_VERSION, "data": change(data or {})}
            return json.dumps(content, indent=1).encode()

        async with self._in_order:
            await asyncio.to_thread(update_file, self._path, rewrite)

    async def set(self, key: str, value: object, limit: int | None = None) -> None:
        """Save a key; None removes it. Never raises: on a full disk it lasts for this run."""
        try:
            await self.update(lambda old: _with_entry(old, key, value, limit))
        except ConfigError as error:
            log.warning("%s", error)


class StateStore:
    """The state files, with a copy in memory of those that are consulted without waiting."""

    def __init__(self, paths: Paths) -> None:
        self.layout = StateFile(paths.layout_file)
        self.reviews = StateFile(paths.reviews_file)
        self._seen_file = StateFile(paths.seen_file)
        self._ports_file = StateFile(paths.ports_file)
        self._servers_file = StateFile(paths.servers_file)
        self._closed_sessions_file = StateFile(paths.closed_sessions_file)
        self._seen: set[str] = set()
        self.port_users: dict[int, str] = {}  # the forward that last had each local port
        self.servers: Data = {}  # whether each tolerates a second channel
        self._closed_sessions: Data = {}

    def load(self) -> None:
        self._seen.update(self._seen_file.read())
        self._closed_sessions = self._closed_sessions_file.read()
        self.servers = self._servers_file.read()
        users = self._ports_file.read().items()
        self.port_users = {int(p): str(user) for p, user in users if p.isdecimal() and len(p) < 6}

    def seen(self, flag: str) -> bool:
        return flag in self._seen

    async def mark_seen(self, flag: str) -> None:
        self._seen.add(flag)
        await self._seen_file.set(flag, True)

    async def note_port_user(self, port: int, user: str) -> None:
        if self.port_users.get(port) != user:
            self.port_users[port] = user
            await self._ports_file.set(str(port), user, MAX_PORT_USERS)

    async def note_server(self, server: str, verdict: str | None) -> None:
        """Save the verdict on a server's session limits. None removes it."""
        self.servers = _with_entry(self.servers, server, verdict, MAX_SERVERS)
        await self._servers_file.set(server, verdict, MAX_SERVERS)

    async def read_servers(self) -> Data:
        """Read the servers' verdicts from disk, where another process may have changed them."""
        return await self._servers_file.read_after_saves()

    def closed_sessions(self, host: str) -> dict[str, str]:
        """Kept sessions whose panes were closed in an earlier run, each with its last viewer."""
        return {
            name: str(entry.get("viewer"))
            for name, entry in self._closed_sessions.items()
            if isinstance(entry, dict) and entry.get("host") == host
        }

    async def set_closed_session(self, name: str, host: str, viewer: str | None) -> None:
        """Record a kept session whose pane was closed. With no viewer, remove the record."""
        entry = {"host": host, "viewer": viewer} if viewer else None
        await self._closed_sessions_file.set(name, entry)
