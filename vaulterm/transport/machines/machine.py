"""The Machine interface: all that a feature may ask of the place where a pane runs."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict, Unpack

from vaulterm.config.models import TunnelSpec
from vaulterm.transport.machines.command import CommandResult, RunningCommand, ShProcess

if TYPE_CHECKING:
    from asyncssh import SFTPClient, SSHListener

    from vaulterm.transport.files.disk import Disk
    from vaulterm.transport.probe.queries.inspector import Inspector
    from vaulterm.transport.probe.sources.via_script import ProcessSource
    from vaulterm.transport.ssh.link import Link
    from vaulterm.transport.tunnels.scheduler import ConnectionScheduler

DEFAULT_MAX_BYTES = 16 << 20
DEFAULT_SECONDS = 30.0

# Input that a program has not read yet. A write that would pass this is refused whole.
MAX_QUEUED_INPUT_BYTES = 64 << 20
TERM = "xterm-256color"


class ShellExit(NamedTuple):
    """How a terminal's program ended, as far as that is known."""

    exit_code: int | None = None
    problem: str | None = None
    link_lost: bool = False


class Terminal(Protocol):
    """Our end of a program's terminal."""

    @property
    def queued_bytes(self) -> int: ...

    def write(self, data: bytes) -> None: ...

    def reply(self, data: bytes) -> None:
        """Like `write`, for the emulator's answers to queries."""

    def resize(self, columns: int, rows: int, *pixels: int) -> None:
        """Resize the terminal. `pixels` is its whole width and height, if known."""

    def set_reading(self, reading: bool) -> None: ...

    async def wait(self) -> ShellExit: ...


class PortProtocol(asyncio.Protocol):
    """An asyncio protocol that also takes the two extras of an SSH channel."""

    def session_started(self) -> None:
        pass

    def data_received(self, data: bytes, datatype: int | None = None) -> None:
        pass


class CommandOptions(TypedDict, total=False):
    folder: str | None
    variables: Mapping[str, str] | None
    stdin: bytes
    seconds: float | None
    log_in: bool


class Machine(ABC):
    """Runs commands, opens terminals, connects to ports and reaches files.

    A `folder` may begin with `~`, and is the home folder by default. `variables` are added to the
    account's own; other accounts may see them in the process list, so secrets go in `stdin`.
    """

    is_local = False
    can_listen = False  # whether `listen` works
    link: "Link | None" = None  # the SSH link to the machine

    @property
    @abstractmethod
    def name(self) -> str:
        """For messages: "this computer", or a host's name."""

    @property
    def connected(self) -> bool:
        """Whether the machine can be used without logging in."""
        return True

    def hold(self) -> Callable[[], None]:
        """Keep the machine's link connected until the returned function is called."""
        return self.link.hold() if self.link else lambda: None

    async def log_in(self) -> None:
        """Log in if need be, or wait for a lost link to return. Raises ConnectError."""
        if self.link:
            await self.link.connection()

    async def wait_disconnected(self) -> None:
        """Wait until the present connection ends. For a machine with no link, that is never."""
        if not self.link:
            await asyncio.Event().wait()
        elif self.link.login:
            await self.link.login.connection.wait_closed()

    async def share_forward(self, spec: TunnelSpec) -> bool:
        """Have the user's ControlMaster run a forward of the ssh config. False without one."""
        return False

    def start_folder(self, typed: str | None) -> str | None:
        """The `folder` for a new pane, from what the caller typed, if anything."""
        return typed

    async def published_address(self, port: int) -> tuple[str, int] | None:
        """The address on this computer at which a container's port is published, if it is."""
        return None

    async def listen(
        self, factory: Callable[[], Any], address: str, port: int | None, **channel_options: int
    ) -> "SSHListener":
        """The reverse of `connect`, until the link is lost. `factory` may be a coroutine."""
        raise NotImplementedError

    @cached_property
    def scheduler(self) -> "ConnectionScheduler":
        """Shares the present connection among the busy streams of its tunnels."""
        from vaulterm.transport.tunnels.scheduler import ConnectionScheduler

        return ConnectionScheduler()

    @cached_property
    def inspector(self) -> "Inspector":
        from vaulterm.transport.probe.queries.inspector import Inspector

        return Inspector(self.probe, self.run)

    async def run(
        self,
        argv: Sequence[str],
        *,
        max_bytes: int = DEFAULT_MAX_BYTES,
        **options: Unpack[CommandOptions],
    ) -> CommandResult:
        """Run a command to its end and collect its output. See `stream`."""
        async with self.stream(argv, max_bytes=max_bytes, **options) as command:
            stdout = b"".join([data async for data in command])
        return CommandResult(command.status, stdout, command.stderr)

    @contextlib.asynccontextmanager
    async def stream(
        self,
        argv: Sequence[str],
        *,
        folder: str | None = None,
        variables: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        max_bytes: int | None = None,
        seconds: float | None = DEFAULT_SECONDS,
        log_in: bool = True,
    ) -> AsyncIterator[RunningCommand]:
        """Start a command with no terminal. No shell reads `argv`, so its words stay text.

        The command and its children are ended when the block is left, after `max_bytes` of stdout,
        and after `seconds`. Work that the user did not ask for passes `log_in=False`, so that it
        never causes a login or a password prompt. Raises MachineError, unless the command ran.
        """
        command = RunningCommand(self.name, argv, folder, variables, stdin, max_bytes)
        async with self.start_sh(command, seconds=seconds, log_in=log_in):
            loop = asyncio.get_running_loop()
            timer = loop.call_later(seconds, command.time_out, seconds) if seconds else None
            try:
                yield command
            finally:
                command.finish()
                if timer:
                    timer.cancel()

    @abstractmethod
    def start_sh(
        self, command: ShProcess, *, seconds: float | None, log_in: bool
    ) -> AbstractAsyncContextManager[None]:
        """For implementations: start `sh -c command.script`, with `command` as its PipeListener."""

    @abstractmethod
    def open_terminal(
        self,
        argv: Sequence[str],
        size: tuple[int, ...],
        on_output: Callable[[bytes], None],
        *,
        folder: str | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> AbstractAsyncContextManager[Terminal]:
        """Start a program on a terminal of (columns, rows). Leaving the block hangs up on it."""

    @abstractmethod
    async def connect(
        self, factory: Callable[[], Any], address: str, port: int | None, **channel_options: int
    ) -> None:
        """Connect a new PortProtocol to a TCP port, or without a port to a Unix socket's path.

        The address is as the machine sees it. `channel_options` are asyncssh's `window` and
        `max_pktsize`. It never logs in. Raises PortUnreachable or MachineUnreachable.
        """

    @abstractmethod
    async def connect_disk(self) -> "Disk":
        """Open the machine's files. The caller closes the disk. Raises TransferError."""

    @contextlib.asynccontextmanager
    async def open_disk(self) -> AsyncIterator["Disk"]:
        """`connect_disk` for the length of the block."""
        with contextlib.closing(await self.connect_disk()) as disk:
            yield disk

    @abstractmethod
    async def probe(self) -> "ProcessSource":
        """The probe that watches the machine's panes. Raises MachineError if none is running."""


class SftpMachine(Machine):
    """A machine whose files are reached by SFTP: all that `RemoteDisk` needs of a host."""

    link: "Link"

    @abstractmethod
    def open_sftp(self, window: int) -> "AbstractAsyncContextManager[SFTPClient]": ...
