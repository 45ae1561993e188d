"""What tmux and screen have in common: windows that are watched like panes of our own."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct, field

from vaulterm.smart.events import Process, TmuxPane
from vaulterm.transport.errors import CommandTimeout, MachineError, NoFreeSession
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.probe.process_trees import IsAgent, ProcessTree, ProcessTreeReader
from vaulterm.transport.probe.sources.via_script import ProcessSource
from vaulterm.transport.probe.tty_readers.schedule import TtySchedule, WaitHint

MAX_PANES = 128
MAX_SCREEN_ROWS = 500
MAX_HISTORY_ROWS = 2000
MAX_ROW_CHARACTERS = 2000
FIRST_PAUSE_SECONDS = 5.0  # before a server that keeps failing to answer is asked again
LAST_PAUSE_SECONDS = 30.0
_QUIET_SCANS = 6  # activity is stamped in whole seconds, so one equal stamp proves nothing


class NotAnswering(MachineError):
    """The multiplexer's server is stuck, or ended in the middle of a question."""


class ListedPane(NamedTuple):
    id: str
    pid: int
    active: bool
    window: str
    title: str = ""
    activity: str | None = None  # changes with the window's output, if the server reports that
    cursor: tuple[int, int] | None = None  # row and column
    scrolled: int = 0  # lines of history
    alternate: bool = False


class _WatchedPane(Struct):
    listed: ListedPane
    tree: ProcessTree
    has_agent: bool = False
    quiet_scans: int = 0
    screen: tuple[str, ...] | None = None
    schedule: TtySchedule = field(default_factory=TtySchedule)


