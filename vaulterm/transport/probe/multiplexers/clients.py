"""Telling that a multiplexer's client is in front."""

from vaulterm.smart.events import Process
from vaulterm.transport.probe.machines import Machine
from vaulterm.transport.probe.multiplexers.base import Multiplexer
from vaulterm.transport.probe.multiplexers.screen import UserScreen
from vaulterm.transport.probe.multiplexers.tmux import UserTmux
from vaulterm.transport.probe.trees import Tree, program_name


def find_client(tree: Tree) -> Process | None:
    """Only one that is itself the program in front counts, not one that an agent runs."""
    for process in tree.programs:
        if _name(process) in ("tmux", "screen"):
            return process
        if _name(process) not in ("sh", "bash", "dash", "zsh", "env"):
            break
    return None


def multiplexer_of(machine: Machine, client: Process, tree: Tree) -> Multiplexer:
    if _name(client) == "screen":
        return UserScreen(machine, client, tree.tty)
    return UserTmux(machine, client, tree.cwd)


def _name(process: Process) -> str:
    return program_name(process).partition(":")[0]
