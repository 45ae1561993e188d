"""A window's own process. It lends its terminal to the hub, and waits to get it back."""

import contextlib
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from typing import Any

from vaulterm.base import attach_protocol as protocol
from vaulterm.client.hub_finding import connect_to_hub, start_hub, start_shared_hub
from vaulterm.client.instances import ClientError
from vaulterm.config.paths import Paths
from vaulterm.system.environment import Environment
from vaulterm.system.lent_terminal import LentTerminal

FINDING_SECONDS = 20.0
RETRY_SECONDS = 0.02
HANGUP_SECONDS = 12  # for the hub to decide whether it stays, and to end if it does not
ENDINGS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
# CAN first, since the hub may have died in the middle of a sequence.
RESCUE = f"\x18{protocol.HAND_BACK}{protocol.RESET_CURSOR_COLOUR}{protocol.RESTORE_TITLE}".encode()


def attach(opening: str, **details: object) -> int:
    """Show the app here. `opening` is restore, connect, local or demo; start opens no window."""
    terminal = None
    if opening != "start":
        if not (os.isatty(0) and os.isatty(1)):
            raise ClientError("The app needs a terminal. For scripts, see `vaulterm --help`.")
        terminal = LentTerminal(0)
    here, paths = Environment.of_this_process(), Paths.from_environment()
    hello = protocol.message(
        "hello",
        protocol=protocol.PROTOCOL,
        build=protocol.installed_build(),
        opening=opening,
        variables=dict(here.variables),
        folder=here.folder,
        **details,
    )
    last_word = _converse_with_a_hub(paths, hello, terminal, own_hub=opening == "demo")
    if last_word.get("problem"):
        raise ClientError(last_word["problem"])
    if last_word.get("text"):
        with contextlib.suppress(OSError):  # the terminal may be what went away
            os.write(1, f"{last_word['text']}\n".encode(errors="replace"))
    return 0


def _converse_with_a_hub(
    paths: Paths, hello: bytes, terminal: LentTerminal | None, *, own_hub: bool
) -> dict[str, Any]:
    deadline = time.monotonic() + FINDING_SECONDS
    while time.monotonic() < deadline:
        running = None if own_hub else connect_to_hub(paths.runtime_dir)
        hub = running or (start_hub() if own_hub else _start_any_hub(paths))
        if hub is not None:
            with hub:
                heard = _converse(hub, hello, terminal)
            if heard["kind"] == "closed":
                return heard
            if heard["kind"] == "attached" or not (running or heard["kind"] == "not_shared"):
                raise ClientError(
                    "The hub, which ran this window's panes, ended unexpectedly. Kept sessions go "
                    "on running, and `vaulterm` restores the layout. "
                    f"The log may say why: {paths.log_file}"
                )
            own_hub = heard["kind"] == "not_shared"
        time.sleep(RETRY_SECONDS)
    raise ClientError(
        f"Another Vaulterm holds {paths.runtime_dir / protocol.LOCK_NAME} but does not answer. "
        "`vaulterm instances` lists the ones that run."
    )


def _start_any_hub(paths: Paths) -> socket.socket | None:
    try:
        return start_shared_hub(paths.runtime_dir)
    except OSError:
        return start_hub()  # it says what is wrong with the folder


def _converse(hub: socket.socket, hello: bytes, terminal: LentTerminal | None) -> dict[str, Any]:
    """The last thing that the hub said."""
    heard: dict[str, Any] = {"kind": "nothing"}
    try:
        with contextlib.suppress(ConnectionError), _forwarding_signals(hub):
            sent = socket.send_fds(hub, [hello], [0] if terminal else [])
            if rest := hello[sent:]:
                hub.sendall(rest)
            with hub.makefile("rb") as lines:
                for said in map(json.loads, lines):
                    if said["kind"] in ("attached", "closed", "not_shared"):
                        heard = said
    finally:
        if terminal:
            terminal.take_back(RESCUE if heard["kind"] == "attached" else b"")
    return heard


@contextlib.contextmanager
def _forwarding_signals(hub: socket.socket) -> Iterator[None]:
    def send(kind: str) -> None:
        with contextlib.suppress(OSError):
            hub.send(protocol.message(kind), socket.MSG_DONTWAIT)

    def hang_up(*_: object) -> None:
        send("hangup")
        # A second signal does not wait for a hub that is stuck.
        if signal.alarm(HANGUP_SECONDS):
            give_up()

    def give_up(*_: object) -> None:
        sys.exit("vaulterm: The hub does not answer. It may be suspended.")

    handlers: dict[signal.Signals, Any] = {
        **dict.fromkeys(ENDINGS, hang_up),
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
