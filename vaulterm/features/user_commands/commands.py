"""Makes the command `user.NAME` of each entry under `commands` in settings.yaml."""

import shlex
from collections.abc import Mapping

from vaulterm.base.text import clean
from vaulterm.config.user_commands import USER_COMMAND_PREFIX, UserCommand
from vaulterm.features.user_commands.feature import UserCommandsFeature
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.popups import shell_argv
from vaulterm.workspace.commands.registry import Command, CommandSection, Registry
from vaulterm.workspace.pane.pane import Pane, PaneStart


def _declare_all(entries: Mapping[str, UserCommand]) -> list[Command]:
    section = CommandSection(command.title)
    for name, entry in entries.items():
        _declare_command(section, name, entry)
    return section.declared


command = CommandSection("Your commands", from_settings=_declare_all)


def _declare_command(section: CommandSection, name: str, entry: UserCommand) -> None:
    title = entry.title or name

    async def do(ctx: Context) -> object:
        asker = ctx.window if ctx.interactive else ctx.caller
        return await ctx.app[Registry].run(entry.do[0], entry.do[1:], asker)

    async def run(ctx: Context, pane: Pane) -> str | None:
        return await _run_entry(ctx, title, entry, pane)

    words = entry.do or entry.run
    description = clean(words if isinstance(words, str) else shlex.join(words))
    section(f"{USER_COMMAND_PREFIX}{name}", title, description=description)(do if entry.do else run)


async def _run_entry(ctx: Context, title: str, entry: UserCommand, pane: Pane) -> str | None:
    """Run the entry's line. Returns its pane, or None if it runs in the background."""
    folder = await ctx.folder_of(pane)
    window, tab = ctx.window, ctx.workspace.tab_of(pane)
    variables = {
        "VAULTERM_PANE": pane.id,
        "VAULTERM_HOST": pane.host.name if pane.host else "local",
        "VAULTERM_CWD": folder or "",
        "VAULTERM_PROGRAM": pane.status.program or "",
    }
    host, machine = pane.host, pane.machine
    if entry.local and not machine.is_local:
        host, machine, folder = None, ctx.workspace.machines.local, "~"
    if entry.place == "background":
        background = ctx.app[UserCommandsFeature]
        background.run_in_background(title, machine, shell_argv(entry.run), folder, variables)
        return None
    start = PaneStart(folder, shell_argv(entry.run, variables))
    if entry.place == "tab":
        return window.open_tab(host, start).focused.id
    if entry.place == "split":
        return window.split(pane, "right", host, start).id
    argv = shell_argv(entry.run)
    for popup in tab.popups if ctx.interactive else ():  # the key hides it or brings it back
        is_same = popup.start.command[-len(argv) :] == argv and popup.host == host
        if is_same and not popup.ended and (popup is pane or popup.start.cwd == folder):
            window.go_to(window.view_of(tab).focused if popup is pane else popup)
            return popup.id
    return window.open_popup(pane, host, start).id
