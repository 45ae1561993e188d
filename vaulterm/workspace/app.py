"""The model that every window, script and feature shares, and what a feature declares to it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from vaulterm.system.environment import Environment
from vaulterm.transport.ssh.link import LinkPool
from vaulterm.workspace.configuration import ConfigWatcher
from vaulterm.workspace.layout.saver import LayoutSaver
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.manager import LoginQuestions, WindowManager
from vaulterm.workspace.workspace import Workspace

MAX_LISTED = 6
T = TypeVar("T")


class RunningWork(NamedTuple):
    """Something that a feature is doing, which would be cut short if the hub ended."""

    label: str  # completes "This ends ...": "sending notes.txt"
    pane: Pane | None = None  # closing this pane ends it too
    idle: bool = False  # keeps the hub running, but does not by itself make Quit ask


class App:
    """The workspace and its windows, and each feature's state, which is found by its type."""

    def __init__(
        self,
        stores: Stores,
        launch_environment: Environment,
        features: Iterable[type["Feature"]],
        links: LinkPool | None,
        *,
        shared: bool,
    ) -> None:
        """An app that is not `shared` belongs to one launch, and ends with its window.

        Pass `links` if a login began before the app did, and route its questions to `logins`.
        """
        self.shared = shared
        self.stores = stores
        self.logins = LoginQuestions(lambda: self.windows)
        self.workspace: Workspace = Workspace(
            stores, links or LinkPool(self.logins, stores.secrets)
        )
        self.windows: WindowManager = WindowManager(self.workspace, launch_environment)
        self.add(self)
        # Timers and tasks that start here get the latest window's environment.
        with self.windows.acting_for(self.windows.unattended):
            self.configuration = ConfigWatcher(self.workspace, self.windows)
            self.layout = LayoutSaver(self.workspace, self.windows)
            self.features = [self.add(kind(self)) for kind in features]
            for feature in self.features:
                feature.start()
            self.workspace.background.start(self.configuration.watch())

    def running_work(self) -> list[RunningWork]:
        """The work of every feature, in the order in which the features close."""
        return [work for feature in reversed(self.features) for work in feature.running_work()]

    def work_in(self, panes: Sequence[Pane]) -> list[str]:
        """The names of the programs and other work that closing these panes would end."""
        labels = [work.label for work in self.running_work() if work.pane in panes]
        return programs_in(panes) + labels

    def add(self, state: T, kind: type[T] | None = None) -> T:
        """Register `state`, so that `app[kind]` returns it. `kind` defaults to its own type."""
        return self.workspace.feature_state.add(state, kind)

    def __getitem__(self, kind: type[T]) -> T:
        return self.workspace.feature_state[kind]


class Feature:
    """One folder of `features/`. Its `feature.py` subclasses this, and `hub/hub.py` lists it."""

    def __init__(self, app: App) -> None:
        self.app = app

    def start(self) -> None:
        """Make the feature's state. `app[Type]` finds the feature, and whatever it `app.add`s."""

    def running_work(self) -> Iterable[RunningWork]:
        """The work that Quit warns of, and that keeps a hub without windows running."""
        return ()

    async def quit_warnings(self) -> list[str]:
        """Sentences about what would be left unfinished if the hub ended now."""
        return []

    async def flush(self) -> None:
        """Finish brief work just before the hub ends, while panes and connections are open."""

    async def close(self) -> None:
        """Release the feature's resources. Panes are closed by now, and connections close next."""


def programs_in(panes: Iterable[Pane]) -> list[str]:
    """The names of the foreground programs, then of suspended and background jobs."""
    alive = [pane for pane in panes if not pane.ended]
    foreground = [pane.status.program or "a command" for pane in alive if pane.busy]
    return foreground + [
        f"{job.name} ({'suspended' if job.suspended else 'in the background'})"
        for pane in alive
        for job in pane.status.jobs
    ]


def describe_what_ends(things: Sequence[str]) -> str:
    """A warning such as "This ends vim, make (×2) and 3 more."."""
    counts = list(Counter(things).items())
    listed = [thing if count == 1 else f"{thing} (×{count})" for thing, count in counts]
    if rest := counts[MAX_LISTED:]:
        listed[MAX_LISTED:] = [f"{sum(count for _, count in rest)} more"]
    *first, last = listed
    return f"This ends {', '.join(first)} and {last}." if first else f"This ends {last}."
