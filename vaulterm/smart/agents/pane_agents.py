"""The agents of one pane: the one in front, and those in the windows of the user's tmux."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from vaulterm.base.text import clean
from vaulterm.smart.agents.turn import Turn
from vaulterm.smart.events import TmuxPane
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.programs.naming import Program
from vaulterm.smart.status import Evidence, Question, Source

MAX_TMUX_PANES = 128

DIRECT = ""  # the place of a program that runs in the pane itself; others are tmux pane ids


class PaneAgents:
    """Keeps a Turn for each agent for as long as it runs, by the place where it runs."""

    def __init__(self, catalog: Catalog, were_working: Collection[str]) -> None:
        self._catalog = catalog
        self._turns: dict[str, Turn] = {}
        self._windows: dict[str, str] = {}
        self._front = DIRECT
        self._own_process = False  # the agent is the shell's command, not one behind ssh
        self.were_working = were_working  # places, before a kept session was joined again

    def __iter__(self) -> Iterator[Turn]:
        return iter(self._turns.values())

    @property
    def front(self) -> Turn | None:
        return self._turns.get(self._front)

    @property
    def in_tmux(self) -> bool:
        return any(place != DIRECT for place in self._turns)

    @property
    def imitate_shell(self) -> bool:
        """Prompt reports now come from the agent: some send them round each of their messages."""
        return DIRECT in self._turns and self._own_process

    def working_places(self) -> list[str]:
        return [place for place, turn in self._turns.items() if turn.busy]

    def follow(self, program: Program | None, source: Source | None, now: float) -> Turn | None:
        """Keep a turn for the agent that runs in the pane itself. Returns it if it is new."""
        self._own_process = bool(program and program.agent) and source != "title"
        if program and program.agent:
            return self._ensure(DIRECT, program, now)
        if (turn := self._turns.get(DIRECT)) and not self._unnamed(turn):
            self.end_direct()
        elif turn and program:
            turn.program = program.name
        return None

    def for_reports(self, name: str, now: float) -> Turn:
        """The turn that a hook or a status report is about. Any program may send one."""
        if self.front is None and len(self._turns) == 1:
            return next(iter(self))
        if self.front is None:
            self._turns[self._front] = Turn(self._catalog.agent_rule(None), name, now)
        return self._turns[self._front]

    def end_direct(self) -> None:
        self._turns.pop(DIRECT, None)

    def end_unnamed(self) -> None:
        if (turn := self._turns.get(DIRECT)) and self._unnamed(turn):
            self.end_direct()

    def idle_shell_seen(self, asked_at: float) -> None:
        """A command too short to be seen may have left a status report behind."""
        if (turn := self._turns.get(DIRECT)) and turn.reported_at < asked_at:
            self.end_direct()

    def _unnamed(self, turn: Turn) -> bool:
        return turn.rule is self._catalog.agent_rule(None)

    def tmux_seen(self, panes: Sequence[TmuxPane], now: float) -> None:
        self._front = next((pane.id for pane in panes if pane.active), DIRECT)
        self._windows = {}
        for pane in panes[:MAX_TMUX_PANES]:
            program = self._catalog.namer.from_processes(pane.foreground)
            if program and program.agent:
                self._windows[pane.id] = clean(pane.window)
                self._ensure(pane.id, program, now)
                self._turns[pane.id].title_seen(clean(pane.title), now)
                if pane.screen is not None:
                    self._turns[pane.id].screen_seen(pane.screen, now)
        for place in self._turns.keys() - self._windows.keys() - (set() if panes else {DIRECT}):
            del self._turns[place]

    def questions(self) -> list[Question]:
        return [
            replace(turn.question, tmux_pane=place or None, tmux_window=self._windows.get(place))
            for place, turn in self._turns.items()
            if turn.question
        ]

    def turns_over(self) -> list[tuple[Turn, str | None, str | None]]:
        """Each turn that finished or failed, with its tmux pane and window if it has them."""
        over = ((place, turn) for place, turn in self._turns.items() if turn.over)
        return [(turn, place or None, self._windows.get(place)) for place, turn in over]

    def at(self, tmux_pane: str | None) -> Turn | None:
        return self._turns.get(tmux_pane or DIRECT)

    def explain(self, now: float) -> list[Evidence]:
        return [
            item._replace(source=f"{item.source} (tmux {self._windows[place]})")
            if place in self._windows
            else item
            for place, turn in self._turns.items()
            for item in turn.explain(now)
        ]

    def _ensure(self, place: str, program: Program, now: float) -> Turn | None:
        rule = self._catalog.agent_rule(program.agent)
        turn = self._turns.get(place)
        if turn and self._unnamed(turn):  # it reported before it was named
            turn.rule, turn.program = rule, program.name
            return turn
        if turn and turn.rule is rule:
            return None
        turn = self._turns[place] = Turn(rule, program.name, now)
        if place in self.were_working:
            turn.resume(now)
        return turn
