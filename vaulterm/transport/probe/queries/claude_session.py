"""Claude Code's session file and transcript. Their format is undocumented, and may change."""

import re
from typing import NamedTuple

from vaulterm.base.parsing import parse_json_or_none, value_at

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


def _text_at(value: object, *keys: str) -> str | None:
    return value_at(value, str, *keys).strip()[:MAX_TEXT_CHARACTERS] or None


def _tool_call(block: object) -> str:
    subjects = filter(None, (_text_at(block, "input", key) for key in _TOOL_SUBJECT_KEYS))
    return ": ".join(filter(None, (_text_at(block, "name"), next(subjects, None))))


def session_id(session_file: str) -> str | None:
    """The session id, if it is shaped like one. The id becomes part of a file name."""
    found = _text_at(parse_json_or_none(session_file), "sessionId")
    return found if found and re.fullmatch(r"[0-9A-Za-z_-]{1,80}", found) else None


def read_session(identifier: str, session_file: str, transcript_tail: str) -> ClaudeSession:
    titles: dict[str, str] = {}
    running_tools: dict[str | None, str] = {}
    prompt = reply = None
    for line in transcript_tail.split("\n"):
        record = value_at(parse_json_or_none(line), dict)
        titles |= {key: title for key in _TITLE_KEYS if (title := _text_at(record, key))}
        prompt = _text_at(record, "lastPrompt") or prompt
        if record.get("isSidechain") or record.get("isMeta") or record.get("isCompactSummary"):
            continue
        plain_text = {"type": "text", "text": _text_at(record, "message", "content")}
        for block in value_at(record, list, "message", "content") or [plain_text]:
            text = _text_at(block, "text")
            match record.get("type"), _text_at(block, "type"):
                # Claude Code's own notices to the model come wrapped in tags or brackets.
                case "user", "text" if text:
                    running_tools.clear()
                    prompt = prompt if text.startswith(("<", "[Request interrupted")) else text
                case "user", "tool_result":
                    running_tools.pop(_text_at(block, "tool_use_id"), None)
                case "assistant", "text" if text:
                    reply = text
                case "assistant", "tool_use":
                    running_tools[_text_at(block, "id")] = _tool_call(block)
    title = next((titles[key] for key in _TITLE_KEYS if key in titles), None)
    tool_call = next(reversed(running_tools.values()), None)
    name = title or _text_at(parse_json_or_none(session_file), "name")
    return ClaudeSession(identifier, name, prompt, reply, tool_call or None)
