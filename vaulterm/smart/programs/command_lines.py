"""Read command lines: split them, and tell options from operands. Nothing is ever run."""

import shlex
from collections.abc import Collection, Sequence
from itertools import pairwise

from vaulterm.base.patterns import regex

MAX_WORDS = 64
MAX_LINE = 4096

ASSIGNMENT = regex(r"[A-Za-z_]\w*=")
_DECORATION = regex(r"^\.(?=.+-wrapped_*$)|^-|-(?:un)?wrapped_*$|\.exe$")
_SEPARATORS = frozenset("();|&")


def command_name(word: str) -> str:
    """A command's bare name: `claude` for `/nix/store/…/.claude-wrapped`, `bash` for `-bash`."""
    return _DECORATION.sub("", word.rpartition("/")[2])


def argv_words(argv: Sequence[str]) -> list[str]:
    words = [word[:MAX_LINE] for word in argv[:MAX_WORDS] if word]
    if len(words) == 1 and not words[0].startswith(("/", ".")):
        return words[0].split()[:MAX_WORDS]  # npm and others overwrite argv with one string
    return words


def simple_commands(line: str) -> list[list[str]]:
    """The commands of a list or a pipeline, each as its words."""
    lexer = shlex.shlex(line[:MAX_LINE].replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:  # an open quote
        tokens = line[:MAX_LINE].split()
    commands: list[list[str]] = [[]]
    for token in tokens[:MAX_WORDS]:
        if token and set(token) <= _SEPARATORS:
            commands.append([])
        elif token:
            commands[-1].append(token)
    return [command for command in commands if command]


def skip_options(words: Sequence[str], value_options: Collection[str]) -> list[str]:
    """`words` from the first operand on."""
    index = 0
    while index < len(words) and words[index].startswith(("-", "+")):
        if words[index] == "--":
            return list(words[index + 1 :])
        index += 2 if _takes_value(words[index], value_options) else 1
    return list(words[index:])


def option_value(words: Sequence[str], options: Collection[str]) -> str | None:
    """What follows the first of `options` in `words`."""
    pairs = pairwise(words)
    return next((value for word, value in pairs if _takes_value(word, options)), None)


def _takes_value(word: str, options: Collection[str]) -> bool:
    if word in options:
        return True
    # In `-Eu root` the last letter takes the next word; in `-uroot` the value is attached.
    letters = [f"-{letter}" in options for letter in word[1:]] if word[:1] == "-" else []
    return word[1:].isalpha() and bool(letters) and letters[-1] and not any(letters[:-1])
