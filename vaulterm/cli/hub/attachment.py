"""One launch's time with the hub, from its hello until it has its terminal back."""

import asyncio

from vaulterm import __version__
from vaulterm.base.attach_protocol import installed_build
from vaulterm.cli.hub.hello import Hello
from vaulterm.cli.hub.launch_link import LaunchLink
from vaulterm.cli.hub.openers import Opener, opener_for
from vaulterm.ui.screen import Screen
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.hub import Hub
from vaulterm.workspace.notice import Notice

BUILD = installed_build()
TOUR_FLAG = "tour offered"
STILL_RUNNING = "Vaulterm goes on running. `vaulterm` brings it back, and `vaulterm stop` ends it."


async def start_unattended(hub: Hub, hello: Hello) -> None:
    if not hub.outlives_windows:
        raise CommandError(
            f"{hub.stores.paths.settings_file} says `background: false`, so Vaulterm does not "
            "run without a window."
        )
    with hub.windows.acting_for(hub.windows.latest):
        await opener_for(hello, None)(hub, hub.windows.latest)


def comes_from_a_pane(hub: Hub, hello: Hello) -> bool:
    marker = hello.environment.variables.get("LC_VAULTERM_PANE")
    return any(pane.marker == marker for pane in hub.workspace.panes())


async def open_from_a_pane(hub: Hub, hello: Hello, open_tabs: Opener) -> str:
    """A window inside one of its own panes would show itself without end."""
    if hello.opening == "restore":
        raise CommandError(
            "This shell is in a pane of Vaulterm already. If it is not, as in a terminal that "
            "was started from one, run `env -u LC_VAULTERM_PANE vaulterm`."
        )
    with hub.windows.acting_for(hub.windows.latest):
        await open_tabs(hub, hub.windows.latest)
    return "Opened in a new tab, since this shell is in a pane of Vaulterm already."


async def show_window(
    registry: Registry, link: LaunchLink, hello: Hello, open_tabs: Opener
) -> None:
    """Returns once the window has gone, and the hub has decided whether it stays."""
    if link.terminal is None:
        raise CommandError("The launch did not pass its terminal on to the hub.")
    hub, lost = registry.hub, asyncio.Event()
    screen = Screen(registry, hello.environment, link.terminal, lost.set)
    window = screen.window
    deciding = None
    with hub.windows.acting_for(window):
        waits = [
            asyncio.ensure_future(each)
            for each in (_follow_launch(link, screen), lost.wait(), window.gone.wait())
        ]
        try:
            async with screen.holding_terminal():
                try:
                    link.send("attached")
                    hub.windows.add(window)
                    await open_tabs(hub, window)
                    _greet(window, hello)
                    screen.show()
                    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    deciding = hub.lose(window)
        finally:
            for each in waits:
                each.cancel()
            await asyncio.gather(*waits, return_exceptions=True)
            link.close_terminal()
            if deciding:
                await asyncio.wait([deciding])


async def _follow_launch(link: LaunchLink, screen: Screen) -> None:
    while (said := await link.receive()) and said.get("kind") != "hangup":
        if said.get("kind") == "resize":
            screen.outer.resized()


def _greet(window: TerminalWindow, hello: Hello) -> None:
    state = window.hub.stores.state
    if not state.seen(TOUR_FLAG):
        window.offering_tour = True
        window.start(state.mark_seen(TOUR_FLAG))
    if hello.build != BUILD:
        installed = hello.build.partition(" ")[0]
        change = "was installed again" if installed == __version__ else f"{installed} is installed"
        text = f"Vaulterm {change}, and the earlier {__version__} still runs your panes."
        window.announce(Notice(f"{text} A restart will upgrade: quit when it suits you."))
