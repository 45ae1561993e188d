"""A channel's receive window, opened by its reader."""

from typing import Any

from asyncssh.channel import SSHChannel
from asyncssh.constants import MSG_CHANNEL_WINDOW_ADJUST

STEPS = 8  # it is topped up whenever this part of it has been used


class ReceiveWindow:
    """asyncssh waits until half is used, which halves a distant link's rate. It also reopens
    the whole at the first buffered packet that it hands over, however many more it holds.
    """

    def __init__(self, channel: Any) -> None:
        """Anything but an SSH channel has flow control of its own, and is left alone."""
        self._channel = channel if isinstance(channel, SSHChannel) else None
        if self._channel:
            self._open: int = channel._init_recv_window
            channel._init_recv_window = 0

    def consumed(self, count: int, size: int) -> None:
        """Let no more than `size` bytes be on their way or waiting, from now on."""
        if channel := self._channel:
            self._open -= count
            if (room := size - self._open) >= size // STEPS:
                self._open = size
                channel._recv_window += room
                channel.send_packet(MSG_CHANNEL_WINDOW_ADJUST, room.to_bytes(4))
