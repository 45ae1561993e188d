"""A pane's state, from what each of its machines knows. The first rule that applies wins."""

from typing import NamedTuple

from vaulterm.smart.agents.pane_agents import PaneAgents
from vaulterm.smart.attention.alerts import Alerts
from vaulterm.smart.foreground.tracker import Foreground
from vaulterm.smart.status import Question, Reason, State


class Verdict(NamedTuple):
    state: State
    reason: Reason | None = None
    note: str | None = None


def judge(
    front: Foreground, turns: PaneAgents, alerts: Alerts, prompts: list[Question], busy: bool
) -> Verdict:
    """`busy`: it prints steadily, or has shown no prompt since a line was entered."""
    turn = turns.front
    if prompts:
        return Verdict("needs_you", "prompt", min(prompts, key=lambda each: each.since).text)
    for asking in turns:
        if asking.question:
            return Verdict("needs_you", "question", asking.message or asking.question.text or None)
    if alerts.ring:
        return Verdict("needs_you", "bell", alerts.ring.note)
    if turn and turn.over:
        return Verdict("needs_you", "finished", turn.message)
    if turn and turn.informed:
        return Verdict("running", None, turn.message) if turn.busy else Verdict("idle")
    return Verdict("running" if _at_work(front, busy or bool(alerts.progress)) else "idle")


def _at_work(front: Foreground, busy: bool) -> bool:
    program, command = front.program()[0], front.command
    if front.at_prompt or front.tmux_at_prompt:
        return False
    if front.nested:
        return front.inner is not None
    if program is None:
        return command is not None or busy
    if program.interactive:
        return busy or front.left_line_editor
    return command is not None or program.kind != "shell"
