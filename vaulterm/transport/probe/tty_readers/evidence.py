"""Inferring who reads a terminal, from where its processes sleep and what they have open."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.smart.events import Process, TtyReader, TtyReading
from vaulterm.transport.probe.process_trees import SHELL_NAMES, program_name
from vaulterm.transport.probe.script_client import ProbeRecords
from vaulterm.transport.probe.sources import parsing

# Wait channels, which differ between kernels. A socket or inotify is read in `wait_woken` too.
IN_READ = regex(r"wait_woken|tty_read")
IN_POLL = regex(r"select|poll")
FOR_CHILD = regex(r"do_wait|kernel_wait|sigsuspend")
_IN_EPOLL = regex(r"epoll|ep_poll")
_BUSY = regex(r"running|nanosleep|accept|unix_stream|sk_wait|inotify")
_THREAD = regex(r"([0-9]{1,9}) (\S+)(?: [0-9]+((?: 0x[0-9a-f]{1,16}){5}))?.*")
_DESCRIPTOR = regex(r"l(.)\S* .*? /proc/([0-9]{1,9})/fd/([0-9]{1,2}) -> (.*)")
_EPOLLED = regex(r"/proc/([0-9]{1,9})/fdinfo/([0-9]+):tfd: +([0-9]+) events: +([0-9a-f]{1,8})")
_SOCKET = regex(r"socket:\[([0-9]{1,18})\]")
_EPOLLIN = 1
_MAX_DESCRIPTORS = 1 << 20  # a larger argument is an address
_NO_TIMEOUT = (0, 2**32 - 1, 2**64 - 1)  # a null pointer, or -1
_STRONGEST_FIRST: tuple[TtyReader, ...] = ("blocked", "listening", "unknown", "polling", "none")

# What a process may hold open, as /proc names it.
_PAIR = "anon_inode:[pair]"  # our own name for both ends of a pair of sockets
_FILE_WATCHES = ("anon_inode:inotify",)
_EVENT_SOURCES = ("socket:", "/dev/ptmx", "/dev/pts/ptmx", *_FILE_WATCHES)
_STREAMS = ("pipe:", *_EVENT_SOURCES)


class _Thread(NamedTuple):
    is_main: bool
    wchan: str  # the kernel function in which it sleeps; "running", or "hidden"
    arguments: tuple[int, ...]  # of its system call, where those may be read

    @property
    def in_select(self) -> bool:
        """Whether the call is select (its first argument is a count) and not poll (an address)."""
        return self.arguments[0] <= _MAX_DESCRIPTORS

    @property
    def waits_forever(self) -> bool:
        if not self.arguments:
            return False
        if _IN_EPOLL.search(self.wchan):
            return self.arguments[3] in _NO_TIMEOUT
        return self.arguments[4 if self.in_select else 2] in _NO_TIMEOUT


class _ExaminedProcess:
    """One process's threads, and the descriptors from which it may read."""

    def __init__(self) -> None:
        self.threads: list[_Thread] = []
        self.opened: dict[int, str] = {}
        self.epolled: set[tuple[int, int]] = set()  # an epoll, and a descriptor in it

    def count_open(self, *kinds: str) -> int:
        return sum(target.startswith(kinds) for target in self.opened.values())

    def merge_socket_pairs(self) -> None:
        """Event loops wake themselves through a pair of sockets, which are numbered in a row."""
        sockets = {each[1]: fd for fd, to in self.opened.items() if (each := _SOCKET.fullmatch(to))}
        for number, fd in sockets.items():
            if sockets.get(str(int(number) + 1)) == fd + 1 and fd in self.opened:
                self.opened[fd] = _PAIR
                del self.opened[fd + 1]

    def readers(self, tty: str, name: str, in_read: bool | None) -> list[TtyReader]:
        """How each thread reads the terminal. `in_read` is what a read of no bytes found."""
        terminal = {fd for fd, target in self.opened.items() if target in (tty, "/dev/tty")}
        readers: list[TtyReader] = []
        for thread in self.threads:
            if thread.wchan == "hidden":
                readers.append("unknown" if in_read is None else "polling")
            elif terminal and IN_READ.search(thread.wchan):
                readers.append(self._read_verdict(thread, terminal, in_read))
            elif terminal and IN_POLL.search(thread.wchan):
                reader = self._poll_verdict(thread, terminal, name)
                is_blocked = reader == "listening" and thread.waits_forever
                readers.append("blocked" if is_blocked else reader)
            else:
                readers.append("none")
        return readers

    def _read_verdict(self, thread: _Thread, terminal: set[int], in_read: bool | None) -> TtyReader:
        if thread.arguments:
            return "blocked" if thread.arguments[0] in terminal else "none"
        if in_read is not None:
            return "blocked" if in_read else "none"
        return "polling" if self.count_open(*_EVENT_SOURCES, _PAIR) else "blocked"

    def _poll_verdict(self, thread: _Thread, terminal: set[int], name: str) -> TtyReader:
        if _IN_EPOLL.search(thread.wchan):
            epolls = {epoll for epoll, watched in self.epolled if watched in terminal}
            watches_terminal = thread.arguments[0] in epolls if thread.arguments else epolls
            return "listening" if watches_terminal else "none"
        if not thread.arguments:
            # select is also a way to sleep, but a shell polls only in its `read`.
            return "listening" if name in SHELL_NAMES - {"fish"} else "polling"
        others = self.count_open(*_STREAMS, "anon_inode:")
        if thread.in_select:
            count = thread.arguments[0]
            if count <= min(terminal):
                return "none"
            return "listening" if count - 1 in terminal or not others else "polling"
        if not (count := thread.arguments[1]):
            return "none"
        # A poll of more descriptors than the process has of other sorts includes the terminal.
        return "listening" if count > others else "polling"

    def is_busy(self, readers: Sequence[TtyReader]) -> bool:
        """Whether the process runs, or waits on more than the tty. `readers` is by thread."""
        for thread, reader in zip(self.threads, readers, strict=True):
            reads_other = IN_READ.search(thread.wchan) and reader != "blocked"
            awaits_event = IN_POLL.search(thread.wchan) and self.count_open(*_EVENT_SOURCES)
            if reads_other or awaits_event or _BUSY.search(thread.wchan):
                return True
        return False


