"""Pop-ups: panes that float over a tab for as long as their program runs."""

from collections.abc import Mapping, Sequence

from vaulterm.transport.scripts import RUN_IN_USER_SHELL
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.windows.window import Window

command = CommandSection("Panes")
_BY_USERS_SHELL = ("sh", "-c", RUN_IN_USER_SHELL, "sh")


def shell_argv(
    run: str | Sequence[str], variables: Mapping[str, str] | None = None
) -> tuple[str, ...]:
    """The argv that runs a line in the account's shell, or a list as it is. Values stay text."""
    argv = (*_BY_USERS_SHELL, run) if run and isinstance(run, str) else tuple(run)
    if not (argv and variables):
        return argv
    assignments = [f"{name}={value}" for name, value in variables.items()]
    # sh runs the program, because env would take one with = in its name for a variable.
    return ("env", *assignments, "sh", "-c", 'exec "$@"', "sh", *argv)


def line_from_argv(argv: Sequence[str]) -> str | None:
    """Undo `shell_argv`. None for other argvs, or a line that uses Vaulterm's variables."""
    is_line = tuple(argv[-len(_BY_USERS_SHELL) - 1 : -1]) == _BY_USERS_SHELL
    return argv[-1] if is_line and "VAULTERM_" not in argv[-1] else None


def open_popup(
    window: Window,
    pane: Pane,
    run: str | Sequence[str] = (),
    *,
    folder: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> Pane:
    """Run a line, an argument list or else a shell on the pane's machine, by default in its folder.

    The pop-up closes when its program succeeds, and `pane_events.closed` is emitted.
    """
    start = PaneStart(folder or pane.cwd, shell_argv(run, variables))
    return window.open_popup(pane, pane.host, start)


@command("pane.popup", "Pop-up", key="P")
async def popup(ctx: Context, line: str = "", *, pane: Pane) -> str:
    """Run LINE, or a shell, over the tab, on the pane's host and in its folder. Gives its pane.

    Where the tab has a pop-up, the key hides it or brings it back.
    """
    window, tab = ctx.window, ctx.workspace.tab_of(pane)
    if line or not (tab.popups and ctx.interactive):
        return open_popup(window, pane, line.strip(), folder=await ctx.folder_of(pane)).id
    if pane in tab.popups:
        target = window.view_of(tab).focused
    else:
        target = window.popup_of(tab) or tab.popups[-1]
    window.go_to(target)
    return target.id
