"""Looking into the user's own tmux, when its client is in front."""

import posixpath
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vaulterm.smart.events import Process, TmuxPane
from vaulterm.transport.probe import parsing
from vaulterm.transport.probe.machines import Machine
from vaulterm.transport.probe.script import ProbeError
from vaulterm.transport.probe.trees import Tree, Trees, program_name

MAX_PANES = 128
MAX_SCREEN_ROWS = 500
MAX_ROW_CHARACTERS = 2000
_KEYS_PER_COMMAND = 512

_CLIENT_FORMAT = "client #{client_pid} #{session_id}"
_PANE_FORMAT = (
    "pane #{session_id} #{pane_id} #{pane_pid} #{window_active}#{pane_active} #{window_activity} "
    "#{window_index}:#{window_name}\t#{pane_title}"
)
_PANE = re.compile(r"pane (\$[0-9]+) (%[0-9]{1,9}) ([0-9]{1,9}) ([01]{2}) (\S*) ([^\t]*)\t(.*)")


class ListedPane(NamedTuple):
    id: str
    pid: int
    active: bool
    activity: str
    window: str
    title: str


def find_client(tree: Tree) -> Process | None:
    """Only a tmux that is itself the program in front counts, not one that an agent runs."""
    for process in tree.programs:
        if program_name(process).partition(":")[0] == "tmux":
            return process
        if program_name(process) not in ("sh", "bash", "dash", "zsh", "env"):
            break
    return None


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
    return [
        ListedPane(match[2], int(match[3]), match[4] == "11", *match.group(5, 6, 7))
        for match in map(_PANE.fullmatch, rows)
        if match and match[1] in sessions
    ][:MAX_PANES]


class UserTmux:
    def __init__(self, machine: Machine, client: Process, cwd: str | None) -> None:
        self.client = client
        self._machine = machine
        self._options = socket_options(client.argv, cwd)
        self._program: tuple[str, str] | None = None
        self._activity: dict[str, list[str]] = {}
        self._screens: dict[str, tuple[str, ...]] = {}

    async def look(
        self, trees: Trees, is_agent: Callable[[Sequence[Process]], bool]
    ) -> tuple[TmuxPane, ...]:
        text = await self._run(
            "list-clients", "-F", _CLIENT_FORMAT, ";", "list-panes", "-a", "-F", _PANE_FORMAT
        )
        listed = read_listing(text or "", self.client.pid)
        found = await trees.read([pane.pid for pane in listed])
        panes, activity, screens = [], {}, {}
        for pane in listed:
            if not (tree := found.get(pane.pid)):
                continue
            if is_agent(tree.programs):
                # Activity is stamped in whole seconds, so one equal stamp proves nothing.
                earlier = self._activity.get(pane.id, [])
                activity[pane.id] = [*earlier[-5:], pane.activity]
                quiet = earlier == activity[pane.id]
                screen = self._screens.get(pane.id) if quiet else await self.read(pane.id)
                if screen is not None:
                    screens[pane.id] = screen
            about = (pane.id, pane.window, pane.active, pane.title, tree.cwd)
            panes.append(TmuxPane(*about, tree.programs, screens.get(pane.id), tree.background))
        self._activity, self._screens = activity, screens
        return tuple(panes)

    async def read(self, pane_id: str) -> tuple[str, ...] | None:
        text = await self._run("capture-pane", "-p", "-t", _checked(pane_id))
        if text is None:
            return None
        return tuple(row[:MAX_ROW_CHARACTERS] for row in text.split("\n")[-MAX_SCREEN_ROWS:])

    async def write(self, pane_id: str, data: bytes) -> bool:
        for start in range(0, len(data), _KEYS_PER_COMMAND):
            keys = data[start : start + _KEYS_PER_COMMAND].hex(" ").split()
            if await self._run("send-keys", "-t", _checked(pane_id), "-H", *keys) is None:
                return False
        return True

    async def _run(self, *arguments: str) -> str | None:
        script, pid = self._machine.script, self.client.pid
        if not self._program:
            records = await script.ask(("tmux_program", pid), ("variables", pid))
            sockets = parsing.variables(records).get(pid, {}).get("TMUX_TMPDIR", "/tmp")
            self._program = ("".join(parsing.texts(records, "program")) or "tmux", sockets)
        records = await script.ask(("run_tmux", *self._program, *self._options, *arguments))
        return next(iter(parsing.texts(records, "tmux")), None)


def _checked(pane_id: str) -> str:
    if not re.fullmatch(r"%[0-9]+", pane_id):
        raise ProbeError("That is not the id of a tmux pane.")
    return pane_id
