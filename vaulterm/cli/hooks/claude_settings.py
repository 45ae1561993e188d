"""Adding Vaulterm's hooks to Claude Code's settings, and taking them out."""

import json
import re
import time
from typing import Any

from msgspec import Struct

from vaulterm.cli.output import print_text
from vaulterm.client.instances import ClientError

STATE_OF_EVENT = {
    "Notification": "waiting",
    "Stop": "done",
    "StopFailure": "failed",
    "UserPromptSubmit": "working",
}
# The other types of notification, such as a finished login, ask nothing of the user.
NOTIFICATION_TYPES = (
    "permission_prompt|idle_prompt|elicitation_dialog|elicitation_url_dialog|agent_needs_input"
)
HOOK_TIMEOUT_SECONDS = 10
SIGNATURE = r"""\bvaulterm['"]? agent-event"""


class Hook(Struct, frozen=True):
    command: str  # what Claude Code runs, without the state
    signature: str  # a pattern that finds the command, wherever it was installed from

    def entry(self, state: str) -> dict[str, object]:
        # Claude Code takes exit status 2 as a veto, and sh gives 2 for a script that is gone.
        command = f"{self.command} {state} || true"
        return {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}

    def matches(self, entry: object) -> bool:
        """Whether an entry in the settings is one of ours."""
        command = entry.get("command") if isinstance(entry, dict) else None
        pattern = rf"{self.signature} (waiting|done|failed|working)( \|\| true)?$"
        return isinstance(command, str) and re.search(pattern, command) is not None


def backup_name(path: str) -> str:
    return f"{path}.{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**9:09}.bak"


def edit(content: bytes | None, place: str, hook: Hook, *, install: bool) -> bytes | None:
    """The new content, or None if nothing changes. `place` names the file in errors."""
    text, settings = _parse_settings(content or b"", place)
    before = json.dumps(settings)
    (_add_hooks if install else _remove_hooks)(settings, hook)
    if json.dumps(settings) == before:
        return None
    indent = re.search(r"^[ \t]+(?=\S)", text, re.MULTILINE)
    written = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    if "\r\n" in text:
        written = written.replace("\n", "\r\n")
    return written.encode(errors="backslashreplace")  # JSON can hold half of a surrogate pair


def _migrate(events: dict[str, Any], hook: Hook) -> None:
    """Widen the matcher that 0.1.0 installed. A matcher that the user has edited stays."""
    for group in events.get("Notification") or ():
        is_ours = group.get("hooks") and all(map(hook.matches, group["hooks"]))
        if is_ours and group.get("matcher") == "permission_prompt|idle_prompt|elicitation_dialog":
            group["matcher"] = NOTIFICATION_TYPES


def _add_hooks(settings: dict[str, Any], hook: Hook) -> None:
    events = settings["hooks"] = settings.get("hooks") or {}
    _migrate(events, hook)
    for event, state in STATE_OF_EVENT.items():
        groups = events[event] = events.get(event) or []
        entry = hook.entry(state)
        ours = [old for group in groups for old in group.get("hooks", ()) if hook.matches(old)]
        for old in ours:
            old["command"] = entry["command"]
        if not ours:
            matcher = {"matcher": NOTIFICATION_TYPES} if event == "Notification" else {}
            groups.append({**matcher, "hooks": [entry]})


def _remove_hooks(settings: dict[str, Any], hook: Hook) -> None:
    """Remove our hooks, and each group, list and object that only they filled."""
    events = settings.get("hooks") or {}
    for event in STATE_OF_EVENT:
        for group in list(events.get(event) or ()):
            if any(map(hook.matches, group.get("hooks", ()))):
                group["hooks"] = [entry for entry in group["hooks"] if not hook.matches(entry)]
                if not group["hooks"]:
                    events[event].remove(group)
                if not events[event]:
                    del events[event]
                if not events:
                    del settings["hooks"]


def _parse_settings(content: bytes, place: str) -> tuple[str, dict[str, Any]]:
    try:
        text = content.decode("utf-8-sig")
        settings = json.loads(text, object_pairs_hook=_unique_keys) if text.strip() else {}
        json.dumps(settings, allow_nan=False)
        _check_shape(settings)
        return text, settings
    except json.JSONDecodeError as error:
        cause = f", line {error.lineno}, column {error.colno}: this is not JSON ({error.msg})"
    except UnicodeError:
        cause = " is not UTF-8 text"
    except RecursionError:
        cause = " is nested too deeply"
    except ValueError as error:
        cause = f": {error}"
    raise ClientError(f"{place}{cause}. Nothing was changed.")


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Refuse an object with two equal keys, since writing it back would lose one."""
    values: dict[str, object] = {}
    for key, value in pairs:
        if key in values:
            raise ValueError(f"the key {key[:60]!r} is there twice")
        values[key] = value
    return values


def _check_shape(settings: object) -> None:
    if not isinstance(settings, dict):
        raise ValueError("the settings must be a JSON object")
    if not isinstance(settings.get("hooks"), dict | None):
        raise ValueError("hooks must be an object")
    for event in STATE_OF_EVENT:
        groups = (settings.get("hooks") or {}).get(event)
        if not isinstance(groups, list | None) or not all(map(_is_hook_group, groups or ())):
            raise ValueError(f"hooks.{event} must be a list of objects, each with a list of hooks")


def _is_hook_group(group: object) -> bool:
    return isinstance(group, dict) and isinstance(group.get("hooks", []), list)


def print_hooks_outcome(place: str, backup: str | None, *, install: bool, changed: bool) -> None:
    if not changed:
        print_text(f"Vaulterm's hooks are {'already' if install else 'not'} in {place}.")
        return
    did = "Added Vaulterm's hooks to" if install else "Removed Vaulterm's hooks from"
    print_text(f"{did} {place}.")
    if backup:
        print_text(f"The file as it was: {backup}")
    print_text("Restart Claude Code for this to take effect.")
