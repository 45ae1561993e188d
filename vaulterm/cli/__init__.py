"""The `vaulterm` command. Each command imports only what it needs, so that all start quickly."""

import io
import os
import sys

INTERRUPTED = 130
PIPE_CLOSED = 141


def main() -> int:
    words = sys.argv[1:]
    try:
        status = _run_subcommand(words)
        if sys.stdout:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except Exception as error:
        from vaulterm.cli.output import report_failure

        status = report_failure(error)
        _discard_output()
    return status


def _run_subcommand(words: list[str]) -> int:
    """Run the subcommand. Opening a window and an agent's hook skip the parser, for speed."""
    match words:
        case []:
            return _attach("restore")
        case ["local"]:
            return _attach("local")
        case ["connect", target] if target and not target.startswith("-"):
            return _attach("connect", target=target)
        case ["agent-event", *rest] if not {"-h", "--help"} & set(rest):
            from vaulterm.client.agent_event import report_quietly

            return report_quietly(rest[0] if rest else "")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    if words[0] == "--complete":
        from vaulterm.cli.completion import complete

        return complete(words[1:])
    from vaulterm.cli.parser import run

    return run(words)


def _attach(opening: str, **details: str) -> int:
    from vaulterm.client.attach import attach

    return attach(opening, **details)


def _discard_output() -> None:
    """Drop output that cannot be written, which Python would otherwise complain of at exit."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
