"""The same questions about processes, put to /proc or to ps."""

import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import NamedTuple

from vaulterm.smart.events import Listener, TtyMode
from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.parsing import Details, Member
from vaulterm.transport.probe.script import Record, Script

# How long the list of all processes is trusted while the same programs stay in front.
TABLE_SECONDS = 5.0
SETTLING_SECONDS = 0.7
MAX_NAMES = 32


class Glance(NamedTuple):
    """What can be learnt about a shell cheaply enough to do it every second."""

    name: str
    front: int  # the process group in front on its terminal
    cwd: str | None
    front_cwd: str | None
    family: tuple[Member, ...]


class Survey(NamedTuple):
    shells: dict[int, Glance]
    socket_count: str = ""  # changes when a port may have opened or closed


class Hints(NamedTuple):
    """What the panes know of their shells since the last look."""

    stirred: bool  # one has had input
    silent: Mapping[int, Glance]  # those with neither input nor output, as they were last seen


class Machine(ABC):
    """One computer, as its probe can see it."""

    shows_readers = False  # it can tell who reads a terminal

    def __init__(self, script: Script, greeting: list[Record]) -> None:
        self.script = script
        self.ssh_connection = "".join(parsing.texts(greeting, "connection"))
        names = " ".join(parsing.texts(greeting, "names")).split()[:MAX_NAMES]
        self.names = (*names, *self.ssh_connection.split()[2:3])
        self.user = "".join(parsing.texts(greeting, "me")).strip()
        self.ancestors = [*parsing.proc_details(greeting).values()] or [
            *parsing.ps_details(greeting).values()
        ]

    @abstractmethod
    async def survey(self, shells: Collection[int], hints: Hints) -> Survey: ...

    @abstractmethod
    async def children(self, pid: int) -> list[int]: ...

    @abstractmethod
    async def describe(self, pids: Collection[int]) -> dict[int, Details]: ...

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

    async def variables(self, pids: Collection[int]) -> dict[int, dict[str, str]]:
        return parsing.variables(await self.script.ask(("variables", *pids)))

    async def tty_modes(self, ttys: Mapping[int, str]) -> dict[int, TtyMode | None]:
        records = await self.script.ask(*(("tty_mode", pid, tty) for pid, tty in ttys.items()))
        modes = parsing.by_pid(records, "mode")
        return {pid: parsing.tty_mode(modes.get(pid, "")) for pid in ttys}

    async def reading_shells(self, ttys: Mapping[int, str]) -> set[int]:
        questions = (("waits_for", pid, tty) for pid, tty in ttys.items())
        return parsing.reading_shells(await self.script.ask(*questions))


class ProcMachine(Machine):
    """Linux, where /proc lists each thread's children."""

    shows_readers = True

    async def survey(self, shells: Collection[int], hints: Hints) -> Survey:
        """The group in front is dear to read, and does not change in silence among the same kin."""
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

    async def describe(self, pids: Collection[int]) -> dict[int, Details]:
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


class _TableMachine(Machine):
    """Finds children in a list of all processes, which is dear and so is seldom read."""

    def __init__(self, script: Script, greeting: list[Record]) -> None:
        super().__init__(script, greeting)
        self._children: dict[int, list[Member]] = {}
        self._fronts: dict[int, int] = {}
        self._table_due = 0.0

    @abstractmethod
    async def _read_table(self) -> list[Member]: ...

    @abstractmethod
    async def _survey_alone(self, shells: Collection[int]) -> Survey: ...

    async def survey(self, shells: Collection[int], hints: Hints) -> Survey:
        survey = await self._survey_alone(shells)
        fronts = {pid: glance.front for pid, glance in survey.shells.items()}
        busy = any(front != pid or pid in self._children for pid, front in fronts.items())
        now = time.monotonic()
        changed = hints.stirred or fronts != self._fronts
        if changed or (busy and now >= self._table_due):
            self._children = parsing.index_children(await self._read_table())
            self._fronts = fronts
            self._table_due = now + (SETTLING_SECONDS if changed else TABLE_SECONDS)
        for pid, glance in survey.shells.items():
            survey.shells[pid] = glance._replace(family=parsing.descendants(self._children, pid))
        return survey

    async def children(self, pid: int) -> list[int]:
        return [member.pid for member in await self._read_table() if member.parent == pid]


class ProcTableMachine(_TableMachine, ProcMachine):
    """Linux built without the lists of children."""

    async def _read_table(self) -> list[Member]:
        records = await self.script.ask(("table",))
        return parsing.status_table("".join(parsing.texts(records, "table")))

    async def _survey_alone(self, shells: Collection[int]) -> Survey:
        return read_survey(await self.script.ask(("glance_alone", *shells), ("socket_count",)), {})


class PsMachine(_TableMachine):
    """No /proc: ps for processes, and lsof, if it is there, for folders and ports."""

    def __init__(self, script: Script, greeting: list[Record]) -> None:
        super().__init__(script, greeting)
        self._folders: dict[int, str] = {}
        self._of_interest: set[int] = set()

    async def survey(self, shells: Collection[int], hints: Hints) -> Survey:
        survey = await super().survey(shells, hints)
        folders = await self._folders_of_interest()
        for pid, glance in survey.shells.items():
            survey.shells[pid] = glance._replace(
                cwd=parsing.folder(folders.get(pid)),
                front_cwd=parsing.folder(folders.get(glance.front)),
            )
        return survey

    async def _folders_of_interest(self) -> dict[int, str]:
        return self._folders  # as of the last table

    async def _survey_alone(self, shells: Collection[int]) -> Survey:
        records = await self.script.ask(("ps_glance", joined(shells)))
        rows = parsing.members(parsing.lines(records, "fronts"))
        self._of_interest = {pid for shell, front, _ in rows for pid in (shell, front) if pid > 0}
        return Survey(
            {pid: Glance(_base_name(name), front, None, None, ()) for pid, front, name in rows},
            # With no count to watch, ports are looked at as often as the table.
            socket_count=str(time.monotonic() // TABLE_SECONDS),
        )

    async def _read_table(self) -> list[Member]:
        folders = [("ps_folders", joined(self._of_interest))] if self._of_interest else []
        records = await self.script.ask(("ps_table",), *folders)
        self._folders = dict(parsing.lsof_names(parsing.lines(records, "folders")))
        table = parsing.members(parsing.lines(records, "table"))
        return [member._replace(name=_base_name(member.name)) for member in table]

    async def describe(self, pids: Collection[int]) -> dict[int, Details]:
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
        return {}  # lsof is too dear to run at every look, and only root would be told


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
        shells[pid] = Glance(name, front, cwd, front_cwd, family)
    return Survey(shells, "".join(parsing.texts(records, "sockets")))


async def meet_machine(
    script: Script,
    with_children: type[ProcMachine] = ProcMachine,
    without_proc: type[PsMachine] = PsMachine,
) -> Machine:
    """Send the probe to a waiting `sh`, and learn how its machine can be asked."""
    try:
        script.load("probe.sh")
        greeting = await script.ask(("hello",), ("ancestors",))
    except BaseException:
        script.close()
        raise
    if Record("method", "children") in greeting:
        return with_children(script, greeting)
    if Record("method", "table") in greeting:
        return ProcTableMachine(script, greeting)
    return without_proc(script, greeting)
