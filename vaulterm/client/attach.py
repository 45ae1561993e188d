"""A window's own process. It finds or starts the hub, and lends it the terminal."""

import contextlib
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vaulterm.base import attach_protocol as protocol
from vaulterm.client.instances import ClientError, wake_shared_hub
from vaulterm.config.paths import Paths
from vaulterm.system.environment import Environment
from vaulterm.system.ipc import is_own_user, make_private_folder
from vaulterm.system.locks import take_lock
from vaulterm.system.processes.spawn import python_module, spawn
from vaulterm.system.tty.lent import LentTerminal

CONNECT_SECONDS = 20.0
RETRY_SECONDS = 0.02
HANGUP_SECONDS = 12  # for the hub to decide whether it stays, and to end if it does not
EXIT_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
# CAN first, since the hub may have died in the middle of a sequence. In a picture, kitty needs ST.
RESET_TERMINAL = (
    f"\x18\x1b\\{protocol.DELETE_PICTURES}{protocol.HAND_BACK}"
    f"{protocol.RESET_CURSOR_COLOUR}{protocol.RESTORE_TITLE}"
).encode()


def attach(opening: str, **details: object) -> int:
    """Show the app here. `opening` is restore, connect, local, open or demo; start shows none."""
    terminal = None
    if opening != "start":
        if not (os.isatty(0) and os.isatty(1)):
            raise ClientError("The app needs a terminal. For scripts, see `vaulterm --help`.")
        terminal = LentTerminal(0)
    here = Environment.of_this_process()
    hello = protocol.encode_message(
        "hello",
        protocol=protocol.PROTOCOL,
        build=protocol.installed_build(),
        opening=opening,
        variables=dict(here.variables),
        folder=here.folder,
        **details,
    )
    reply = _attach_to_any_hub(hello, terminal, own_hub=opening == "demo")
    if reply.get("problem"):
        raise ClientError(reply["problem"])
    if reply.get("text"):
        with contextlib.suppress(OSError):  # the terminal may be what went away
            os.write(1, f"{reply['text']}\n".encode(errors="replace"))
    return 0


def _attach_to_any_hub(
    hello: bytes, terminal: LentTerminal | None, *, own_hub: bool
) -> dict[str, Any]:
    """Attach to the shared hub or start one, and return the message with which it closed."""
    paths = Paths.from_environment()
    deadline = time.monotonic() + CONNECT_SECONDS
    while time.monotonic() < deadline:
        running = None if own_hub else connect_to_hub(paths.runtime_dir)
        hub = running or (start_hub() if own_hub else _start_shared_hub(paths))
        if hub is not None:
            with hub:
                reply = _run_attached(hub, hello, terminal)
            if reply["kind"] == "closed":
                return reply
            own_hub = reply["kind"] == "not_shared"
            # A hub that was running may hang up without an answer as it ends: then try again.
            if not own_hub and (reply["kind"] == "attached" or not running):
                raise ClientError(
                    "The hub, which ran this window's panes, ended unexpectedly. Kept sessions go "
                    "on running, and `vaulterm` restores the layout. "
                    f"The log may say why: {paths.log_file}"
                )
        time.sleep(RETRY_SECONDS)
    raise ClientError(
        f"Another Vaulterm is running, but does not answer in {paths.runtime_dir}. "
        "It may be suspended, or unable to use that folder."
    )


def _start_shared_hub(paths: Paths) -> socket.socket | None:
    """Start the shared hub. None if another launch is starting one, or the last still runs."""
    if wake_shared_hub(paths):
        return None
    try:
        make_private_folder(paths.runtime_dir)
        if (lock := take_lock(paths.runtime_dir / protocol.LOCK_NAME)) is None:
            return None
    except OSError:
        return start_hub()  # the hub reports what is wrong with the folder
    try:
        return start_hub(lock)
    finally:
        os.close(lock)


def _run_attached(
    hub: socket.socket, hello: bytes, terminal: LentTerminal | None
) -> dict[str, Any]:
    """Send the request, wait until the hub hangs up, and return its last message."""
    reply: dict[str, Any] = {"kind": "nothing"}
    try:
        with contextlib.suppress(ConnectionError), _forwarding_signals(hub):
            sent = socket.send_fds(hub, [hello], [terminal.descriptor] if terminal else [])
            if rest := hello[sent:]:
                hub.sendall(rest)
            with hub.makefile("rb") as lines:
                for message in map(json.loads, lines):
                    if message["kind"] in ("attached", "closed", "not_shared"):
                        reply = message
    finally:
        if terminal:
            terminal.restore(RESET_TERMINAL if reply["kind"] == "attached" else b"")
    return reply


@contextlib.contextmanager
def _forwarding_signals(hub: socket.socket) -> Iterator[None]:
    def send(kind: str) -> None:
        with contextlib.suppress(OSError):
            hub.send(protocol.encode_message(kind), socket.MSG_DONTWAIT)

    def hang_up(*_: object) -> None:
        send("hangup")
        # A second signal does not wait for a hub that is stuck.
        if signal.alarm(HANGUP_SECONDS):
            give_up()

    def give_up(*_: object) -> None:
        sys.exit("vaulterm: The hub does not answer. It may be suspended.")

    handlers: dict[signal.Signals, Any] = {
        **dict.fromkeys(EXIT_SIGNALS, hang_up),
        signal.SIGWINCH: lambda *_: send("resize"),
        signal.SIGALRM: give_up,
        signal.SIGTSTP: signal.SIG_IGN,  # the hub would go on reading the shell's keys
    }
    before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        signal.alarm(0)
        for number, handler in before.items():
            signal.signal(number, handler)


def connect_to_hub(runtime_dir: Path) -> socket.socket | None:
    """Connect to the shared hub. None if nothing listens, as on a killed hub's socket."""
    path = runtime_dir / protocol.SOCKET_NAME
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(os.path.realpath(path) if path.is_symlink() else os.fspath(path))
    except OSError:
        connection.close()
        return None
    if not is_own_user(connection):
        connection.close()
        raise PermissionError(0, "That hub belongs to another user", str(path))
    return connection


def start_hub(*lock: int) -> socket.socket:
    """Start a hub and connect to it. A hub that is given the lock serves later launches too."""
    if sys.platform == "darwin":
        from vaulterm.system.darwin import leave_login_session

        # Before the spawn, since the hub's libraries take their namespace as they load.
        leave_login_session()
    ours, theirs = socket.socketpair()
    with theirs:
        passed = (theirs.fileno(), *lock)
        argv, variables = python_module("vaulterm.hub", os.environ)
        numbers = map(str, range(3, 3 + len(passed)))
        spawn([*argv, *numbers], variables, (None, None, None, *passed))
    return ours
