"""Opening a printed path: text in the user's editor, and pictures and Markdown in the viewer."""

import asyncio
from collections.abc import Sequence

from vaulterm.base.text import escaped
from vaulterm.features.paths.feature import PathsFeature
from vaulterm.features.paths.files import FoundPath, find_all, viewable_as
from vaulterm.features.paths.printed import (
    MAX_PATH,
    FileLocation,
    PathCandidate,
    newest_candidates,
    typed_candidates,
)
from vaulterm.transport.scripts import script_argv
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.popups import open_popup
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.errors import CommandError, NotFound
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import (
    ProgramLocation,
    last_known_location,
    locate_program,
)
from vaulterm.workspace.windows.window import Window

command = CommandSection("Files")
MAX_LISTED = 200
MAX_LABEL = 56  # the list would cut off the end of a longer one, which matters most


class NoSuchPath(NotFound):
    """Nothing that the text could mean is within reach."""


@command("path.open", "Open Printed Path", key="F")
async def open_path(ctx: Context, path: str | None = None, *, pane: Pane) -> str | None:
    """List the files that the pane has printed and open one, or open PATH[:LINE[:COLUMN]]."""
    if path is None:
        with ctx.window.holding_keys():
            candidates = await asyncio.to_thread(list, newest_candidates(pane.emulator))
            listed = await _find_existing(ctx, pane, candidates, only_first=False)
        files = _by_label([each for each in listed if each.kind != "folder"])
        if not files:
            raise CommandError(f"This pane shows no path of a file on {pane.machine.name}.")
        if (chosen := await ctx.window.choose("Paths, newest first", list(files))) is None:
            return None
        candidates = [PathCandidate(files[chosen].location)]  # look again: the file may have gone
    else:
        candidates = typed_candidates(path)
    return await open_first(ctx, pane, candidates)


async def open_first(ctx: Context, pane: Pane, candidates: Sequence[PathCandidate]) -> str:
    """Open the first candidate that exists, and return its full path. Raises NoSuchPath."""
    before = ctx.window.focus_moves, ctx.workspace.typed_at
    with ctx.window.holding_keys():
        found = await _find_existing(ctx, pane, candidates, only_first=True)
    if not found:
        name = escaped(candidates[-1].location.path)
        raise NoSuchPath(f"There is no file {name} on {pane.machine.name}.")
    _, location, kind = found[0]
    if pane.closed:
        raise CommandError("The pane was closed meanwhile.")
    if ctx.interactive and before != (ctx.window.focus_moves, ctx.workspace.typed_at):
        # An editor that came up now would take keys that are meant for something else.
        raise CommandError(f"{escaped(location.path)} was not opened, because you had moved on.")
    if kind == "folder":
        open_popup(ctx.window, pane, folder=location.path)
    elif viewable_as(location.path):
        ctx.window.view_file(pane, location.path, location.line)
    elif kind == "binary":
        raise CommandError(f"{escaped(location.path)} is not text, a picture or Markdown.")
    else:
        open_in_editor(ctx.window, pane, location)
    return location.path


def open_in_editor(
    window: Window, pane: Pane, location: FileLocation, folder: str | None = None
) -> Pane:
    """Edit in a pop-up on the pane's machine. The path begins with `/`, or `./` for `folder`."""
    path, line, column = location
    argv = script_argv("edit.sh", path, str(line), str(column or 1))
    return open_popup(window, pane, argv, folder=folder)


async def _find_existing(
    ctx: Context, pane: Pane, candidates: Sequence[PathCandidate], *, only_first: bool
) -> list[FoundPath]:
    if pane.closed or not candidates:
        return []
    pane.display.compact_later()
    history = ctx.app[PathsFeature].histories.get(pane)
    earlier = history.earlier_folders() if history else []  # now, since the rows may move

    async def search(location: ProgramLocation) -> list[FoundPath]:
        usable = [each for each in candidates if location.can_resolve(each.location.path)]
        if not usable:
            return []
        return await find_all(pane.machine, usable, location.folder, earlier, only_first=only_first)

    # The status is nearly always right, so search by it during the round trips that check it.
    assumed = last_known_location(pane)
    if pane.connected:
        found, confirmed = await asyncio.gather(search(assumed), locate_program(pane))
    else:
        found, confirmed = await search(assumed), assumed
    if (confirmed.folder, confirmed.obstacle) != (assumed.folder, assumed.obstacle):
        found = await search(confirmed)
    if not found and not all(confirmed.can_resolve(each.location.path) for each in candidates):
        raise NoSuchPath(confirmed.explanation)
    return found


def _by_label(files: Sequence[FoundPath]) -> dict[str, FoundPath]:
    """Label each place once, as it was printed, unless that would not tell two files apart."""
    labelled: dict[str, FoundPath] = {}
    for file in files:
        for location in (file.candidate.location, file.location):
            label = escaped(str(location), 2 * MAX_PATH)
            label = label if len(label) <= MAX_LABEL else f"…{label[1 - MAX_LABEL :]}"
            if labelled.setdefault(label, file).location == file.location:
                break
    return dict(list(labelled.items())[:MAX_LISTED])
