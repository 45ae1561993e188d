"""Panes' places as a column of a list, which gives up first what tells the rows apart least."""

import posixpath
from collections.abc import Iterator, Sequence

from vaulterm.terminal.rows.cells import text_width
from vaulterm.ui.chrome.tab_strip import short_names
from vaulterm.ui.render.strings import short_folder, shorten, shorten_middle
from vaulterm.workspace.pane.place import PanePlace

SHORTEST_PART = 5
SHARED_FORMS = 3  # the longest ones, which all rows take or none, so that the column reads evenly


def place_labels(places: Sequence[PanePlace], width: int) -> list[str]:
    """Each as in "2 web · fix-login · …/shop/api", in at most that width."""
    hosts = short_names(frozenset(place.host for place in places))
    indent = max((len(place.number) for place in places), default=0)
    folders: dict[tuple[str, ...], set[str]] = {}
    for place in places:
        folders.setdefault((place.host, place.name, place.branch), set()).add(place.folder)

    def forms(place: PanePlace) -> Iterator[list[str]]:
        _, host, name, branch, folder = place
        yield [host, name, branch, short_folder(folder)]
        last, alike = posixpath.basename(folder), folders[host, name, branch] - {folder}
        if last in map(posixpath.basename, alike):
            last = _own_step(folder, alike)
        yield [host, name, branch, last]
        yield [hosts[host], name, branch, last]
        rest = [name, branch, last * bool(alike)]
        yield [hosts[host], *rest]
        parts = [hosts[host] * (len(hosts) > 1 or not any(rest)), *rest]
        for longest in range(width, SHORTEST_PART - 1, -1):
            yield [shorten_middle(part, longest) for part in parts]

    def texts(place: PanePlace) -> Iterator[str]:
        for parts in forms(place):
            yield f"{place.number:>{indent}} {' · '.join(filter(None, parts))}"

    def fits(text: str) -> bool:
        return text_width(text) <= width

    rows = list(map(texts, places))
    for _ in range(SHARED_FORMS):
        if all(map(fits, labels := [next(row) for row in rows])):
            break
    for at, row in enumerate(rows):
        while not fits(labels[at]):
            labels[at] = next(row, None) or shorten(labels[at], width)
    return labels


def _own_step(folder: str, others: set[str]) -> str:
    """The last step of a path that none of the others has."""
    taken = {step for other in others for step in other.split("/")}
    return next((step for step in reversed(folder.split("/")) if step not in taken), folder)
