"""A pane's shell, wherever it runs, from first connection to exit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeAlias

from vaulterm.smart.events import Listener, Process, ProcessesUnknown, ProcessReport

Connection: TypeAlias = Literal["connecting", "connected", "reconnecting", "closed"]


class SessionError(Exception):
    """Something asked of a session could not be done. The message is one plain sentence."""


@dataclass(frozen=True, slots=True)
class SessionState:
    connection: Connection
    problem: str | None = None  # one sentence: why it is reconnecting, or closed without an exit
    exit_code: int | None = None
    resumed: bool = False  # connected to a kept shell that was already there
    question: str | None = None  # the login's program shows this in the pane, and takes the keys


@dataclass(frozen=True, slots=True)
class SessionRequest:
    marker: str  # the value of LC_VAULTERM_PANE
    columns: int
    rows: int
    smart: bool
    is_agent: Callable[[Sequence[Process]], bool]
    term_program: str | None = None
    cwd: str | None = None
    command: tuple[str, ...] = ()  # run once in place of the first prompt; a shell follows it
    kept_id: str | None = None  # the kept session to join again
    remote_command: str | None = None  # run in place of a shell; the pane ends with it
    scrollback: int = 10_000  # lines that the pane keeps, and so a kept session too


class Redraw(NamedTuple):
    """A kept shell's screen after output was missed. The pane's scrollback stays as it is."""

    data: bytes  # for the top of a blank screen; the lines that were missed scroll off it
    lost: bool = False  # some of those lines are gone from the server too
    # Given while the missed lines are still to come. It takes the scrollback's last rows as text.
    ask_scrollback: Callable[[Sequence[str]], None] | None = None


class SessionListener(Protocol):
    def output_received(self, data: bytes) -> None: ...

    def state_changed(self, state: SessionState) -> None: ...

    def processes_seen(self, report: ProcessReport | ProcessesUnknown) -> None: ...

    def screen_replaced(self, redraw: Redraw) -> None: ...

    def noted(self, text: str) -> None:
        """One sentence for the user, such as why shell integration was skipped."""


class Checkout(NamedTuple):
    root: str
    branch: str
    changed_files: int


class ClaudeSession(NamedTuple):
    id: str
    title: str | None
    last_prompt: str | None
    last_reply: str | None
    tool_call: str | None


class Usage(NamedTuple):
    pid: int
    cpu_percent: float
    memory_bytes: int
    command: str


class Inspector(Protocol):
    """Read-only questions about a session's machine. None or empty means that it cannot tell.

    Text in the answers is untrusted.
    """

    async def checkout(self, folder: str) -> Checkout | None: ...

    async def pull_request(self, folder: str) -> str | None: ...

    async def disk_usage(self, folder: str) -> int | None: ...

    async def claude_session(self, pids: Sequence[int]) -> ClaudeSession | None: ...

    async def conversation(self, agent: str, pids: Sequence[int], folder: str) -> str | None:
        """The id by which that agent can resume what these processes are talking about."""

    async def usage(self, pids: Sequence[int]) -> list[Usage]: ...

    async def listeners(self) -> list[Listener]: ...


class Session(Protocol):
    """What a pane may ask of its shell. What happens there goes to a SessionListener."""

    @property
    def inspector(self) -> Inspector: ...

    @property
    def kept_id(self) -> str | None:
        """The name of its kept session on the server, if it has one."""

    @property
    def round_trip(self) -> float | None:
        """Seconds to the server and back when the shell was opened. None for a local one."""

    @property
    def ready(self) -> bool:
        """Connected, with the integration line and startup snippet sent or given up."""

    def start(self) -> None:
        """Begin, begin again after it closed, or stop waiting for the next reconnection."""

    def write(self, data: bytes) -> None:
        """Input from the user or a client. Dropped unless connected."""

    def reply(self, data: bytes) -> None:
        """The terminal's answers to queries, and its focus reports."""

    def resize(self, columns: int, rows: int) -> None: ...

    def pause_reading(self) -> None: ...

    def resume_reading(self) -> None: ...

    def set_smart(self, on: bool) -> None: ...

    def refresh(self) -> None:
        """Look at the processes now instead of at the next tick."""

    def remember_folder(self, folder: str) -> None:
        """Where the shell says that it is. The next one starts there if the probe cannot tell."""

    async def read_tmux_pane(self, pane_id: str) -> tuple[str, ...]:
        """The screen of a pane of the user's tmux, as it is now."""

    async def read_tmux_history(self, pane_id: str) -> tuple[str, ...]:
        """That screen under its last lines of history, in their colours."""

    async def write_tmux_pane(self, pane_id: str, data: bytes) -> None: ...

    async def unattached_sessions(self) -> list[str]:
        """The kept sessions on its machine that nobody is attached to, as far as it can tell."""

    async def close(self, *, keep: bool = False) -> None:
        """End the shell. With `keep`, a kept one is left running."""
