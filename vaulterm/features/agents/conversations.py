"""Remembering each pane's conversation with an agent, to resume it when its shell is lost."""

import re
import shlex
from time import monotonic

from vaulterm.base.signals import connect_all
from vaulterm.base.text import UNSAFE, clean
from vaulterm.features.files.pasting import keys_held
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.programs.rules import AgentRule
from vaulterm.smart.status import TurnStatus
from vaulterm.transport.probe.process_trees import is_interactive_shell
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.pane.program_location import locate_program
from vaulterm.workspace.windows.manager import WindowManager
from vaulterm.workspace.workspace import Notice, Workspace

QUITTING_SECONDS = 10.0  # an agent that exits this soon after a key was quit by the user
ERASE_LINE = b" \x15"  # Ctrl-U on an empty line would ring the bell, which ends an agent's turn
NOT_AT_PROMPT = "This pane has no conversation to resume, or is not at its prompt."

_ID = re.compile(r"\w[\w-]*", re.ASCII)


def conversation_of(pane: Pane) -> dict[str, str] | None:
    """The conversation that was last recorded in this pane, perhaps in an earlier run."""
    saved = pane.feature_data.get("conversation")
    is_valid = isinstance(saved, dict) and all(isinstance(each, str) for each in saved.values())
    return saved if is_valid else None


def remember_conversation(pane: Pane, conversation: dict[str, str] | None) -> None:
    pane.set_feature_data("conversation", conversation)


def resumable_agent(pane: Pane) -> str | None:
    """The name of the agent whose conversation could be resumed at this pane's prompt."""
    status = pane.status
    at_prompt = pane.connected and status.kind == "shell" and status.state == "idle"
    name = (conversation_of(pane) or {}).get("name")
    return clean(name, 60) if at_prompt and name is not None else None


async def resume_conversation(pane: Pane, workspace: Workspace) -> None:
    saved, catalog = conversation_of(pane), workspace.stores.catalog
    if not (saved and resumable_agent(pane)):
        raise CommandError(NOT_AT_PROMPT)
    line = _resume_line(saved, catalog, pane.cwd)
    if line is None:
        remember_conversation(pane, None)
        raise CommandError("That conversation cannot be resumed from here.")
    with keys_held(pane) as write:
        location = await locate_program(pane)
        if location.obstacle in ("elsewhere", "account"):
            raise CommandError("This pane is not where that conversation was held.")
        busy = location.place and not is_interactive_shell(location.place.program)
        if busy or conversation_of(pane) is not saved or not resumable_agent(pane):
            raise CommandError(NOT_AT_PROMPT)
        line = _resume_line(saved, catalog, location.folder) or line
        write(ERASE_LINE + line.encode() + b"\r")
    rule = catalog.agent_rule(saved["agent"])
    if rule.picker_command and not rule.resume_picker:
        workspace.tell(f"Type {rule.picker_command} there to choose the conversation.")


def _resume_arguments(rule: AgentRule, identifier: str) -> tuple[str, ...] | None:
    """Prefer the id, then the agent's picker: its latest conversation may be another pane's."""
    if rule.resume and _ID.fullmatch(identifier):
        return (*rule.resume, identifier)
    if rule.resume_picker or rule.picker_command:
        return rule.resume_picker
    return rule.resume_last or None


def _resume_line(saved: dict[str, str], catalog: Catalog, cwd: str | None) -> str | None:
    """The line to type, or None if any part is unsafe. `saved` came from the server."""
    agent, identifier, folder = (saved.get(key, "") for key in ("agent", "id", "cwd"))
    # fish reads a backslash between quotes differently, so no one spelling would be safe.
    if agent not in catalog.agents or UNSAFE.search(folder) or "\\" in folder:
        return None
    arguments = _resume_arguments(catalog.agent_rule(agent), identifier)
    if arguments is None or (identifier and not _ID.fullmatch(identifier)):
        return None
    line = shlex.join([*catalog.launch_command(agent), *arguments])
    return f"cd {shlex.quote(folder)} && {line}" if folder[:1] == "/" and folder != cwd else line


class ConversationTracker:
    """Records the conversation while an agent runs, and offers it if the agent ends by itself."""

    def __init__(self, workspace: Workspace, windows: WindowManager) -> None:
        self._workspace = workspace
        self._windows = windows
        self._with_agent: set[Pane] = set()
        self._offered: dict[Pane, Notice] = {}
        events = workspace.pane_events
        events.turn_changed.connect(self._on_turn_changed)
        changes = events.status_changed, events.connection_changed, events.feature_data_changed
        connect_all(self._update_offer, *changes)
        events.closed.connect(self._forget)

    def _on_turn_changed(self, pane: Pane) -> None:
        if not pane.connected:
            return
        if turn := pane.status.agent_turn:
            self._with_agent.add(pane)
            # Before its first task there is nothing to resume. Later, `/clear` may begin another.
            has_task = turn.state not in ("idle", "asking")
            if has_task and _resume_arguments(turn.rule, "id") is not None:
                self._workspace.background.start(self._record_conversation(pane, turn))
        elif pane in self._with_agent:
            self._with_agent.remove(pane)
            if pane.sensor and monotonic() < pane.sensor.typed_at + QUITTING_SECONDS:
                remember_conversation(pane, None)

    def _update_offer(self, pane: Pane) -> None:
        if not pane.connected:
            self._forget(pane)
        elif pane.status.agent_turn:
            self._withdraw_offer(pane)
        elif pane in self._offered and pane.busy and not pane.status.agent:
            self._withdraw_offer(pane)
            remember_conversation(pane, None)  # the user has moved on
        else:
            self._offer(pane)

    async def _record_conversation(self, pane: Pane, turn: TurnStatus) -> None:
        rule, identifier = turn.rule, None
        location = await locate_program(pane)
        if rule.resume and location.place and not location.obstacle:
            identifier = await pane.machine.inspector.conversation(rule.key, location.program_pids)
        current = pane.status.agent_turn if pane in self._with_agent else None
        if not (current and current.started_at == turn.started_at):
            return
        if location.obstacle in ("elsewhere", "account"):
            remember_conversation(pane, None)  # the pane's next shell will not be there
        elif _resume_arguments(rule, identifier or "") is not None and pane.connected:
            folder = location.folder or pane.cwd or ""
            found = {"agent": rule.key, "name": turn.program, "id": identifier or "", "cwd": folder}
            remember_conversation(pane, found)

    def _offer(self, pane: Pane) -> None:
        if pane in self._offered or not (pane.looking and (name := resumable_agent(pane))):
            return
        catalog, agent = self._workspace.stores.catalog, (conversation_of(pane) or {}).get("agent")
        rule = catalog.agent_rule(agent if agent in catalog.agents else None)
        latest_only = rule.resume_last and _resume_arguments(rule, "") == rule.resume_last
        which = "this folder's latest" if latest_only else "that"
        text = f"{name} was running here. Resume {which} conversation?"
        start = self._workspace.background.start
        self._offered[pane] = Notice(text, "info", "Resume", lambda: start(self._resume(pane)))
        self._windows.latest.announce(self._offered[pane])

    async def _resume(self, pane: Pane) -> None:
        try:
            await resume_conversation(pane, self._workspace)
        except CommandError as error:
            self._windows.latest.report(error)

    def _withdraw_offer(self, pane: Pane) -> None:
        if notice := self._offered.pop(pane, None):
            self._workspace.withdraw(notice)

    def _forget(self, pane: Pane) -> None:
        self._with_agent.discard(pane)
        self._withdraw_offer(pane)
