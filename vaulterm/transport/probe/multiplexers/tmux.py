"""tmux, which lists its panes and prints their screens on request."""

import posixpath
import re
from collections.abc import Sequence

from vaulterm.base.patterns import regex
from vaulterm.smart.events import Process
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.probe.multiplexers.base import (
    MAX_HISTORY_ROWS,
    MAX_SCREEN_ROWS,
    ListedPane,
    Multiplexer,
    last_rows,
    pane_number,
)
from vaulterm.transport.probe.sources import parsing
from vaulterm.transport.probe.sources.via_script import ProcessSource

_CLIENT_FORMAT = "client #{client_pid} #{session_id}"
_PANE_FORMAT = (
    "pane #{session_id} #{pane_id} #{pane_pid} #{window_active}#{pane_active} #{window_activity} "
    "#{cursor_y},#{cursor_x},#{history_size},#{alternate_on} "
    "#{window_index}:#{window_name}\t#{pane_title}"
)
_PANE = regex(
    r"pane (?P<session>\$[0-9]+) (?P<id>%[0-9]{1,9}) (?P<pid>[0-9]{1,9}) (?P<active>[01]{2}) "
    r"(?P<activity>\S*) (?P<numbers>(?:[0-9]{1,9},){3}[01]) (?P<window>[^\t]*)\t(?P<title>.*)"
)


def socket_options(argv: Sequence[str], cwd: str | None) -> list[str]:
    """The options of a tmux command line that choose its server."""
    chosen: list[str] = []
    words = iter(argv[1:])
    for word in words:
        if not word.startswith("-") or word == "--":
            break
        if match := re.fullmatch(r"-[2CDluNvV]*([cfLST])(.*)", word, re.DOTALL):
            value = match[2] or next(words, "")
            if match[1] == "L":
                chosen += ["-L", value]
            elif match[1] == "S":
                chosen += ["-S", posixpath.join(cwd or "/", value)]
    return chosen


def read_listing(text: str, client_pid: int) -> list[ListedPane]:
    """The panes of the session to which that client is attached."""
    rows = text.split("\n")
    prefix = f"client {client_pid} "
    sessions = [row.removeprefix(prefix) for row in rows if row.startswith(prefix)]
    panes = []
    for match in map(_PANE.fullmatch, rows):
        if match and match["session"] in sessions:
            row, column, scrolled, alternate = map(int, match["numbers"].split(","))
            identity = match["id"], int(match["pid"]), match["active"] == "11"
            texts = match["window"], match["title"], match["activity"]
            panes.append(ListedPane(*identity, *texts, (row, column), scrolled, bool(alternate)))
    return panes


class UserTmux(Multiplexer):
    """Asks the server that the client's own options and environment point to."""

    name = "tmux"
    bytes_per_command = 512

    def __init__(self, source: ProcessSource, client: Process, cwd: str | None) -> None:
        super().__init__(source, client)
        self._options = socket_options(client.argv, cwd)
        self._program: tuple[str, str] | None = None  # the client's executable and TMUX_TMPDIR

    async def _list_panes(self, printed: bool) -> list[ListedPane]:
        text = await self._run(
            "list-clients", "-F", _CLIENT_FORMAT, ";", "list-panes", "-a", "-F", _PANE_FORMAT
        )
        return read_listing(text or "", self.client.pid)

    async def read(self, pane_id: str) -> tuple[str, ...] | None:
        text = await self._run("capture-pane", "-p", "-t", _pane_target(pane_id))
        return None if text is None else last_rows(text)

    async def read_history(self, pane_id: str, machine: Machine) -> tuple[str, ...] | None:
        start = f"-{MAX_HISTORY_ROWS}"
        text = await self._run(
            "capture-pane", "-p", "-e", "-S", start, "-t", _pane_target(pane_id), machine=machine
        )
        return None if text is None else last_rows(text, MAX_HISTORY_ROWS + MAX_SCREEN_ROWS)

    async def _send_octal(self, pane_id: str, octal: str) -> str | None:
        """Type through a paste buffer: send-keys also reaches synchronized panes and copy mode."""
        target = _pane_target(pane_id)
        fill = f'has-session -t {target} ; set-buffer -b vaulterm -- "{octal}"'
        paste = f"paste-buffer -d -r -b vaulterm -t {target}"
        # tmux reads escapes only in a command that is given as a string, hence the if-shell.
        return await self._run("if-shell", "-F", "1", f"{fill} ; {paste}")

    async def _run(self, *arguments: str, machine: Machine | None = None) -> str | None:
        script, pid = self.source.script, self.client.pid
        if not self._program:
            records = await script.ask(("tmux_program", pid), ("variables", pid))
            sockets = parsing.variables(records).get(pid, {}).get("TMUX_TMPDIR", "/tmp")
            self._program = (records.text("program") or "tmux", sockets)
        return await self._ask_server(
            "run_tmux", *self._program, *self._options, *arguments, machine=machine
        )


def _pane_target(pane_id: str) -> str:
    return f"%{pane_number(pane_id)}"
