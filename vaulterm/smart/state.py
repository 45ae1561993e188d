"""Deciding a pane's state, and putting the evidence for it into words."""

import math
from typing import NamedTuple

from vaulterm.smart.attention.activity import Activity
from vaulterm.smart.attention.alerts import MarkRaiser
from vaulterm.smart.foreground.tracker import ForegroundTracker
from vaulterm.smart.status import Evidence, Reason, State
from vaulterm.smart.terminals import PaneTerminals


class StateDecision(NamedTuple):
    state: State
    reason: Reason | None = None
    note: str | None = None


def decide_state(
    front: ForegroundTracker, terminals: PaneTerminals, alerts: MarkRaiser, busy: bool
) -> StateDecision:
    """The first rule that applies wins.

    `busy`: it prints steadily, or has shown no prompt since a line was entered.
    """
    turn = terminals.shown.turn
    if prompts := terminals.prompt_questions():
        return StateDecision("needs_you", "prompt", min(prompts, key=lambda each: each.since).text)
    for asking in terminals.turns().values():
        if asking.question:
            note = asking.message or asking.question.text or None
            return StateDecision("needs_you", "question", note)
    if alerts.ring:
        return StateDecision("needs_you", "bell", alerts.ring.note)
    if turn and turn.over:
        return StateDecision("needs_you", "finished", turn.message)
    if turn and turn.informed:
        return StateDecision("running", None, turn.message) if turn.busy else StateDecision("idle")
    return StateDecision("running" if _at_work(front, busy or bool(alerts.progress)) else "idle")


def _at_work(front: ForegroundTracker, busy: bool) -> bool:
    program, command = front.program()[0], front.command
    if front.at_prompt:
        return front.line_under_way
    if front.tmux_at_prompt:
        return False
    if front.tmux_shell_at_work:
        return True
    if front.nested:
        return front.inner is not None
    if program is None:
        return command is not None or busy
    if program.interactive:
        return busy or front.left_line_editor
    return command is not None or program.kind != "shell"


def gather_evidence(
    front: ForegroundTracker,
    terminals: PaneTerminals,
    alerts: MarkRaiser,
    activity: Activity,
    prompt_gone: bool,
    now: float,
) -> list[Evidence]:
    of_turns = [item for each in terminals for item in each.agent_evidence(now)]
    program, source = front.program()
    evidence = []
    if front.problem:
        evidence.append(Evidence("process", front.problem[0], now - front.problem[1], False))
    if front.report and front.process:
        detail = f"{front.process.name} (pid {front.process.pid}) is in front"
        age = now - front.report.asked_at
        evidence.append(Evidence("process", detail, age, source == "process"))
    if front.shell_reported_at > -math.inf:
        running = front.inner or front.start_reported
        detail = "a command began" if running else "the shell showed its prompt"
        decisive = source == "shell" or not (front.report or (program and front.command))
        evidence.append(Evidence("shell report", detail, now - front.shell_reported_at, decisive))
    titles = front.titles
    if titles.text and not any(item.source == "title" for item in of_turns):
        evidence.append(Evidence("title", titles.text, now - titles.at, source == "title"))
    evidence += terminals.prompt_evidence(now)
    if ring := alerts.ring:
        rung_by = "notification" if ring.note else "bell"
        evidence.append(Evidence(rung_by, ring.note or "it rang", now - ring.at, True))
    output_age = now - activity.output_at
    if prompt_gone:
        evidence.append(Evidence("output", "the prompt has not returned", output_age, True))
    if activity.busy(now):
        evidence.append(Evidence("output", "steady", output_age, False))
    return evidence + of_turns
