"""What an agent's hook runs. It is quick and silent, and can never fail the agent."""

import contextlib
import json
import os
import select
import signal
import time
from typing import Any

from vaulterm.client.control import Control, NotFound
from vaulterm.client.instances import MARKER, ClientError, Instance, own_marker, running_instances
from vaulterm.client.pane_finding import Candidate, find_pane

MAX_INPUT_BYTES = 8 * 1024 * 1024
MAX_MESSAGE_CHARACTERS = 1000
INPUT_SECONDS = 1.0
ANSWER_SECONDS = 1.5
TOTAL_SECONDS = 5


def report_quietly(state: str) -> int:
    for ending in (signal.SIGALRM, signal.SIGINT):
        signal.signal(ending, lambda *_: os._exit(0))
    signal.alarm(TOTAL_SECONDS)
    with contextlib.suppress(Exception):
        _report(state, _read_input())
    return 0


def _read_input() -> dict[str, str]:
    """The strings of the hook's JSON. Without them the state is still worth reporting."""
    data = bytearray()
    deadline = time.monotonic() + INPUT_SECONDS
    with contextlib.suppress(OSError, ValueError, RecursionError):
        while not os.isatty(0) and len(data) <= MAX_INPUT_BYTES:
            readable, _, _ = select.select([0], [], [], max(0, deadline - time.monotonic()))
            if not (readable and (more := os.read(0, 1 << 20))):
                break
            data += more
        if isinstance(fields := json.loads(data), dict):
            return {name: value for name, value in fields.items() if isinstance(value, str)}
    return {}


def _report(state: str, fields: dict[str, str]) -> None:
    instances = {each.name: each for each in running_instances()}
    details = {name: fields.get(name) for name in ("message", "notification_type")}
    if state == "failed":
        details["message"] = details["message"] or fields.get("last_assistant_message")
    details = {name: text and text[:MAX_MESSAGE_CHARACTERS] for name, text in details.items()}

    def deliver(instance: str, pane: str) -> None:
        path = ("panes", pane, "agent-event")
        Control(instances[instance]).post(*path, patience=ANSWER_SECONDS, state=state, **details)

    # A marker can outlive its pane, in a tmux server that was started there.
    marker = MARKER.fullmatch(own_marker())
    if marker and marker[1] in instances:
        with contextlib.suppress(NotFound):
            return deliver(marker[1], marker[2])
    panes = [pane for instance in instances.values() for pane in _local_panes(instance)]
    if panes and (pane := find_pane(panes, _nearest_tty(), fields.get("cwd") or os.getcwd())):
        deliver(pane.instance, pane.id)
    return None


def _local_panes(instance: Instance) -> list[Candidate]:
    try:
        records: list[dict[str, Any]] = Control(instance).get("processes", patience=ANSWER_SECONDS)
    except ClientError:
        return []
    return [
        Candidate(instance.name, each["id"], each["tty"], each["cwd"], each["tab_name"])
        for each in records
        if each["host"] is None and each["state"] != "ended"
    ]


def _nearest_tty() -> str | None:
    """Claude Code starts hooks without a terminal, so this looks up the family tree."""
    import psutil

    with contextlib.suppress(psutil.Error):
        process: psutil.Process | None = psutil.Process()
        while process:
            if tty := process.terminal():
                return tty
            process = process.parent()
    return None
