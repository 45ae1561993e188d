"""What a pane is doing, and what should follow from it. All text here is safe to show."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from vaulterm.base.operations import Reason as Reason
from vaulterm.base.operations import State as State
from vaulterm.smart.events import Listener

Mark: TypeAlias = Literal["waiting", "failed", "done"]
Ending: TypeAlias = Literal["exited", "while_away", "link_lost"]
Source: TypeAlias = Literal["process", "shell", "title"]

# The one order of marks, wherever they are sorted or compared. Lower is more urgent.
URGENCY: dict[Mark | None, int] = {"waiting": 0, "failed": 1, "done": 2, None: 3}


class Progress(NamedTuple):
    state: Literal["value", "error", "indeterminate", "paused"]
    percent: int | None


class Address(NamedTuple):
    """A web address that a program printed: a local one, or a sign-in."""

    url: str
    scheme: str
    host: str  # without brackets
    port: int
    rest: str  # path, query and fragment, as printed
    callback: str = ""  # for a sign-in: the loopback host that it returns to, at `port`


class Choice(NamedTuple):
    label: str
    keys: bytes  # what picks it, given the screen as it is now
    ticked: bool | None = None  # a box of a multiple choice, which `keys` toggle
    takes_text: bool = False  # picking it opens a field
    enter_if_needed: bool = False  # the program may take the key alone, or wait for Enter


@dataclass(frozen=True, slots=True)
class Question:
    """Something that waits for an answer, in the pane or in a window of the user's tmux."""

    program: str
    text: str
    context: tuple[str, ...] = ()  # the lines that say what it is about, such as the command
    choices: tuple[Choice, ...] = ()
    secret: bool = False  # it looks like a password
    since: float = 0.0
    tmux_pane: str | None = None
    tmux_window: str | None = None
    echo_off: bool = False  # the terminal is known not to show what is typed
    takes_reply: bool = True  # false where typed text would be commands: an editor, a menu


class Job(NamedTuple):
    """A command that the shell holds out of the foreground."""

    name: str
    suspended: bool


@dataclass(frozen=True, slots=True)
class Notify:
    """A mark rose. These are the facts; `wording` puts them into words."""

    mark: Mark
    subject: str  # the program, or the whole of a compound line
    said: str | None = None  # the program's own words
    exit_code: int | None = None
    ending: Ending | None = None  # how a command ended, if that is the news

    @property
    def neutral(self) -> bool:
        """It is over, and nobody knows whether it went well."""
        return self.mark == "done" and self.ending is not None and self.exit_code is None


@dataclass(frozen=True, slots=True)
class Status:
    """All that the header, the tab and the API say about one pane."""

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
    news: Notify | None = None  # what raised the mark
    note: str | None = None
    cwd: str | None = None
    user: str | None = None  # after sudo -i, su or a second ssh: "root", "deploy@db"
    folder_unknown: bool = False  # there, `cwd` cannot be known, and the header says so
    exit_code: int | None = None
    progress: Progress | None = None
    listeners: tuple[Listener, ...] = ()
    addresses: tuple[Address, ...] = ()  # the buttons, newest first
    questions: tuple[Question, ...] = ()
    jobs: tuple[Job, ...] = ()
    settled: bool = False  # the state takes account of every line that was typed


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
