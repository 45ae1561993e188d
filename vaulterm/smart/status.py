"""What a pane is doing, and what should follow from it. All text here is safe to show."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from vaulterm.smart.events import Listener

State: TypeAlias = Literal["running", "idle", "needs_you", "ended"]
Reason: TypeAlias = Literal["question", "prompt", "finished", "bell"]
Mark: TypeAlias = Literal["waiting", "failed", "done"]
Source: TypeAlias = Literal["process", "shell", "title"]

# The one order of marks, wherever they are sorted or compared. Lower is more urgent.
URGENCY: dict[Mark | None, int] = {"waiting": 0, "failed": 1, "done": 2, None: 3}


class Progress(NamedTuple):
    state: Literal["value", "error", "indeterminate", "paused"]
    percent: int | None


class Address(NamedTuple):
    """A local web address that a program printed."""

    url: str
    scheme: str
    host: str  # without brackets
    port: int
    rest: str  # path, query and fragment, as printed


class Choice(NamedTuple):
    label: str
    keys: bytes  # what picks it, given the screen as it is now


@dataclass(frozen=True, slots=True)
class Question:
    """Something that waits for an answer, in the pane or in a window of the user's tmux."""

    program: str
    text: str
    context: tuple[str, ...] = ()  # the lines that say what it is about, such as the command
    choices: tuple[Choice, ...] = ()
    secret: bool = False
    since: float = 0.0
    tmux_pane: str | None = None
    tmux_window: str | None = None


@dataclass(frozen=True, slots=True)
class Status:
    program: str | None = None
    kind: str = "other"
    icon: str = ""
    agent: str | None = None
    source: Source | None = None
    pid: int | None = None
    state: State = "idle"
    reason: Reason | None = None
    mark: Mark | None = None
    marked_at: float | None = None
    neutral: bool = False  # the mark is `done`, but the exit code is unknown
    note: str | None = None
    cwd: str | None = None
    exit_code: int | None = None
    progress: Progress | None = None
    listeners: tuple[Listener, ...] = ()
    addresses: tuple[Address, ...] = ()  # the buttons, newest first
    questions: tuple[Question, ...] = ()
    settled: bool = False  # the state takes account of every line that was typed


@dataclass(frozen=True, slots=True)
class Notify:
    """A mark rose."""

    mark: Mark
    title: str  # "Claude Code needs you", "npm run build failed"
    message: str | None = None
    exit_code: int | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """Bytes for the program: an answer to its query."""

    data: bytes


@dataclass(frozen=True, slots=True)
class Suggest:
    """A moment at which a host setting would have helped."""

    setting: Literal["shell_integration", "keep_session"]


Effect: TypeAlias = Notify | Reply | Suggest


class Evidence(NamedTuple):
    source: str  # "process", "title", "screen", "status report", …
    detail: str
    age: float
    decisive: bool
