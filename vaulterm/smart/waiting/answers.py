"""The answers that a prompt spells out, in any language."""

import re
from collections.abc import Sequence

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.smart.programs.rules import PromptRule, matches
from vaulterm.smart.status import Choice

MAX_CHOICES = 60

_ANSWER = r"\[?[\w?/]{1,12}\]?"
_END = r"(?: ?[\[(][\w= ]{1,16}[\])])?[ ?:：>›]*$"  # perhaps with a default
_BRACKETED = regex(rf"[\[(]({_ANSWER}(?:(?: ?[/,|] ?| or ){_ANSWER}){{1,15}})[\])]{_END}")
_BARE = regex(rf"(?i)(?:^|\s)(y(?:es)?/no?|\w(?:/\w){{1,9}}(?=>)){_END}")
_SEPARATOR = regex(r" ?(?:,|\||(?<!,)/) ?| or ")
_INITIAL = regex(r"[\[(](\w)[\])](\w[\w -]*?)(?=,| ?/| or | *[\[(]|[ ?:>]*$)")
_NUMBERED = regex(r"[\s*+]*[\[(]?([0-9]{1,2})(?:[\]).:] *| {2,})(\S.*)")
_NAMED_DEFAULT = regex(r"(?i)[\[(](?:default[=: ]+)?(\w+)[\])][ ?:：>›]*$")
_SLASHED = regex(r"\w+(?: ?/ ?\w+)+")
_LABELS = {"y": "Yes", "yes": "Yes", "n": "No", "no": "No"}


def inline_choices(line: str, rules: Sequence[PromptRule]) -> tuple[Choice, ...]:
    """The choices of `[Y/n]`, `(yes/no/[fingerprint])`, `[y,n,q,a]` or `[y]es, [n]o, [A]ll`."""
    initials = _INITIAL.findall(line)
    if len(initials) >= 2:
        return tuple(Choice(clean(key + rest), key.encode()) for key, rest in initials)
    if match := _BRACKETED.search(line) or _BARE.search(line):
        words = _SEPARATOR.split(match[1])
        # A long word in brackets stands for what the user would type.
        words = [word.strip("[]") for word in words if not re.fullmatch(r"\[\w{4,}\]", word)]
    else:
        words = ["y", "n"] if any(matches(rule.yes_no, line) for rule in rules) else []
    # `(3/10)` counts, and `[src/main]` is a path.
    lowered = {word.lower() for word in words}
    short = all(len(word) <= 3 for word in words) or {"yes", "no"} <= lowered
    if any(word[:1].isdigit() for word in words) or not (short or "?" in line):
        return ()
    capital_is_default = len(lowered) == len(words)
    keys = [word.lower() if capital_is_default and word in "YN" else word for word in words]
    return tuple(Choice(_LABELS.get(key, key), key.encode()) for key in keys if key)


def default_choice(line: str, choices: Sequence[Choice]) -> int:
    """The choice that Enter picks: the one under the pointer, the one in `line`, or No."""
    if any(choice.ticked is not None for choice in choices):
        return 0
    words = re.findall(r"\w+", "".join(_SLASHED.findall(line)[-1:]))
    keys = [choice.keys.decode(errors="replace").removesuffix("\r").lower() for choice in choices]
    offered = {word.lower() for word in words} <= set(keys)  # not a path
    capitals = [word for word in words if offered and word[0].isupper()]
    named = _NAMED_DEFAULT.findall(line) + (capitals if len(capitals) == 1 else [])
    wanted = ("", *map(str.lower, named), "n", "no")
    return next((keys.index(each) for each in wanted if each in keys), 0)


def numbered_choices(rows: Sequence[str]) -> tuple[Choice, ...]:
    """The choices of a numbered list at the end of `rows`, which lie just above the prompt."""
    choices: list[Choice] = []
    for distance, row in enumerate(reversed(rows[-MAX_CHOICES:])):
        item = _NUMBERED.fullmatch(row)
        if item and (not choices or int(item[1]) == int(choices[0].keys) - 1):
            choices.insert(0, Choice(clean(" ".join(item[2].split())), item[1].encode()))
        elif choices or distance >= 2:
            break
    return tuple(choices) if len(choices) >= 2 and int(choices[0].keys) <= 1 else ()
