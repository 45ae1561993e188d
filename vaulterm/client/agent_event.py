"""What an agent's hook runs. It is quick and silent, and can never fail the agent."""

import contextlib
import json
import os
import signal
import threading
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
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    deadline = threading.Timer(TOTAL_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    with contextlib.suppress(Exception):
        _report(state, _read_input())
    return 0


def _read_input() -> dict[str, str]:
    """The strings of the hook's JSON. Without them the state is still worth reporting."""
    data = bytearray()

    def read() -> None:
        with contextlib.suppress(OSError):
            while len(data) <= MAX_INPUT_BYTES and (more := os.read(0, 1 << 20)):
                data.extend(more)

    if not os.isatty(0):
        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        reader.join(INPUT_SECONDS)
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(bytes(data)), dict):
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
    from vaulterm.system.processes.ancestors import nearest_tty  # psutil is slow to import

    panes = [pane for instance in instances.values() for pane in _local_panes(instance)]
    if panes and (pane := find_pane(panes, nearest_tty(), fields.get("cwd") or os.getcwd())):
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
