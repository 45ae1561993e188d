"""The one place that starts a program. A launch imports this, so it is light.

On macOS a fork from a process with threads can crash the child, and `subprocess` forks there.
posix_spawn does not, but it cannot change folder, take a terminal or lower a limit. Where one of
those is needed, `sh` does it and then becomes the program.
"""

import contextlib
import errno
import fcntl
import os
import shlex
import signal
import sys
from collections.abc import Mapping, Sequence

_SIGNALS = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_SET_BY_SH = ("PWD", "OLDPWD", "PS1", "PS2")
_FileAction = tuple[int, int] | tuple[int, int, int] | tuple[int, int, str, int, int]


def spawn(
    argv: Sequence[str | bytes],
    variables: Mapping[str, str],
    descriptors: Sequence[int | None] = (None, None, None),
    *,
    folder: str | None = None,
    terminal: str | None = None,
    open_files: int | None = None,
) -> int:
    """Start a program in a new session, and return its id. Raises OSError, or ValueError for a NUL.

    It has `descriptors` as its 0, 1, 2 and so on, with /dev/null for None, and no others.
    `terminal` is the path of its controlling terminal, and `open_files` its soft limit.
    """
    words = list(map(os.fsdecode, argv))
    steps = []
    if folder is not None:
        _require_folder(folder)
        steps.append(f"cd -P {shlex.quote(os.path.abspath(folder))} || exit 126")
    if terminal is not None:
        # On Linux and macOS, the first terminal that a session's leader opens becomes its own.
        steps.append(f": <{shlex.quote(terminal)}")
    if open_files is not None:
        steps.append(f"ulimit -S -n {open_files} 2>/dev/null")
    # The program is looked up here, since `sh` could only print that it is missing.
    if not (path := find_program(words[0], variables, folder or "")):
        exists = "/" in words[0] and os.path.exists(os.path.join(folder or "", words[0]))
        number = errno.EACCES if exists else errno.ENOENT
        raise OSError(number, os.strerror(number), words[0])
    if steps:
        words = _wrap_in_sh(steps, words, path, variables)
        path = words[0]
    with contextlib.ExitStack() as copies:
        return os.posix_spawn(  # noqa: TID251
            path,
            words,
            variables,
            file_actions=_file_actions(descriptors, copies),
            setsid=True,
            setsigdef=_SIGNALS,
            setsigmask=(),
        )


def python_module(name: str, variables: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The argv and variables that run a module from our own path, and not the current folder's."""
    search_path = os.pathsep.join(filter(None, sys.path))
    return [sys.executable, "-P", "-m", name], {**variables, "PYTHONPATH": search_path}


def find_program(name: str, variables: Mapping[str, str], folder: str = "") -> str | None:
    """Like `shutil.which`, whose module would load three compression libraries at a launch."""
    for place in [""] if "/" in name else os.get_exec_path(variables):
        path = os.path.join(folder, place, name)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None


def _require_folder(folder: str) -> None:
    try:
        os.stat(f"{folder}/.")
    except OSError as error:
        raise OSError(error.errno, error.strerror, folder) from None


def _wrap_in_sh(
    steps: list[str], words: list[str], path: str, variables: Mapping[str, str]
) -> list[str]:
    restore = [
        f"export {name}={shlex.quote(variables[name])}" if name in variables else f"unset {name}"
        for name in _SET_BY_SH
    ]
    # dash drops variables whose names it could not use, such as bash's exported functions.
    all_usable = all(name.isascii() and name.isidentifier() for name in variables)
    shell = ["/bin/bash", "-p"] if not all_usable and os.path.exists("/bin/bash") else ["/bin/sh"]
    program = words[0] if "PATH" in variables else os.path.abspath(path)
    return [*shell, "-c", "\n".join([*steps, *restore, 'exec "$@"']), "sh", program, *words[1:]]


def _file_actions(
    descriptors: Sequence[int | None], copies: contextlib.ExitStack
) -> list[_FileAction]:
    count = len(descriptors)
    actions: list[_FileAction] = []
    for target, source in enumerate(descriptors):
        if source is None:
            actions.append((os.POSIX_SPAWN_OPEN, target, os.devnull, os.O_RDWR, 0))
            continue
        if source < count:  # another action could overwrite it first
            source = fcntl.fcntl(source, fcntl.F_DUPFD_CLOEXEC, count)
            copies.callback(os.close, source)
        actions.append((os.POSIX_SPAWN_DUP2, source, target))
    return actions + [(os.POSIX_SPAWN_CLOSE, each) for each in _inheritable_fds() if each >= count]


def _inheritable_fds() -> list[int]:
    """The descriptors that a child would inherit: those that we inherited or were sent."""
    found = []
    with contextlib.suppress(FileNotFoundError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            with contextlib.suppress(OSError):
                if os.get_inheritable(descriptor):
                    found.append(descriptor)
    return found
