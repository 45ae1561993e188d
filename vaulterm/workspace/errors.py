"""Failures that are told to the user in a sentence."""

import logging

from vaulterm.config.models import ConfigError
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.session import SessionError

log = logging.getLogger(__name__)


class CommandError(Exception):
    """It could not be done."""


class UsageError(CommandError):
    """It was asked for in the wrong way."""


class NotFound(CommandError):
    """It named something that does not exist."""


EXPECTED = (CommandError, ConfigError, ConnectError, SessionError)


def explain(error: BaseException) -> str:
    """The sentence for a failure. An unforeseen one is logged too."""
    if isinstance(error, EXPECTED):
        return str(error)
    log.error("Unexpected error", exc_info=error)
    return f"Vaulterm hit an internal error ({type(error).__name__}). The log says where."
