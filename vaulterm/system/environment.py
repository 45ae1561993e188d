"""The user's account, and the environment variables and working folder of the current caller.

One hub serves windows that were started in different places, so its own `os.environ` and working
folder belong to none of them. A task inherits its caller from the code that created it.
"""

import contextlib
import os
import pwd
import sys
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


_caller: ContextVar[Callable[[], Environment]] = ContextVar(
    "caller", default=Environment.of_this_process
)
_script_folder: ContextVar[str | None] = ContextVar("script's folder", default=None)


def variables() -> Mapping[str, str]:
    """The caller's variables. Use it in place of `os.environ`."""
    return _caller.get()().variables


def folder() -> str:
    """The caller's folder. Use it in place of `os.getcwd()`."""
    return _script_folder.get() or _caller.get()().folder


def local_path(text: str) -> Path:
    """A path as the caller typed it, with `~` or from their folder, made absolute."""
    return Path(folder(), os.path.expanduser(text))


@contextlib.contextmanager
def in_folder(path: str | None) -> Iterator[None]:
    """Resolve paths from `path` in this block: a script has its own folder, in any window."""
    token = _script_folder.set(path)
    try:
        yield
    finally:
        _script_folder.reset(token)


@contextlib.contextmanager
def use_environment(caller: Callable[[], Environment]) -> Iterator[None]:
    """Use the environment that `caller` gives in this block, and in the tasks that it starts.

    `caller` is called at each use, so that long-lived work can follow a newer window.
    """
    token = _caller.set(caller)
    try:
        yield
    finally:
        _caller.reset(token)


def local_account() -> tuple[str, str]:
    """The user name and home folder that ssh uses, whatever $HOME says."""
    try:
        account = pwd.getpwuid(os.getuid())
    except KeyError:
        return variables().get("USER") or str(os.getuid()), ""
    return account.pw_name, account.pw_dir


def is_mac() -> bool:
    return sys.platform == "darwin"
