"""What the app remembers between runs: the layout, and which one-time offers were made."""

import asyncio
import json
import logging
import time
from pathlib import Path
from typing import Any

from vaulterm.config.files import read_file, update_file
from vaulterm.config.models import ConfigError
from vaulterm.config.paths import Paths

log = logging.getLogger(__name__)

STATE_VERSION = 1


def _unpack(content: bytes | None) -> dict[str, Any] | None:
    try:
        match json.loads(content or b""):
            case {"version": version, "data": dict(data)} if version == STATE_VERSION:
                return data
    except (ValueError, RecursionError):
        pass
    return None


def _pack(data: dict[str, Any]) -> bytes:
    return json.dumps({"version": STATE_VERSION, "data": data}, indent=1).encode()


def _set_aside(path: Path) -> None:
    kept = path.with_name(f"{path.name}.unreadable-{time.time_ns()}")
    path.rename(kept)
    log.warning("%s is damaged or from a newer version; kept as %s", path, kept.name)


def _read(path: Path) -> dict[str, Any] | None:
    try:
        content = read_file(path)
        data = _unpack(content)
        if data is None and content is not None:
            _set_aside(path)
    except (ConfigError, OSError) as error:
        log.warning("%s", error)
        return None
    return data


class StateStore:
    """Reads and writes the state files. One that it cannot read is set aside, never replaced."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._seen: set[str] = set()
        self._saving = asyncio.Lock()  # so that an older layout never lands after a newer one

    def load(self) -> None:
        self._seen.update(_read(self._paths.seen_file) or ())

    def seen(self, flag: str) -> bool:
        return flag in self._seen

    async def mark_seen(self, flag: str) -> None:
        """Never raises: on a full disk the offer is merely made again in the next run."""
        self._seen.add(flag)

        def add(old: bytes | None) -> bytes:
            return _pack({**(_unpack(old) or {}), flag: True})

        try:
            await asyncio.to_thread(update_file, self._paths.seen_file, add)
        except ConfigError as error:
            log.warning("%s", error)

    def load_layout(self) -> dict[str, Any] | None:
        return _read(self._paths.layout_file)

    async def save_layout(self, layout: dict[str, Any]) -> None:
        content = _pack(layout)

        def save() -> None:
            self.load_layout()  # sets aside what this version cannot read
            update_file(self._paths.layout_file, lambda _old: content)

        async with self._saving:
            await asyncio.to_thread(save)
