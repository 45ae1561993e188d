"""The fuzzy matching that filters a list."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
LONGEST_GAP = 7
LONGEST_SCATTERED = 8  # letters; the search for them backtracks


def fuzzy(query: str, items: Sequence[T], texts_of: Callable[[T], tuple[str, str]]) -> list[T]:
    """Items by their name and their other words. Early and whole matches come first.

    Failing any that hold each word as typed, those whose name has its letters close together.
    """
    words = query.casefold().split()
    costs = _costs(words, map(texts_of, items), {})
    if not costs:
        scattered = {
            word: re.compile(f".{{0,{LONGEST_GAP}}}?".join(map(re.escape, word)))
            for word in words
            if len(word) <= LONGEST_SCATTERED
        }
        costs = _costs(words, map(texts_of, items), scattered)
    return [items[index] for index in sorted(costs, key=costs.__getitem__)]


def _costs(
    words: list[str], texts: Iterable[tuple[str, str]], scattered: dict[str, re.Pattern[str]]
) -> dict[int, int]:
    """By place, for those that match. A tuple for each would set off the garbage collector."""
    costs = {}
    for index, (name, rest) in enumerate(texts):
        name, cost = name.casefold(), 0
        for word in words:
            if (at := name.find(word)) >= 0:
                end = at + len(word)
                starts_word = at == 0 or not name[at - 1].isalnum()
                ends_word = end == len(name) or name[end] == " "
                cost += 2 * at + (0 if starts_word else 200) + (not ends_word)
            elif word in rest.casefold():
                cost += 1000
            elif word in scattered and (match := scattered[word].search(name)):
                cost += 1_000_000 + match.end()
            else:
                break
        else:
            costs[index] = cost
    return costs
