"""Which command lines may be written to a file."""

from itertools import pairwise

from vaulterm.base.patterns import regex
from vaulterm.base.secret_labels import may_name_secret, names_secret
from vaulterm.smart.programs.command_lines import MAX_WORDS, simple_commands

_CREDENTIAL = regex(
    r"(?i)://[^/\s]+:[^/\s]+@|\bbearer |(?:pass|pwd|key)['\"]?=|\b(?:sshpass|htpasswd)\b"
    r"|\bsudo (?-i:-S)|\b(?:mysql|mariadb|mongo|7z|login\b).*\s-p|\bredis-cli\b.*\s-a\b"
    r"|\bcurl\b.*\s(?:-u|--user|-H|--header)|\bldap.*\s-w"
)
_ARGUMENT_NAME = regex(r"(?<!\S)--?[\w-]+|\w+(?=[=:])")
_LONG_RUN = regex(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20,}")

_PUNCTUATION = regex(r"[-/._:=,@~*<>&+ ]")
_WORD_OR_NUMBER = regex(r"[A-Z]?[a-z]{0,15}|[A-Z]{1,15}|\d{1,5}|python3")
_PATH = regex(r"(?:~|\.\.?)?/.*|[\w/-]+\.[a-z]{1,5}")
_PART_OF_PATH = regex(r"[A-Z]?[a-z\d]{0,15}|[A-Z]{1,15}")
_OPTION_FOR_SECRET = regex(r"-[a-zA-Z]?[aAkKpPUwW]")
_VALUE_JOINED_TO_OPTION = regex(r"-[aAkKpPUwW][a-zA-Z]{3}")
_ASSIGNED_TEXT = regex(
    r"(?!(?:\w*_)?(?:ENV|MODE|LEVEL|LOG|DEBUG)=)\w+=(?!(?:\d{1,5}|true|false)$|[~.]?/)"
)
_TEXT_AS_INPUT = regex(r"\b(?:echo|printf)\b.*\||<<<")


def may_hold_secret(line: str) -> bool:
    """It shows a sign of one. A leading blank is how people keep a line out of their history."""
    if line.startswith(" ") or _CREDENTIAL.search(line) or _LONG_RUN.search(line):
        return True
    return any(map(names_secret, _ARGUMENT_NAME.findall(line)))


def is_plain(line: str) -> bool:
    """It holds only ordinary words, short numbers and paths, none where a secret often stands.

    Most secrets show no sign of being one, so this is the test for what is written unasked.
    """
    if may_hold_secret(line) or _TEXT_AS_INPUT.search(line) or "#" in line:
        return False
    commands = simple_commands(line)
    if sum(map(len, commands)) + len(commands) >= MAX_WORDS:  # the rest was not read
        return False
    return all(
        all(map(_is_plain_word, words)) and not any(map(_may_be_secret_value, pairwise(words)))
        for words in commands
    )


def _is_plain_word(word: str) -> bool:
    if _ASSIGNED_TEXT.match(word) or _VALUE_JOINED_TO_OPTION.match(word):
        return False
    name, assigned, _ = word.partition("=")
    if assigned and may_name_secret(name):
        return False
    shape = _PART_OF_PATH if _PATH.fullmatch(word) else _WORD_OR_NUMBER
    return all(map(shape.fullmatch, _PUNCTUATION.split(word)))


def _may_be_secret_value(pair: tuple[str, str]) -> bool:
    label, value = pair
    if may_name_secret(label) or "login" in label:
        return True
    return bool(_OPTION_FOR_SECRET.fullmatch(label)) and not (value.isdigit() or value[0] == "-")
