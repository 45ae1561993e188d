"""Times the commands in the panes of the user's own tmux, which lets no shell mark through."""

from collections.abc import Sequence

from vaulterm.smart.agents.pane_agents import MAX_TMUX_PANES
from vaulterm.smart.events import TmuxPane
from vaulterm.smart.foreground.tracker import Command, Ended
from vaulterm.smart.programs.naming import Namer


class TmuxCommands:
    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self._running: dict[str, Command] = {}

    def panes_seen(self, panes: Sequence[TmuxPane], asked_at: float) -> list[Ended]:
        """A pane that is no longer listed may only be in another session, so it ends nothing."""
        before, self._running = self._running, {}
        ended = []
        for pane in panes[:MAX_TMUX_PANES]:
            program, command = self._namer.from_processes(pane.foreground), before.get(pane.id)
            if program and program.kind != "shell":
                began_at = command.started_at if command else asked_at
                self._running[pane.id] = Command(began_at, False, program)
            elif command and command.program and command.program.pid not in pane.background:
                ended.append(Ended(command.program, asked_at - command.started_at, None))
        return ended
