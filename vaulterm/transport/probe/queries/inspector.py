"""Read-only questions about a machine's folders, processes and ports."""

import contextlib
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.smart.events import ListeningSocket
from vaulterm.transport.errors import MachineError, NoFreeSession
from vaulterm.transport.probe.queries.claude_session import (
    TRANSCRIPT_TAIL_BYTES,
    ClaudeSession,
    read_session,
    session_id,
)
from vaulterm.transport.probe.queries.port_table import PortTable, read_port_table
from vaulterm.transport.probe.script_client import ProbeRecords, ProbeScript, RunCommand, ScriptCall
from vaulterm.transport.probe.sources import parsing
from vaulterm.transport.probe.sources.via_script import ProcessSource, join_pids

MAX_PIDS = 256
MAX_COMMAND_CHARACTERS = 500
_USAGE = regex(r" *([0-9]{1,9}) +([0-9]{1,6}(?:\.[0-9]+)?) +([0-9]{1,15}) +(.*)")
_CLOCK = regex(r"([0-9]{1,12}\.[0-9]+) ([1-9][0-9]{0,5}) ([0-9]{1,9})")


class Checkout(NamedTuple):
    root: str
    branch: str
    changed_files: int


class ProcessUsage(NamedTuple):
    pid: int
    cpu_percent: float
    memory_bytes: int
    command: str


class Inspector:
    """Asks the functions of inspect.sh. Answers are untrusted; None or empty means "unknown"."""

    def __init__(self, get_source: Callable[[], Awaitable[ProcessSource]], run: RunCommand) -> None:
        self._get_source = get_source
        self._run = run

    async def checkout(self, folder: str) -> Checkout | None:
        match await self._ask_about_folder("checkout", folder):
            case [count, branch, *root] if root and (n := parsing.to_number(count)) is not None:
                return Checkout("\n".join(root), branch, n)
        return None

    async def folder_of(self, pid: int) -> str | None:
        """A process's working folder, where there is a /proc."""
        return parsing.folder((await self._ask(("folder", pid))).by_pid("cwd").get(pid))

    async def branch(self, folder: str) -> str | None:
        """The branch: empty outside a checkout, None if unknown. Cheap enough to poll."""
        lines = await self._ask_about_folder("branch", folder)
        return None if lines is None else "".join(lines)

    async def pull_request(self, folder: str) -> str | None:
        return " ".join(await self._ask_about_folder("pull_request", folder) or ()) or None

    async def disk_usage(self, folder: str) -> int | None:
        answer = "".join(await self._ask_about_folder("disk_usage", folder) or ())
        kibibytes = parsing.to_number(answer.partition("\t")[0])
        return None if kibibytes is None else kibibytes * 1024

    async def claude_session(self, pids: Sequence[int]) -> ClaudeSession | None:
        for pid, session_file in (await self._claude_files(pids)).items():
            if identifier := session_id(session_file):
                tail = await self._transcript_tail(pid, identifier)
                return read_session(identifier, session_file, tail)
        return None

    async def conversation(self, agent: str, pids: Sequence[int]) -> str | None:
        """The id by which the agent in these processes can resume its conversation, if known."""
        files = await self._claude_files(pids) if agent == "claude" else {}
        return next(filter(None, map(session_id, files.values())), None)

    async def usage(self, pids: Sequence[int]) -> list[ProcessUsage]:
        if not (pids := pids[:MAX_PIDS]):
            return []
        found = usage_from_ps(await self._ask(("usage", join_pids(pids))))
        return found or usage_from_proc(await self._ask(("usage_from_proc", *pids)))

    async def listeners(self) -> list[ListeningSocket]:
        with contextlib.suppress(MachineError):
            source = await self._get_source()
            return sorted(set(await source.all_listeners()), key=lambda found: found[::-1])
        return []

    async def port_table(self, accepted_on: int | None = None) -> PortTable | None:
        with contextlib.suppress(MachineError):
            return await read_port_table(await self._get_source(), accepted_on)
        return None

    async def uid_of(self, account: str) -> int | None:
        if account.isdecimal():
            return parsing.to_number(account)
        records = await self._ask(("say_output", "uid", "id", "-u", "--", account))
        return parsing.to_number(records.text("uid").strip())

    async def ask_engine(
        self, function: str, pid: int, folder: str, arguments: Sequence[str]
    ) -> list[str] | None:
        """Ask a container engine through ports.sh, with the variables and folder of `pid`."""
        rows = await self.ask_slowly("ports.sh", "with_end_mark", function, pid, folder, *arguments)
        return list(filter(None, rows[:-1])) if rows and rows[-1] == "." else None

    async def ask_slowly(self, script_name: str, *call: str | int) -> list[str] | None:
        """The few lines that a slow function of a script prints. The probe goes on meanwhile."""
        with contextlib.suppress(MachineError):
            script = await self._loaded_script()
            script.load(script_name)
            return await script.ask_in_background(call)
        return None

    async def _claude_files(self, pids: Sequence[int]) -> dict[int, str]:
        return (await self._ask(("claude_session", *pids[:MAX_PIDS]))).by_pid("session")

    async def _loaded_script(self) -> ProbeScript:
        script = (await self._get_source()).script
        script.load("inspect.sh")
        return script

    async def _ask(self, question: ScriptCall) -> ProbeRecords:
        with contextlib.suppress(MachineError):
            return await (await self._loaded_script()).ask(question)
        return ProbeRecords()

    async def _ask_about_folder(self, function: str, folder: str) -> list[str] | None:
        if not folder.startswith("/"):
            return None
        return await self.ask_slowly("inspect.sh", function, folder)

    async def _transcript_tail(self, pid: int, identifier: str) -> str:
        """Read the end of Claude's long transcript, on a channel of its own if one is free."""
        call = ("claude_transcript", str(pid), identifier, str(TRANSCRIPT_TAIL_BYTES))
        with contextlib.suppress(MachineError):
            script = await self._loaded_script()
            try:
                return (await script.run_on_own_channel(self._run, "inspect.sh", *call)).text
            except NoFreeSession:
                return (await script.ask(("say_output", "transcript", *call))).text("transcript")
        return ""


def usage_from_ps(records: ProbeRecords) -> list[ProcessUsage]:
    return [
        ProcessUsage(
            int(row[1]), float(row[2]), int(row[3]) * 1024, row[4][:MAX_COMMAND_CHARACTERS]
        )
        for row in islice(records.matches("usage", _USAGE), MAX_PIDS)
    ]


def usage_from_proc(records: ProbeRecords) -> list[ProcessUsage]:
    """Each process's memory and CPU use. The latter is its life's mean, as in Linux's ps."""
    clock = _CLOCK.fullmatch(records.text("clock"))
    if not clock:
        return []
    now, page_bytes = float(clock[1]) * int(clock[2]), int(clock[3])
    return [
        ProcessUsage(
            process.pid,
            round(100 * process.cpu_ticks / max(now - process.started, 1), 1),
            process.memory_pages * page_bytes,
            " ".join(process.argv)[:MAX_COMMAND_CHARACTERS] or process.name,
        )
        for process in parsing.proc_details(records).values()
    ]