class ReaderEvidence:
    """The answer to probe.sh's `examine`, about any number of terminals."""

    def __init__(self, records: ProbeRecords, at: float) -> None:
        self._at = at
        self._modes = records.by_pid("mode")
        tried = (row.partition(" ") for row in records.lines("reads"))
        # For each terminal on which a read of no bytes was tried: whether another was under way.
        self._in_read = {tty: answer == "busy" for answer, _, tty in tried}
        self._processes: dict[int, _ExaminedProcess] = defaultdict(_ExaminedProcess)
        for pid, text in records.by_pid("threads").items():
            for row in filter(None, map(_THREAD.fullmatch, text.split("\n"))):
                arguments = tuple(int(word, 16) for word in (row[3] or "").split())
                self._processes[pid].threads.append(_Thread(int(row[1]) == pid, row[2], arguments))
        for row in records.matches("descriptors", _DESCRIPTOR):
            if row[1] == "r":
                self._processes[int(row[2])].opened[int(row[3])] = row[4]
        for row in filter(None, map(_EPOLLED.match, records.lines("epolled"))):
            if int(row[4], 16) & _EPOLLIN:
                self._processes[int(row[1])].epolled.add((int(row[2][:9]), int(row[3][:9])))
        for process in self._processes.values():
            process.merge_socket_pairs()

    def reading(self, tty: str, processes: Sequence[Process]) -> TtyReading:
        mode = parsing.tty_mode(self._modes.get(processes[0].pid, ""))
        examined = [self._processes[process.pid] for process in processes]
        readers = {
            each: each.readers(tty, program_name(process), self._in_read.get(tty))
            for process, each in zip(processes, examined, strict=True)
        }
        busy = {each for each in examined if each.is_busy(readers[each])}
        none_busy = not busy
        found: set[TtyReader] = {"none"}
        for owner in examined:
            for thread, reader in zip(owner.threads, readers[owner], strict=True):
                # A busy program that also reads is listening for keys, unless it awaits a line.
                for_line = mode is not None and mode.canonical and IN_READ.search(thread.wchan)
                in_main_thread = thread.is_main and not owner.count_open(*_FILE_WATCHES)
                asks = none_busy or (for_line and (owner not in busy or in_main_thread))
                found.add("listening" if reader == "blocked" and not asks else reader)
        if self._in_read.get(tty) and "listening" not in found:
            found.add("blocked")
        running = any(thread.wchan == "running" for each in examined for thread in each.threads)
        strongest = min(found, key=_STRONGEST_FIRST.index)
        return TtyReading(strongest, mode, self._at, running, none_busy)
