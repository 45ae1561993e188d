"""The user's own tmux or screen, when its client is in the foreground of a pane."""

from vaulterm.smart.events import Process
from vaulterm.transport.probe.multiplexers.base import Multiplexer
from vaulterm.transport.probe.multiplexers.screen import UserScreen
from vaulterm.transport.probe.multiplexers.tmux import UserTmux
from vaulterm.transport.probe.process_trees import ProcessTree, program_name
from vaulterm.transport.probe.sources.via_script import ProcessSource


def is_multiplexer(process: Process) -> bool:
    return _client_name(process) in ("tmux", "screen")


def find_client(tree: ProcessTree) -> Process | None:
    """The tmux or screen client that is the foreground program, and not one that an agent runs."""
    for process in tree.programs:
        if is_multiplexer(process):
            return process
        if _client_name(process) not in ("sh", "bash", "dash", "zsh", "env"):
            break
    return None


def multiplexer_of(source: ProcessSource, client: Process, tree: ProcessTree) -> Multiplexer:
    if _client_name(client) == "screen":
        return UserScreen(source, client, tree.tty)
    return UserTmux(source, client, tree.cwd)


def _client_name(process: Process) -> str:
    return program_name(process).partition(":")[0]
