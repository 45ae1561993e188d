"""What MCP clients may see and write to. Only the user's files and answers decide it."""

import asyncio
from time import monotonic

from vaulterm.api.http import Refusal
from vaulterm.base.text import clean
from vaulterm.config.models import Host, McpAccess
from vaulterm.workspace.hub import Hub

ANSWER_SECONDS = 45.0  # within the minute that MCP clients commonly allow a tool
REFUSAL_SECONDS = 300.0


class Access:
    """`None` for a host stands for this computer."""

    def __init__(self, hub: Hub) -> None:
        self._workspace = hub.workspace
        self._windows = hub.windows
        self._granted: set[str | None] = set()
        self._refused_at: dict[str | None, float] = {}
        self._asking: dict[str | None, asyncio.Task[None]] = {}

    def level(self, host: Host | None) -> McpAccess:
        hosts = self._workspace.stores.hosts
        if host is None or not host.saved:
            level = self._workspace.settings.local_mcp
        elif hosts.is_saved(host.name):
            level = hosts.mcp_access(host.name)
        else:  # Deleting a host must neither reveal its open panes nor leave them writable.
            level = "none" if host.allow_mcp == "none" else "read"
        return "write" if level == "read" and _key(host) in self._granted else level

    def shows_saved(self, name: str) -> bool:
        hosts = self._workspace.stores.hosts
        return hosts.is_saved(name) and hosts.mcp_access(name) != "none"

    async def require_write(self, host: Host | None, wish: str) -> None:
        key = _key(host)
        refused_lately = monotonic() - self._refused_at.get(key, -REFUSAL_SECONDS) < REFUSAL_SECONDS
        if self.level(host) == "read" and not refused_lately:
            if key not in self._asking:
                self._asking[key] = self._workspace.background.start(self._ask(host, wish))
            await asyncio.wait([self._asking[key]])  # the question outlives a client that leaves
        if self.level(host) != "write":
            saved = host and host.saved
            setting = (
                "allow_mcp: write in hosts.yaml" if saved else "local_mcp: write in settings.yaml"
            )
            raise Refusal(
                403,
                f"The user has not allowed MCP to write to {_label(host)}. "
                f"Only they can allow it: when Vaulterm asks, or with {setting}.",
            )

    async def _ask(self, host: Host | None, wish: str) -> None:
        key, label = _key(host), _label(host)
        title = f"Let MCP write to {label}?"
        text = (
            f"An MCP client wants to {wish}. Yes lets MCP clients type into the panes of "
            f"{label} and forward its ports, until Vaulterm quits."
        )
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                if await self._windows.ask(lambda w: w.confirm(title, text, unprompted=True)):
                    self._granted.add(key)
        except TimeoutError:
            self._workspace.tell(f"Nobody answered, so MCP may not write to {label}.")
        finally:
            del self._asking[key]
            self._refused_at[key] = monotonic()


def _key(host: Host | None) -> str | None:
    return host.name if host else None


def _label(host: Host | None) -> str:
    return clean(host.name) if host else "this computer"
