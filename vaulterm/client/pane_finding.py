"""Which pane a hook belongs to, when no marker says. A tie marks nothing."""

import os
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import NamedTuple


class Candidate(NamedTuple):
    """A pane on this computer."""

    instance: str
    id: str
    tty: str | None
    cwd: str | None
    tab_name: str | None


def find_pane(panes: Sequence[Candidate], tty: str | None, folder: str | None) -> Candidate | None:
    found = [pane for pane in panes if tty and pane.tty and _device(pane.tty) == _device(tty)]
    if not found and folder:
        found = _by_folder(panes, _real(folder))
    return found[0] if len(found) == 1 else None


def _by_folder(panes: Sequence[Candidate], folder: PurePath) -> list[Candidate]:
    def where(test: Callable[[Candidate], object]) -> list[Candidate]:
        return [pane for pane in panes if test(pane)]

    folders = {pane: _real(pane.cwd) for pane in panes if pane.cwd}
    nearest = next((each for each in folder.parents if each in folders.values()), None)
    return (
        where(lambda pane: folders.get(pane) == folder)
        or where(lambda pane: pane.tab_name and _names(pane.tab_name, folder))
        or where(lambda pane: nearest and folders.get(pane) == nearest)
    )


def _names(tab_name: str, folder: PurePath) -> bool:
    """By its whole path, or by the end of it: `~/code/shop`, `code/shop` or `shop`."""
    named = PurePath(os.path.expanduser(tab_name))
    if named.is_absolute():
        return _real(str(named)) == folder
    return bool(named.parts) and folder.parts[-len(named.parts) :] == named.parts


def _real(folder: str) -> PurePath:
    return PurePath(os.path.realpath(folder))


def _device(tty: str) -> str:
    return tty.removeprefix("/dev/")
