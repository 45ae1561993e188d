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
MAX_PORT_USERS = 1024
MAX_SERVERS = 4096

JsonObject: TypeAlias = dict[str, Any]


def _parse_state(content: bytes | None) -> JsonObject | None:
    try:
        match json.loads(content or b""):
            case {"version": version, "data": dict(data)} if version == STATE_VERSION:
                return data
    except (ValueError, RecursionError):
        pass
    return None


class StateFile:
    """A JSON object that instances share. A file that cannot be read is copied aside first."""

    def __init__(self, path: Path, max_entries: int | None = None) -> None:
        self.data: JsonObject = {}  # a copy in memory, kept by `load` and `set`
        self._path = path
        self._max_entries = max_entries  # past it, `set` drops the oldest
        self._in_order = asyncio.Lock()  # so that an older change never lands after a newer one

    def load(self) -> None:
        self.data = self.read()

    def read(self) -> JsonObject:
        """Read the file (blocking). Empty if it is missing or cannot be read."""
        try:
            return _parse_state(read_file(self._path)) or {}
        except ConfigError as error:
            log.warning("%s", error)
            return {}

    async def read_after_saves(self) -> JsonObject:
        async with self._in_order:
            return await asyncio.to_thread(self.read)

    async def update(self, change: Callable[[JsonObject], JsonObject]) -> None:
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

    async def set(self, key: str, value: object) -> None:
        """Save a key; None removes it. Never raises: on a full disk it lasts for this run."""

        def with_entry(data: JsonObject) -> JsonObject:
            entries = [entry for entry in data.items() if entry[0] != key]
            if value is not None:
                entries.append((key, value))
            return dict(entries[-self._max_entries :] if self._max_entries else entries)

        self.data = with_entry(self.data)
        try:
            await self.update(with_entry)
        except ConfigError as error:
            log.warning("%s", error)


class StateStore:
    """The state files. `load` reads those that are consulted without waiting."""

    def __init__(self, paths: Paths) -> None:
        self.layout = StateFile(paths.layout_file)
        self.reviews = StateFile(paths.reviews_file)
        self.servers = StateFile(paths.servers_file, MAX_SERVERS)  # verdicts on session limits
        self.port_users: dict[int, str] = {}  # the forward that last had each local port
        self._ports = StateFile(paths.ports_file, MAX_PORT_USERS)
        self._seen = StateFile(paths.seen_file)
        self._closed_sessions = StateFile(paths.closed_sessions_file)
        self._closed_before_this_run: JsonObject = {}

    def load(self) -> None:
        self.servers.load()
        self._seen.load()
        self._closed_before_this_run = self._closed_sessions.read()
        users = self._ports.read().items()
        self.port_users = {int(p): str(user) for p, user in users if p.isdecimal() and len(p) < 6}

    def has_seen(self, flag: str) -> bool:
        return flag in self._seen.data

    async def mark_seen(self, flag: str) -> None:
        await self._seen.set(flag, True)

    async def save_port_user(self, port: int, user: str) -> None:
        if self.port_users.get(port) != user:
            self.port_users[port] = user
            await self._ports.set(str(port), user)

    def closed_sessions(self, host: str) -> dict[str, str]:
        """Kept sessions whose panes were closed in an earlier run, each with its last viewer."""
        return {
            name: str(entry.get("viewer"))
            for name, entry in self._closed_before_this_run.items()
            if isinstance(entry, dict) and entry.get("host") == host
        }

    async def set_closed_session(self, name: str, host: str, viewer: str | None) -> None:
        """Record a kept session whose pane was closed. With no viewer, remove the record."""
        await self._closed_sessions.set(name, {"host": host, "viewer": viewer} if viewer else None)
