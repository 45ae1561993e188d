"""Opening and saving projects."""

import asyncio
import contextlib
import shlex
from collections.abc import Iterator
from copy import deepcopy
from itertools import pairwise
from typing import Annotated, Literal

from msgspec.structs import replace

from vaulterm.base.text import UNSAFE
from vaulterm.config import projects
from vaulterm.config.projects import ProjectNode
from vaulterm.features.projects.feature import ProjectsFeature
from vaulterm.features.reruns.feature import RerunsFeature
from vaulterm.features.reruns.lines import EnteredLine, changes_folder
from vaulterm.smart.programs.harmless_lines import is_harmless
from vaulterm.transport.probe.multiplexers import is_multiplexer
from vaulterm.workspace.commands.arguments import ArgumentPrompt
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.popups import line_from_argv
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.completion import complete_from
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout.splits import Axis, SplitNode
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import current_folder

command = CommandSection("Projects")
SETTLE_SECONDS = 3.0
_PATH_OPTIONS = ("-c", "-f")  # of tmux and screen
NONE_YET = "There are no projects yet. Save Project makes one of what is open."
FROM_PROCESS_LIST = "Variables or redirections may be missing: the process list gave this line."
MAY_HOLD_SECRET = "The file is plain text, so answer No if this holds a password or token."


def _names(ctx: Context) -> list[str]:
    return projects.project_names(ctx.stores.paths)


@command("project.open", "Open Project", navigates=True)
async def open_project(
    ctx: Context, name: Annotated[str, ArgumentPrompt("Project", _names, if_none=NONE_YET)]
) -> str:
    """Open the project's tabs and run their commands, or go to it if it is open. Gives a pane."""
    with ctx.window.holding_keys():
        pane, mistakes = await ctx.app[ProjectsFeature].open(ctx.window, name)
    if mistakes:
        raise CommandError("\n".join([*mistakes, "The rest of the project is open."]))
    return pane.id


@command("project.save", "Save Project", when=lambda window: window.focused)
async def save_project(
    ctx: Context,
    name: Annotated[
        str, ArgumentPrompt("Name", complete=lambda ctx: complete_from(lambda: _names(ctx)))
    ],
    commands: Literal["harmless", "all"] = "harmless",
) -> str | None:
    """Save the open tabs, with each pane's host, folder and command. Gives the file.

    Unless COMMANDS is `all`, one that could hold a secret is saved only if a person confirms it.
    Further lines say what the file lacks.
    """
    name = name.strip()
    path = projects.project_file(ctx.stores.paths, name)
    if name in _names(ctx) and not await ctx.confirm("Replace the project?", f"{path} exists."):
        return None
    open_before = list(ctx.workspace.panes())
    found = await asyncio.gather(*map(_settled_folder, open_before))
    folders = dict(zip(open_before, found, strict=True))
    panes = [pane for tab in ctx.workspace.tabs for pane in tab.tiled]
    if not 0 < len(panes) <= projects.MAX_PANES:
        raise CommandError(f"A project has 1 to {projects.MAX_PANES} panes; {len(panes)} are open.")
    running = {pane: ran for pane in panes if (ran := _command_of(ctx, pane))}
    nodes = {pane.id: _pane_node(pane, folders.get(pane), running.get(pane)) for pane in panes}
    # Copied, since the tabs may change while a question is open.
    trees = [
        (deepcopy(tab.root), None if tab.follows_branch else tab.name) for tab in ctx.workspace.tabs
    ]
    at_work = (pane for pane in panes if pane.busy or pane.status.state == "running")
    unknown = (pane for pane in at_work if pane not in running)
    remarks = [f"The command of pane {pane.id} was left out: it is not known." for pane in unknown]
    for pane, ran in running.items():
        if commands != "all" and not await _may_save(ctx, ran):
            nodes[pane.id] = _pane_node(pane, folders.get(pane), None)
            why = "" if ctx.interactive else ": it could hold a secret"
            remarks.append(f"The command of pane {pane.id} was left out{why}.")
        elif not (ran.whole or ctx.interactive):
            remarks.append(f"The command of pane {pane.id} may lack variables or redirections.")
    tabs = [replace(_tree_node(root, nodes), name=title) for root, title in trees]
    backup = await asyncio.to_thread(projects.write_project, ctx.stores.paths, name, tabs)
    ctx.app[ProjectsFeature].set_members(name, {pane: nodes[pane.id] for pane in panes})
    earlier = [f"The earlier one is {backup.name}."] if backup else []
    ctx.workspace.tell(" ".join([f"Saved the project as {path}.", *earlier, *remarks]))
    return "\n".join([str(path), *remarks])


