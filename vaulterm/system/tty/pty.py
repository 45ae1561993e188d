"""A program on a local pseudo-terminal."""

import asyncio
import fcntl
import os
import struct
import termios
from collections.abc import Callable, Mapping, Sequence

from vaulterm.system.limits import inherited_open_file_limit
from vaulterm.system.processes.programs import ChildProcess
from vaulterm.system.processes.spawn import spawn

READ_BYTES = 64 << 10  # in one turn of the event loop, so that a flood cannot starve other panes
WRITE_BYTES = 64 << 10
LAST_READS = 4  # after the exit; a program left in the background could print for ever
HANGUP_SECONDS = 1.0
_IUTF8 = 0x4000  # on Linux and macOS; termios does not name it before Python 3.13


class Pty:
    """A program whose controlling terminal we hold. It is hung up on if this process dies.

    A `helper` is a program of Vaulterm's own, which keeps our raised limit on open files. A
    `stream` is a descriptor to use as the program's input and output, in place of the terminal.
    """

    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        cwd: str | None,
        size: tuple[int, ...],
        on_output: Callable[[bytes], None],
        *,
        helper: bool = False,
        stream: int | None = None,
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_output = on_output
        self._queue = bytearray()
        self._master, slave = os.openpty()
        try:
            self.resize(*size)
            attributes = termios.tcgetattr(slave)
            attributes[0] |= _IUTF8
            termios.tcsetattr(slave, termios.TCSANOW, attributes)
            data = slave if stream is None else stream
            self.pid = spawn(
                argv,
                environment,
                (data, data, slave),
                folder=cwd,
                terminal=os.ttyname(slave),
                open_files=None if helper else inherited_open_file_limit(),
            )
        except BaseException:
            os.close(self._master)
            raise
        finally:
            os.close(slave)
        self._child = ChildProcess(self.pid)
        os.set_blocking(self._master, False)

    @property
    def queued_bytes(self) -> int:
        return len(self._queue)

    def write(self, data: bytes) -> None:
        was_queued = bool(self._queue)
        self._queue += data
        if not was_queued and not self._flush():
            self._loop.add_writer(self._master, self._on_writable)

    def resize(self, columns: int, rows: int, *pixels: int) -> None:
        size = struct.pack("4H", rows, columns, *(pixels or (0, 0)))
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, size)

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
        """Wait for the program to end, read its last output, and return its exit code."""
        code = await self._child.wait()
        for _ in range(LAST_READS):
            self._read()
        return 128 - code if code < 0 else code

    async def close(self) -> None:
        """Hang up, as closing a terminal's window does."""
        self._loop.remove_reader(self._master)
        self._loop.remove_writer(self._master)
        os.close(self._master)
        if not await self._child.ends_within(HANGUP_SECONDS):
            self._child.kill()
            await self._child.ends_within(HANGUP_SECONDS)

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

    def _on_writable(self) -> None:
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
