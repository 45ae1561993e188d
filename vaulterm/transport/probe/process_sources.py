"""The same questions about processes, put to /proc or to ps."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from vaulterm.smart.events import Listener, TtyMode
from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.parsing import ProcessDetails, ProcessEntry
from vaulterm.transport.probe.script import ProbeScript, Record

# How long the list of all processes is trusted while the same programs stay in front.
TABLE_SECONDS = 5.0
SETTLING_SECONDS = 0.7
MAX_NAMES = 32
LINE_EDITING_SHELLS = ("bash", "zsh", "fish", "tcsh", "ash", "sh")


class ShellSummary(NamedTuple):
    """What can be learnt about a shell cheaply enough to do it every second."""

    name: str
    front: int  # the process group in front on its terminal
    cwd: str | None
    front_cwd: str | None
    family: tuple[ProcessEntry, ...]


class Survey(NamedTuple):
    """The summaries of all the shells that were asked about."""

    shells: dict[int, ShellSummary]
    socket_count: str = ""  # changes when a port may have opened or closed


class InputHints(NamedTuple):
    """What the panes know of their shells since the last look."""

    had_input: bool  # one has had input
    silent: Mapping[int, ShellSummary]  # those with no input or output, as last seen


class ProcessSource(ABC):
    """Answers questions about one machine's processes, through its probe."""

    shows_readers = False  # it can tell who reads a terminal

    def __init__(self, script: ProbeScript, greeting: list[Record]) -> None:
        self.script = script
        self.ssh_connection = "".join(parsing.texts(greeting, "connection"))
        names = " ".join(parsing.texts(greeting, "names")).split()[:MAX_NAMES]
        self.names = (*names, *self.ssh_connection.split()[2:3])
        self.user = "".join(parsing.texts(greeting, "me")).strip()
        self.ancestors = [*parsing.proc_details(greeting).values()] or [
            *parsing.ps_details(greeting).values()
        ]
        hidden = filter(None, map(parsing.to_number, parsing.texts(greeting, "hidden_ancestor")))
        self.ancestors += [parsing.hidden_process(pid, 0) for pid in hidden]

    @abstractmethod
    async def survey(self, shells: Collection[int], hints: InputHints) -> Survey: ...

    @abstractmethod
    async def children(self, pid: int) -> list[int]: ...

    @abstractmethod
    async def describe(self, pids: Collection[int]) -> dict[int, ProcessDetails]: ...

    @abstractmethod
    async def listeners_of(self, pids: Collection[int]) -> list[tuple[int, Listener]]: ...

    @abstractmethod
    async def all_listeners(self) -> list[Listener]: ...

    @abstractmethod
    async def users(self, pids: Collection[int]) -> dict[int, str]: ...

    @abstractmethod
    async def folders(self, pids: Collection[int]) -> dict[int, str]: ...

    async def places(self, pids: Collection[int]) -> dict[int, str]:
        """Where in the kernel each sleeps; "0" if it runs, or that is not told."""
        return {}

    async def run_times(self, pids: Sequence[int]) -> list[str]:
        """For each, a text that changes whenever it runs. Empty where that is not told."""
        return []

    async def variables(self, pids: Collection[int]) -> dict[int, dict[str, str]]:
        return parsing.variables(await self.script.ask(("variables", *pids)))

    async def tty_modes(self, ttys: Mapping[int, str]) -> dict[int, TtyMode | None]:
        records = await self.script.ask(*(("tty_mode", pid, tty) for pid, tty in ttys.items()))
        modes = parsing.by_pid(records, "mode")
        return {pid: parsing.tty_mode(modes.get(pid, "")) for pid in ttys}

    async def reading_shells(self, ttys: Mapping[int, str]) -> set[int]:
        questions = (("waits_for", pid, tty) for pid, tty in ttys.items())
        return parsing.reading_shells(await self.script.ask(*questions))


