"""What this process can learn from the ones that started it."""

import contextlib

import psutil


def nearest_tty() -> str | None:
    """Its own terminal, or else that of its nearest ancestor which has one."""
    with contextlib.suppress(psutil.Error):
        process: psutil.Process | None = psutil.Process()
        while process:
            if tty := process.terminal():
                return tty
            process = process.parent()
    return None
