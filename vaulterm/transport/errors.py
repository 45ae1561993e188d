"""Failures of a connection or a machine, each one plain sentence."""

import errno
import os
import re
from typing import Literal, TypeAlias

from vaulterm.system.environment import is_mac

ConnectStep: TypeAlias = Literal["Network", "SSH server", "Host key", "Login"]


class ConnectError(Exception):
    """A login failed. `retryable` means that an unattended retry may help; `fix` is advice."""

    def __init__(
        self,
        sentence: str,
        *,
        step: ConnectStep = "Network",
        retryable: bool = False,
        fix: str = "",
    ) -> None:
        super().__init__(sentence)
        self.step: ConnectStep = step
        self.retryable = retryable
        self.fix = fix


class NeedsOpenSsh(Exception):
    """The built-in login needs something that only OpenSSH can do. The message says what."""


class MachineError(Exception):
    """A machine could not do what was asked. A command's own failure is its exit status."""


class MachineUnreachable(MachineError):
    """There is no link, or it was lost. A command that had started may have done its work."""


class LinkLostError(MachineUnreachable):
    def __init__(self, host_name: str) -> None:
        super().__init__(f"The connection to {host_name} was lost.")


class ServerHungUp(MachineUnreachable):
    """The server was found to hang up while a shell was opening, so it must open as a plain one."""


class NoFreeSession(MachineError):
    """The server's session limit is reached, and a further login was not allowed."""

    def __init__(self, host_name: str) -> None:
        super().__init__(f"{host_name} has no session free for a command.")


class FolderUnusable(MachineError):
    """The command's folder cannot be entered, so nothing was run."""


class CommandTimeout(MachineError):
    """The command passed its time limit and was ended."""


class PortUnreachable(MachineError):
    """A port could not be used: nothing listens (`refused`), or the server has `prohibited` it."""

    def __init__(self, sentence: str, *, refused: bool = False, prohibited: bool = False) -> None:
        super().__init__(sentence)
        self.refused = refused
        self.prohibited = prohibited


class ChannelRefused(Exception):
    """The connection takes no further session, or is gone."""


class CommandRefused(MachineError):
    """The server opened the channel, but would not start the shell or the command."""


class TerminalRefused(MachineError):
    """The server would not give the session a terminal."""


def error_number(error: OSError) -> int | None:
    """The error's errno, even if asyncio merged several addresses' failures into one message."""
    if error.errno is not None:
        return error.errno
    numbers = [int(number) for number in re.findall(r"\[Errno (\d+)\]", str(error))]
    return errno.ECONNREFUSED if errno.ECONNREFUSED in numbers else next(iter(numbers), None)


def plain_reason(error: OSError) -> str:
    """The system's words for an error, fit for the middle of a sentence."""
    number = error_number(error)
    words = os.strerror(number) if number and number > 0 else error.strerror or str(error)
    return words[:1].lower() + words[1:]


def local_network_advice(reason: str) -> str:
    """A sentence to add after a failure that may be macOS's doing, or an empty string."""
    if is_mac() and "no route to host" in reason.lower():
        return " Allow your terminal in System Settings > Privacy & Security > Local Network."
    return ""
