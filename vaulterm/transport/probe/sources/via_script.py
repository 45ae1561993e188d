"""Questions about a machine's processes, put to /proc or to ps through the probe's script."""

import asyncio
import re
import time
from collections.abc import Collection, Mapping, Sequence
from posixpath import basename
from typing import NamedTuple

from vaulterm.smart.events import ListeningSocket, TtyMode
from vaulterm.transport.probe.script_client import ProbeRecords, ProbeScript
from vaulterm.transport.probe.sources import parsing, sockets
from vaulterm.transport.probe.sources.parsing import ProcessDetails, ProcessEntry

# How long the list of all processes is trusted: as a rule, and just after the foreground changes.
TABLE_SECONDS = 5.0
SETTLING_SECONDS = 0.7
MAX_NAMES = 32
LINE_EDITING_SHELLS = ("bash", "zsh", "fish", "tcsh", "ash", "sh")


class ShellSummary(NamedTuple):
    """What can be learnt about a shell cheaply enough to do it every second."""

    name: str
    front: int  # the foreground process group of its terminal
    cwd: str | None = None
    front_cwd: str | None = None
    descendants: tuple[ProcessEntry, ...] = ()


Summaries = dict[int, ShellSummary]  # by the shell's process id


class ProcessSource:
    """Asks Linux's /proc. Each subclass replaces what its own system answers in another way."""

    shows_readers = True  # the system shows which process reads a terminal

    def __init__(self, script: ProbeScript, greeting: ProbeRecords) -> None:
        self.script = script
        self.ssh_connection = greeting.text("connection")
        names = " ".join(greeting.texts("names")).split()[:MAX_NAMES]
        self.names = (*names, *self.ssh_connection.split()[2:3])
        self.user = greeting.text("me").strip()
        visible = parsing.proc_details(greeting) or parsing.ps_details(greeting)
        hidden = [parsing.hidden_process(pid, 0) for pid in greeting.by_pid("hidden_ancestor")]
        self.ancestors = [*visible.values(), *hidden]  # of the script, nearest first
        self.socket_count = ""  # `summarize` changes it when a port may have opened or closed

    async def summarize(
        self, shells: Collection[int], had_input: bool, silent: Summaries
    ) -> Summaries:
        """Summarize each shell. `silent` has the last summaries of those with no I/O since.

        The foreground group is slow to read, so theirs is read only if their descendants change.
        """
        fronts = {pid: old.front for pid, old in silent.items()}
        records = await self.script.ask(
            ("summarize", *shells),
            ("fronts", *(pid for pid in shells if pid not in silent)),
            ("folders", *(front for pid, front in fronts.items() if front != pid)),
            ("socket_count",),
        )
        self.socket_count = records.text("sockets")
        found = read_summaries(records, fronts)
        still_there = silent.keys() & found.keys()
        if changed := [p for p in still_there if found[p].descendants != silent[p].descendants]:
            records += await self.script.ask(("fronts", *changed))
            return read_summaries(records, fronts)
        return found

    async def children(self, pid: int) -> list[int]:
        words = " ".join((await self.script.ask(("children", pid))).texts("children")).split()
        return list(filter(None, map(parsing.to_number, words)))

    async def describe(self, pids: Collection[int]) -> dict[int, ProcessDetails]:
        return parsing.proc_details(await self.script.ask(("describe", *pids)))

    async def listeners_of(self, pids: Collection[int]) -> list[tuple[int, ListeningSocket]]:
        return sockets.proc_listeners(await self.script.ask(("socket_inodes", *pids)))

    async def all_listeners(self) -> list[ListeningSocket]:
        found = sockets.proc_sockets(await self.script.ask(("listening",)), "listening")
        return [listener for _, listener in sockets.as_listeners(found)]

    async def users(self, pids: Collection[int]) -> dict[int, str]:
        return (await self.script.ask(*(("user_of", pid) for pid in pids))).by_pid("user")

    async def folders(self, pids: Collection[int]) -> dict[int, str]:
        paths = (await self.script.ask(("folders", *pids))).by_pid("cwd")
        return {pid: path for pid, path in paths.items() if parsing.folder(path)}

    async def wait_channels(self, pids: Collection[int]) -> dict[int, str]:
        """The kernel function in which each sleeps; "0" if it runs, or if that is hidden."""
        if not pids:
            return {}
        return parsing.wait_channels(await self.script.ask(("wait_channels", *pids)))

    async def run_times(self, pids: Sequence[int]) -> list[str]:
        """For each process, a text that changes whenever it runs."""
        return (await self.script.ask(("run_times", *pids))).lines("run_times") if pids else []

    async def variables(self, pids: Collection[int]) -> dict[int, dict[str, str]]:
        return parsing.variables(await self.script.ask(("variables", *pids)))

    async def tty_modes(self, ttys: Mapping[int, str]) -> dict[int, TtyMode | None]:
        records = await self.script.ask(*(("tty_mode", pid, tty) for pid, tty in ttys.items()))
        modes = records.by_pid("mode")
        return {pid: parsing.tty_mode(modes.get(pid, "")) for pid in ttys}

    async def reading_shells(self, ttys: Mapping[int, str]) -> set[int]:
        questions = (("waits_for", pid, tty) for pid, tty in ttys.items())
        return parsing.reading_shells(await self.script.ask(*questions))