class ProcSource(ProcessSource):
    """Linux, where /proc lists each thread's children."""

    shows_readers = True

    async def survey(self, shells: Collection[int], hints: InputHints) -> Survey:
        """Reads the foreground group, which is slow, only after input, output or a new child."""
        known = hints.silent
        fronts = {pid: old.front for pid, old in known.items()}
        unknown = [pid for pid in shells if pid not in known]
        leaders = [front for pid, front in fronts.items() if front != pid]
        records = await self.script.ask(
            ("glance", *shells), ("fronts", *unknown), ("folders", *leaders), ("socket_count",)
        )
        survey = read_survey(records, fronts)
        now = survey.shells
        if changed := [pid for pid in known if pid in now and now[pid].family != known[pid].family]:
            return read_survey(records + await self.script.ask(("fronts", *changed)), fronts)
        return survey

    async def children(self, pid: int) -> list[int]:
        words = " ".join(parsing.texts(await self.script.ask(("children", pid)), "children"))
        return list(filter(None, map(parsing.to_number, words.split())))

    async def describe(self, pids: Collection[int]) -> dict[int, ProcessDetails]:
        return parsing.proc_details(await self.script.ask(("describe", *pids)))

    async def listeners_of(self, pids: Collection[int]) -> list[tuple[int, Listener]]:
        return list(parsing.proc_listeners(await self.script.ask(("socket_inodes", *pids))))

    async def all_listeners(self) -> list[Listener]:
        return list(parsing.tcp_listeners(await self.script.ask(("listening",))).values())

    async def users(self, pids: Collection[int]) -> dict[int, str]:
        records = await self.script.ask(*(("user_of", pid) for pid in pids))
        return parsing.by_pid(records, "user")

    async def folders(self, pids: Collection[int]) -> dict[int, str]:
        paths = parsing.by_pid(await self.script.ask(("folders", *pids)), "cwd")
        return {pid: path for pid, path in paths.items() if parsing.folder(path)}

    async def places(self, pids: Collection[int]) -> dict[int, str]:
        return parsing.places(await self.script.ask(("places", *pids))) if pids else {}

    async def run_times(self, pids: Sequence[int]) -> list[str]:
        records = await self.script.ask(("run_times", *pids)) if pids else []
        return parsing.lines(records, "run_times")


class _TableSource(ProcessSource):
    """Finds children in a list of all processes, which is slow and so is seldom read."""

    def __init__(self, script: ProbeScript, greeting: list[Record]) -> None:
        super().__init__(script, greeting)
        self._children: dict[int, list[ProcessEntry]] = {}
        self._fronts: dict[int, int] = {}
        self._table_due = 0.0

    @abstractmethod
    async def _read_table(self) -> list[ProcessEntry]: ...

    @abstractmethod
    async def _survey_without_children(self, shells: Collection[int]) -> Survey: ...

    async def survey(self, shells: Collection[int], hints: InputHints) -> Survey:
        survey = await self._survey_without_children(shells)
        fronts = {pid: summary.front for pid, summary in survey.shells.items()}
        busy = any(front != pid or pid in self._children for pid, front in fronts.items())
        now = time.monotonic()
        changed = hints.had_input or fronts != self._fronts
        if changed or (busy and now >= self._table_due):
            table, self._children = await self._read_table(), {}
            for member in table:
                self._children.setdefault(member.parent, []).append(member)
            self._fronts = fronts
            self._table_due = now + (SETTLING_SECONDS if changed else TABLE_SECONDS)
        for pid, summary in survey.shells.items():
            family = parsing.descendants(lambda parent: self._children.get(parent, ()), pid)
            survey.shells[pid] = summary._replace(family=family)
        return survey

    async def children(self, pid: int) -> list[int]:
        return [member.pid for member in await self._read_table() if member.parent == pid]


class ProcTableSource(_TableSource, ProcSource):
    """Linux built without the lists of children."""

    async def _read_table(self) -> list[ProcessEntry]:
        records = await self.script.ask(("table",))
        return parsing.status_table("".join(parsing.texts(records, "table")))

    async def _survey_without_children(self, shells: Collection[int]) -> Survey:
        return read_survey(await self.script.ask(("glance_alone", *shells), ("socket_count",)), {})


class GvisorSource(ProcTableSource):
    """gVisor, whose /proc tells neither a process's terminal nor the group in front of it."""

    shows_readers = False

    async def describe(self, pids: Collection[int]) -> dict[int, ProcessDetails]:
        records = await self.script.ask(("describe", *pids), ("terminals", *pids))
        ttys = parsing.by_pid(records, "terminal")
        return {
            pid: each._replace(tty=parsing.pty_name(ttys.get(pid, "")))
            for pid, each in parsing.proc_details(records).items()
        }

    async def survey(self, shells: Collection[int], hints: InputHints) -> Survey:
        survey = await super().survey(shells, hints)
        busy = {pid: summary for pid, summary in survey.shells.items() if summary.family}
        fronts = await asyncio.gather(*(self._front(*each) for each in busy.items()))
        for (pid, summary), front in zip(busy.items(), fronts, strict=True):
            survey.shells[pid] = summary._replace(front=front)
        return survey

    async def _front(self, pid: int, summary: ShellSummary) -> int:
        """The newest job that is not stopped, or the newest shell while a line is being edited."""
        found = await self.describe([pid, *(member.pid for member in summary.family)])
        if not (shell := found.get(pid)) or not shell.tty:
            return pid
        live = [d for d in found.values() if d.tty == shell.tty and d.argv and not d.stopped]
        mode = parsing.by_pid(await self.script.ask(("tty_mode", pid, shell.tty)), "mode")
        if parsing.is_editing_line(mode.get(pid, "")):
            live = [each for each in live if each.name in LINE_EDITING_SHELLS]
        return max(live, key=lambda each: (each.started, each.pid), default=shell).group


