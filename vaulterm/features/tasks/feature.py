"""The state of Tasks: git work under way, and the agents that might share a checkout."""

import contextlib
from collections.abc import Iterable, Iterator
from time import monotonic
from weakref import WeakKeyDictionary, WeakSet

from vaulterm.workspace.app import Feature, RunningWork
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.workspace import Notice

NAME_LABEL = "Name of the task, which also names its branch, its folder and its tab"
STARTING_SECONDS = 30.0  # an agent first seen this soon after a key was started by it


class TasksFeature(Feature):
    def start(self) -> None:
        self.running: list[RunningWork] = []
        self.agent_line = ""  # as the user last typed it
        # Typed text is offered again until the action that it was for has succeeded.
        self.prompt_draft = ""
        self.commit_drafts: dict[str, str] = {}  # by checkout
        self.declined: WeakSet[Pane] = WeakSet()  # a task was offered for their first agent
        self._agent_places: WeakKeyDictionary[Pane, set[str | None]] = WeakKeyDictionary()
        self.app.workspace.pane_events.status_changed.connect(self._notice_new_agents)

    def running_work(self) -> Iterable[RunningWork]:
        return self.running

    def _notice_new_agents(self, pane: Pane) -> None:
        if not (pane.connected and pane.sensor):
            return
        places = {turn.tmux_pane for turn in pane.status.turns}
        new = places - self._agent_places.get(pane, set())
        self._agent_places[pane] = places
        # Not those that were running already, and are only seen again after a relaunch.
        started = pane.start.command or monotonic() < pane.sensor.typed_at + STARTING_SECONDS
        workspace = self.app.workspace
        if not (len(new) == 1 and started):
            return
        if pane in self.declined:
            self.declined.remove(pane)
            return
        if sum(len(each.status.turns) for each in workspace.panes()) > 1:
            from vaulterm.features.tasks.offers import offer_beside

            workspace.background.start(offer_beside(self.app, pane, new.pop()))


@contextlib.contextmanager
def showing_progress(ctx: Context, doing: str) -> Iterator[None]:
    """Show a notice, and keep the hub running, for as long as the block lasts."""
    notice, work = Notice(f"{doing}…"), RunningWork(doing[0].lower() + doing[1:], idle=True)
    running = ctx.app[TasksFeature].running
    running.append(work)
    ctx.window.announce(notice)
    try:
        yield
    finally:
        running.remove(work)
        ctx.workspace.withdraw(notice)
