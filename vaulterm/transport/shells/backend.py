"""What carries a shell's bytes: a local pty, an SSH channel or a kept session."""

from typing import NamedTuple, Protocol

from vaulterm.transport.session import SessionError

# Input that a program has not read yet. A write that would pass this is refused whole.
MAX_QUEUED_INPUT_BYTES = 64 << 20
TERM = "xterm-256color"


class ChannelRefused(Exception):
    """The connection takes no further session, or is gone."""


class NotKept(Exception):
    """No kept shell was to be had. The message says why, unless it is simply not there."""


class CommandRefused(SessionError):
    pass


class TerminalRefused(SessionError):
    pass


class Ending(NamedTuple):
    exit_code: int | None = None
    problem: str | None = None
    link_lost: bool = False


class Backend(Protocol):
    @property
    def queued_bytes(self) -> int: ...

    def write(self, data: bytes) -> None: ...

    def reply(self, data: bytes) -> None: ...

    def resize(self, columns: int, rows: int) -> None: ...

    def set_reading(self, reading: bool) -> None: ...

    async def wait(self) -> Ending: ...
