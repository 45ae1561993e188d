"""A program on a local pseudo-terminal."""

import asyncio
import contextlib
import fcntl
import os
import signal
import subprocess
import termios
import threading
from collections.abc import Callable, Mapping, Sequence

from vaulterm.system.limits import restore_open_file_limit

READ_BYTES = 64 << 10  # in one turn of the event loop, so that a flood starves nobody
WRITE_BYTES = 64 << 10
LAST_READS = 4  # after the exit; a program left in the background could print for ever
HANGUP_SECONDS = 1.0
_IUTF8 = 0x4000  # on Linux and macOS; termios does not name it before Python 3.13


def _take_terminal() -> None:
    fcntl.ioctl(2, termios.TIOCSCTTY, 0)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


def _start_as_the_users_own() -> None:
    _take_terminal()
    restore_open_file_limit()


class Pty:
    """A program whose controlling terminal we hold. It is hung up on if this process dies.

    A `helper` works for Vaulterm and keeps its limits. `stream` stands in for the terminal as
    the program's input and output.
    """

    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        cwd: str | None,
        size: tuple[int, int],
        on_output: Callable[[bytes], None],
        *,
        helper: bool = False,
        stream: int | None = None,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_output = on_output
        self._queue = bytearray()
        self._exited = asyncio.Event()
        self._master, slave = os.openpty()
        try:
            self.resize(*size)
            attributes = termios.tcgetattr(slave)
            attributes[0] |= _IUTF8
            termios.tcsetattr(slave, termios.TCSANOW, attributes)
            self._process = subprocess.Popen(
                argv,
                stdin=slave if stream is None else stream,
                stdout=slave if stream is None else stream,
                stderr=slave,
                cwd=cwd,
                env=environment,
                start_new_session=True,
                preexec_fn=_take_terminal if helper else _start_as_the_users_own,
            )
        except BaseException:
            os.close(self._master)
            raise
        finally:
            os.close(slave)
        self.pid = self._process.pid
        os.set_blocking(self._master, False)
        threading.Thread(target=self._reap, name="reap", daemon=True).start()

    @property
    def queued_bytes(self) -> int:
        return len(self._queue)

    def write(self, data: bytes) -> None:
        waiting = bool(self._queue)
        self._queue += data
        if not waiting and not self._flush():
            self._loop.add_writer(self._master, self._writable)

    def resize(self, columns: int, rows: int) -> None:
        termios.tcsetwinsize(self._master, (rows, columns))

    def set_reading(self, reading: bool) -> None:
        if reading:
            self._loop.add_reader(self._master, self._read)
        else:
            self._loop.remove_reader(self._master)

    def line_mode_and_echo(self) -> tuple[bool, bool] | None:
        try:
            flags = termios.tcgetattr(self._master)[3]
        except termios.error:
            return None
        return bool(flags & termios.ICANON), bool(flags & termios.ECHO)

    async def exit_code(self) -> int:
        """Once it has ended and its last output is read."""
        await self._exited.wait()
        for _ in range(LAST_READS):
            self._read()
        code = self._process.returncode
        return 128 - code if code < 0 else code

    async def close(self) -> None:
        """Hang up, as closing a terminal's window does."""
        self._loop.remove_reader(self._master)
        self._loop.remove_writer(self._master)
        os.close(self._master)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(HANGUP_SECONDS):
                await self._exited.wait()
        # A shell that became root through `exec sudo` is not ours to end.
        with contextlib.suppress(PermissionError, TimeoutError):
            self._process.kill()
            async with asyncio.timeout(HANGUP_SECONDS):
                await self._exited.wait()

    def _reap(self) -> None:
        self._process.wait()
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._exited.set)

    def _read(self) -> None:
        data = b""
        try:
            while len(data) < READ_BYTES:
                if not (more := os.read(self._master, READ_BYTES)):
                    raise EOFError
                data += more
        except BlockingIOError:
            pass
        except (OSError, EOFError):
            self._loop.remove_reader(self._master)
        if data:
            self._on_output(data)

    def _writable(self) -> None:
        if self._flush():
            self._loop.remove_writer(self._master)

    def _flush(self) -> bool:
        try:
            del self._queue[: os.write(self._master, self._queue[:WRITE_BYTES])]
        except BlockingIOError:
            pass
        except OSError:
            self._queue.clear()
        return not self._queue
