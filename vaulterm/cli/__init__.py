"""The `vaulterm` command. Each command imports only what it needs, so that all start quickly."""

import gc
import os
import sys
from typing import Literal

INTERRUPTED = 130
PIPE_CLOSED = 141


def main() -> int:
    words = sys.argv[1:]
    try:
        status = _run(words)
        if sys.stdout:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except Exception as error:
        from vaulterm.cli.failures import report

        status = report(error)
        _discard_output()
    return status


def _run(words: list[str]) -> int:
    """The app and the agents' hook skip the parser: time matters most to them."""
    match words:
        case []:
            return open_app("restore")
        case ["local"]:
            return open_app("local")
        case ["connect", target] if target and not target.startswith("-"):
            return open_app("connect", target)
        case ["agent-event", *rest] if not {"-h", "--help"} & set(rest):
            from vaulterm.client.agent_event import report_quietly

            return report_quietly(rest[0] if rest else "")
    from vaulterm.cli.parser import run

    return run(words)


def open_app(opening: Literal["restore", "connect", "local"], target: str | None = None) -> int:
    # Loading makes objects that live for good. Searching them for garbage would slow the launch,
    # and every later collection.
    gc.disable()
    from vaulterm.app import run

    gc.freeze()
    gc.enable()
    return run(opening, target)


def _discard_output() -> None:
    """Or Python would try again at exit to write what could not be written, and complain."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