class TableSource(ProcessSource):
    """Linux whose /proc lists no children, so a slow list of all processes is read."""

    def __init__(self, script: ProbeScript, greeting: ProbeRecords) -> None:
        super().__init__(script, greeting)
        self._children: dict[int, list[ProcessEntry]] = {}
        self._fronts: dict[int, int] = {}  # each shell's foreground group when the list was read
        self._table_due = 0.0

    async def summarize(
        self, shells: Collection[int], had_input: bool, silent: Summaries
    ) -> Summaries:
        summaries = await self._summarize_shells(shells)
        fronts = {pid: summary.front for pid, summary in summaries.items()}
        busy = any(front != pid or pid in self._children for pid, front in fronts.items())
        now = time.monotonic()
        changed = had_input or fronts != self._fronts
        if changed or (busy and now >= self._table_due):
            table = await self._read_table()
            self._children = {}
            for entry in table:
                self._children.setdefault(entry.parent, []).append(entry)
            self._fronts = fronts
            self._table_due = now + (SETTLING_SECONDS if changed else TABLE_SECONDS)
        for pid, summary in summaries.items():
            descendants = parsing.descendants(lambda parent: self._children.get(parent, ()), pid)
            summaries[pid] = summary._replace(descendants=descendants)
        return summaries

    async def children(self, pid: int) -> list[int]:
        return [entry.pid for entry in await self._read_table() if entry.parent == pid]

    async def _read_table(self) -> list[ProcessEntry]:
        return parsing.status_table((await self.script.ask(("table",))).text("table"))

    async def _summarize_shells(self, shells: Collection[int]) -> Summaries:
        """The summaries, but for their descendants."""
        return await super().summarize(shells, had_input=False, silent={})


class GvisorSource(TableSource):
    """gVisor, whose /proc tells neither a process's terminal nor that terminal's foreground."""

    shows_readers = False

    async def describe(self, pids: Collection[int]) -> dict[int, ProcessDetails]:
        records = await self.script.ask(("describe", *pids), ("terminals", *pids))
        found = parsing.proc_details(records)
        for pid, tty in records.by_pid("terminal").items():
            if pid in found and re.fullmatch(r"/dev/pts/[0-9]{1,8}", tty):
                found[pid] = found[pid]._replace(tty=tty)
        return found

    async def summarize(
        self, shells: Collection[int], had_input: bool, silent: Summaries
    ) -> Summaries:
        summaries = await super().summarize(shells, had_input, silent)
        busy = {pid: summary for pid, summary in summaries.items() if summary.descendants}
        fronts = await asyncio.gather(*(self._infer_front(*item) for item in busy.items()))
        for pid, front in zip(busy, fronts, strict=True):
            summaries[pid] = summaries[pid]._replace(front=front)
        return summaries

    async def _infer_front(self, pid: int, summary: ShellSummary) -> int:
        """The newest job that is not stopped, or the newest shell while a line is being edited."""
        found = await self.describe([pid, *(entry.pid for entry in summary.descendants)])
        if not (shell := found.get(pid)) or not shell.tty:
            return pid
        live = [d for d in found.values() if d.tty == shell.tty and d.argv and not d.stopped]
        modes = (await self.script.ask(("tty_mode", pid, shell.tty))).by_pid("mode")
        if parsing.is_editing_line(modes.get(pid, "")):
            live = [each for each in live if each.name in LINE_EDITING_SHELLS]
        return max(live, key=lambda each: (each.started, each.pid), default=shell).group


