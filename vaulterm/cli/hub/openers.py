"""The tabs that a launch opens."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from vaulterm.cli.hub.hello import Hello
from vaulterm.config.models import Host
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.pane.pane import Start
from vaulterm.workspace.windows.window import Window

Opener: TypeAlias = Callable[[Hub, Window], Awaitable[None]]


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
