"""The variables and the folder of whoever asked for the work in hand.

One hub serves windows that were started in different places, so its own `os.environ` and working
folder belong to none of them. A task inherits its asker from the code that created it.
"""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple


class Environment(NamedTuple):
    variables: Mapping[str, str]
    folder: str

    @classmethod
    def of_this_process(cls) -> "Environment":
        try:
            return cls(os.environ, os.getcwd())
        except OSError:  # the folder was removed
            return cls(os.environ, "/")


_asker: ContextVar[Callable[[], Environment]] = ContextVar(
    "asker", default=Environment.of_this_process
)


def variables() -> Mapping[str, str]:
    """In place of `os.environ`."""
    return _asker.get()().variables


def folder() -> str:
    """In place of `os.getcwd()`."""
    return _asker.get()().folder


def local_path(text: str) -> Path:
    """A path as the asker typed it, with `~` or from their folder, made absolute."""
    return Path(folder(), os.path.expanduser(text))


@contextlib.contextmanager
def asked_by(asker: Callable[[], Environment]) -> Iterator[None]:
    """`asker` is called at each use, so that long-lived work can follow a newer window."""
    token = _asker.set(asker)
    try:
        yield
    finally:
        _asker.reset(token)
