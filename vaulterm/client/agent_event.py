"""What an agent's hook runs. It is quick and silent, and can never fail the agent."""

import contextlib
import json
import os
import signal
import threading
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

from vaulterm.client.control import ControlClient, NoSuchResource
from vaulterm.client.instances import MARKER, ClientError, own_marker, running_instances

MAX_INPUT_BYTES = 8 * 1024 * 1024
MAX_MESSAGE_CHARACTERS = 1000
INPUT_SECONDS = 1.0
ANSWER_SECONDS = 1.5
TOTAL_SECONDS = 5


def report_quietly(state: str) -> int:
    """Send the state to the hook's pane. Always exits with 0, within TOTAL_SECONDS."""
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    deadline = threading.Timer(TOTAL_SECONDS, os._exit, [0])
    deadline.daemon = True
    deadline.start()
    with contextlib.suppress(Exception):
        _report_state(state, _read_input())
    return 0


def _read_input() -> dict[str, Any]:
    """The JSON object on standard input, or an empty one: the state is reported either way."""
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
            return fields
    return {}


def _has_running_task(tasks: object) -> bool:
    return isinstance(tasks, list) and any(
        isinstance(task, dict) and task.get("status", "running") in ("running", "pending")
        for task in tasks
    )


def _report_state(state: str, hook_input: dict[str, Any]) -> None:
    fields = {name: value for name, value in hook_input.items() if isinstance(value, str)}
    if state == "done" and _has_running_task(hook_input.get("background_tasks")):
        state = "working"
        fields["notification_type"] = "background_tasks"
    if state == "failed" and not fields.get("message") and "last_assistant_message" in fields:
        fields["message"] = fields["last_assistant_message"]
    names = fields.keys() & {"message", "notification_type"}
    details = {name: fields[name][:MAX_MESSAGE_CHARACTERS] for name in names}
    hubs = {instance.name: ControlClient(instance) for instance in running_instances()}

    def deliver(instance: str, pane: str) -> None:
        path = ("panes", pane, "agent-event")
        hubs[instance].post(*path, answer_timeout=ANSWER_SECONDS, state=state, **details)

    # A marker can outlive its pane, in a tmux server that was started there.
    marker = MARKER.fullmatch(own_marker())
    if marker and marker[1] in hubs:
        with contextlib.suppress(NoSuchResource):
            deliver(marker[1], marker[2])
            return
    from vaulterm.system.processes.table import nearest_tty  # psutil is slow to import

    panes = [pane for hub in hubs.values() for pane in _local_panes(hub)]
    if panes and (pane := find_pane(panes, nearest_tty(), fields.get("cwd") or os.getcwd())):
        deliver(pane.instance, pane.id)


class LocalPane(NamedTuple):
    instance: str
    id: str
    tty: str | None
    cwd: str | None
    tab_name: str | None


def find_pane(panes: Sequence[LocalPane], tty: str | None, folder: str | None) -> LocalPane | None:
    """The pane of a hook that has no marker, by its terminal or folder. None if several fit."""
    device = (tty or "").removeprefix("/dev/")
    found = [pane for pane in panes if pane.tty and pane.tty.removeprefix("/dev/") == device]
    if not found and folder:
        found = _match_folder_or_tab_name(panes, _real_path(folder))
    return found[0] if len(found) == 1 else None


def _match_folder_or_tab_name(panes: Sequence[LocalPane], folder: PurePath) -> list[LocalPane]:
    folders = {pane: _real_path(pane.cwd) for pane in panes if pane.cwd}
    nearest = next((each for each in folder.parents if each in folders.values()), None)
    return (
        [pane for pane in folders if folders[pane] == folder]
        or [pane for pane in panes if pane.tab_name and _is_named_after(pane.tab_name, folder)]
        or [pane for pane in folders if folders[pane] == nearest]
    )


def _is_named_after(tab_name: str, folder: PurePath) -> bool:
    """Whether the name is the folder's path or its end: `~/code/shop`, `code/shop`, `shop`."""
    named = PurePath(os.path.expanduser(tab_name))
    if named.is_absolute():
        return _real_path(str(named)) == folder
    return bool(named.parts) and folder.parts[-len(named.parts) :] == named.parts


def _real_path(folder: str) -> PurePath:
    return PurePath(os.path.realpath(folder))


def _local_panes(hub: ControlClient) -> list[LocalPane]:
    try:
        records = hub.get("processes", answer_timeout=ANSWER_SECONDS)
    except ClientError:
        return []
    return [
        LocalPane(hub.instance.name, pane["id"], pane["tty"], pane["cwd"], pane["tab_name"])
        for pane in records
        if pane["host"] is None and pane["state"] != "ended"
    ]
