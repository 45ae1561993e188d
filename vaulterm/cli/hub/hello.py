"""What a launch asks of the hub."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from vaulterm import __version__
from vaulterm.base.attach_protocol import PROTOCOL
from vaulterm.config.models import Host
from vaulterm.system.environment import Environment, asked_by
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.pane.pane import Start
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import Window

Opener: TypeAlias = Callable[[Hub, Window], Awaitable[None]]
OPENINGS = ("restore", "connect", "local", "demo", "start")


@dataclass(frozen=True)
class Hello:
    """A launch's first line: who it is, and what it wants opened."""

    build: str
    opening: str
    environment: Environment
    target: str | None = None
    command: str | None = None

    @classmethod
    def read(cls, said: dict[str, Any]) -> "Hello":
        if said.get("protocol") != PROTOCOL or said.get("opening") not in OPENINGS:
            raise CommandError(
                f"Vaulterm {__version__} is still running, and the version now installed cannot "
                "attach to it. Its work goes on, and `vaulterm panes` lists it. When that is "
                "done, `vaulterm stop` ends it, and the next launch is the new version."
            )
        environment = Environment(said["variables"], said["folder"])
        wanted = said.get("target"), said.get("command")
        return cls(said["build"], said["opening"], environment, *wanted)

    async def resolve_host(self, stores: Stores) -> Host | None:
        with asked_by(lambda: self.environment):
            return None if self.target is None else await stores.hosts.resolve(self.target)


def opener_for(hello: Hello, host: Host | None) -> Opener:
    async def open_tabs(hub: Hub, window: Window) -> None:
        if hello.opening in ("restore", "start"):
            if not hub.workspace.tabs:
                await hub.layout.restore()
        elif hello.command:
            window.open_tab(host, Start(remote_command=hello.command))
        elif not (host and await hub.layout.restore(kept_on=host.name)):
            window.open_tab(host)

    return open_tabs