async def _settled_folder(pane: Pane) -> str | None:
    """The pane's folder, once the program of a line that was just entered has been seen."""

    def is_seen() -> bool:
        return not pane.connected or pane.status.settled or bool(pane.busy and pane.status.pid)

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(SETTLE_SECONDS):
            await pane.wait_until(is_seen)
    return await current_folder(pane)


def _command_of(ctx: Context, pane: Pane) -> EnteredLine | None:
    """The line that the pane runs or has lost, else its agent, else the line that waits to run."""
    if ran := ctx.app[RerunsFeature].command_of(pane):
        return ran
    line = None if pane.connected else line_from_argv(pane.start.command)
    if (agent := pane.status.agent) and agent in ctx.stores.catalog.agents:
        line = shlex.join(ctx.stores.catalog.launch_command(agent))
    return EnteredLine(line, None) if line else None


async def _may_save(ctx: Context, ran: EnteredLine) -> bool:
    """A line that is not known to be harmless must be seen and confirmed, which no script can."""
    if not ctx.interactive:
        return is_harmless(ran.line)
    doubts = [] if is_harmless(ran.line) else [MAY_HOLD_SECRET]
    if not ran.whole:
        doubts.append(FROM_PROCESS_LIST)
    text = "\n\n".join([ran.line, *doubts])
    return not doubts or await ctx.window.confirm("Save this command?", text)


def _only_starts_tmux(pane: Pane, line: str) -> bool:
    """Whether the line shows the user's tmux or screen, and would do so from any folder."""
    processes = pane.report.foreground if pane.report and pane.report.tmux else ()
    if not (processes and is_multiplexer(processes[0])) or changes_folder(line):
        return False
    words = pairwise(processes[0].argv)
    paths = (word for before, word in words if "/" in word or before in _PATH_OPTIONS)
    return all(path.startswith("/") for path in paths)


def _pane_node(pane: Pane, folder: str | None, ran: EnteredLine | None) -> ProjectNode:
    if ran and ran.folder and not _only_starts_tmux(pane, ran.line):
        folder = ran.folder
    folder = folder or pane.cwd
    if folder and UNSAFE.search(folder):
        raise CommandError(f"The folder of pane {pane.id} has a control character in its name.")
    run = ran.line if ran else None
    return ProjectNode(host=projects.host_entry(pane.host), folder=folder, run=run)


def _tree_node(node: SplitNode, nodes: dict[str, ProjectNode]) -> ProjectNode:
    if isinstance(node, str):
        return nodes[node]
    row = [(_tree_node(each, nodes), round(size)) for each, size in _flatten(node, node.axis, 100)]
    even = len({size for _, size in row}) == 1
    panes = (child if even else replace(child, size=min(99, max(1, size))) for child, size in row)
    return ProjectNode(split=node.axis, panes=tuple(panes))


def _flatten(node: SplitNode, axis: Axis, size: float) -> Iterator[tuple[SplitNode, float]]:
    """The subtrees that stand side by side along the axis, each with its size."""
    if isinstance(node, str) or node.axis != axis:
        yield node, size
    else:
        yield from _flatten(node.first, axis, size * node.share)
        yield from _flatten(node.second, axis, size * (1 - node.share))
