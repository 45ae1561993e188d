"""The terminal as its own process sees it, while another process draws on it."""

import contextlib
import os
import termios


class LentTerminal:
    """Remembers its modes, to put them back whatever became of the borrower."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        # A background job stops here until `fg`. The borrower is under no job control.
        termios.tcdrain(descriptor)
        self._modes = termios.tcgetattr(descriptor)
        self._blocking = os.get_blocking(descriptor)

    def take_back(self, farewell: bytes = b"") -> None:
        """`farewell` is for when the borrower could not say its own."""
        with contextlib.suppress(OSError, termios.error):
            os.set_blocking(self._descriptor, self._blocking)
            termios.tcsetattr(self._descriptor, termios.TCSANOW, self._modes)
            if farewell:
                os.write(1, farewell)
                termios.tcflush(self._descriptor, termios.TCIFLUSH)
