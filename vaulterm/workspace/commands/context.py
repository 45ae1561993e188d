"""Who runs a command, and what they may see and do."""

import asyncio
import contextlib
from dataclasses import dataclass
from time import monotonic
from typing import Literal, NamedTuple

from vaulterm.base.text import clean
from vaulterm.config.models import Host, McpAccess
from vaulterm.workspace.app import App
from vaulterm.workspace.errors import Forbidden, NotFound, no_such_pane
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import current_folder
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import HOLD_KEYS_SECONDS, Window
from vaulterm.workspace.workspace import Workspace

ANSWER_SECONDS = 45.0  # within the minute that MCP clients commonly allow a tool
REFUSAL_SECONDS = 300.0


class Caller(NamedTuple):
    """Who asks for a command."""

    kind: Literal["person", "script", "mcp"]
    folder: str | None = None  # a client's working folder; a person's is that of their window
    remarks: list[str] | None = None  # collects those that go back to a script with its result


PERSON = Caller("person")
SCRIPT = Caller("script")


@dataclass(frozen=True)
class Context:
    """A command's view of the app: its caller, their focus, and what their rights allow."""

    app: App
    window: Window  # holds the caller's focus; scripts and MCP share one that is never shown
    caller: Caller

    @property
    def workspace(self) -> Workspace:
        return self.app.workspace

    @property
    def stores(self) -> Stores:
        return self.app.stores

    @property
    def interactive(self) -> bool:
        """Whether the caller is a person, who can be asked questions."""
        return self.caller.kind == "person"

    @property
    def from_mcp(self) -> bool:
        return self.caller.kind == "mcp"

    async def confirm(self, title: str, text: str) -> bool:
        """Ask a person to confirm. For any other caller the answer is yes."""
        return not self.interactive or await self.window.confirm(title, text)

    def remark(self, text: str) -> None:
        """Tell the user something beside the result, and also a script that asked."""
        self.workspace.tell(text)
        if self.caller.remarks is not None:
            self.caller.remarks.append(text)

    async def folder_of(self, pane: Pane) -> str | None:
        """`current_folder`, with the keys typed meanwhile kept for what the command opens.

        It settles for the last known folder before the window would let those keys go.
        """
        with self.window.holding_keys(), contextlib.suppress(TimeoutError):
            async with asyncio.timeout(HOLD_KEYS_SECONDS - 0.2):
                return await current_folder(pane)
        return pane.cwd

    def sees_pane(self, pane: Pane) -> bool:
        return not self.from_mcp or self.app[McpPermissions].level(pane.host) != "none"

    def sees_host(self, name: str) -> bool:
        return not self.from_mcp or self.app[McpPermissions].shows_saved(name)

    def panes(self) -> list[Pane]:
        """The panes that the caller may see."""
        return [pane for pane in self.workspace.panes() if self.sees_pane(pane)]

    def find_pane(self, name: str) -> Pane:
        """The pane with this id. A hidden pane gets the same error as one that does not exist."""
        with contextlib.suppress(NotFound):
            if self.sees_pane(pane := self.workspace.find_pane(name)):
                return pane
        raise no_such_pane(name)

    async def require_write(self, host: Host | None, purpose: str) -> None:
        """Raise Forbidden unless the caller may write to the host. The user may be asked."""
        if self.from_mcp:
            await self.app[McpPermissions].require_write(host, purpose)


class McpPermissions:
    """The access that MCP has to each host. Only the user's files and answers decide it.

    `None` for a host stands for this computer.
    """

    def __init__(self, app: App) -> None:
        self._workspace = app.workspace
        self._windows = app.windows
        self._granted: set[str | None] = set()
        self._refused_at: dict[str | None, float] = {}
        self._asking: dict[str | None, asyncio.Task[None]] = {}

    def level(self, host: Host | None) -> McpAccess:
        hosts = self._workspace.stores.hosts
        if host and host.container and not host.saved:
            # As `root@api`, it has the rights of the saved container, and else those of its host.
            saved = host.name.partition("@")[2] if "://" not in host.name else None
            level = hosts.mcp_access(saved) if saved else self.level(host.via)
        elif host is None or not host.saved:
            level = self._workspace.settings.local_mcp
        elif hosts.is_saved(host.name):
            level = hosts.mcp_access(host.name)
        else:  # Deleting a host must neither reveal its open panes nor leave them writable.
            level = "none" if host.allow_mcp == "none" else "read"
        return "write" if level == "read" and _host_name(host) in self._granted else level

    def shows_saved(self, name: str) -> bool:
        hosts = self._workspace.stores.hosts
        return hosts.is_saved(name) and hosts.mcp_access(name) != "none"

    async def require_write(self, host: Host | None, purpose: str) -> None:
        """Ask the user if the host is read-only. `purpose` completes "An MCP client wants to"."""
        key = _host_name(host)
        refused_lately = monotonic() - self._refused_at.get(key, -REFUSAL_SECONDS) < REFUSAL_SECONDS
        if self.level(host) == "read" and not refused_lately:
            if key not in self._asking:
                self._asking[key] = self._workspace.background.start(self._ask(host, purpose))
            await asyncio.wait([self._asking[key]])  # the question outlives a client that leaves
        if self.level(host) != "write":
            saved = host and host.saved
            setting = (
                "allow_mcp: write in hosts.yaml" if saved else "local_mcp: write in settings.yaml"
            )
            raise Forbidden(
                f"The user has not allowed MCP to write to {_host_label(host)}. "
                f"Only they can allow it: when Vaulterm asks, or with {setting}.",
            )

    async def _ask(self, host: Host | None, purpose: str) -> None:
        key, label = _host_name(host), _host_label(host)
        title = f"Let MCP write to {label}?"
        text = (
            f"An MCP client wants to {purpose}. Yes lets MCP clients type into the panes of "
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


def _host_name(host: Host | None) -> str | None:
    return host.name if host else None


def _host_label(host: Host | None) -> str:
    return clean(host.name) if host else "this computer"
