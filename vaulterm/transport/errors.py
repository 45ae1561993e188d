"""Failures of a connection, each one plain sentence."""

import errno
import os
import re
from typing import Literal, TypeAlias

Step: TypeAlias = Literal["Network", "SSH server", "Host key", "Login"]


class ConnectError(Exception):
    """`passing` means that trying again unattended may help. `fix` is longer advice."""

    def __init__(
        self, sentence: str, *, step: Step = "Network", passing: bool = False, fix: str = ""
    ) -> None:
        super().__init__(sentence)
        self.step: Step = step
        self.passing = passing
        self.fix = fix


class Handover(Exception):
    """The built-in login has met something that only OpenSSH can do. The message says what."""


def error_number(error: OSError) -> int | None:
    """Also when asyncio has merged the failures of several addresses into one message."""
    if error.errno is not None:
        return error.errno
    numbers = [int(number) for number in re.findall(r"\[Errno (\d+)\]", str(error))]
    return errno.ECONNREFUSED if errno.ECONNREFUSED in numbers else next(iter(numbers), None)


def plain_reason(error: OSError) -> str:
    """The system's words for an error, fit for the middle of a sentence."""
    number = error_number(error)
    words = os.strerror(number) if number and number > 0 else error.strerror or str(error)
    return words[:1].lower() + words[1:]


def endpoint(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