class PsSource(TableSource):
    """No /proc: ps for processes, and lsof, if it is there, for folders and ports."""

    shows_readers = False

    def __init__(self, script: ProbeScript, greeting: ProbeRecords) -> None:
        super().__init__(script, greeting)
        self._folders: dict[int, str] = {}  # read along with the table, since lsof is slow
        self._folder_pids: set[int] = set()

    async def summarize(
        self, shells: Collection[int], had_input: bool, silent: Summaries
    ) -> Summaries:
        summaries = await super().summarize(shells, had_input, silent)
        for pid, summary in summaries.items():
            summaries[pid] = summary._replace(
                cwd=parsing.folder(self._folders.get(pid)),
                front_cwd=parsing.folder(self._folders.get(summary.front)),
            )
        return summaries

    async def _summarize_shells(self, shells: Collection[int]) -> Summaries:
        found = await self._names_and_fronts(shells)
        self._folder_pids = {*found, *(each.front for each in found.values() if each.front > 0)}
        # With no count to watch, ports are read as often as the table.
        self.socket_count = str(time.monotonic() // TABLE_SECONDS)
        return found

    async def _names_and_fronts(self, shells: Collection[int]) -> Summaries:
        records = await self.script.ask(("ps_fronts", join_pids(shells)))
        rows = parsing.entries(records.lines("fronts"))
        return {pid: ShellSummary(basename(name), front) for pid, front, name in rows}

    async def _read_table(self) -> list[ProcessEntry]:
        folders = [("ps_folders", join_pids(self._folder_pids))] if self._folder_pids else []
        records = await self.script.ask(("ps_table",), *folders)
        self._folders = dict(parsing.lsof_names(records.lines("folders")))
        table = parsing.entries(records.lines("table"))
        return [entry._replace(name=basename(entry.name)) for entry in table]

    async def describe(self, pids: Collection[int]) -> dict[int, ProcessDetails]:
        questions = [(name, join_pids(pids)) for name in ("ps_describe", "ps_fronts")]
        return parsing.ps_details(await self.script.ask(*questions))

    async def listeners_of(self, pids: Collection[int]) -> list[tuple[int, ListeningSocket]]:
        records = await self.script.ask(("ps_listening", join_pids(pids)))
        return sockets.as_listeners(sockets.lsof_sockets(records, wildcard="0.0.0.0"))

    async def all_listeners(self) -> list[ListeningSocket]:
        return [listener for _, listener in await self.listeners_of(())]

    async def users(self, pids: Collection[int]) -> dict[int, str]:
        records = await self.script.ask(*(("ps_user", pid) for pid in pids))
        return {pid: user.strip() for pid, user in records.by_pid("user").items()}

    async def folders(self, pids: Collection[int]) -> dict[int, str]:
        return {}  # lsof is too slow to run at every scan, and shows another user's only to root

    async def wait_channels(self, pids: Collection[int]) -> dict[int, str]:
        return {}

    async def run_times(self, pids: Sequence[int]) -> list[str]:
        return []


class FreeBsdSource(PsSource):
    """FreeBSD, where procstat and sockstat stand in for lsof, and ps tells who reads."""

    shows_readers = True


def join_pids(pids: Collection[int]) -> str:
    return ",".join(map(str, pids))


def read_summaries(records: ProbeRecords, known_fronts: Mapping[int, int]) -> Summaries:
    folders, fronts = records.by_pid("cwd"), records.by_pid("front")
    summaries = {}
    for pid, text in records.by_pid("shell").items():
        name, *rows = text.split("\n")
        front = parsing.to_number(fronts.get(pid, "")) or known_fronts.get(pid, pid)
        descendants = tuple(parsing.entries(rows[: parsing.MAX_DESCENDANTS]))
        cwd, front_cwd = parsing.folder(folders.get(pid)), parsing.folder(folders.get(front))
        summaries[pid] = ShellSummary(name, front, cwd, front_cwd, descendants)
    return summaries


async def open_process_source(
    script: ProbeScript,
    with_children: type[ProcessSource] = ProcessSource,
    without_proc: type[PsSource] = PsSource,
) -> ProcessSource:
    """Send the probe to a waiting `sh`, and choose the source that fits its machine."""
    try:
        script.load("probe.sh")
        greeting = await script.ask(("hello",), ("ancestors",))
    except BaseException:
        script.close()
        raise
    system = greeting.text("system").strip()
    if system == "gVisor":
        script.load("probe-gvisor.sh")
        return GvisorSource(script, greeting)
    if system == "FreeBSD":
        script.load("probe-freebsd.sh")
        return FreeBsdSource(script, greeting)
    method = greeting.text("method")
    if method == "children":
        return with_children(script, greeting)
    return TableSource(script, greeting) if method == "table" else without_proc(script, greeting)
