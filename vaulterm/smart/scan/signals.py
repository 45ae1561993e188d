"""The signals that a program can send in its output, and the parser of their OSC sequences."""

import base64
import re
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.smart.status import Progress

MAX_PATH = 4096
MAX_NOTIFICATION = 2048  # characters gathered from the parts of one OSC 99 notification


class OutputSignal(Struct, frozen=True):
    """A bell or an OSC sequence in a pane's output."""


class Bell(OutputSignal, frozen=True):
    pass


class Title(OutputSignal, frozen=True):
    text: str


class FolderReported(OutputSignal, frozen=True):
    path: str
    host: str = ""  # the first label of its name; empty if none was named


class LinkOpened(OutputSignal, frozen=True):
    target: str  # a web address


class ProgramNotification(OutputSignal, frozen=True):
    text: str


class ProgressSet(OutputSignal, frozen=True):
    progress: Progress | None


class PromptShown(OutputSignal, frozen=True):
    pass


class ShellNamed(OutputSignal, frozen=True):
    name: str


class CommandLine(OutputSignal, frozen=True):
    text: str  # not cleaned, since it must first be split into words


class CommandStarted(OutputSignal, frozen=True):
    text: str | None = None


class CommandEnded(OutputSignal, frozen=True):
    exit_code: int | None


class StatusQuery(OutputSignal, frozen=True):
    terminator: bytes


class StatusReport(OutputSignal, frozen=True):
    """An agent's own account of its state, in OSC 7501."""

    state: str  # one of _REPORT_STATES
    id: str = ""  # empty for the program itself, else one of its tasks
    app: str | None = None
    message: str | None = None
    percent: int | None = None


# The sequences that are parsed. Links to files are left out, so `ls --hyperlink` costs nothing.
PREFIXES = tuple(b"0; 2; 7; 8;;http 8;id= 9; 99; 133; 633; 777; 1337; 7501;".split())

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
    """Parses whole OSC sequences, and joins the parts of an OSC 99 notification."""

    def __init__(self) -> None:
        self._notification_id = ""
        self._notification: dict[str, str] = {}

    def parse(self, body: bytes, terminator: bytes) -> OutputSignal | None:
        number, _, rest = body.decode(errors="replace").partition(";")
        first, _, arguments = rest.partition(";")
        match number:
            case "0" | "2":
                return Title(clean(rest))
            case "7":
                return _parse_folder_url(rest)
            case "8" if arguments.startswith("http"):
                return LinkOpened(arguments)
            case "9" if first == "4":
                return _parse_progress(arguments)
            case "9" if first == "9":
                return _parse_folder(arguments.strip('"'))
            case "9" if not first.isdecimal():
                return _parse_notification("", rest)
            case "99":
                return self._parse_osc_99(_parse_pairs(first), arguments)
            case "133" | "633":
                return _parse_shell_mark(rest)
            case "777" if first == "notify":
                return _parse_notification(*arguments.partition(";")[::2])
            case "1337" if rest.startswith("CurrentDir="):
                return _parse_folder(rest.partition("=")[2])
            case "7501":
                return StatusQuery(terminator) if rest == "?" else _parse_status_report(rest)
        return None

    def _parse_osc_99(self, fields: dict[str, str], payload: str) -> OutputSignal | None:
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


def _parse_status_report(rest: str) -> StatusReport | None:
    fields = _parse_pairs(rest)
    if fields.get("state") not in _REPORT_STATES:
        return None
    unfinished = fields["state"] in ("working", "blocked")
    percent = _parse_number(fields.get("progress", "")) if unfinished else None
    return StatusReport(
        fields["state"],
        clean(fields.get("id", ""), 128),
        clean(fields.get("app", ""), 32) or None,
        clean(_from_base64(fields.get("msg", ""))) or None,
        percent if percent in range(101) else None,
    )
