"""The outer terminal: a pty that is drained at once and answers queries, with a screen to check."""

import fcntl
import os
import select
import subprocess
import termios
from collections.abc import Callable, Iterator, Mapping, Sequence
from time import perf_counter

from benchmarks.workloads import COLUMNS, ROWS
from vaulterm.terminal.engines.loading import create_emulator
from vaulterm.terminal.prediction.line import InputLine, read_line
from vaulterm.terminal.schemes.catalog import DEFAULT_COLOURS

PATIENCE = 60.0
QUIET_SECONDS = 0.05
READ_SIZE = 1 << 16


class Spoiled(Exception):
    """What was to be measured did not happen, so there is no figure."""


class Terminal:
    """Every time that it gives is that of a read, taken before the bytes were looked at."""

    def __init__(self, command: Sequence[str], environ: Mapping[str, str]) -> None:
        self.received = 0
        self._screen = create_emulator("auto", COLUMNS, ROWS, 0)
        self._screen.set_colours(DEFAULT_COLOURS)
        self._pty, inner = os.openpty()
        termios.tcsetwinsize(inner, (ROWS, COLUMNS))
        self.launched = perf_counter()
        self.process = subprocess.Popen(
            command,
            stdin=inner,
            stdout=inner,
            stderr=inner,
            env=environ,
            cwd=environ["HOME"],
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(inner)

    def lines(self) -> list[str]:
        return self._screen.screen_text()

    def shows(self, text: str) -> bool:
        return any(text in line for line in self.lines())

    def cursor_line(self) -> str:
        return self.lines()[self._screen.cursor.y]

    def caret_line(self) -> InputLine | None:
        return read_line(self._screen.screen_rows(), self._screen.cursor, COLUMNS)

    def press(self, keys: str) -> float:
        pressed = perf_counter()
        os.write(self._pty, keys.encode())
        return pressed

    def time_key(self, key: str, answered: Callable[[], bool]) -> float:
        return self.time_action(lambda: self.press(key), answered)

    def time_action(self, act: Callable[[], object], answered: Callable[[], bool]) -> float:
        if answered():
            raise self.spoiled("The answer was there before the action.")
        began = perf_counter()
        act()
        return self.wait(answered) - began

    def idle(self, seconds: float) -> None:
        for _ in self.frames(seconds):
            pass

    def frames(self, seconds: float) -> Iterator[float]:
        """When each whole frame arrived."""
        deadline = perf_counter() + seconds
        while (left := deadline - perf_counter()) > 0:
            arrived, data = self._read(left)
            self._show(data)
            if data and not self._screen.synchronizing:
                yield arrived

    def wait(self, condition: Callable[[], bool]) -> float:
        """When the first whole frame arrived that makes the condition true."""
        deadline, arrived = perf_counter() + PATIENCE, perf_counter()
        while self._screen.synchronizing or not condition():
            arrived, data = self._read_before(deadline)
            self._show(data)
        return arrived

    def wait_through_flood(self, mark: str) -> float:
        """When a character reached the screen. Nothing is parsed until the flood is over."""
        deadline, wanted = perf_counter() + PATIENCE, mark.encode()
        reads, recent = [], b""
        while wanted not in recent:
            reads.append(self._read_before(deadline))
            recent = recent[-len(wanted) :] + reads[-1][1]
        marked = len(reads) - 1
        while (read := self._read(QUIET_SECONDS))[1] and perf_counter() < deadline:
            reads.append(read)
        self._show(b"".join(data for _, data in reads[:marked]))
        shown_at = None
        for arrived, data in reads[marked:]:
            self._show(data)
            if shown_at is None and not self._screen.synchronizing and self.shows(mark):
                shown_at = arrived
        return shown_at or self.wait(lambda: self.shows(mark))

    def output_until(self, wanted: bytes) -> tuple[float, bytes]:
        """When those bytes arrived, and all output so far. Nothing is parsed until then."""
        deadline, output, searched = perf_counter() + PATIENCE, bytearray(), 0
        while output.find(wanted, searched) < 0:
            searched = max(0, len(output) - len(wanted))
            arrived, data = self._read_before(deadline)
            output += data
        self._show(bytes(output))
        return arrived, bytes(output)

    def spoiled(self, reason: str) -> Spoiled:
        return Spoiled("\n".join([f"{reason} The screen:", *filter(None, self.lines())]))

    def close(self) -> None:
        os.close(self._pty)  # a hang-up, as when a window is closed
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._screen.close()

    def _read_before(self, deadline: float) -> tuple[float, bytes]:
        if (left := deadline - perf_counter()) <= 0:
            raise self.spoiled(f"What was awaited did not show in {PATIENCE:.0f} s.")
        return self._read(left)

    def _read(self, seconds: float) -> tuple[float, bytes]:
        data = b""
        if select.select([self._pty], [], [], seconds)[0]:
            try:
                data = os.read(self._pty, READ_SIZE)
            except OSError:
                raise self.spoiled("The client ended.") from None
        self.received += len(data)
        return perf_counter(), data

    def _show(self, data: bytes) -> None:
        if data and (replies := self._screen.feed(data).replies):
            os.write(self._pty, replies)
