"""Reading what /proc, ps, lsof and stty print. Anything malformed is skipped."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.smart.events import TtyMode
from vaulterm.transport.probe.script_client import ProbeRecords

MAX_DESCENDANTS = 256
MAX_ARGUMENTS = 128
MAX_COMMAND_CHARACTERS = 8192
MAX_FOLDER_CHARACTERS = 4096
HIDDEN_NAME = "(hidden)"  # what probe.sh calls a process that `hidepid` hides

_NUMBER = r"(-?[0-9]{1,18})"
_PROC_FILE = regex(rf"/proc/{_NUMBER}/(stat|cmdline):(.*)", re.DOTALL)
_ENTRY_ROW = regex(rf" *{_NUMBER} +{_NUMBER} (.*)")
_STATUS = regex(
    rf"^/proc/{_NUMBER}/status:Name:\t(.*)\n/proc/\1/status:PPid:\t{_NUMBER}$", re.MULTILINE
)
_PS_DETAILS = regex(rf" *{_NUMBER} +{_NUMBER} +{_NUMBER} +(\S+) +(\S+) +([0-9:-]{{1,16}}) +(.*)")
_LSOF_ESCAPE = regex(rb"\\(?:x([89a-f][0-9a-f])|\\)")  # how lsof writes bytes outside ASCII
_WAIT_CHANNEL = regex(rf"{_NUMBER} (.+)")
_AWAITS_INPUT = regex(r"select|poll|tty_read|wait_woken")
# A line editor leaves the signal keys on, unlike tmux, ssh and most full-screen programs.
_LINE_EDITOR_FLAGS = frozenset({"-icanon", "-echo", "isig"})
_PTY_MAJORS = range(136, 144)


class ProcessEntry(NamedTuple):
    pid: int
    parent: int
    name: str


class ProcessDetails(NamedTuple):
    pid: int
    parent: int
    group: int
    tty: str | None
    started: int  # only to be compared with others from the same answer
    name: str
    argv: tuple[str, ...]
    cpu_ticks: int = 0
    memory_pages: int = 0
    stopped: bool = False


def hidden_process(pid: int, parent: int) -> ProcessDetails:
    """A placeholder, in a group of its own, for a process that `hidepid` hides."""
    return ProcessDetails(pid, parent, pid, None, 0, HIDDEN_NAME, (HIDDEN_NAME,))


def to_number(text: str) -> int | None:
    return int(text) if re.fullmatch(_NUMBER, text) else None


def folder(text: str | None) -> str | None:
    """The path, if it is usable. A shell that could not resolve /proc/PID/cwd prints the link."""
    if not text or len(text) > MAX_FOLDER_CHARACTERS or re.fullmatch(r"/proc/[0-9]+/cwd", text):
        return None
    return text if text.startswith("/") else None


def entries(rows: Iterable[str]) -> list[ProcessEntry]:
    """Parse lines of a process id, its parent's id and a name."""
    matches = filter(None, map(_ENTRY_ROW.fullmatch, rows))
    return [ProcessEntry(int(match[1]), int(match[2]), match[3].strip()) for match in matches]


def status_table(text: str) -> list[ProcessEntry]:
    return [
        ProcessEntry(int(pid), int(parent), name) for pid, name, parent in _STATUS.findall(text)
    ]


def descendants(
    children: Callable[[int], Iterable[ProcessEntry]], root: int
) -> tuple[ProcessEntry, ...]:
    """The descendants of `root`, parents first."""
    found = list(children(root))
    for entry in found:
        if len(found) >= MAX_DESCENDANTS:
            break
        found += children(entry.pid)
    return tuple(found[:MAX_DESCENDANTS])


def _stat_details(text: str, command: str) -> ProcessDetails | None:
    """Parse /proc/PID/stat, whose name may hold spaces and parentheses, and the command line."""
    head, _, tail = text.rpartition(") ")
    pid, _, name = head.partition(" (")
    fields = tail.split(" ")
    try:
        parent, group, device, user, system, started, pages = (
            int(fields[index][:20]) for index in (1, 2, 4, 11, 12, 19, 21)
        )
        number = int(pid[:20])
    except (ValueError, IndexError):
        return None
    major, minor = device >> 8 & 0xFFF, device & 0xFF | device >> 12 & 0xFFF00
    tty = f"/dev/pts/{(major - 136) * 256 + minor}" if major in _PTY_MAJORS else None
    words = command[:MAX_COMMAND_CHARACTERS].rstrip("\x1f").split("\x1f")[:MAX_ARGUMENTS]
    argv = tuple(words) if words[0] and fields[0] != "Z" else ()
    stopped = fields[0] == "T"
    return ProcessDetails(
        number, parent, group, tty, started, name, argv, user + system, pages, stopped
    )


