"""A reader of OpenSSH's client configuration that starts no process.

The reader lists aliases, which `ssh` cannot, and works out their options quickly enough for a
list of thousands. A connection takes its values from `ssh -G` instead, wherever there is an `ssh`.
"""

import glob
import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct, field

from vaulterm.base.patterns import regex
from vaulterm.config.files import file_stamp, read_file
from vaulterm.config.models import ConfigError
from vaulterm.config.paths import Paths

OptionValues: TypeAlias = dict[str, list[str]]  # by lower-case keyword, as `ssh -G` prints them

MAX_INCLUDE_DEPTH = 16  # OpenSSH's own limit
MAX_INCLUDED_FILES = 10_000

_DIRECTIVE = regex(r"\s*(\w+)(?:\s*=\s*|\s+)(\S[^\r]*)")
_WORD = regex(r"""(?:\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s"'])+""")
_QUOTING = regex(r"""\\(["'\\ ])|"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'""")
_NOT_AN_ALIAS = regex(r"[*?,\s]|^[!-]|^$")
_COMMANDS = ("proxycommand", "remotecommand", "localcommand")
_FORWARDS = ("localforward", "remoteforward", "dynamicforward")
_CUMULATIVE = ("identityfile", "certificatefile", "sendenv", *_FORWARDS)
# Of ProxyJump and ProxyCommand, only the one that comes first counts.
_EXCLUSIVE = {"proxyjump": "proxycommand", "proxycommand": "proxyjump"}


def _has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@lru_cache(maxsize=4096)
def _compile_wildcard(pattern: str) -> re.Pattern[str]:
    first, *rest = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    # Atomic groups keep a pattern of many stars from backtracking without end.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""))


def matches(name: str, patterns: list[str]) -> bool:
    """OpenSSH's `*`, `?` and `!`. Not fnmatch: the brackets in "[host]:2222" are literal."""
    matched = False
    for pattern in patterns:
        bare = pattern.removeprefix("!")
        if bare == name or (_has_wildcard(bare) and _compile_wildcard(bare).fullmatch(name)):
            if bare != pattern:
                return False
            matched = True
    return matched


def split_words(text: str) -> list[str]:
    quoted = "'" in text or '"' in text or "\\" in text
    words = []
    for word in _WORD.findall(text) if quoted else text.split():
        if word.startswith("#"):
            break
        words.append(_QUOTING.sub(_unquote, word) if quoted else word)
    return words


def _unquote(found: re.Match[str]) -> str:
    return found[1] or re.sub(r"""\\(["'\\])""", r"\1", found[2] or found[3] or "")


class _Condition(Struct, eq=False):
    is_host: bool  # `Host`, as opposed to `Match`
    words: list[str]


class _Block(Struct):
    conditions: tuple[_Condition, ...]  # its own, after those around the Include that led here
    directives: list[tuple[str, str]] = field(default_factory=list)


def _criteria(words: list[str]) -> Iterator[tuple[bool, str, str]]:
    """A Match line as (negated, criterion, argument)."""
    rest = iter(words)
    for word in rest:
        criterion, equals, argument = word.removeprefix("!").partition("=")
        criterion = criterion.lower()
        if not equals and criterion not in ("all", "canonical", "final"):
            argument = next(rest, "")
        yield word.startswith("!"), criterion, argument


def _host_name(name: str, options: OptionValues) -> str:
    template = options.get("hostname", ["%h"])[0]
    return "%".join(part.replace("%h", name) for part in template.split("%%")).lower()