class Multiplexer(ABC):
    """Follows the panes of the session that one client shows, and reads the few that matter."""

    name: str
    bytes_per_command: int
    reads_active_pane = True

    def __init__(self, source: ProcessSource, client: Process) -> None:
        self.client = client
        self.source = source
        self.misses = 0  # questions in a row that the server left unanswered
        self._paused_until = 0.0
        self._panes: dict[str, _WatchedPane] = {}
        source.script.load("multiplexers.sh")

    @abstractmethod
    async def _list_panes(self, printed: bool) -> list[ListedPane]: ...

    @abstractmethod
    async def read(self, pane_id: str) -> tuple[str, ...] | None:
        """A pane's screen as plain text, or None if it is gone."""

    @abstractmethod
    async def read_history(self, pane_id: str, machine: Machine) -> tuple[str, ...] | None:
        """A pane's last lines of history and its screen, in colour where that is kept."""

    @abstractmethod
    async def _send_octal(self, pane_id: str, octal: str) -> str | None:
        """Type bytes that are written as octal escapes. None if that failed."""

    async def write(self, pane_id: str, data: bytes) -> bool:
        for start in range(0, len(data), self.bytes_per_command):
            chunk = data[start : start + self.bytes_per_command]
            # In octal, since tmux and screen give a meaning to $, the backslash and more.
            if await self._send_octal(pane_id, "".join(f"\\{byte:03o}" for byte in chunk)) is None:
                return False
        return True

    async def _ask_server(self, *command: str, machine: Machine | None = None) -> str | None:
        """What a function of multiplexers.sh printed, or None if it failed.

        The host's other panes wait for the probe meanwhile, so with `machine` a long answer is
        read on a channel of its own, if one is free.
        """
        if machine and not self.misses:
            try:
                result = await self.source.script.run_on_own_channel(
                    machine.run, "multiplexers.sh", *command
                )
                return result.text.rstrip("\n") if result.ok else None
            except NoFreeSession:
                pass
            except CommandTimeout:
                raise NotAnswering(f"{self.name} is not answering.") from None
        if time.monotonic() >= self._paused_until:
            records = await self.source.script.ask(("ask_server", *command))
            if not records.texts("late"):
                self.misses = 0
                return next(iter(records.texts("printed")), None)
            pause = min(FIRST_PAUSE_SECONDS * self.misses, LAST_PAUSE_SECONDS)
            self._paused_until = time.monotonic() + pause
            self.misses += 1
            await self._remove_stale_socket()
        raise NotAnswering(f"{self.name} is not answering.")

    async def _remove_stale_socket(self) -> None:  # noqa: B027  (tmux leaves nothing)
        """Remove what a client leaves behind when it is ended."""

    @property
    def terminals(self) -> dict[TtySchedule, ProcessTree]:
        """The terminals to examine. Not an agent's, since an agent always reads its terminal."""
        return {each.schedule: each.tree for each in self._panes.values() if not each.has_agent}

    @property
    def active_trees(self) -> list[ProcessTree]:
        return [each.tree for each in self._panes.values() if each.listed.active]

    def request_examination(self) -> None:
        """Have the next scan examine the active pane, and each pane that may be asking."""
        for watched in self._panes.values():
            if watched.listed.active or watched.screen is not None:
                watched.schedule.request_examination()

    async def scan(self, trees: ProcessTreeReader, is_agent: IsAgent, *, printed: bool) -> None:
        """Update the panes. `printed`: the client has drawn something since the last scan."""
        listed = (await self._list_panes(printed or self.misses > 0))[:MAX_PANES]
        silent = [pane.pid for pane in listed if self._is_silent(pane)]
        found = await trees.read([pane.pid for pane in listed], silent=silent)
        now = time.monotonic()
        before, self._panes = self._panes, {}
        for pane in listed:
            if not (tree := found.get(pane.pid)):
                continue
            watched = self._panes[pane.id] = before.get(pane.id) or _WatchedPane(pane, tree)
            old, watched.listed = watched.listed, pane
            watched.tree = tree
            watched.has_agent = is_agent(tree.programs)
            is_unchanged = pane.activity is not None and pane.activity == old.activity
            watched.quiet_scans = watched.quiet_scans + 1 if is_unchanged else 0
            if (pane.cursor, pane.scrolled) != (old.cursor, old.scrolled):
                watched.screen = None
                behind_text = pane.cursor and pane.cursor[1] and not pane.alternate
                hidden_or_asking = behind_text and (tree.programs or not pane.active)
                hint = WaitHint.STRONG if hidden_or_asking else WaitHint.WEAK
                watched.schedule.add_hint(hint, now)
            elif pane.activity != old.activity or (not pane.activity and pane.active and printed):
                watched.schedule.add_hint(WaitHint.WEAK, now)

    def _is_silent(self, pane: ListedPane) -> bool:
        watched = self._panes.get(pane.id)
        return bool(watched and watched.quiet_scans >= _QUIET_SCANS and watched.listed == pane)

    async def report_panes(self, examined: Collection[TtySchedule]) -> tuple[TmuxPane, ...]:
        return tuple([await self._describe(pane, examined) for pane in self._panes.values()])

    async def _describe(self, watched: _WatchedPane, examined: Collection[TtySchedule]) -> TmuxPane:
        pane, tree = watched.listed, watched.tree
        reading = None if watched.has_agent else watched.schedule.reading
        if pane.active and not self.reads_active_pane:
            watched.screen = None
        elif watched.has_agent or not self.source.shows_readers:
            if not tree.programs:
                watched.screen = None
            elif watched.screen is None or watched.quiet_scans < _QUIET_SCANS:
                watched.screen = await self.read(pane.id)
        elif reading and watched.schedule in examined:
            shell_reads = reading.in_line_mode and reading.reader != "unknown"
            may_ask = reading.reader != "none" and (tree.programs or shell_reads)
            watched.screen = await self.read(pane.id) if may_ask else None
        return TmuxPane(
            pane.id,
            pane.window,
            pane.active,
            pane.title,
            tree.cwd,
            tree.programs,
            watched.screen,
            tree.background,
            reading=reading,
            cursor=pane.cursor,
            alternate=pane.alternate,
            other_user=tree.other_user,
        )


def pane_number(pane_id: str) -> str:
    if not re.fullmatch(r"%[0-9]+", pane_id):
        raise MachineError("That is not the id of a tmux pane.")
    return pane_id[1:]


def last_rows(text: str, max_rows: int = MAX_SCREEN_ROWS) -> tuple[str, ...]:
    return tuple(row[:MAX_ROW_CHARACTERS] for row in text.split("\n")[-max_rows:])