def proc_details(records: ProbeRecords) -> dict[int, ProcessDetails]:
    files: dict[tuple[str, str], list[str]] = defaultdict(list)
    for kind, text in records:
        if match := _PROC_FILE.fullmatch(f"{kind} {text}" if text else kind):
            files[match[1], match[2]].append(match[3])
    found = (
        _stat_details(parts[0], "\x1f".join(files.get((pid, "cmdline"), ())))
        for (pid, name), parts in files.items()
        if name == "stat"
    )
    return {details.pid: details for details in found if details}


def ps_details(records: ProbeRecords) -> dict[int, ProcessDetails]:
    found = {}
    commands = {entry.pid: entry.name for entry in entries(records.lines("fronts"))}
    for match in records.matches("described", _PS_DETAILS):
        pid, parent, group = map(int, match.group(1, 2, 3))
        tty = f"/dev/{match[4]}" if re.fullmatch(r"(pts/|tty)\w{1,8}", match[4]) else None
        parts = reversed(re.findall(r"[0-9]+", match[6]))
        age = sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
        argv = _ps_words(match[7][:MAX_COMMAND_CHARACTERS], commands.get(pid, ""))
        name = argv[0].rpartition("/")[2] if argv else ""
        state = match[5][0]
        argv = () if state == "Z" else argv
        found[pid] = ProcessDetails(pid, parent, group, tty, -age, name, argv, stopped=state == "T")
    return found


def _ps_words(line: str, command: str) -> tuple[str, ...]:
    """Split ps's line of arguments. The program's path may hold spaces, and ends at its name."""
    ending = "/" + command.rpartition("/")[2]
    path, found, rest = f"{line} ".partition(f"{ending} ")
    starts_with_one_path = line.startswith(("/", ".")) and " /" not in path
    is_path = command and found and starts_with_one_path
    return tuple([path + ending, *rest.split()] if is_path else line.split())[:MAX_ARGUMENTS]


def variables(records: ProbeRecords) -> dict[int, dict[str, str]]:
    return {
        pid: dict(line.partition("=")[::2] for line in text.split("\n") if line)
        for pid, text in records.by_pid("variables").items()
    }


def lsof_names(rows: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each process id with a file's name, from `lsof -Fpn`."""
    pid = None
    for row in rows:
        if row.startswith("p"):
            pid = to_number(row[1:])
        elif row.startswith("n") and pid is not None:
            raw = _LSOF_ESCAPE.sub(_unescape_byte, row[1:].encode(errors="surrogateescape"))
            yield pid, raw.decode(errors="surrogateescape")


def _unescape_byte(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 16)]) if match[1] else b"\\"


def wait_channels(records: ProbeRecords) -> dict[int, str]:
    return {int(row[1]): row[2] for row in records.matches("wait_channels", _WAIT_CHANNEL)}


def tty_mode(text: str) -> TtyMode | None:
    flags = text.split()
    if "icanon" not in flags and "-icanon" not in flags:
        return None
    return TtyMode("icanon" in flags, "echo" in flags)


def is_editing_line(mode: str) -> bool:
    """Whether the mode is a line editor's, which unlike a pager's changes how Enter arrives."""
    flags = set(mode.split())
    return flags >= _LINE_EDITOR_FLAGS and not flags.isdisjoint(("-icrnl", "inlcr"))


def reading_shells(records: ProbeRecords) -> set[int]:
    """The shells that wait for input, and so not for a child."""
    found = {pid for pid, wchan in records.by_pid("wchan").items() if _AWAITS_INPUT.search(wchan)}
    modes = records.by_pid("mode").items()
    return found | {pid for pid, mode in modes if _LINE_EDITOR_FLAGS.issubset(mode.split())}
