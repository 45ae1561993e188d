"""Listing and ending a host's kept sessions, from any computer."""

import asyncio
import contextlib
import re
from typing import TYPE_CHECKING, NamedTuple

from vaulterm.base.text import clean
from vaulterm.smart.events import Process
from vaulterm.smart.programs.naming import Namer
from vaulterm.transport.probe.script import Record, RecordReader
from vaulterm.transport.scripts import script_command
from vaulterm.transport.session import SessionError
from vaulterm.transport.shells.kept.claim import is_name
from vaulterm.transport.ssh.link import Link

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection, SSHClientProcess

ANSWER_SECONDS = 30.0
MAX_ANSWER_BYTES = 8 << 20
MAX_FOLDER_CHARACTERS = 4096

_SESSION = re.compile(r"([\w-]{1,64}) ([0-9]{1,11}) ([0-9]{1,5}) ([01]) \S* (.*)", re.ASCII)
_IN_FRONT = re.compile(r"^ *([0-9]{1,9}) +([0-9]{1,9}) +\S*\+\S* +(.+)", re.MULTILINE)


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


async def list_sessions(link: Link, namer: Namer) -> list[KeptSession]:
    """Oldest first."""
    return read_sessions(await _ask(link, "kept_list"), namer)


async def list_unattached(link: Link) -> list[str]:
    sessions = (_SESSION.fullmatch(text) for _, text in await _ask(link, "kept_list"))
    return [found[1] for found in sessions if found and found[3] == "0"]


async def end_session(link: Link, name: str, *, last_viewer: str = "") -> bool:
    """Whether it was ended. With `last_viewer` it is spared if another has joined it since."""
    return is_name(name) and Record("ended", "") in await _ask(link, "kept_end", name, last_viewer)


def read_sessions(records: list[Record], namer: Namer) -> list[KeptSession]:
    sessions = []
    for session, folder, processes in zip(records, records[1:], records[2:], strict=False):
        if session.kind == "session" and (found := _SESSION.fullmatch(session.text)):
            name, started, clients, dead, command = found.groups()
            rows = _IN_FRONT.findall(processes.text)
            front = [Process(int(pid), int(ppid), tuple(line.split())) for pid, ppid, line in rows]
            named = namer.from_processes(front)
            program = None if dead == "1" else clean(named.name if named else command)
            cwd = clean(folder.text, MAX_FOLDER_CHARACTERS) or None
            sessions.append(KeptSession(name, program, cwd, int(started), int(clients) > 0))
    return sorted(sessions, key=lambda each: (each.started, each.id))


async def _ask(link: Link, *question: str) -> list[Record]:
    with contextlib.ExitStack() as held:
        held.callback(link.hold())
        connection = await link.connection()
        from vaulterm.transport.shells.startup.diversion import why_no_commands
        from vaulterm.transport.ssh.adapter import asyncssh

        command = script_command("sessions.sh", *question)
        try:
            try:
                records = await _run(connection, command)
            except asyncssh.ChannelOpenError:  # its panes have taken every place
                connection = held.enter_context(contextlib.closing(await link.extra_connection()))
                records = await _run(connection, command)
        except (asyncssh.Error, OSError):
            records = []
        if Record("done", "") not in records:
            why = await why_no_commands(connection) or "it did not answer"
            raise SessionError(f"{link.host.name} could not be asked for its kept sessions: {why}.")
        return records


async def _run(connection: "SSHClientConnection", command: str) -> list[Record]:
    process: SSHClientProcess[bytes] = await connection.create_process(
        command, encoding=None, request_pty=False
    )
    output = bytearray()
    with contextlib.closing(process):
        process.stdin.write_eof()
        async with asyncio.timeout(ANSWER_SECONDS):
            while len(output) < MAX_ANSWER_BYTES and (data := await process.stdout.read(1 << 16)):
                output += data
    return RecordReader().feed(bytes(output))
