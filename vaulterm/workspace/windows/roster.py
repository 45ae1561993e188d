"""The attached windows, and the rules for what they share."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from vaulterm.base.signals import Signal
from vaulterm.system import environment
from vaulterm.system.environment import Environment
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.layout.tabs import terminal_size
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.unattended import UnattendedWindow
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Workspace

T = TypeVar("T")
MAX_WINDOWS = 100
ARRIVAL_SECONDS = 1.5  # a launch begins its login just before its window attaches

# A number and not the window, which long-lived tasks would keep in memory after it has gone.
_asker: ContextVar[int] = ContextVar("asking window", default=0)


class WindowRoster:
    """Decides which window a question or notice goes to, and which one sizes each pane."""

    def __init__(self, workspace: Workspace, starter: Environment) -> None:
        self.workspace = workspace
        self.unattended = UnattendedWindow(workspace, starter)
        self.arrived: Signal[[Window]] = Signal()
        self.switched: Signal[[]] = Signal()  # another window is now the one last used
        self._by_use: list[Window] = []  # the latest is last
        self._by_typing: list[Window] = []  # likewise; attaching is a use, but not typing
        self._attended = asyncio.Event()
        workspace.rearranged.connect(self._arrange)
        workspace.announced.connect(self.announce)

    def __iter__(self) -> Iterator[Window]:
        return iter(tuple(self._by_use))

    def __len__(self) -> int:
        return len(self._by_use)

    def __contains__(self, window: object) -> bool:
        return window in self._by_use

    @property
    def latest(self) -> Window:
        return self._by_use[-1] if self._by_use else self.unattended

    @property
    def current(self) -> Window:
        """The window that caused the work in hand, if it is still there; else the latest."""
        number = _asker.get()
        return next((each for each in self._by_use if each.number == number), self.latest)

    @contextlib.contextmanager
    def acting_for(self, window: Window) -> Iterator[None]:
        """What is started in here asks that window, and has its environment."""
        token = _asker.set(window.number)
        try:
            with environment.asked_by(lambda: self.current.environment):
                yield
        finally:
            _asker.reset(token)

    def add(self, window: Window) -> None:
        if len(self) >= MAX_WINDOWS:
            raise CommandError(f"{MAX_WINDOWS} windows are attached, which is the limit.")
        window.take_view_from(self.latest)
        self._by_use.append(window)
        self._by_typing.insert(0, window)
        self._attended.set()
        self.workspace.rearrange()
        self.unattended.window_due = False
        held, self.unattended.held = self.unattended.held, []
        for notice in held:
            window.announce(notice)
        self.switched.emit()
        self.arrived.emit(window)

    def remove(self, window: Window) -> None:
        if window not in self:
            return
        self._by_use.remove(window)
        self._by_typing.remove(window)
        if not self._by_use:
            self._attended.clear()
            stand_in = self.unattended
            stand_in.take_view_from(window)
            stand_in.area, stand_in.colours = window.area, window.colours
            stand_in.environment = window.environment
        window.gone.set()
        self.workspace.rearrange()
        self.switched.emit()

    def typed_in(self, window: Window) -> None:
        """On the path of every key, so it does nothing unless the window is another one."""
        if window in self and not (self._by_use[-1] is window is self._by_typing[-1]):
            for order in (self._by_use, self._by_typing):
                order.remove(window)
                order.append(window)
            self.workspace.rearrange()
            self.switched.emit()

    def announce(self, notice: Notice) -> None:
        # An update may find the notice in another window than the one that it began in.
        for window in (self.current,) if notice.text else (*self, self.unattended):
            window.announce(notice)

    async def ask(
        self,
        question: Callable[[Window], Awaitable[T]],
        unheard: Callable[[bool], None] = lambda _: None,
    ) -> T:
        """Ask the current window. If it goes, ask the next; with none, wait for one.

        `unheard` is told when that wait begins, and when it ends.
        """
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(ARRIVAL_SECONDS):
                    await self._attended.wait()
            if not self._by_use:
                unheard(True)
                try:
                    await self._attended.wait()
                finally:
                    unheard(False)
                continue
            window = self.current
            asking = asyncio.ensure_future(question(window))
            leaving = asyncio.ensure_future(window.gone.wait())
            try:
                await asyncio.wait((asking, leaving), return_when=asyncio.FIRST_COMPLETED)
                if not window.gone.is_set():
                    return asking.result()
            finally:
                asking.cancel()
                leaving.cancel()

    def _arrange(self) -> None:
        sizes: dict[Pane, Rect] = {}
        visible: set[Pane] = set()
        watched: set[Pane] = set()
        focused: set[Pane | None] = set()
        # Later ones win. A window whose page hides a pane sizes it only if no other shows it.
        for window in sorted(self._by_typing or [self.unattended], key=lambda w: not w.covered):
            placed = window.arrange()
            sizes |= placed
            if not window.covered:
                visible.update(placed)
                if window.has_focus:
                    watched.update(placed)
                    focused.add(window.focused)
        for pane in list(self.workspace.panes()):
            if pane in sizes:
                pane.resize(*terminal_size(sizes[pane]))
            pane.set_view(visible=pane in visible, looking=pane in watched, focused=pane in focused)
