"""Claude Code's session file and transcript. Their format is not promised: skip the unknown."""

import json
import re
from typing import Any, NamedTuple

TRANSCRIPT_TAIL_BYTES = 256 * 1024
MAX_TEXT_CHARACTERS = 500
_TITLE_KEYS = ("customTitle", "aiTitle", "summary")  # best first
_TOOL_SUBJECT_KEYS = ("command", "file_path", "pattern", "url", "query", "description")


class ClaudeSession(NamedTuple):
    id: str
    title: str | None
    last_prompt: str | None
    last_reply: str | None
    tool_call: str | None


def _object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return _mapping(value)


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str | None:
    return value.strip()[:MAX_TEXT_CHARACTERS] or None if isinstance(value, str) else None


def _blocks(record: dict[str, Any]) -> list[dict[str, Any]]:
    content = _mapping(record.get("message")).get("content")
    if isinstance(content, list):
        return [_mapping(block) for block in content]
    return [{"type": "text", "text": content}]


def _tool_call(block: dict[str, Any]) -> str:
    arguments = _mapping(block.get("input"))
    subjects = filter(None, (_text(arguments.get(key)) for key in _TOOL_SUBJECT_KEYS))
    return ": ".join(filter(None, (_text(block.get("name")), next(subjects, None))))


def session_id(session_file: str) -> str | None:
    """It becomes part of a file name, so it must look like an id."""
    found = _text(_object(session_file).get("sessionId"))
    return found if found and re.fullmatch(r"[0-9A-Za-z_-]{1,80}", found) else None


def read_session(identifier: str, session_file: str, transcript_tail: str) -> ClaudeSession:
    titles: dict[str, str] = {}
    running_tools: dict[str | None, str] = {}
    prompt = reply = None
    for record in map(_object, transcript_tail.split("\n")):
        titles |= {key: title for key in _TITLE_KEYS if (title := _text(record.get(key)))}
        prompt = _text(record.get("lastPrompt")) or prompt
        if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary"):
            continue
        for block in _blocks(record):
            text = _text(block.get("text"))
            match record.get("type"), block.get("type"):
                # The program's own notices to the model come wrapped in tags or brackets.
                case "user", "text" if text:
                    running_tools.clear()
                    prompt = prompt if text.startswith(("<", "[Request interrupted")) else text
                case "user", "tool_result":
                    running_tools.pop(_text(block.get("tool_use_id")), None)
                case "assistant", "text" if text:
                    reply = text
                case "assistant", "tool_use":
                    running_tools[_text(block.get("id"))] = _tool_call(block)
    title = next((titles[key] for key in _TITLE_KEYS if key in titles), None)
    tool_call = next(reversed(running_tools.values()), None)
    name = title or _text(_object(session_file).get("name"))
    return ClaudeSession(identifier, name, prompt, reply, tool_call or None)
