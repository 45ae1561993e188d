"""The Inspector, which puts its questions to a machine's probe."""

import contextlib
import re
from collections.abc import Awaitable, Callable, Sequence

from vaulterm.smart.events import Listener
from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.inspection import claude, codex
from vaulterm.transport.probe.machines import Machine, joined
from vaulterm.transport.probe.script import ProbeError, Question, Record, Script
from vaulterm.transport.session import Checkout, ClaudeSession, Usage

MAX_PIDS = 256
MAX_COMMAND_CHARACTERS = 500
_USAGE = re.compile(r" *([0-9]{1,9}) +([0-9]{1,6}(?:\.[0-9]+)?) +([0-9]{1,15}) +(.*)")
_CLOCK = re.compile(r"([0-9]{1,12}\.[0-9]+) ([1-9][0-9]{0,5}) ([0-9]{1,9})")


class ProbeInspector:
    """Answers questions about a machine with the functions of inspect.sh."""

    def __init__(self, machine: Callable[[], Awaitable[Machine]]) -> None:
        self._machine = machine

    async def checkout(self, folder: str) -> Checkout | None:
        match await self._ask_in_background("checkout", folder):
            case [count, branch, *root] if root and (n := parsing.to_number(count)) is not None:
                return Checkout("\n".join(root), branch, n)
        return None

    async def pull_request(self, folder: str) -> str | None:
        return " ".join(await self._ask_in_background("pull_request", folder)) or None

    async def disk_usage(self, folder: str) -> int | None:
        answer = "".join(await self._ask_in_background("disk_usage", folder))
        kibibytes = parsing.to_number(answer.partition("\t")[0])
        return None if kibibytes is None else kibibytes * 1024

    async def claude_session(self, pids: Sequence[int]) -> ClaudeSession | None:
        records = await self._ask(("claude_session", *pids[:MAX_PIDS]))
        for pid, session_file in parsing.by_pid(records, "session").items():
            if identifier := claude.session_id(session_file):
                question = ("claude_transcript", pid, identifier, claude.TRANSCRIPT_TAIL_BYTES)
                tail = "".join(parsing.texts(await self._ask(question), "transcript"))
                return claude.read_session(identifier, session_file, tail)
        return None

    async def conversation(self, agent: str, pids: Sequence[int], folder: str) -> str | None:
        if agent == "claude":
            records = await self._ask(("claude_session", *pids[:MAX_PIDS]))
            files = parsing.by_pid(records, "session").values()
            return next(filter(None, map(claude.session_id, files)), None)
        if agent == "codex" and pids:
            records = await self._ask(("codex_sessions", pids[-1]))
            return codex.session_id(parsing.lines(records, "codex"), folder)
        return None

    async def usage(self, pids: Sequence[int]) -> list[Usage]:
        if not (pids := pids[:MAX_PIDS]):
            return []
        found = usage_from_ps(await self._ask(("usage", joined(pids))))
        return found or usage_from_proc(await self._ask(("usage_from_proc", *pids)))

    async def listeners(self) -> list[Listener]:
        with contextlib.suppress(ProbeError):
            machine = await self._machine()
            return sorted(set(await machine.all_listeners()), key=lambda found: found[::-1])
        return []

    async def _script(self) -> Script:
        script = (await self._machine()).script
        script.load("inspect.sh")
        return script

    async def _ask(self, question: Question) -> list[Record]:
        with contextlib.suppress(ProbeError):
            return await (await self._script()).ask(question)
        return []

    async def _ask_in_background(self, function: str, folder: str) -> list[str]:
        if folder.startswith("/") and "\0" not in folder:
            with contextlib.suppress(ProbeError):
                return await (await self._script()).ask_in_background((function, folder))
        return []


def usage_from_ps(records: list[Record]) -> list[Usage]:
    matches = map(_USAGE.fullmatch, parsing.lines(records, "usage")[:MAX_PIDS])
    return [
        Usage(int(row[1]), float(row[2]), int(row[3]) * 1024, row[4][:MAX_COMMAND_CHARACTERS])
        for row in matches
        if row
    ]


def usage_from_proc(records: list[Record]) -> list[Usage]:
    """CPU use is the mean over the process's life, as ps gives it on Linux."""
    clock = _CLOCK.fullmatch("".join(parsing.texts(records, "clock")))
    if not clock:
        return []
    now, page_bytes = float(clock[1]) * int(clock[2]), int(clock[3])
    return [
        Usage(
            process.pid,
            round(100 * process.cpu_ticks / max(now - process.started, 1), 1),
            process.memory_pages * page_bytes,
            " ".join(process.argv)[:MAX_COMMAND_CHARACTERS] or process.name,
        )
        for process in parsing.proc_details(records).values()
    ]
