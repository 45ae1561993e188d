"""Labels for tabs and panes, which fit a width by dropping what least tells them apart."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from vaulterm.base.width import text_width
from vaulterm.ui.render.strings import short_folder, shorten, shorten_middle
from vaulterm.workspace.pane.place import PanePlace

WORD = re.compile(r"[^\W_]+")
MAX_WORDS = 12  # a name with more is only cut to length
MAX_NAME_WIDTH = 28
MIN_PART_WIDTH = 5
SHARED_FORMS = 3  # the longest forms, which all rows take or none, so that the column reads evenly


class TabFacts(NamedTuple):
    """What a label is made from. None of it depends on the active tab, or labels would move."""

    name: str
    program: str
    state: str
    folder: str
    at_prompt: bool  # "bash · Idle", which says the least


class TabLabel(NamedTuple):
    name: str
    detail: str = ""
    state: str = ""

    @property
    def width(self) -> int:
        """The label's cells, with a space after each part and a dot between the last two."""
        dot = 2 if self.detail and self.state else 0
        return dot + sum(text_width(part) + 1 for part in self if part)


@lru_cache(16)
def short_names(names: frozenset[str]) -> dict[str, str]:
    """Each name without the leading and trailing words that others share, if still unique."""
    words = {name: list(WORD.finditer(name)) for name in names}
    sharing = Counter(word for found in words.values() for word in {each[0] for each in found})
    runs = {name: dict(_word_runs(name, found, sharing)) for name, found in words.items()}

    def shortest(name: str) -> str:
        for text in sorted(runs[name], key=len):
            distinctive = len(text) > 1 and any(map(str.isalpha, text))
            whole = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])")
            if distinctive and not any(whole.search(other) for other in names if other != name):
                return runs[name][text]
        return name

    return {name: shortest(name) for name in names}


def _word_runs(
    name: str, words: list[re.Match[str]], sharing: Counter[str]
) -> Iterator[tuple[str, str]]:
    """Each part of `name` that omits only shared words, without and with its ellipses."""
    unique = [n for n, word in enumerate(words) if sharing[word[0]] == 1]
    count = len(words) if len(words) <= MAX_WORDS else 0
    for first in range(min(count, unique[0] + 1 if unique else count)):
        for last in range(unique[-1] if unique else first, count):
            start = words[first].start() if first else 0
            end = words[last].end() if last < count - 1 else len(name)
            text = name[start:end]
            yield text, f"{'…' if first else ''}{text}{'…' if end < len(name) else ''}"


def _label_variants(tabs: Sequence[TabFacts]) -> Iterator[list[TabLabel]]:
    """Sets of labels for all tabs, from the longest to the shortest."""
    uses = Counter(tab.name for tab in tabs)
    short = short_names(frozenset(uses))
    folders = Counter((tab.name, tab.folder) for tab in tabs)

    def activity(tab: TabFacts) -> str:
        """The tab's program or, for a shell, its folder if that tells same-named tabs apart."""
        if not tab.at_prompt:
            return tab.program
        return tab.folder if folders[tab.name, tab.folder] < uses[tab.name] else ""

    def label(tab: TabFacts, name: str, *, state: bool) -> TabLabel:
        word = tab.state if not tab.at_prompt and (state or not tab.program) else ""
        return TabLabel(shorten_middle(name, MAX_NAME_WIDTH), shorten(activity(tab), 22), word)

    def minimal_label(at: int, width: int, distance: int) -> TabLabel:
        """A tab's name, with its activity if a tab up to `distance` away has the same name."""
        tab, near = tabs[at], tabs[max(0, at - distance) : at + distance + 1]
        same_named = [activity(each) for each in near if each.name == tab.name]
        is_ambiguous = len(same_named if len(uses) == 1 else set(same_named)) > 1
        detail = activity(tab) if is_ambiguous else ""
        name = "" if detail and len(uses) == 1 else short[tab.name]
        return TabLabel(shorten_middle(name, width), shorten(detail, width))

    yield [
        TabLabel(shorten_middle(tab.name, MAX_NAME_WIDTH), shorten(tab.program, 22), tab.state)
        for tab in tabs
    ]
    yield [label(tab, tab.name, state=True) for tab in tabs]
    yield [label(tab, short[tab.name], state=True) for tab in tabs]
    yield [label(tab, short[tab.name], state=False) for tab in tabs]
    for width, distance in ((MAX_NAME_WIDTH, len(tabs)), (12, len(tabs)), (12, 2)):
        yield [minimal_label(at, width, distance) for at in range(len(tabs))]


@lru_cache(16)
def fit_labels(tabs: tuple[TabFacts, ...], room: int) -> list[TabLabel]:
    """The longest set of labels that fits, else the shortest."""
    for variant in _label_variants(tabs):
        if sum(label.width for label in variant) <= room:
            break
    return variant


def place_labels(places: Sequence[PanePlace], width: int) -> list[str]:
    """A label such as "2 web · fix-login · …/shop/api" for each pane, at most `width` wide."""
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
            last = _distinct_part(folder, alike)
        yield [host, name, branch, last]
        yield [hosts[host], name, branch, last]
        rest = [name, branch, last if alike else ""]
        yield [hosts[host], *rest]
        parts = [hosts[host], *rest] if len(hosts) > 1 or not any(rest) else rest
        for longest in range(width, MIN_PART_WIDTH - 1, -1):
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


def _distinct_part(folder: str, others: set[str]) -> str:
    """The last part of a path that none of the other paths has."""
    taken = {step for other in others for step in other.split("/")}
    return next((step for step in reversed(folder.split("/")) if step not in taken), folder)
