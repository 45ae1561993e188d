"""A failure as one message and an exit status."""

import os
import sys
import traceback

from vaulterm.base.text import clean_lines
from vaulterm.client.control import WrongUsage
from vaulterm.client.instances import ClientError
from vaulterm.config.models import ConfigError


def report(error: Exception) -> int:
    print(f"vaulterm: {clean_lines(_sentence(error))}", file=sys.stderr)
    return 2 if isinstance(error, WrongUsage) else 1


def _sentence(error: Exception) -> str:
    if isinstance(error, ClientError | ConfigError):
        return str(error)
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}."
    if isinstance(error, ImportError):
        return f"The installation is incomplete ({error}). Install Vaulterm again."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    return f"Internal error: {type(error).__name__} at {place}. Please report it."
