"""Clicks and pastes that mean more than input for a pane: a link to open, a file to upload."""

import contextlib
from functools import partial

from vaulterm.terminal.emulator import Point
from vaulterm.ui.kit.text import Click
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.files import paste_or_drop
from vaulterm.workspace.commands.ports import follow_link
from vaulterm.workspace.files.attachments import keys_held
from vaulterm.workspace.files.drops import may_be_drop
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.ports.links import Link, link_at


def open_link_at(window: TerminalWindow, pane: Pane, point: Point) -> bool:
    """False if there is no link there."""
    if link := link_at(pane.emulator, point):
        _follow(window, pane, link)
    return link is not None


def link_actions(
    window: TerminalWindow, pane: Pane, point: Point | None
) -> list[tuple[str, Click]]:
    """For a menu that was opened on a link."""
    if not (link := point and link_at(pane.emulator, point)):
        return []
    return [
        ("Open This Link", partial(_follow, window, pane, link)),
        ("Copy Its Address", partial(window.copy, link.url)),
    ]


def _follow(window: TerminalWindow, pane: Pane, link: Link) -> None:
    window.start(follow_link(Context(window.hub, window, interactive=True), pane, link))


def take_drop(window: TerminalWindow, pane: Pane, data: bytes) -> bool:
    """True if the paste may name files of this computer. It then arrives a moment later."""
    if pane.host and not data:  # how some terminals paste an image
        window.run("pane.paste", pane.id)
        return True
    if not (pane.host and pane.connected and may_be_drop(data)):
        return False
    held = contextlib.ExitStack()
    write = held.enter_context(keys_held(pane))  # now, before the next key is handled

    async def paste() -> None:
        with held:
            write(await paste_or_drop(Context(window.hub, window, interactive=True), pane, data))

    window.scrollback.leave(pane)
    window.start(paste())
    return True
