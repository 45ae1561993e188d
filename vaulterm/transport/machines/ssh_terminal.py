"""A terminal on an SSH session channel."""

import asyncio
from collections.abc import Callable, Mapping
from math import exp
from signal import Signals
from time import monotonic
from typing import cast

from vaulterm.transport.errors import ChannelRefused, CommandRefused, TerminalRefused
from vaulterm.transport.machines.machine import TERM, ShellExit
from vaulterm.transport.machines.ssh_pipes import SessionChannel
from vaulterm.transport.scripts import to_bytes
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.adapter.packets import ReceiveWindow
from vaulterm.transport.ssh.adapter.pipelining import request_terminal_ahead

NO_TERMINAL = "The server refused a terminal (RequestTTY no connects without one)."

MIN_WINDOW_BYTES = 128 << 10  # the window after quiet: a whole screen in many colours
# A flood takes this much off that window, since it is most of a second at 1 Mbit/s.
BURST_BYTES = 96 << 10
BURST_MEMORY_SECONDS = 4.0
MAX_WINDOW_BYTES = 4 << 20
ROUND_TRIPS = 2
SLACK_SECONDS = 0.02
GROWTH = 4  # times, in a round trip, while nothing but the window holds the output back
COUNTED_BYTES = 1024  # the window is sized once so many have come, so an echo skips that work

NO_SHELL_NOTICE = (
    b"No shell was asked for. This pane keeps the login and its tunnels until Ctrl-C.\r\n"
)


class WindowSizer:
    """Sizes a terminal's SSH window to what the link and the parser pass in two round trips.

    Less would slow a flood down. More would delay Ctrl-C, which shows only after all of it.
    """

    def __init__(self, round_trip: float) -> None:
        self._memory_seconds = (ROUND_TRIPS * round_trip + SLACK_SECONDS) / GROWTH
        self._recent_bytes = 0.0
        self._burst_used = 0.0
        self._last = 0.0

    def next_size(self, count: int, now: float) -> int:
        """The window's size, now that `count` more bytes have been consumed."""
        seconds, self._last = now - self._last, now
        self._burst_used *= exp(-seconds / BURST_MEMORY_SECONDS)
        self._burst_used = min(BURST_BYTES, self._burst_used + count)
        age = max(seconds / self._memory_seconds, 1e-6)
        kept = exp(-age)
        # Count the bytes as spread over the time since the last, or one packet looks like a burst.
        self._recent_bytes = self._recent_bytes * kept + count * (1 - kept) / age
        size = MIN_WINDOW_BYTES - self._burst_used + GROWTH * self._recent_bytes
        return min(MAX_WINDOW_BYTES, int(size))


class TerminalChannel(SessionChannel):
    """A session channel as a Terminal. No more output is in flight than the pane can take."""

    def __init__(self, on_start: Callable[[], None], on_output: Callable[[bytes], None]) -> None:
        super().__init__()
        self.round_trip: float | None = None  # in seconds, once the session has started
        self.needs_terminal = True  # or else a login shell goes on without one
        self._on_start = on_start
        self._on_output = on_output
        self._closed = asyncio.Event()
        self._asked_at = self._opened_at = 0.0
        self._uncounted = 0
        self._exit_code: int | None = None
        self._size: tuple[int, ...] | None = None
        self._terminal_granted: asyncio.Future[bool] | None = None

    @property
    def queued_bytes(self) -> int:
        return self._channel.get_write_buffer_size() if self._channel else 0

    @property
    def lacks_terminal(self) -> bool:
        return bool(self._terminal_granted and not self._terminal_granted.result())

    async def open(
        self,
        connection: asyncssh.SSHClientConnection,
        command: str | None,
        variables: Mapping[str, str],
        size: tuple[int, ...] | None,
    ) -> None:
        """Start the command, or else the login shell. Without a size it gets no terminal."""
        self._connection, self._size = connection, size
        self._is_login_shell = bool(size) and not command
        self._closed = asyncio.Event()
        self._asked_at = monotonic()
        try:
            await connection.create_session(
                lambda: self,
                command,
                env={to_bytes(name): to_bytes(value) for name, value in variables.items()},
                send_env=[],
                request_pty="force" if size else False,
                term_type=variables.get("TERM", TERM),
                term_size=cast("tuple[int, int, int, int]", size or ()),
                term_modes={asyncssh.PTY_IUTF8: 1},
                x11_forwarding=connection.get_extra_info("x11", False),
                encoding=None,
                window=MIN_WINDOW_BYTES,
            )
        except (asyncssh.Error, OSError) as error:
            if self._channel is None or connection.is_closed():
                self._channel = None
                raise ChannelRefused from None
            if getattr(error, "code", None) == asyncssh.OPEN_REQUEST_PTY_FAILED:
                raise TerminalRefused(NO_TERMINAL) from None
            wanted = "to run a command" if command else "to start a shell"
            raise CommandRefused(f"The server refused {wanted}.") from None
        if self.lacks_terminal and self.needs_terminal:
            raise TerminalRefused(NO_TERMINAL)

    reply = SessionChannel.write

    def resize(self, columns: int, rows: int, *pixels: int) -> None:
        if self._channel and self._size and self._size != (columns, rows, *pixels):
            self._size = (columns, rows, *pixels)
            self._channel.change_terminal_size(columns, rows, *pixels)

    async def wait(self) -> ShellExit:
        await self._closed.wait()
        link_lost = self._exit_code is None and self._connection.is_closed()
        return ShellExit(self._exit_code, link_lost=link_lost)

    def close(self) -> None:
        super().close()
        if self._channel:
            self._closed.set()  # a server confirms a close only once its process has gone

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self._opened_at = monotonic()
        self._window = ReceiveWindow(chan)
        # A command must not start unless it gets its terminal. For a shell that does no harm.
        self._terminal_granted = request_terminal_ahead(chan) if self._is_login_shell else None
        super().connection_made(chan)

    def session_started(self) -> None:
        # Opening took one round trip, and starting at least one. A busy machine can slow either.
        self.round_trip = min(self._opened_at - self._asked_at, monotonic() - self._opened_at)
        self._window_sizer = WindowSizer(self.round_trip)
        if self.lacks_terminal and self.needs_terminal:
            self.close()
        if not self._abandoned:
            self._on_start()

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        if self._abandoned:
            return
        self._uncounted += len(data)
        if self._uncounted >= COUNTED_BYTES:
            count, self._uncounted = self._uncounted, 0
            self._window.consumed(count, self._window_sizer.next_size(count, monotonic()))
        self._on_output(data)

    def exit_status_received(self, status: int) -> None:
        self._exit_code = status

    def exit_signal_received(self, signal: str, core_dumped: bool, msg: str, lang: str) -> None:
        self._exit_code = 128 + Signals.__members__.get(f"SIG{signal}", 127)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()


class NoShell:
    """Stands in for a terminal where ssh would start nothing: `SessionType none`, or `-N`."""

    queued_bytes = 0

    def __init__(self, connection: asyncssh.SSHClientConnection) -> None:
        self._closing = asyncio.ensure_future(connection.wait_closed())

    def write(self, data: bytes) -> None:
        if b"\x03" in data:
            self._closing.cancel()

    def reply(self, data: bytes) -> None:
        pass

    def resize(self, columns: int, rows: int, *pixels: int) -> None:
        pass

    def set_reading(self, reading: bool) -> None:
        pass

    async def wait(self) -> ShellExit:
        try:
            await asyncio.wait([self._closing])
            return ShellExit(0) if self._closing.cancelled() else ShellExit(link_lost=True)
        finally:
            self._closing.cancel()
