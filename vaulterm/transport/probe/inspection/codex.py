"""Codex's session files. Their format is not promised: skip the unknown."""

import json
import re
from collections.abc import Iterable

_ID = re.compile(r'"id":"([0-9A-Za-z][0-9A-Za-z_-]{0,79})"')


def session_id(beginnings: Iterable[str], folder: str) -> str | None:
    """Of the first file that was begun in that folder. Each is cut short, so it is not JSON."""
    wanted = '"cwd":' + json.dumps(folder, ensure_ascii=False)
    own = (text for text in beginnings if wanted in text and '"subagent"' not in text)
    return next((found[1] for text in own if (found := _ID.search(text))), None)
