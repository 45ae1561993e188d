"""Naming, listing and ending a host's kept sessions, from any computer."""

import contextlib
import re
import secrets
from collections.abc import Iterator
from typing import NamedTuple

from vaulterm.base.parsing import StreamSplitter
from vaulterm.base.patterns import regex
from vaulterm.base.tasks import TaskOwner
from vaulterm.base.text import clean
from vaulterm.config.state import StateStore
from vaulterm.smart.events import Process
from vaulterm.smart.programs.naming import ProgramNamer
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.probe.script_client import MAX_RECORD_BYTES, ProbeRecords
from vaulterm.transport.scripts import script_argv
from vaulterm.transport.shells.kept.backlog import HistoryBacklog

MAX_ANSWER_BYTES = 8 << 20
MAX_FOLDER_CHARACTERS = 4096

_SESSION = regex(r"([\w-]{1,64}) ([0-9]{1,11}) ([0-9]{1,5}) ([01]) \S* (.*)", re.ASCII)
# A row of ps whose state has a plus, which marks the foreground group.
_FOREGROUND_ROW = regex(r"^ *([0-9]{1,9}) +([0-9]{1,9}) +\S{0,9}\+\S{0,9} +(.+)", re.MULTILINE)


class NotKept(Exception):
    """No kept shell could be started or joined. The message is empty if it is gone."""

    def __init__(self, reason: str, *, lacks_tmux: bool, lacks_sh: bool) -> None:
        super().__init__(reason)
        self.lacks_tmux = lacks_tmux
        self.lacks_sh = lacks_sh


def _is_valid_name(text: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,64}", text, re.ASCII))


class KeptIdentity:
    """A kept session's name, chosen before it starts, so that no command is ever run twice."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name if name and _is_valid_name(name) else f"vt-{secrets.token_hex(8)}"
        self.started = name is not None  # a shell is known to have been there
        self.backlog = HistoryBacklog()
        self.viewer = f"vaulterm-{secrets.token_hex(6)}"  # tells this pane from others that join
        self.joins = 0


class ContainerNote(NamedTuple):
    """What a kept session records of its shell's container, unchecked. Empty if it is in none."""

    address: str = ""
    user: str = ""
    runtime: str = ""
    name: str = ""
    id: str = ""
    started: str = ""
    context: str = ""

    @classmethod
    def parse(cls, text: str) -> "ContainerNote":
        return cls(*text.strip().split(" ", len(cls._fields) - 1))


class KeptSession(NamedTuple):
    """A kept session as its server describes it. The text is safe to show."""

    id: str
    program: str | None  # None once its shell has exited
    cwd: str | None
    started: int  # seconds since the epoch, by the server's clock
    attached: bool

    def age(self, now: float) -> str:
        minutes = max(int(now - self.started) // 60, 0)
        if minutes < 120:
            return f"{minutes} min"
        return f"{minutes // 60} hours" if minutes < 48 * 60 else f"{minutes // (24 * 60)} days"


async def list_sessions(machine: Machine, namer: ProgramNamer) -> list[KeptSession]:
    """The machine's kept sessions, oldest first."""
    pieces = StreamSplitter(b"\0", MAX_RECORD_BYTES).feed(await _call_script(machine, "kept_list"))
    return read_sessions(ProbeRecords.parse(pieces), namer)


async def end_session(machine: Machine, name: str, *, last_viewer: str = "") -> bool:
    """End a kept session, unless its last viewer is not `last_viewer`. True if it was ended."""
    if not _is_valid_name(name):
        return False
    return await _call_script(machine, "kept_end", name, last_viewer) == b"ended\n"


async def container_of(machine: Machine, name: str) -> ContainerNote:
    note = await _call_script(machine, "kept_container", name) if _is_valid_name(name) else b""
    return ContainerNote.parse(note.decode(errors="replace"))


async def can_keep(machine: Machine) -> bool:
    """Whether the machine has a tmux that could keep a shell."""
    return "yes" in (await machine.inspector.ask_slowly("sessions.sh", "kept_possible") or ())


async def list_unattached(machine: Machine, *, runs_commands: bool) -> list[str]:
    """The sessions with no viewer, from the probe, or from a command if `runs_commands`."""
    names = await machine.inspector.ask_slowly("sessions.sh", "kept_unattached")
    if names is None and runs_commands:
        with contextlib.suppress(MachineError):
            answer = await _call_script(machine, "kept_unattached")
            names = answer.decode(errors="replace").split("\n")
    return list(filter(_is_valid_name, names or ()))


async def _call_script(machine: Machine, *call: str) -> bytes:
    return (await machine.run(script_argv("sessions.sh", *call), max_bytes=MAX_ANSWER_BYTES)).stdout


def read_sessions(records: ProbeRecords, namer: ProgramNamer) -> list[KeptSession]:
    sessions = []
    for session, folder, processes in zip(records, records[1:], records[2:], strict=False):
        if session.kind == "session" and (found := _SESSION.fullmatch(session.text)):
            name, started, clients, dead, command = found.groups()
            rows = _FOREGROUND_ROW.findall(processes.text)
            front = [Process(int(pid), int(ppid), tuple(line.split())) for pid, ppid, line in rows]
            identified = namer.from_processes(front)
            command = identified.name if identified else command
            cwd = None
            if folder.kind == "container":  # tmux sees only the runtime's client
                command = f"container {ContainerNote.parse(folder.text).address.split('://')[-1]}"
            else:
                cwd = clean(folder.text, MAX_FOLDER_CHARACTERS) or None
            program = None if dead == "1" else clean(command)
            sessions.append(KeptSession(name, program, cwd, int(started), int(clients) > 0))
    return sorted(sessions, key=lambda each: (each.started, each.id))


class SessionsToEnd:
    """Kept sessions whose panes were closed while the server could not confirm their end.

    Each is ended when the host is next connected, in a later run too. That never causes a login.
    """

    def __init__(self, machine: SshMachine, state: StateStore | None) -> None:
        self._machine = machine
        self._state = state
        self._viewers = state.closed_sessions(machine.name) if state else {}
        self._saving = TaskOwner()
        self._ending = TaskOwner()
        self._unsubscribe = machine.link.changed.connect(self._end_if_connected)
        self._end_if_connected()

    def __iter__(self) -> Iterator[str]:
        return iter(self._viewers)

    def add(self, kept: KeptIdentity) -> None:
        self._viewers[kept.name] = kept.viewer
        self._save(kept.name)
        self._end_if_connected()

    async def close(self) -> None:
        self._unsubscribe()
        await self._ending.close()
        await self._saving.wait()

    def _save(self, name: str) -> None:
        if self._state:
            viewer = self._viewers.get(name)
            self._saving.start(self._state.set_closed_session(name, self._machine.name, viewer))

    def _end_if_connected(self) -> None:
        if self._viewers and self._machine.connected:
            self._ending.start(self._end_all())

    async def _end_all(self) -> None:
        with contextlib.suppress(MachineError):
            for name, viewer in list(self._viewers.items()):
                if self._machine.connected:
                    await end_session(self._machine, name, last_viewer=viewer)
                    self._viewers.pop(name, None)
                    self._save(name)