class SshConfig:
    """The user's and the system's files as they were read, with all that they include."""

    def __init__(self, paths: Paths, local_user: str, system_file: Path | None = None) -> None:
        self.aliases: dict[str, None] = {}  # an ordered set
        self.error: ConfigError | None = None
        self.is_exact = True  # False when only ssh can tell, as with `Match exec`
        self._paths = paths
        self._local_user = local_user
        self._texts: list[str] = []
        self._stamps: dict[Path, object] = {}
        self._blocks: list[_Block] = []
        # Indexes into `_blocks`, so that a look-up visits only the blocks that can apply.
        self._by_name: dict[str, list[int]] = {}
        self._for_any_name: list[int] = []  # those with a wildcard, a Match or no condition
        self._has_final_pass = False
        try:
            self._read(paths.ssh_config, paths.home / ".ssh", (), 0)
        except ConfigError as error:
            self.error = error
        if system_file:
            aliases = dict(self.aliases)
            try:
                self._read(system_file, system_file.parent, (), 0)
            except ConfigError:
                self.is_exact = False
            self.aliases = aliases

    def changed_on_disk(self) -> bool:
        return any(file_stamp(path) != known for path, known in self._stamps.items())

    def mentions(self, text: str) -> bool:
        return any(text in content for content in self._texts)

    def has_host_block(self, name: str) -> bool:
        """Whether a Host line other than `Host *` applies to this name."""
        return name in self._by_name or any(
            condition.is_host and "*" not in condition.words and matches(name, condition.words)
            for index in self._for_any_name
            for condition in self._blocks[index].conditions
        )

    def options(
        self, name: str, given: Mapping[str, str], only: Collection[str] | None = None
    ) -> OptionValues:
        """The options that the files set for a name, after those `given` on the command line."""
        options = {keyword: [value] for keyword, value in given.items()}
        self._apply(name, None, options, only)
        address = _host_name(name, options)
        if self._has_final_pass:
            options["hostname"] = [address.replace("%", "%%")]
            self._apply(name, address, options, only)
        options["hostname"] = [address]
        return options

    def _apply(
        self, name: str, final_name: str | None, options: OptionValues, only: Collection[str] | None
    ) -> None:
        host = final_name or name
        verdicts: dict[_Condition, bool] = {}
        for index in sorted([*self._by_name.get(host, ()), *self._for_any_name]):
            block = self._blocks[index]
            for condition in block.conditions:
                if condition not in verdicts:
                    verdicts[condition] = (
                        matches(host, condition.words)
                        if condition.is_host
                        else self._match_holds(condition, name, options, bool(final_name))
                    )
                if not verdicts[condition]:
                    break
            else:
                for keyword, text in block.directives:
                    if only is None or keyword in only:
                        _set_option(options, keyword, text)

    def _match_holds(
        self, condition: _Condition, name: str, options: OptionValues, final: bool
    ) -> bool:
        subjects = {
            "host": _host_name(name, options),
            "originalhost": name.lower(),
            "user": options.get("user", [self._local_user])[0],
            "localuser": self._local_user,
        }
        for negated, criterion, argument in _criteria(condition.words):
            if criterion in subjects:
                patterns = argument.lower() if criterion.endswith("host") else argument
                holds = matches(subjects[criterion], patterns.split(","))
            elif criterion in ("all", "canonical", "final"):
                holds = final or criterion == "all"
            else:
                return False
            if holds == negated:
                return False
        return True

    def _read(self, path: Path, base: Path, outer: tuple[_Condition, ...], depth: int) -> None:
        if depth > MAX_INCLUDE_DEPTH or len(self._texts) > MAX_INCLUDED_FILES:
            raise ConfigError(f"{path}: too many Include files, or one includes itself.")
        self._stamps[path] = file_stamp(path)
        text = (read_file(path) or b"").decode(errors="replace")
        self._texts.append(text)
        block = self._open_block(outer)
        for number, line in enumerate(text.split("\n"), 1):
            if not (found := _DIRECTIVE.fullmatch(line.strip(" \t\r"))):
                if line.strip()[:1] not in ("", "#") and not self.error:
                    self.error = ConfigError(f"{path}, line {number}: {_line_problem(line)}")
                continue
            keyword, rest = found[1].lower(), found[2].rstrip()
            if keyword in ("host", "match"):
                block = self._open_block((*outer, self._read_condition(keyword, rest, outer)))
            elif keyword == "include":
                for included in self._included_files(rest, base):
                    self._read(included, base, block.conditions, depth + 1)
                block = self._open_block(block.conditions)
            else:
                block.directives.append((keyword, rest))
                if keyword == "canonicalizehostname" and rest.lower() not in ("no", "false"):
                    self.is_exact = False
                if keyword == "user" and ("${" in rest or "%" in rest):
                    self.is_exact = False  # newer versions of ssh expand these

    def _read_condition(self, keyword: str, text: str, outer: tuple[_Condition, ...]) -> _Condition:
        condition = _Condition(keyword == "host", split_words(text))
        if condition.is_host:
            hosts = [c.words for c in (*outer, condition) if c.is_host]
            for word in condition.words:
                is_name = word.isprintable() and not _NOT_AN_ALIAS.search(word)
                if is_name and all(matches(word, patterns) for patterns in hosts):
                    self.aliases[word] = None
        else:
            criteria = {criterion for _negated, criterion, _argument in _criteria(condition.words)}
            self._has_final_pass |= "final" in criteria
            self.is_exact &= criteria <= {
                "all",
                "final",
                "host",
                "originalhost",
                "user",
                "localuser",
            }
        return condition

    def _open_block(self, conditions: tuple[_Condition, ...]) -> _Block:
        index = len(self._blocks)
        if self._for_any_name and self._for_any_name[-1] == index - 1:
            previous = self._blocks[-1]
            if not previous.directives and all(c.is_host for c in previous.conditions):
                self._for_any_name.pop()  # or each included file would be visited for every name
        self._blocks.append(_Block(conditions))
        last = conditions[-1] if conditions else None
        if last and last.is_host and not any(map(_has_wildcard, last.words)):
            for word in set(last.words):
                self._by_name.setdefault(word, []).append(index)
        else:
            self._for_any_name.append(index)
        return self._blocks[index]

    def _included_files(self, text: str, base: Path) -> Iterator[Path]:
        for word in split_words(text.replace("\0", "")):
            if "%" in word or "${" in word:
                self.is_exact = False
            if word.startswith("~/"):
                pattern = glob.escape(str(self._paths.home)) + word[1:]
            else:
                pattern = str(Path(glob.escape(str(base)), self._paths.expand_home(word)))
            folder = Path(pattern).parent
            while glob.has_magic(str(folder)):
                folder = folder.parent
            self._stamps[folder] = file_stamp(folder)  # a file may be added later
            yield from (Path(name) for name in sorted(glob.glob(pattern)) if Path(name).is_file())


def _line_problem(line: str) -> str:
    if line.startswith(("\ufeff", "\ufffd\ufffd")):
        return "ssh cannot read a byte-order mark. Save the file as plain UTF-8."
    if "\r" in line.strip():
        return "ssh cannot read lines that end in CR alone. Save the file with LF line ends."
    return "expected a keyword and a value."


def _set_option(options: OptionValues, keyword: str, text: str) -> None:
    cumulative = keyword in _CUMULATIVE
    if not cumulative and (keyword in options or _EXCLUSIVE.get(keyword) in options):
        return
    words = [text] if keyword in _COMMANDS else split_words(text)
    if keyword in _FORWARDS:
        words = [" ".join(words)]
    if words:
        known = options.setdefault(keyword, [])
        known += [word for word in words if word not in known]
