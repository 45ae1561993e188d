"""Errors whose message is a sentence for the user."""

import logging

from vaulterm.base.attach_protocol import was_replaced
from vaulterm.config.models import ConfigError
from vaulterm.transport.errors import ConnectError, MachineError

log = logging.getLogger(__name__)


class CommandError(Exception):
    """A command failed. The message is for the user."""


class UsageError(CommandError):
    """A command was given wrong arguments."""


class NotFound(CommandError):
    """A command named something that does not exist."""


class Forbidden(CommandError):
    """The caller is not allowed to run the command."""


class WaitTimeout(CommandError):
    """What the caller waited for did not happen in time."""


EXPECTED = (CommandError, ConfigError, ConnectError, MachineError)


def explain_error(error: BaseException) -> str:
    """The sentence to show for an error. An unexpected error is also logged."""
    if isinstance(error, EXPECTED):
        return str(error)
    log.error("Unexpected error", exc_info=error)
    if was_replaced():
        return (
            "Vaulterm was upgraded while it ran, and needs a restart for this. "
            "Your panes go on: quit when it suits you, and start it again."
        )
    return f"Vaulterm hit an internal error ({type(error).__name__}). The log says where."


def no_such_pane(name: str) -> NotFound:
    return NotFound(f"There is no pane or tab {name[:40]!r}. `vaulterm panes` lists them.")
