"""The evidence behind a pane's status, in words."""

import math

from vaulterm.smart.attention.activity import Activity
from vaulterm.smart.attention.alerts import Alerts
from vaulterm.smart.foreground.tracker import Foreground
from vaulterm.smart.status import Evidence


def front_evidence(front: Foreground, of_turns: list[Evidence], now: float) -> list[Evidence]:
    program, source = front.program()
    evidence = []
    if front.problem:
        evidence.append(Evidence("process", front.problem[0], now - front.problem[1], False))
    if front.report and front.process:
        detail = f"{front.process.name} (pid {front.process.pid}) is in front"
        age = now - front.report.asked_at
        evidence.append(Evidence("process", detail, age, source == "process"))
    if front.shell_spoke_at > -math.inf:
        running = front.inner or front.promised
        detail = "a command began" if running else "the shell showed its prompt"
        decisive = source == "shell" or not (front.report or (program and front.command))
        evidence.append(Evidence("shell report", detail, now - front.shell_spoke_at, decisive))
    titles = front.titles
    if titles.text and not any(item.source == "title" for item in of_turns):
        evidence.append(Evidence("title", titles.text, now - titles.at, source == "title"))
    return evidence


def ring_evidence(alerts: Alerts, now: float) -> list[Evidence]:
    if not (ring := alerts.ring):
        return []
    source = "notification" if ring.note else "bell"
    return [Evidence(source, ring.note or "it rang", now - ring.at, True)]


def output_evidence(activity: Activity, prompt_gone: bool, now: float) -> list[Evidence]:
    age = now - activity.output_at
    evidence = [Evidence("output", "the prompt has not returned", age, True)] if prompt_gone else []
    if activity.busy(now):
        evidence.append(Evidence("output", "steady", age, False))
    return evidence
