"""The signals that a program can send in its output, and the parser of their OSC sequences."""

import base64
import re
from collections.abc import Callable
from typing import Literal, TypeAlias
from urllib.parse import unquote

from msgspec import Struct

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.smart.status import Progress

MAX_PATH = 4096
MAX_NOTIFICATION = 2048  # characters gathered from the parts of one OSC 99 notification


class Bell(Struct, frozen=True):
    pass


class Title(Struct, frozen=True):
    text: str


class FolderReported(Struct, frozen=True):
    path: str
    host: str = ""  # the first label of its name; empty if none was named


class LinkOpened(Struct, frozen=True):
    target: str  # a web address


class ProgramNotification(Struct, frozen=True):
    text: str


class ProgressSet(Struct, frozen=True):
    progress: Progress | None


class PromptShown(Struct, frozen=True):
    pass


class ShellNamed(Struct, frozen=True):
    name: str


class CommandLine(Struct, frozen=True):
    text: str  # not cleaned: it is split into words first


class CommandStarted(Struct, frozen=True):
    text: str | None = None


class CommandEnded(Struct, frozen=True):
    exit_code: int | None


class StatusQuery(Struct, frozen=True):
    terminator: bytes


class StatusReport(Struct, frozen=True):
    """An agent's own account of its state, in OSC 7501."""

    state: str  # one of _REPORT_STATES
    id: str = ""  # empty for the program itself, else one of its tasks
    kind: str | None = None
    app: str | None = None
    message: str | None = None
    percent: int | None = None


_ShellMark: TypeAlias = PromptShown | ShellNamed | CommandLine | CommandStarted | CommandEnded
_Announcement: TypeAlias = Title | FolderReported | LinkOpened | ProgramNotification | ProgressSet
OutputSignal: TypeAlias = Bell | _Announcement | _ShellMark | StatusQuery | StatusReport

_REPORT_STATES = frozenset({"idle", "working", "blocked", "done", "error", "clear"})
_PROGRESS_STATES: dict[str, Literal["value", "error", "indeterminate", "paused"]] = {
    "1": "value",
    "2": "error",
    "3": "indeterminate",
    "4": "paused",
}
_ESCAPED = regex(rb"\\(?:\\|x([0-9a-fA-F]{2}))")
_NUMBER = regex(r"-?[0-9]{1,10}")


class OscParser:
    """Reads whole OSC sequences. It remembers only a notification that comes in parts."""

    def __init__(self) -> None:
        self._notification_id = ""
        self._notification: dict[str, str] = {}

    def parse(self, body: bytes, terminator: bytes) -> OutputSignal | None:
        number, _, rest = body.decode(errors="replace").partition(";")
        if number == "99":
            return self._kitty_notification(rest)
        if number == "7501" and rest == "?":
            return StatusQuery(terminator)
        if number == "8":
            return _parse_link(rest)
        reader = _READERS.get(number)
        return reader(rest) if reader else None

    def _kitty_notification(self, rest: str) -> ProgramNotification | None:
        metadata, _, payload = rest.partition(";")
        fields = _parse_pairs(metadata)
        part = fields.get("p", "title")
        if part in ("?", "close", "alive"):
            return None
        if fields.get("i", "") != self._notification_id:
            self._notification_id, self._notification = fields.get("i", ""), {}
        if part in ("title", "body"):
            text = _from_base64(payload) if fields.get("e") == "1" else payload
            self._notification[part] = (self._notification.get(part, "") + text)[:MAX_NOTIFICATION]
        if fields.get("d") == "0":
            return None
        parts, self._notification = self._notification, {}
        return _parse_notification(parts.get("title", ""), parts.get("body", ""))


def _parse_pairs(text: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in text.split(":"))
    return {key.strip(): value.strip() for key, equals, value in pairs if equals}


def _from_base64(text: str) -> str:
    try:
        return base64.b64decode(text + "==").decode(errors="replace")
    except ValueError:
        return ""


def _parse_number(text: str) -> int | None:
    return int(text) if _NUMBER.fullmatch(text) else None


def _unescape(text: str) -> str:
    """Undo VS Code's escaping: a doubled backslash, or a byte in hexadecimal."""
    data = _ESCAPED.sub(lambda m: bytes([int(m[1], 16)]) if m[1] else b"\\", text.encode())
    return data.decode(errors="replace")


