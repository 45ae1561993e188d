"""What a pane is doing, and what should follow from it. All text here is safe to show."""

from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from vaulterm.smart.events import ListeningSocket

if TYPE_CHECKING:
    from vaulterm.smart.programs.rules import AgentRule

PaneState: TypeAlias = Literal["running", "idle", "needs_you", "ended"]
WaitReason: TypeAlias = Literal["question", "prompt", "finished", "bell"]
Mark: TypeAlias = Literal["waiting", "failed", "done"]
NewsCause: TypeAlias = Literal["exited", "while_away", "link_lost"]
ProgramSource: TypeAlias = Literal["process", "shell", "title"]
TurnState: TypeAlias = Literal["idle", "working", "asking", "finished", "failed"]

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
    callback: str = ""  # for a sign-in: the loopback host of its redirect, at `port`


class Choice(NamedTuple):
    label: str
    keys: bytes  # the keys that pick this choice on the present screen
    ticked: bool | None = None  # a box of a multiple choice, which `keys` toggle
    takes_text: bool = False  # the choice opens a text field
    enter_if_needed: bool = False  # the program may take the key alone, or wait for Enter


class Question(Struct, frozen=True):
    """Something that waits for an answer, in the pane or in a window of the user's tmux."""

    program: str
    text: str
    context: tuple[str, ...] = ()  # the lines of its subject, such as the command
    choices: tuple[Choice, ...] = ()
    secret: bool = False  # the question looks like a password prompt
    since: float = 0.0
    tmux_pane: str | None = None
    tmux_window: str | None = None
    echo_off: bool = False  # the terminal is known not to show what is typed
    takes_reply: bool = True  # false where typed text would be commands: an editor, a menu
    first_text: str | None = None  # `text` as it was before a countdown in it ran on
    unexaminable: bool = False  # the terminal's mode is hidden, as behind ssh or sudo
    quotes_command: bool = False  # the program printed nothing, so `text` is its command line


class TurnStatus(Struct, frozen=True):
    """Where one agent is in its turn, in the pane itself or in a window of the user's tmux."""

    rule: "AgentRule"
    program: str
    started_at: float  # tells this agent from an earlier one in the same terminal
    state: TurnState
    ended_at: float | None = None  # set while the turn is finished or failed
    message: str | None = None  # what the agent said as the turn ended
    tmux_pane: str | None = None
    tmux_window: str | None = None


class ShellJob(NamedTuple):
    """A command that the shell holds out of the foreground."""

    name: str
    suspended: bool


class News(Struct, frozen=True):
    """Why a pane was marked. As an effect, it notifies the user."""

    mark: Mark
    subject: str  # the program, or the whole of a compound line
    message: str | None = None  # the program's own words
    exit_code: int | None = None
    cause: NewsCause | None = None  # how a command ended, if that is the news
    redacted: str | None = None  # stands for `subject` outside the app, if that is a command line

    @property
    def neutral(self) -> bool:
        """A command ended, and its exit code is unknown."""
        return self.mark == "done" and self.cause is not None and self.exit_code is None


class Status(Struct, frozen=True):
    """All that the header, the tab and the API say about one pane."""

    program: str | None = None
    kind: str = "other"
    icon: str = ""
    agent: str | None = None
    source: ProgramSource | None = None
    pid: int | None = None
    command_line: str | None = None  # what was entered at the shell, if it is known in full
    state: PaneState = "idle"
    reason: WaitReason | None = None
    mark: Mark | None = None
    marked_at: float | None = None
    neutral: bool = False  # the mark is `done`, but the exit code is unknown
    news: News | None = None  # what raised the mark
    note: str | None = None
    cwd: str | None = None
    user: str | None = None  # after sudo -i, su or a second ssh: "root", "deploy@db"
    folder_unknown: bool = False  # there, `cwd` cannot be known, and the header says so
    exit_code: int | None = None
    progress: Progress | None = None
    listeners: tuple[ListeningSocket, ...] = ()
    addresses: tuple[Address, ...] = ()  # the buttons, newest first
    questions: tuple[Question, ...] = ()
    turns: tuple[TurnStatus, ...] = ()
    jobs: tuple[ShellJob, ...] = ()
    settled: bool = False  # the state takes account of every line that was typed

    @property
    def agent_turn(self) -> TurnStatus | None:
        """The turn of a known agent that runs in the pane itself."""
        return self.turn_at(None) if self.agent else None

    def turn_at(self, tmux_pane: str | None) -> TurnStatus | None:
        """The agent in that pane of the user's tmux, or for None in the pane itself."""
        return next((turn for turn in self.turns if turn.tmux_pane == tmux_pane), None)


class QueryReply(Struct, frozen=True):
    """Bytes for the program: an answer to its query."""

    data: bytes


class SuggestIntegration(Struct, frozen=True):
    """A long command ended with an unknown exit code, which shell integration would have given."""


Effect: TypeAlias = News | QueryReply | SuggestIntegration


class Evidence(NamedTuple):
    source: str  # "process", "title", "screen", "status report", …
    detail: str
    age: float
    decisive: bool
