"""Opening several hosts at once, as tabs or as the panes of one tab."""

import asyncio
import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

from vaulterm.config.models import Host
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout import splits
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.windows.window import Window

HostLayout: TypeAlias = Literal["tabs", "split"]
READABLE_COLUMNS = 39
RESOLVED_AT_ONCE = 8


async def open_hosts(window: Window, names: Sequence[str], layout: HostLayout) -> list[Pane]:
    """Open all the hosts or none, and go to the first."""
    slots = asyncio.Semaphore(RESOLVED_AT_ONCE)

    async def resolve(name: str) -> Host:
        async with slots:
            return await window.workspace.stores.hosts.resolve(name)

    hosts = await asyncio.gather(*map(resolve, names))
    window.workspace.require_room(len(hosts))
    if layout == "split":
        return _open_split(window, hosts)
    panes = [window.open_tab(host, show=False).focused for host in hosts]
    window.go_to(panes[0])
    return panes


def grid_columns(count: int, area: Rect) -> int:
    """The columns of a roughly square grid, with panes wide enough to read if rows allow."""
    wanted = min(math.ceil(math.sqrt(count)), area.width // READABLE_COLUMNS)
    columns = max(wanted, math.ceil(count / max(1, area.height // splits.MIN_ROWS)))
    if columns * (splits.MIN_COLUMNS + 1) - 1 > area.width:
        raise CommandError(f"There is no room for {count} panes here. Open them as tabs.")
    return columns


def _open_split(window: Window, hosts: Sequence[Host]) -> list[Pane]:
    columns = grid_columns(len(hosts), window.area)
    panes = [window.create_pane(host, PaneStart()) for host in hosts]
    tab = window.workspace.create_tab(panes[0])
    for index in range(columns, len(panes), columns):
        tab.add(panes[index], panes[index - columns], "down")
    for index, pane in enumerate(panes):
        if index % columns:
            tab.add(pane, panes[index - 1], "right")
    splits.even_out(tab.root)
    tab.focused = panes[0]
    window.add_tab(tab)
    return panes
