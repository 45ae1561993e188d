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


def _unpack(content: bytes | None) -> Data | None:
    try:
        match json.loads(content or b""):
            case {"version": version, "data": dict(data)} if version == STATE_VERSION:
                return data
    except (ValueError, RecursionError):
        pass
    return None


def _pack(data: Data) -> bytes:
    return json.dumps({"version": STATE_VERSION, "data": data}, indent=1).encode()


def _read(path: Path) -> Data | None:
    try:
        return _unpack(read_file(path))
    except ConfigError as error:
        log.warning("%s", error)
        return None


def _update(path: Path, change: Callable[[Data], Data]) -> None:
    """`change` runs under the file's lock, so no other instance writes between read and write."""

    def rewrite(old: bytes | None) -> bytes:
        data = _unpack(old)
        if data is None and old is not None:
            kept = path.with_name(f"{path.name}.unreadable-{time.time_ns()}")
            kept.touch(0o600)
            kept.write_bytes(old)
            log.warning("%s is damaged or from a newer version; kept as %s", path, kept.name)
        return _pack(change(data or {}))

    update_file(path, rewrite)


class StateStore:
    """Reads and writes the state files. One that it cannot read is copied aside first."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._seen: set[str] = set()
        self.port_users: dict[int, str] = {}  # the forward that last had each local port
        self.servers: Data = {}  # whether each bears a second channel
        self._closed_sessions: Data = {}
        self._saving = asyncio.Lock()  # so that an older layout never lands after a newer one

    def load(self) -> None:
        self._seen.update(_read(self._paths.seen_file) or ())
        self._closed_sessions = _read(self._paths.closed_sessions_file) or {}
        self.servers = _read(self._paths.servers_file) or {}
        users = (_read(self._paths.ports_file) or {}).items()
        self.port_users = {int(p): str(user) for p, user in users if p.isdecimal() and len(p) < 6}

    def seen(self, flag: str) -> bool:
        return flag in self._seen

    async def mark_seen(self, flag: str) -> None:
        self._seen.add(flag)
        await self._try_update(self._paths.seen_file, lambda old: old | {flag: True})

    async def note_port_user(self, port: int, user: str) -> None:
        def add(old: Data) -> Data:
            others = [item for item in old.items() if item[0] != str(port)]
            return dict([*others, (str(port), user)][-MAX_PORT_USERS:])

        if self.port_users.get(port) != user:
            self.port_users[port] = user
            await self._try_update(self._paths.ports_file, add)

    async def note_server(self, server: str, verdict: str | None) -> None:
        """With no verdict it is forgotten."""

        def change(old: Data) -> Data:
            others = [item for item in old.items() if item[0] != server]
            return dict([*others, *([(server, verdict)] if verdict else [])][-MAX_SERVERS:])

        self.servers = change(self.servers)
        async with self._saving:
            await self._try_update(self._paths.servers_file, change)

    async def read_servers(self) -> Data:
        """As they are on disk, where another process may have changed them."""
        async with self._saving:
            return await asyncio.to_thread(_read, self._paths.servers_file) or {}

    def closed_sessions(self, host: str) -> dict[str, str]:
        """Kept sessions whose panes were closed in an earlier run, each with its last viewer."""
        return {
            name: str(entry.get("viewer"))
            for name, entry in self._closed_sessions.items()
            if isinstance(entry, dict) and entry.get("host") == host
        }

    async def set_closed_session(self, name: str, host: str, viewer: str | None) -> None:
        """With no viewer it is forgotten."""

        def change(old: Data) -> Data:
            others = {key: entry for key, entry in old.items() if key != name}
            return others | ({name: {"host": host, "viewer": viewer}} if viewer else {})

        async with self._saving:
            await self._try_update(self._paths.closed_sessions_file, change)

    def load_layout(self) -> Data | None:
        return _read(self._paths.layout_file)

    async def update_layout(self, change: Callable[[Data], Data]) -> None:
        """`change` runs in a thread, on the layout as it is on disk."""
        async with self._saving:
            await asyncio.to_thread(_update, self._paths.layout_file, change)

    def load_reviews(self) -> Data:
        return _read(self._paths.reviews_file) or {}

    async def update_reviews(self, change: Callable[[Data], Data]) -> None:
        async with self._saving:
            await asyncio.to_thread(_update, self._paths.reviews_file, change)

    async def _try_update(self, path: Path, change: Callable[[Data], Data]) -> None:
        """Never raises: on a full disk the change merely holds for this run alone."""
        try:
            await asyncio.to_thread(_update, path, change)
        except ConfigError as error:
            log.warning("%s", error)
