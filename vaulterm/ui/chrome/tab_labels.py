"""What each tab says in the room that there is. What tells it from the others goes last."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from vaulterm.terminal.rows.cells import text_width
from vaulterm.ui.kit.text import elide, shorten

WORD = re.compile(r"[^\W_]+")
MOST_WORDS = 12  # a name with more is only cut to length
LONGEST = 28


class Facts(NamedTuple):
    """Nothing here may depend on which tab is active, or labels would move on a switch."""

    name: str
    program: str
    state: str
    folder: str
    at_prompt: bool  # "bash · Idle", which says the least


class Label(NamedTuple):
    name: str
    detail: str = ""
    state: str = ""

    @property
    def width(self) -> int:
        """With a space after each part, and a dot between the last two."""
        dot = 2 * bool(self.detail and self.state)
        return dot + sum(text_width(part) + 1 for part in self if part)


@lru_cache(16)
def short_names(names: frozenset[str]) -> dict[str, str]:
    """Each without the words at its ends that others have too, as long as it stays unlike them."""
    words = {name: list(WORD.finditer(name)) for name in names}
    sharing = Counter(word for found in words.values() for word in {each[0] for each in found})
    stretches = {name: dict(_stretches(name, found, sharing)) for name, found in words.items()}

    def shortest(name: str) -> str:
        for text in sorted(stretches[name], key=len):
            telling = len(text) > 1 and any(map(str.isalpha, text))
            whole = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])")
            if telling and not any(whole.search(other) for other in names if other != name):
                return stretches[name][text]
        return name

    return {name: shortest(name) for name in names}


def _stretches(
    name: str, words: list[re.Match[str]], sharing: Counter[str]
) -> Iterator[tuple[str, str]]:
    """Runs of words that leave out only shared ones: each as it is, and as it would be shown."""
    own = [n for n, word in enumerate(words) if sharing[word[0]] == 1]
    count = len(words) if len(words) <= MOST_WORDS else 0
    for first in range(min(count, own[0] + 1 if own else count)):
        for last in range(own[-1] if own else first, count):
            start = words[first].start() if first else 0
            end = words[last].end() if last < count - 1 else len(name)
            text = name[start:end]
            yield text, f"{'…' * bool(first)}{text}{'…' * (end < len(name))}"


def wordings(tabs: Sequence[Facts]) -> Iterator[list[Label]]:
    """A label for every tab, from the roomiest wording to the most cramped."""
    uses = Counter(tab.name for tab in tabs)
    short = short_names(frozenset(uses))
    folders = Counter((tab.name, tab.folder) for tab in tabs)

    def doing(tab: Facts) -> str:
        """A shell's name tells nothing, but its folder may, among tabs of one name."""
        apart = folders[tab.name, tab.folder] < uses[tab.name]
        return tab.folder * apart if tab.at_prompt else tab.program

    def label(tab: Facts, name: str, *, state: bool) -> Label:
        said = tab.state * (not tab.at_prompt and (state or not tab.program))
        return Label(elide(name, LONGEST), shorten(doing(tab), 22), said)

    def least(at: int, width: int, reach: int) -> Label:
        """Its name, and what it is doing only if a tab within reach has that name too."""
        tab, near = tabs[at], tabs[max(0, at - reach) : at + reach + 1]
        detail = doing(tab) * (sum(each.name == tab.name for each in near) > 1)
        name = "" if detail and len(uses) == 1 else short[tab.name]
        return Label(elide(name, width), shorten(detail, width))

    yield [Label(elide(tab.name, LONGEST), shorten(tab.program, 22), tab.state) for tab in tabs]
    yield [label(tab, tab.name, state=True) for tab in tabs]
    yield [label(tab, short[tab.name], state=True) for tab in tabs]
    yield [label(tab, short[tab.name], state=False) for tab in tabs]
    for width, reach in ((LONGEST, len(tabs)), (12, len(tabs)), (12, 2)):
        yield [least(at, width, reach) for at in range(len(tabs))]


@lru_cache(16)
def labels(tabs: tuple[Facts, ...], room: int) -> list[Label]:
    """The roomiest wording that fits, else the most cramped."""
    for wording in wordings(tabs):
        if sum(label.width for label in wording) <= room:
            break
    return wording
