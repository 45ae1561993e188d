"""The attached windows, and the rules for what they share."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

from vaulterm.base.signals import Signal
from vaulterm.base.text import clean
from vaulterm.system import environment
from vaulterm.system.environment import Environment
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.layout.splits import Rect
from vaulterm.workspace.layout.tabs import terminal_size
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.virtual import ScriptWindow, UnattendedWindow
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Notice, Workspace

T = TypeVar("T")
MAX_WINDOWS = 100
MAX_BANNER_LENGTH = 600
ARRIVAL_SECONDS = 1.5  # a launch begins its login just before its window attaches

# A number and not the window, which long-lived tasks would keep in memory after it has gone.
_acting_number: ContextVar[int] = ContextVar("acting window", default=0)
_by_script: ContextVar[bool] = ContextVar("asked by a script", default=False)


class WindowManager:
    """Decides which window a question or notice goes to, and which one sizes each pane."""

    def __init__(self, workspace: Workspace, launch_environment: Environment) -> None:
        self.workspace = workspace
        self.unattended = UnattendedWindow(workspace, launch_environment)
        self.window_attached: Signal[[Window]] = Signal()
        self.latest_changed: Signal[[]] = Signal()  # another window is now the one last used
        self._by_use: list[Window] = []  # the latest is last
        self._by_typing: list[Window] = []  # likewise; attaching is a use, but not typing
        self._has_window = asyncio.Event()
        self.script = ScriptWindow(lambda: self._acting_window)
        workspace.rearranged.connect(self._arrange)
        workspace.notice_announced.connect(self.announce)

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
        """The window in which the current task acts, which for a script is `script`."""
        return self.script if _by_script.get() else self._acting_window

    @property
    def _acting_window(self) -> Window:
        """The window that started the current task, if it is still there; else the latest."""
        number = _acting_number.get()
        return next((each for each in self._by_use if each.number == number), self.latest)

    @contextlib.contextmanager
    def acting_for(self, window: Window) -> Iterator[None]:
        """Code and tasks started in this block use that window for questions and environment."""
        by_script = window is self.script
        token = _acting_number.set((self.latest if by_script else window).number)
        script_token = _by_script.set(by_script)
        try:
            with environment.use_environment(lambda: self._acting_window.environment):
                yield
        finally:
            _acting_number.reset(token)
            _by_script.reset(script_token)

    def add(self, window: Window) -> None:
        if len(self) >= MAX_WINDOWS:
            raise CommandError(f"{MAX_WINDOWS} windows are attached, which is the limit.")
        window.take_view_from(self.latest)
        self._by_use.append(window)
        self._by_typing.insert(0, window)
        self._has_window.set()
        self.workspace.rearrange()
        self.unattended.window_due = False
        held, self.unattended.held = self.unattended.held, []
        for notice in held:
            window.announce(notice)
        self.latest_changed.emit()
        self.window_attached.emit(window)

    def remove(self, window: Window) -> None:
        window = self._acting_window if window is self.script else window
        if window not in self:
            return
        self._by_use.remove(window)
        self._by_typing.remove(window)
        if not self._by_use:
            self._has_window.clear()
            unattended = self.unattended
            unattended.take_view_from(window)
            unattended.area, unattended.colours = window.area, window.colours
            unattended.environment = window.environment
        window.gone.set()
        self.workspace.rearrange()
        self.latest_changed.emit()

    def note_typing(self, window: Window) -> None:
        """Make this the latest window. It runs for every key, so it is cheap if nothing changes."""
        if window in self._by_use and not (self._by_use[-1] is window is self._by_typing[-1]):
            for order in (self._by_use, self._by_typing):
                order.remove(window)
                order.append(window)
            self.workspace.rearrange()
            self.latest_changed.emit()

    def announce(self, notice: Notice) -> None:
        # A notice with no text is being withdrawn, and may be in any window.
        for window in (self._acting_window,) if notice.text else (*self, self.unattended):
            window.announce(notice)

    async def ask(
        self,
        question: Callable[[Window], Awaitable[T]],
        on_waiting: Callable[[bool], None] = lambda _: None,
    ) -> T:
        """Ask the current window. If it goes, ask the next; with none, wait for one.

        `on_waiting` gets True when that wait begins, and False when it ends.
        """
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(ARRIVAL_SECONDS):
                    await self._has_window.wait()
            if not self._by_use:
                on_waiting(True)
                try:
                    await self._has_window.wait()
                finally:
                    on_waiting(False)
                continue
            window = self._acting_window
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
        """Size each pane, and tell it whether it is visible, looked at and focused."""
        sizes: dict[Pane, tuple[Rect, Window]] = {}
        visible: set[Pane] = set()
        looked_at: set[Pane] = set()
        focused: set[Pane | None] = set()
        # Later ones win. A window whose page hides a pane sizes it only if no other shows it.
        for window in sorted(self._by_typing or [self.unattended], key=lambda w: not w.covered):
            placed = window.arrange()
            sizes |= {pane: (rect, window) for pane, rect in placed.items()}
            if not window.covered:
                visible.update(placed)
                if window.has_focus:
                    looked_at.update(placed)
                    focused.add(window.focused)
        self.script.arrange()
        for pane in list(self.workspace.panes()):
            if pane in sizes:
                rect, window = sizes[pane]
                # With no window, a pane keeps the cells that its pictures were made for.
                cell = None if window is self.unattended else window.cell_pixels
                pane.resize(*terminal_size(rect), cell)
            pane.set_view(
                visible=pane in visible, looking=pane in looked_at, focused=pane in focused
            )


class LoginQuestions:
    """Puts a login's questions to a window. With none, the host's panes show Needs you."""

    def __init__(self, windows: Callable[[], WindowManager]) -> None:
        self._windows = windows

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        note = "Its host key is unknown."
        return await self._ask(question.host, note, lambda window: window.trust_host_key(question))

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        note = clean(question.prompt)
        return await self._ask(question.host, note, lambda window: window.ask_secret(question))

    def tell(self, host: str, text: str) -> None:
        self._windows().current.tell(f"{host}: {' '.join(text[:MAX_BANNER_LENGTH].split())}")

    async def _ask(self, host: str, note: str, question: Callable[[Window], Awaitable[T]]) -> T:
        windows = self._windows()

        def on_waiting(waiting: bool) -> None:
            panes = [
                pane
                for pane in windows.workspace.panes()
                if pane.host and host in (hop.name for hop in (pane.host, *pane.host.jump))
            ]
            blocked = [pane for pane in panes if not (pane.connected or pane.ended)]
            for pane in blocked if waiting else panes:
                pane.show_login_question(note if waiting else None, announce=pane in blocked[:1])
            if waiting and not blocked:
                windows.workspace.login_waiting.emit(host, note)

        return await windows.ask(question, on_waiting)
