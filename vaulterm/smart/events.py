"""The events that a pane's watcher takes. Times are monotonic seconds."""

from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from vaulterm.base.width import index_at


class Process(NamedTuple):
    pid: int
    parent: int
    argv: tuple[str, ...]  # as the server gave it: untrusted


class JobProcesses(NamedTuple):
    """A process group that a shell has put in the background, with its descendants."""

    processes: tuple[Process, ...]
    stopped: bool


class ListeningSocket(NamedTuple):
    address: str
    port: int


class TtyMode(NamedTuple):
    canonical: bool
    echo: bool


TtyReader: TypeAlias = Literal[
    "blocked",  # a process does nothing but wait for input from the terminal
    "listening",  # a process waits for such input, perhaps among other things
    "polling",  # a process waits on several things, and the system does not say which
    "none",
    "unknown",  # the terminal or its processes cannot be examined
]


class TtyReading(NamedTuple):
    """Whether a process read a terminal when it was last examined. Behind sudo, the inner pty."""

    reader: TtyReader
    mode: TtyMode | None
    at: float
    computing: bool = False  # something was caught computing
    only_reads: bool = False  # nothing computes, or awaits a timer, a socket or a file's change

    @property
    def in_line_mode(self) -> bool:
        return self.mode is not None and self.mode.canonical

    @property
    def unread(self) -> bool:
        """Nothing waits for a line or has set it up for keys, so no shell is at its prompt."""
        if self.mode is None:
            return self.reader == "none"
        return self.mode.canonical and self.reader in ("none", "polling")

    @property
    def rules_out_prompt(self) -> bool:
        """The terminal is `unread`, or a builtin reads single keys and lets them be echoed."""
        return self.unread or self.mode == TtyMode(canonical=False, echo=True)

    @property
    def awaits_line(self) -> bool:
        return self.reader == "blocked" and self.in_line_mode


class OtherUserShell(NamedTuple):
    """A shell inside the pane's own that belongs to another user, as after `sudo -i` or `su`."""

    user: str  # untrusted
    cwd: str | None  # None where the folder may not be read


class TmuxPane(Struct, frozen=True):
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
    other_user: OtherUserShell | None = None


class PaneEvent(Struct, frozen=True):
    """Anything but output that bears on a pane's status."""


class ProcessReport(PaneEvent, frozen=True):
    """What the probe found in the foreground of a pane's shell."""

    asked_at: float  # the report's facts are no older than this
    shell: Process  # the session's first process; after `exec` or RemoteCommand, not a shell
    # The foreground group and its descendants, parents first. Empty when `shell` itself is in
    # front, though a shell without job control then lists the child that it waits for.
    foreground: tuple[Process, ...] = ()
    cwd: str | None = None
    listeners: tuple[ListeningSocket, ...] = ()
    tty: str | None = None
    tty_mode: TtyMode | None = None
    tmux: tuple[TmuxPane, ...] = ()
    background: tuple[int, ...] = ()  # the shell's other descendants, suspended ones included
    reading: TtyReading | None = None
    other_user: OtherUserShell | None = None
    jobs: tuple[JobProcesses, ...] = ()
    machine_names: tuple[str, ...] = ()  # the machine's names and addresses: untrusted

    def find_tmux_pane(self, pane_id: str | None) -> TmuxPane | None:
        return next((pane for pane in self.tmux if pane.id == pane_id), None)

    @property
    def visible_processes(self) -> list[Process]:
        """The processes in front, followed by those in front in the active pane of its tmux."""
        in_tmux = (process for pane in self.tmux if pane.active for process in pane.foreground)
        return [*self.foreground, *in_tmux]

    def repeats(self, earlier: "ProcessReport | None") -> bool:
        return earlier is not None and self == replace(earlier, asked_at=self.asked_at)


class ProcessesUnknown(PaneEvent, frozen=True):
    """There are no process reports for now, so shell reports and titles take over."""

    reason: str


class ScreenSeen(PaneEvent, frozen=True):
    """The text and cursor of the pane's screen, as just read."""

    lines: tuple[str, ...]
    cursor_row: int
    cursor_column: int  # in cells
    alternate: bool
    cursor_hidden: bool = False
    # Rows near the cursor that run on into the next, in order, each with the blanks that end it.
    wrapped: tuple[tuple[int, int], ...] = ()

    @property
    def cursor_line(self) -> str:
        return self.lines[self.cursor_row] if 0 <= self.cursor_row < len(self.lines) else ""

    @property
    def cursor_index(self) -> int:
        """The cursor's place among the characters of its line."""
        return index_at(self.cursor_line, self.cursor_column)


class KeysTyped(PaneEvent, frozen=True):
    """The user or a client wrote to the pane. The terminal's own replies do not count."""

    lines: int = 0  # how many times Enter was pressed


class LineEchoed(PaneEvent, frozen=True):
    """The line of the screen on which Enter was last pressed, once the cursor has left it."""

    row: str
    typed: str | None = None  # the row without its prompt, if that is surely the whole command


class LookingChanged(PaneEvent, frozen=True):
    """The user began or stopped looking at the pane."""

    looking: bool


class TurnAcknowledged(PaneEvent, frozen=True):
    """The user has read, away from the pane, that an agent's turn is over."""

    tmux_pane: str | None
    ended_at: float  # identifies the turn
    answered: bool = False  # the user is giving the agent its next prompt


class HookReported(PaneEvent, frozen=True):
    """An agent's hook ran `vaulterm agent-event`."""

    state: Literal["waiting", "done", "failed", "working"]
    message: str | None = None
    notification_type: str | None = None


class SessionStarted(PaneEvent, frozen=True):
    """A shell began, or a kept one was joined again."""

    resumed: bool = False


class SessionEnded(PaneEvent, frozen=True):
    exit_code: int | None


class LinkLost(PaneEvent, frozen=True):
    """The connection went, and took with it a shell that was not kept."""


class AddressesDismissed(PaneEvent, frozen=True):
    """The user hid the address buttons."""


class Resized(PaneEvent, frozen=True):
    """The pane's width, by which an address broken at the right edge is joined again."""

    columns: int


class Tick(PaneEvent, frozen=True):
    """Time has passed. Send it at the watcher's `deadline`."""
