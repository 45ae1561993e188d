"""Restoring the terminal after the hub has drawn on it. A launch imports this, so it is light."""

import contextlib
import os
import termios


def _real_device(descriptor: int) -> int:
    """Resolve /dev/tty, which on macOS means the caller's own terminal. The hub has none."""
    with contextlib.suppress(OSError):
        if os.fstat(descriptor).st_rdev == os.stat("/dev/tty").st_rdev:
            from vaulterm.system.processes.table import nearest_tty  # psutil is slow to import

            return os.open(nearest_tty() or "", os.O_RDWR | os.O_NOCTTY)
    return descriptor


class LentTerminal:
    """A terminal's modes, saved before the hub takes it over."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor = _real_device(descriptor)
        # A background job stops here until `fg`. The hub is under no job control.
        termios.tcdrain(descriptor)
        self._modes = termios.tcgetattr(descriptor)
        self._blocking = os.get_blocking(descriptor)

    def restore(self, reset: bytes = b"") -> None:
        """Restore the modes. `reset` is written for a hub that died before it could clean up."""
        with contextlib.suppress(OSError, termios.error):
            os.set_blocking(self.descriptor, self._blocking)
            termios.tcsetattr(self.descriptor, termios.TCSANOW, self._modes)
            if reset:
                os.write(1, reset)
                termios.tcflush(self.descriptor, termios.TCIFLUSH)
