"""The fuzzy matching that filters a list."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
LONGEST_GAP = 7
LONGEST_SCATTERED = 8  # letters; the search for them backtracks
SCATTERED_COST = 1_000_000


def fuzzy(query: str, items: Iterable[T], texts_of: Callable[[T], tuple[str, str]]) -> list[T]:
    """Items by their name and their other words. Early and whole matches come first.

    Failing any that hold each word as typed, those whose name has its letters close together.
    """
    words = query.casefold().split()
    texts = [(item, *texts_of(item)) for item in items]
    return _ranked(words, texts, scattered=False) or _ranked(words, texts, scattered=True)


def _ranked(words: list[str], texts: list[tuple[T, str, str]], *, scattered: bool) -> list[T]:
    patterns = {
        word: re.compile(f".{{0,{LONGEST_GAP}}}?".join(map(re.escape, word)))
        for word in words
        if scattered and len(word) <= LONGEST_SCATTERED
    }
    ranked: list[tuple[int, int, T]] = []
    for item, name, rest in texts:
        name, cost = name.casefold(), 0
        for word in words:
            if (at := name.find(word)) >= 0:
                starts_word = at == 0 or not name[at - 1].isalnum()
                ends_word = not name[at + len(word) : at + len(word) + 1].strip()
                cost += 2 * at + (0 if starts_word else 200) + (not ends_word)
            elif word in rest.casefold():
                cost += 1000
            elif word in patterns and (match := patterns[word].search(name)):
                cost += SCATTERED_COST + match.end()
            else:
                break
        else:
            ranked.append((cost, len(ranked), item))
    return [item for _, _, item in sorted(ranked)]
