"""From where a terminal's processes sleep, and what they hold open, to who reads it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from vaulterm.smart.events import Process, Reader, TtyMode, TtyReading
from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.script import Record
from vaulterm.transport.probe.trees import SHELL_NAMES, program_name

# Kernels differ in which function they name. A socket or inotify is read in `wait_woken` too.
IN_READ = re.compile(r"wait_woken|tty_read")
IN_POLL = re.compile(r"select|poll")
_IN_EPOLL = re.compile(r"epoll|ep_poll")
_AT_WORK = re.compile(r"running|nanosleep")
_THREAD = re.compile(r"(\S+)(?: 0x([0-9a-f]{1,16}) 0x([0-9a-f]{1,16}))?.*")
_DESCRIPTOR = re.compile(r"l(.)\S* .*? /proc/([0-9]{1,9})/fd/([0-9]{1,2}) -> (.*)")
_EPOLLED = re.compile(r"/proc/([0-9]{1,9})/fdinfo/\d+:tfd: +([0-9]{1,2}) events: +([0-9a-f]{1,8})")
_EPOLLIN = 1
_MOST_DESCRIPTORS = 1 << 20  # a larger argument is an address
_STRONGEST_FIRST: tuple[Reader, ...] = ("blocked", "listening", "unknown", "polling", "none")


class _Thread(NamedTuple):
    place: str  # where it sleeps; "running", or "hidden" if that is not told
    arguments: tuple[int, int] | None  # of its system call, where those may be read


class Findings:
    """The probe's answer about any number of terminals."""

    def __init__(self, records: list[Record], at: float) -> None:
        self._at = at
        self._modes = parsing.by_pid(records, "mode")
        self._threads = {
            pid: list(_threads(text)) for pid, text in parsing.by_pid(records, "threads").items()
        }
        tried = (row.partition(" ") for row in parsing.lines(records, "reads"))
        self._in_read = {tty: answer == "busy" for answer, _, tty in tried}
        self._open: dict[int, dict[int, str]] = defaultdict(dict)
        for row in filter(None, map(_DESCRIPTOR.match, parsing.lines(records, "descriptors"))):
            if row[1] == "r":
                self._open[int(row[2])][int(row[3])] = row[4]
        rows = map(_EPOLLED.match, parsing.lines(records, "epolled"))
        self._epolled = {(int(r[1]), int(r[2])) for r in rows if r and int(r[3], 16) & _EPOLLIN}

    def reading(self, tty: str, processes: Sequence[Process]) -> TtyReading:
        mode: TtyMode | None = parsing.tty_mode(self._modes.get(processes[0].pid, ""))
        found: set[Reader] = {"blocked" if self._in_read.get(tty) else "none"}
        at_work = False
        for process in processes:
            threads = self._threads.get(process.pid, [])
            found.update(self._reader(tty, process, thread) for thread in threads)
            # A script may well ask while another process sleeps, but not while it does so itself.
            reads = any(IN_READ.search(thread.place) for thread in threads)
            at_work |= any(
                thread.place == "running" or (reads and _AT_WORK.search(thread.place))
                for thread in threads
            )
        return TtyReading(min(found, key=_STRONGEST_FIRST.index), mode, self._at, at_work)

    def _reader(self, tty: str, process: Process, thread: _Thread) -> Reader:
        opened = self._open[process.pid]
        terminal = {number for number, target in opened.items() if target in (tty, "/dev/tty")}
        if thread.place == "hidden":
            return "polling" if tty in self._in_read else "unknown"
        if not terminal:
            return "none"
        if _IN_EPOLL.search(thread.place):
            watched = any((process.pid, number) in self._epolled for number in terminal)
            return "listening" if watched else "none"
        if IN_READ.search(thread.place) and tty not in self._in_read:
            if thread.arguments:
                return "blocked" if thread.arguments[0] in terminal else "none"
            others = _holds(opened.values(), "socket:", "anon_inode:inotify")
            return "polling" if others else "blocked"
        if not IN_POLL.search(thread.place):
            return "none"
        others = _holds(opened.values(), "socket:", "pipe:", "anon_inode:")
        if thread.arguments:
            return _poller(thread.arguments, terminal, others)
        if program_name(process) in SHELL_NAMES - {"fish"}:
            return "listening"  # only their `read` polls
        return "polling" if others else "unknown"  # select is also a way to sleep


def _poller(arguments: tuple[int, int], terminal: set[int], holds_others: bool) -> Reader:
    """select begins with its highest descriptor plus one; poll with an address and a count."""
    first, second = arguments
    if first > _MOST_DESCRIPTORS:
        return "none" if not second else "polling" if holds_others else "listening"
    if first - 1 in terminal:
        return "listening"
    return "polling" if first > min(terminal) else "none"


def _holds(targets: Iterable[str], *kinds: str) -> bool:
    return any(target.startswith(kinds) for target in targets)


def _threads(text: str) -> Iterator[_Thread]:
    for row in filter(None, map(_THREAD.fullmatch, text.split("\n"))):
        yield _Thread(row[1], (int(row[2], 16), int(row[3], 16)) if row[2] else None)
