"""The terminal device: raw mode, and reads and writes that never block."""

import asyncio
import fcntl
import logging
import os
import select
import struct
import termios
import tty
from collections.abc import Callable
from contextlib import suppress

READ_BYTES = 64 * 1024
MAX_BACKLOG_BYTES = 64 * 1024 * 1024
CLOSE_SECONDS = 1.0
CLOSE_POLL_SECONDS = 0.01
MAX_ANSWER_BYTES = 4096
ANSWER_POLL_SECONDS = 0.1
LOCAL_MODES = 3  # the index of c_lflag in what tcgetattr gives

log = logging.getLogger(__name__)


class Tty:
    """A raw, non-blocking descriptor of our own on the terminal behind `descriptor`."""

    def __init__(
        self,
        descriptor: int,
        on_data: Callable[[bytes], None],
        on_drained: Callable[[], None],
        on_lost: Callable[[], None],
    ) -> None:
        if not os.isatty(descriptor):
            raise OSError("Vaulterm needs a terminal, but its input is not one.")
        self._loop = asyncio.get_running_loop()
        self._on_data = on_data
        self._on_drained = on_drained
        self._on_lost = on_lost
        self._backlog = bytearray()
        self._usable = True
        self._saved_mode = termios.tcgetattr(descriptor)
        self._shared_fd, self._was_blocking = descriptor, os.get_blocking(descriptor)
        self._fd = _reopen(descriptor)
        tty.setraw(self._fd, termios.TCSANOW)
        self._raw_mode = _comparable_modes(self._fd)
        self._loop.add_reader(self._fd, self._read)

    @property
    def busy(self) -> bool:
        return bool(self._backlog)

    def write(self, data: bytes) -> None:
        if not self._usable or not data:
            return
        if not self._backlog:
            self._backlog += data[self._send(data) :]
            if self._backlog:
                self._loop.add_writer(self._fd, self._drain)
        elif len(self._backlog) + len(data) <= MAX_BACKLOG_BYTES:
            self._backlog += data
        else:
            log.warning("The terminal is not reading; dropped %d bytes", len(data))

    def read_available(self) -> bytes:
        """Read the input that is waiting, ahead of the event loop."""
        with suppress(OSError):
            if self._usable:
                return os.read(self._fd, READ_BYTES)
        return b""

    async def close(self, last_bytes: bytes) -> None:
        """Send `last_bytes` if the terminal will take them, and restore its modes."""
        self._loop.remove_reader(self._fd)
        try:
            if not await self._send_and_drain(last_bytes):
                self._backlog.clear()
                with suppress(termios.error):
                    termios.tcflush(self._fd, termios.TCOFLUSH)
                await self._send_and_drain(b"\x18" + last_bytes)  # CAN ends a half-sent sequence
        finally:
            self._stop_watching()
            self._restore()
            self._usable = False
            self._backlog.clear()
            os.close(self._fd)

    async def _send_and_drain(self, data: bytes) -> bool:
        self.write(data)
        deadline = self._loop.time() + CLOSE_SECONDS
        while self._backlog and self._loop.time() < deadline:  # noqa: ASYNC110 (only on the way out)
            await asyncio.sleep(CLOSE_POLL_SECONDS)
        return not self._backlog

    def _restore(self) -> None:
        with suppress(termios.error):
            # After a killed launch, the shell may have set modes of its own already.
            if _comparable_modes(self._fd) == self._raw_mode:
                termios.tcflush(self._fd, termios.TCIFLUSH)  # keeps mouse reports from the shell
                termios.tcsetattr(self._fd, termios.TCSANOW, self._saved_mode)
        with suppress(OSError):
            os.set_blocking(self._shared_fd, self._was_blocking)

    def _send(self, data: bytes | bytearray) -> int:
        """Write what the terminal takes now. Returns the count of bytes that need no retry."""
        try:
            return os.write(self._fd, data)
        except BlockingIOError:
            return 0
        except OSError:
            self._on_hangup()
            return len(data)

    def _drain(self) -> None:
        del self._backlog[: self._send(self._backlog)]
        if self._usable and not self._backlog:
            self._loop.remove_writer(self._fd)
            self._on_drained()

    def _read(self) -> None:
        try:
            data = os.read(self._fd, READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self._on_data(data)
        else:
            self._on_hangup()

    def _on_hangup(self) -> None:
        self._usable = False
        self._backlog = bytearray()
        self._stop_watching()
        self._loop.call_soon(self._on_lost)

    def _stop_watching(self) -> None:
        self._loop.remove_reader(self._fd)
        self._loop.remove_writer(self._fd)


def _comparable_modes(descriptor: int) -> list[object]:
    """The terminal's modes without PENDIN, which the kernel of macOS sets and clears by itself."""
    modes = termios.tcgetattr(descriptor)
    modes[LOCAL_MODES] &= ~termios.PENDIN
    return modes


def has_line_editor(path: str) -> bool:
    """Whether a terminal is set as a line editor sets it: raw, but with the signal keys on."""
    with suppress(OSError, termios.error):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            flags: int = termios.tcgetattr(descriptor)[LOCAL_MODES]
        finally:
            os.close(descriptor)
        return flags & (termios.ICANON | termios.ECHO | termios.ISIG) == termios.ISIG
    return False


def cell_pixels(descriptor: int) -> tuple[int, int] | None:
    """The width and height of a cell, if the terminal has set them on its device."""
    with suppress(OSError, ZeroDivisionError):
        size = fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(8))
        rows, columns, width, height = struct.unpack("4H", size)
        if width >= columns and height >= rows:
            return width // columns, height // rows
    return None


def _reopen(descriptor: int) -> int:
    """Open the terminal afresh: a duplicate would make the user's shell non-blocking too."""
    flags = os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK
    with suppress(OSError):
        return os.open(os.ttyname(descriptor), flags)
    # After `su` the device belongs to another user. Tty.close puts the shared flag back.
    duplicate = os.dup(descriptor)
    os.set_blocking(duplicate, False)
    return duplicate


async def ask_line(prompt: str, *, echo: bool) -> str | None:
    """Ask for a line on the controlling terminal, as getpass does, without blocking the loop.

    Returns None at Ctrl-D. Raises OSError if there is no terminal.
    """
    with open("/dev/tty", "r+b", buffering=0) as device:  # noqa: ASYNC230 (no wait)
        before, modes = termios.tcgetattr(device), termios.tcgetattr(device)
        if not echo:
            modes[LOCAL_MODES] = modes[LOCAL_MODES] & ~termios.ECHO | termios.ECHONL
        termios.tcsetattr(device, termios.TCSAFLUSH, modes)
        try:
            device.write(prompt.encode())
            while not select.select([device], [], [], 0)[0]:  # noqa: ASYNC110 (kqueue cannot watch it)
                await asyncio.sleep(ANSWER_POLL_SECONDS)
            line = os.read(device.fileno(), MAX_ANSWER_BYTES)
        finally:
            termios.tcsetattr(device, termios.TCSANOW, before)
    return line.decode(errors="replace").rstrip("\r\n") if line else None
