"""Asking one line on the controlling terminal."""

import asyncio
import os
import select
import termios

MAX_ANSWER_BYTES = 4096
POLL_SECONDS = 0.1
LOCAL_MODES = 3  # their place in what tcgetattr gives


async def ask_line(prompt: str, *, echo: bool) -> str | None:
    """Unlike getpass, it lets the event loop go on. None at Ctrl-D; OSError with no terminal."""
    with open("/dev/tty", "r+b", buffering=0) as tty:  # noqa: ASYNC230 (it cannot block)
        before, modes = termios.tcgetattr(tty), termios.tcgetattr(tty)
        if not echo:
            modes[LOCAL_MODES] = modes[LOCAL_MODES] & ~termios.ECHO | termios.ECHONL
        termios.tcsetattr(tty, termios.TCSAFLUSH, modes)
        try:
            tty.write(prompt.encode())
            while not select.select([tty], [], [], 0)[0]:  # noqa: ASYNC110 (kqueue cannot watch it)
                await asyncio.sleep(POLL_SECONDS)
            line = os.read(tty.fileno(), MAX_ANSWER_BYTES)
        finally:
            termios.tcsetattr(tty, termios.TCSANOW, before)
    return line.decode(errors="replace").rstrip("\r\n") if line else None
