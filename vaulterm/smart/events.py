"""What the world tells a pane's status. Times are monotonic seconds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias


class Process(NamedTuple):
    pid: int
    parent: int
    argv: tuple[str, ...]  # as the server gave it: untrusted


class JobProcesses(NamedTuple):
    """A process group that a shell has put in the background, with its descendants."""

    processes: tuple[Process, ...]
    stopped: bool


class Listener(NamedTuple):
    address: str
    port: int


class TtyMode(NamedTuple):
    canonical: bool
    echo: bool


Reader: TypeAlias = Literal[
    "blocked",  # a process does nothing but wait for input from it
    "listening",  # one waits for input from it, perhaps among other things
    "polling",  # one waits on several things, and the system does not say which
    "none",
    "unknown",  # the terminal or its processes cannot be examined
]


class TtyReading(NamedTuple):
    """Who read a terminal when it was last examined. Behind a relay such as sudo, the inner one."""

    reader: Reader
    mode: TtyMode | None
    at: float
    at_work: bool = False  # something was caught computing
    alone: bool = False  # nothing computes, or waits for a timer, a socket or a change of files

    @property
    def in_line_mode(self) -> bool:
        return self.mode is not None and self.mode.canonical

    @property
    def awaits_line(self) -> bool:
        return self.reader == "blocked" and self.in_line_mode


class Guest(NamedTuple):
    """A shell inside the pane's own that belongs to another user, as after `sudo -i` or `su`."""

    user: str  # untrusted
    cwd: str | None  # None where it may not be read


@dataclass(frozen=True, slots=True)
class TmuxPane:
    """A pane of the user's own tmux, or a window of their screen, when that is in front."""

    id: str
    window: str
    active: bool
    title: str
    cwd: str | None
    foreground: tuple[Process, ...]
    screen: tuple[str, ...] | None = None  # read only where something may be asking
    background: tuple[int, ...] = ()
    reading: TtyReading | None = None
    cursor: tuple[int, int] | None = None  # row and column
    alternate: bool = False
    guest: Guest | None = None


@dataclass(frozen=True, slots=True)
class ProcessReport:
    """One look at what is in front of a pane's shell."""

    asked_at: float  # what it describes is no older than this
    shell: Process  # the session's first process; after `exec` or RemoteCommand, not a shell
    # The foreground group and its descendants, parents first. Empty when `shell` itself is in
    # front, though a shell without job control then lists the child that it waits for.
    foreground: tuple[Process, ...] = ()
    cwd: str | None = None
    listeners: tuple[Listener, ...] = ()
    tty: str | None = None
    tty_mode: TtyMode | None = None
    tmux: tuple[TmuxPane, ...] = ()
    background: tuple[int, ...] = ()  # the shell's other descendants, suspended ones included
    reading: TtyReading | None = None
    guest: Guest | None = None
    jobs: tuple[JobProcesses, ...] = ()
    machine_names: tuple[str, ...] = ()  # its names and addresses: untrusted


@dataclass(frozen=True, slots=True)
class ProcessesUnknown:
    """There are no process reports for now, so shell reports and titles take over."""

    reason: str


@dataclass(frozen=True, slots=True)
class ScreenSeen:
    lines: tuple[str, ...]
    cursor_row: int
    cursor_column: int
    alternate: bool
    cursor_hidden: bool = False
    # Rows near the cursor that run on into the next, in order, each with the blanks that end it.
    wrapped: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True, slots=True)
class Typed:
    """The user or a client wrote to the pane. The terminal's own replies do not count."""

    lines: int = 0  # how many times Enter was among it


@dataclass(frozen=True, slots=True)
class LineEchoed:
    """The line of the screen on which Enter was last pressed, once the cursor has left it."""

    row: str


@dataclass(frozen=True, slots=True)
class Looking:
    """The user began or stopped looking at the pane."""

    looking: bool


@dataclass(frozen=True, slots=True)
class HookReported:
    state: Literal["waiting", "done", "failed", "working"]
    message: str | None = None
    notification_type: str | None = None


@dataclass(frozen=True, slots=True)
class SessionStarted:
    """A shell began, or a kept one was joined again."""

    resumed: bool = False


@dataclass(frozen=True, slots=True)
class SessionEnded:
    exit_code: int | None


@dataclass(frozen=True, slots=True)
class LinkLost:
    """The connection went, and took with it a shell that was not kept."""


@dataclass(frozen=True, slots=True)
class AddressesDismissed:
    pass


@dataclass(frozen=True, slots=True)
class Resized:
    """The pane's width, by which an address broken at the right edge is joined again."""

    columns: int


@dataclass(frozen=True, slots=True)
class Tick:
    pass


Event: TypeAlias = (
    ProcessReport
    | ProcessesUnknown
    | ScreenSeen
    | Typed
    | LineEchoed
    | Looking
    | HookReported
    | SessionStarted
    | SessionEnded
    | LinkLost
    | AddressesDismissed
    | Resized
    | Tick
)