class PsSource(_TableSource):
    """No /proc: ps for processes, and lsof, if it is there, for folders and ports."""

    def __init__(self, script: ProbeScript, greeting: list[Record]) -> None:
        super().__init__(script, greeting)
        self._folders: dict[int, str] = {}
        self._folder_pids: set[int] = set()

    async def survey(self, shells: Collection[int], hints: InputHints) -> Survey:
        survey = await super().survey(shells, hints)
        folders = await self._wanted_folders()
        for pid, summary in survey.shells.items():
            survey.shells[pid] = summary._replace(
                cwd=parsing.folder(folders.get(pid)),
                front_cwd=parsing.folder(folders.get(summary.front)),
            )
        return survey

    async def _wanted_folders(self) -> dict[int, str]:
        return self._folders  # as of the last table

    async def _survey_without_children(self, shells: Collection[int]) -> Survey:
        records = await self.script.ask(("ps_glance", joined(shells)))
        rows = parsing.members(parsing.lines(records, "fronts"))
        self._folder_pids = {pid for shell, front, _ in rows for pid in (shell, front) if pid > 0}
        return Survey(
            {
                pid: ShellSummary(_base_name(name), front, None, None, ())
                for pid, front, name in rows
            },
            # With no count to watch, ports are looked at as often as the table.
            socket_count=str(time.monotonic() // TABLE_SECONDS),
        )

    async def _read_table(self) -> list[ProcessEntry]:
        folders = [("ps_folders", joined(self._folder_pids))] if self._folder_pids else []
        records = await self.script.ask(("ps_table",), *folders)
        self._folders = dict(parsing.lsof_names(parsing.lines(records, "folders")))
        table = parsing.members(parsing.lines(records, "table"))
        return [member._replace(name=_base_name(member.name)) for member in table]

    async def describe(self, pids: Collection[int]) -> dict[int, ProcessDetails]:
        questions = [(name, joined(pids)) for name in ("ps_describe", "ps_glance")]
        return parsing.ps_details(await self.script.ask(*questions))

    async def listeners_of(self, pids: Collection[int]) -> list[tuple[int, Listener]]:
        return list(parsing.lsof_listeners(await self.script.ask(("ps_listening", joined(pids)))))

    async def all_listeners(self) -> list[Listener]:
        return [listener for _, listener in await self.listeners_of(())]

    async def users(self, pids: Collection[int]) -> dict[int, str]:
        records = await self.script.ask(*(("ps_user", pid) for pid in pids))
        return {pid: user.strip() for pid, user in parsing.by_pid(records, "user").items()}

    async def folders(self, pids: Collection[int]) -> dict[int, str]:
        return {}  # lsof is too slow to run at every look, and only root would be told


class FreeBsdSource(PsSource):
    """FreeBSD, where procstat and sockstat stand in for lsof, and ps tells who reads."""

    shows_readers = True


def joined(pids: Collection[int]) -> str:
    return ",".join(map(str, pids))


def _base_name(command: str) -> str:
    return command.rpartition("/")[2]


def read_survey(records: list[Record], known_fronts: Mapping[int, int]) -> Survey:
    folders = parsing.by_pid(records, "cwd")
    fronts = parsing.by_pid(records, "front")
    shells = {}
    for pid, text in parsing.by_pid(records, "shell").items():
        name, *rows = text.split("\n")
        front = parsing.to_number(fronts.get(pid, "")) or known_fronts.get(pid, pid)
        family = tuple(parsing.members(rows[: parsing.MAX_FAMILY]))
        cwd, front_cwd = parsing.folder(folders.get(pid)), parsing.folder(folders.get(front))
        shells[pid] = ShellSummary(name, front, cwd, front_cwd, family)
    return Survey(shells, "".join(parsing.texts(records, "sockets")))


async def open_process_source(
    script: ProbeScript,
    with_children: type[ProcSource] = ProcSource,
    without_proc: type[PsSource] = PsSource,
) -> ProcessSource:
    """Send the probe to a waiting `sh`, and learn how its machine can be asked."""
    try:
        script.load("probe.sh")
        greeting = await script.ask(("hello",), ("ancestors",))
    except BaseException:
        script.close()
        raise
    system = "".join(parsing.texts(greeting, "system")).strip()
    if system == "gVisor":
        script.load("probe-gvisor.sh")
        return GvisorSource(script, greeting)
    if system == "FreeBSD":
        script.load("probe-freebsd.sh")
        return FreeBsdSource(script, greeting)
    if Record("method", "children") in greeting:
        return with_children(script, greeting)
    if Record("method", "table") in greeting:
        return ProcTableSource(script, greeting)
    return without_proc(script, greeting)
