"""Remembering each pane's conversation with an agent, to resume it when its shell is lost."""

import re
import shlex
from functools import partial
from time import monotonic
from typing import NamedTuple

from vaulterm.base.text import UNSAFE, clean
from vaulterm.smart.agents.turn import Turn
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.roster import WindowRoster
from vaulterm.workspace.workspace import Workspace

QUITTING_SECONDS = 10.0  # an agent that leaves so soon after a key was told to
ERASE_LINE = b" \x15"  # on an empty line the shell would ring, which an agent's turn ends with

_ID = re.compile(r"\w[\w-]*", re.ASCII)


def resumable(pane: Pane) -> str | None:
    """The name of the agent whose conversation could be resumed at this pane's prompt."""
    status = pane.status
    at_prompt = pane.connected and status.kind == "shell" and status.state == "idle"
    name = (pane.conversation or {}).get("name")
    return clean(name, 60) if at_prompt and isinstance(name, str) else None


def resume_conversation(pane: Pane, catalog: Catalog) -> None:
    if not (pane.conversation and resumable(pane)):
        raise CommandError("This pane has no conversation to resume, or is not at its prompt.")
    line = _resuming_line(pane.conversation, pane.cwd, catalog)
    if line is None:
        pane.remember_conversation(None)
        raise CommandError("That conversation cannot be resumed from here.")
    pane.write(ERASE_LINE + line.encode() + b"\r")


def _resuming_line(saved: dict[str, str], cwd: str | None, catalog: Catalog) -> str | None:
    """It comes from the saved layout, and before that from the server: check all of it."""
    agent, identifier, folder = (str(saved.get(key) or "") for key in ("agent", "id", "cwd"))
    # fish reads a backslash between quotes differently, so no one spelling would be safe.
    if agent not in catalog.agents or UNSAFE.search(folder) or "\\" in folder:
        return None
    rule = catalog.agent_rule(agent)
    exact = rule.resume and _ID.fullmatch(identifier)
    if not (arguments := (*rule.resume, identifier) if exact else rule.resume_last):
        return None
    line = shlex.join([*catalog.launch_command(agent), *arguments])
    return f"cd {shlex.quote(folder)} && {line}" if folder[:1] == "/" and folder != cwd else line


class _Noted(NamedTuple):
    """A change in any of these is a reason to look the conversation up again."""

    turn: Turn
    changed_at: float
    pid: int | None  # the agent's own reports can come before its process is seen


class Conversations:
    """Notes the conversation while an agent runs, and offers it once the agent is gone unbidden."""

    def __init__(self, workspace: Workspace, windows: WindowRoster) -> None:
        self._workspace = workspace
        self._windows = windows
        self._turns: dict[Pane, _Noted] = {}
        self._offered: dict[Pane, Notice] = {}
        workspace.pane_updated.connect(self._follow)
        workspace.pane_closed.connect(self._forget)

    def _follow(self, pane: Pane) -> None:
        agents = pane.sensor.watcher.agents if pane.sensor else None
        turn = agents.at(None) if agents and pane.status.agent else None
        if not pane.connected:
            self._forget(pane)
        elif turn:
            self._note(pane, turn)
        elif before := self._turns.pop(pane, None):
            if monotonic() < before.turn.typed_at + QUITTING_SECONDS:
                pane.remember_conversation(None)
            else:
                self._offer(pane)
        elif pane in self._offered and pane.busy and not pane.status.agent:
            self._withdraw(pane)
            pane.remember_conversation(None)  # the user has moved on
        else:
            self._offer(pane)

    def _note(self, pane: Pane, turn: Turn) -> None:
        self._withdraw(pane)
        noted = _Noted(turn, turn.changed_at, pane.status.pid)
        if self._turns.get(pane) == noted:
            return
        self._turns[pane] = noted
        # Before its first task there is nothing to resume. Later, `/clear` may begin another.
        if (turn.busy or turn.over) and (turn.rule.resume or turn.rule.resume_last):
            self._workspace.background.start(self._look_up(pane, turn))

    async def _look_up(self, pane: Pane, turn: Turn) -> None:
        agent, folder, identifier = turn.rule.key, pane.cwd or "", None
        if turn.rule.resume:
            identifier = await pane.session.inspector.conversation(agent, pane.pids, folder)
        still_there = pane in self._turns and self._turns[pane].turn is turn
        if still_there and (identifier or turn.rule.resume_last):
            found = {"agent": agent, "name": turn.program, "id": identifier or "", "cwd": folder}
            pane.remember_conversation(found)

    def _offer(self, pane: Pane) -> None:
        if pane in self._offered or not (pane.looking and (name := resumable(pane))):
            return
        resume = partial(self._resume, pane)
        text = f"{name} was running here. Resume that conversation?"
        self._offered[pane] = notice = Notice(text, "info", "Resume", resume)
        self._windows.latest.announce(notice)

    def _resume(self, pane: Pane) -> None:
        try:
            resume_conversation(pane, self._workspace.stores.catalog)
        except CommandError as error:
            self._windows.latest.report(error)

    def _withdraw(self, pane: Pane) -> None:
        if notice := self._offered.pop(pane, None):
            notice.text = ""
            self._windows.announce(notice)

    def _forget(self, pane: Pane) -> None:
        self._turns.pop(pane, None)
        self._withdraw(pane)
