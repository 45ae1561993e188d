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
        self.last_agent_line = ""  # as the user typed it
        # Typed text is offered again until the action that it was for has succeeded.
        self.prompt_draft = ""
        self.commit_drafts: dict[str, str] = {}  # by checkout
        self.declined: WeakSet[Pane] = WeakSet()  # the user refused a task for their first agent
        self._agent_places: WeakKeyDictionary[Pane, set[str | None]] = WeakKeyDictionary()
        self.app.workspace.pane_events.status_changed.connect(self._on_status_changed)

    def running_work(self) -> Iterable[RunningWork]:
        return self.running

    def _on_status_changed(self, pane: Pane) -> None:
        """Offer a task when the user has started one more agent."""
        if not (pane.connected and pane.sensor):
            return
        places = {turn.tmux_pane for turn in pane.status.turns}
        new = places - self._agent_places.get(pane, set())
        self._agent_places[pane] = places
        # An agent that is only seen again after a relaunch has had no key.
        just_started = pane.start.command or monotonic() < pane.sensor.typed_at + STARTING_SECONDS
        if not (len(new) == 1 and just_started):
            return
        if pane in self.declined:
            self.declined.remove(pane)
        elif sum(len(each.status.turns) for each in self.app.workspace.panes()) > 1:
            from vaulterm.features.tasks.offers import offer_after_start

            self.app.workspace.background.start(offer_after_start(self.app, pane, new.pop()))


@contextlib.contextmanager
def showing_progress(ctx: Context, title: str) -> Iterator[None]:
    """Show a notice, and keep the hub running, for as long as the block lasts."""
    notice, work = Notice(f"{title}…"), RunningWork(title[0].lower() + title[1:], idle=True)
    running = ctx.app[TasksFeature].running
    running.append(work)
    ctx.window.announce(notice)
    try:
        yield
    finally:
        running.remove(work)
        ctx.workspace.withdraw(notice)