def _parse_notification(title: str, body: str) -> ProgramNotification | None:
    text = clean(body) or clean(title)
    return ProgramNotification(text) if text else None


def _parse_folder(path: str, host: str = "") -> FolderReported | None:
    return FolderReported(clean(path, MAX_PATH), host) if path.startswith("/") else None


def _parse_folder_url(url: str) -> FolderReported | None:
    scheme, _, rest = url.partition("://")
    path = "".join(rest.partition("/")[1:])
    host = re.split("[./]", rest, maxsplit=1)[0].lower()
    host = "" if host == "localhost" else host
    if scheme == "file":
        return _parse_folder(unquote(path), host)
    return _parse_folder(path, host) if scheme == "kitty-shell-cwd" else None


def _parse_osc_9(rest: str) -> OutputSignal | None:
    first, _, arguments = rest.partition(";")
    if first == "4":
        return _parse_progress(arguments)
    if first == "9":
        return _parse_folder(arguments.strip('"'))
    return None if first.isdecimal() else _parse_notification("", rest)


def _parse_progress(arguments: str) -> ProgressSet | None:
    code, value, *_ = [*arguments.split(";"), ""]
    if code in ("0", ""):
        return ProgressSet(None)
    state = _PROGRESS_STATES.get(code)
    if state is None:
        return None
    percent = _parse_number(value.partition(".")[0])
    if state == "indeterminate" or percent is None:
        return ProgressSet(Progress(state, 0 if state == "value" else None))
    return ProgressSet(Progress(state, max(0, min(100, percent))))


def _parse_shell_mark(rest: str) -> OutputSignal | None:
    letter, *fields = rest.split(";")
    first = fields[0] if fields else ""
    match letter:
        case "A" if "k=s" not in fields and "k=c" not in fields:  # not a continuation prompt
            return PromptShown()
        case "C" if first.startswith("cmdline_url="):
            return CommandStarted(unquote(first.partition("=")[2]))
        case "C":
            return CommandStarted()
        case "D":
            return CommandEnded(_parse_number(first))
        case "E":
            return CommandLine(_unescape(first))
        case "P" if first.startswith("Shell="):
            return ShellNamed(clean(first.partition("=")[2], 32))
        case "P" if first.startswith("Cwd="):
            return _parse_folder(_unescape(rest.partition("=")[2]))
    return None


def _parse_osc_777(rest: str) -> ProgramNotification | None:
    command, _, text = rest.partition(";")
    title, _, body = text.partition(";")
    return _parse_notification(title, body) if command == "notify" else None


def _parse_osc_1337(rest: str) -> FolderReported | None:
    key, _, value = rest.partition("=")
    return _parse_folder(value) if key == "CurrentDir" else None


def _parse_status_report(rest: str) -> StatusReport | None:
    fields = _parse_pairs(rest)
    if fields.get("state") not in _REPORT_STATES:
        return None
    unfinished = fields["state"] in ("working", "blocked")
    percent = _parse_number(fields.get("progress", "")) if unfinished else None
    return StatusReport(
        fields["state"],
        clean(fields.get("id", ""), 128),
        clean(fields.get("kind", ""), 32) or None,
        clean(fields.get("app", ""), 32) or None,
        clean(_from_base64(fields.get("msg", ""))) or None,
        percent if percent in range(101) else None,
    )


def _parse_title(text: str) -> Title:
    return Title(clean(text))


def _parse_link(rest: str) -> LinkOpened | None:
    target = rest.partition(";")[2]
    return LinkOpened(target) if target.startswith("http") else None


_READERS: dict[str, Callable[[str], OutputSignal | None]] = {
    "0": _parse_title,
    "2": _parse_title,
    "7": _parse_folder_url,
    "9": _parse_osc_9,
    "133": _parse_shell_mark,
    "633": _parse_shell_mark,
    "777": _parse_osc_777,
    "1337": _parse_osc_1337,
    "7501": _parse_status_report,
}
# Links to files are left out, so that `ls --hyperlink` costs nothing.
PREFIXES = (*(f"{number};".encode() for number in (*_READERS, "99")), b"8;;http", b"8;id=")
