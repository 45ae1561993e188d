"""One person's view of the shared tabs, and the ways to reach that person."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from vaulterm.config.models import Host
from vaulterm.system import desktop
from vaulterm.system.environment import Environment
from vaulterm.terminal.emulator import Colours
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion
from vaulterm.workspace.completion import Complete
from vaulterm.workspace.errors import CommandError, explain
from vaulterm.workspace.layout import splits
from vaulterm.workspace.layout.splits import Arrangement, Axis, Rect
from vaulterm.workspace.layout.tabs import Tab, terminal_size
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.pane.pane import Pane, Start
from vaulterm.workspace.workspace import Workspace

_numbers = itertools.count(1)


class PathField(NamedTuple):
    label: str
    initial: str
    complete: Callable[[str], Awaitable[list[str]]]  # the names that could finish its last part


@dataclass
class TabView:
    """How one window shows one tab."""

    focused: Pane
    members: frozenset[str]  # its panes when last seen: a change among them ends a zoom
    zoomed: bool = False
    arrangement: Arrangement = field(default_factory=Arrangement)


class Window(ABC):
    """Owns all that two people at two terminals may have differently.

    That is the active tab, the focus and zoom of each tab, the size, the environment and the
    terminal's colours. A subclass shows it, and puts questions and notices before the person.
    """

    def __init__(self, workspace: Workspace, environment: Environment) -> None:
        self.number = next(_numbers)
        self.workspace = workspace
        self.environment = environment
        self.colours: Colours | None = None  # of its terminal, if it has said
        self.area = Rect(0, 0, 80, 22)
        self.covered = False  # a page lies over the panes
        self.has_focus = True
        self.gone = asyncio.Event()
        self._active: Tab | None = None
        self._active_place = 0
        self._previous: Tab | None = None
        self._views: dict[Tab, TabView] = {}

    @property
    def active(self) -> Tab | None:
        """When its tab has been closed, the one that took that place."""
        tabs = self.workspace.tabs
        if self._active not in tabs:
            self._active = tabs[min(self._active_place, len(tabs) - 1)] if tabs else None
        return self._active

    @property
    def previous(self) -> Tab | None:
        """The tab that was active before, while it is still open."""
        usable = self._previous in self.workspace.tabs and self._previous is not self.active
        return self._previous if usable else None

    @property
    def focused(self) -> Pane | None:
        return self.view_of(tab).focused if (tab := self.active) else None

    def view_of(self, tab: Tab) -> TabView:
        view = self._views.get(tab)
        if view is None or view.members != tab.panes.keys():
            kept = view.focused if view and view.focused.id in tab.panes else tab.focused
            view = self._views[tab] = TabView(kept, frozenset(tab.panes))
        return view

    def shows(self, pane: Pane) -> bool:
        tab = self.active
        return not self.covered and bool(tab and pane.id in self.view_of(tab).arrangement.panes)

    def is_folded_away(self, tab: Tab) -> bool:
        return tab.island in self.workspace.tabs.collapsed and tab is not self.active

    def step(self, by: int) -> Tab | None:
        """The tab that many places from the active one, passing over folded islands."""
        shown = [tab for tab in self.workspace.tabs if not self.is_folded_away(tab)]
        return shown[(shown.index(self.active) + by) % len(shown)] if self.active else None

    def go_to(self, pane: Pane) -> None:
        tab = self.workspace.tab_of(pane)
        view = self.view_of(tab)
        view.zoomed &= view.focused is pane
        view.focused = tab.focused = pane
        if tab is not self._active:
            self._previous, self._active = self._active, tab
        self.workspace.rearrange()
        self.show_panes()

    def go_to_tab(self, tab: Tab) -> None:
        self.go_to(self.view_of(tab).focused)

    def zoom(self, pane: Pane, zoomed: bool) -> None:
        tab = self.workspace.tab_of(pane)
        view = self.view_of(tab)
        view.focused, view.zoomed = pane, zoomed and len(tab.panes) > 1

    def open_tab(
        self,
        host: Host | None,
        start: Start | None = None,
        *,
        after: Tab | None = None,
        show: bool = True,
    ) -> Tab:
        tab = self.workspace.create_tab(self.create_pane(host, start or Start()))
        tab.island = after.island if after else None
        self.add_tab(tab, after=after, show=show)
        return tab

    def create_pane(self, host: Host | None, start: Start) -> Pane:
        return self.workspace.create_pane(host, start, terminal_size(self.area))

    def add_tab(self, tab: Tab, *, after: Tab | None = None, show: bool = True) -> None:
        """Size its panes for this window, and start them."""
        for pane, rect in self.place(tab).items():
            pane.resize(*terminal_size(rect))
        self.workspace.tabs.add(tab, after)
        if show:
            self.go_to(tab.focused)
        else:
            self.workspace.rearrange()
        for pane in tab:
            self.workspace.launch(pane)

    def split(self, beside: Pane, axis: Axis, host: Host | None, start: Start) -> Pane:
        tab = self.workspace.tab_of(beside)
        self._require_room(tab, beside, axis)
        pane = self.create_pane(host, start)
        tab.add(pane, beside, axis)
        self.go_to(pane)
        self.workspace.launch(pane)
        return pane

    def move_pane(self, pane: Pane, target: Tab | None) -> None:
        """Move it beside a tab's focused pane, or with None to a tab of its own."""
        workspace = self.workspace
        source = workspace.tab_of(pane)
        if target is source or (target is None and len(source.panes) == 1):
            raise CommandError("The pane is there already.")
        if target:
            beside = self.view_of(target).focused
            self._require_room(target, beside, "right")
            workspace.unplace(pane)
            target.add(pane, beside, "right")
        else:
            workspace.unplace(pane)
            workspace.tabs.add(workspace.create_tab(pane), source)
        self.go_to(pane)

    def resize(self, area: Rect) -> None:
        """Hidden tabs follow when they are next shown, which keeps dragging the window smooth."""
        self.area = area
        self.workspace.rearrange()

    def set_covered(self, covered: bool) -> None:
        if covered != self.covered:
            self.covered = covered
            self.workspace.rearrange()

    def set_focus(self, has_focus: bool) -> None:
        if has_focus != self.has_focus:
            self.has_focus = has_focus
            self.workspace.rearrange()

    def place(self, tab: Tab) -> dict[Pane, Rect]:
        """Where its panes go. In a window too small for them all, the focused one has it alone."""
        view = self.view_of(tab)
        alone = view.zoomed or not splits.fits(tab.root, self.area)
        view.arrangement = splits.arrange(view.focused.id if alone else tab.root, self.area)
        return {tab.panes[leaf]: rect for leaf, rect in view.arrangement.panes.items()}

    def arrange(self) -> dict[Pane, Rect]:
        """Catch up with the tabs as they are now, and place the active one's panes."""
        tabs = self.workspace.tabs
        self._views = {tab: self.view_of(tab) for tab in tabs}
        self._previous = self.previous
        if (active := self.active) is None:
            return {}
        self._active_place = tabs.index(active)
        return self.place(active)

    def take_view_from(self, other: "Window") -> None:
        self._active, self._previous = other.active, other.previous
        self._views = {tab: replace(view) for tab, view in other._views.items()}

    def tell(self, text: str) -> None:
        self.announce(Notice(text))

    def report(self, error: Exception) -> None:
        self.announce(Notice(explain(error), "error"))

    async def confirm(self, title: str, text: str, *, unprompted: bool = False) -> bool:
        answers = {"y": "Yes", "n": "No"}
        return await self.decide(title, text, answers, unprompted=unprompted) == "y"

    async def ask_paths(
        self, title: str, note: str, fields: Sequence[PathField]
    ) -> list[str] | None:
        answers = []
        for each in fields:
            if (answer := await self.ask_text(title, each.label, each.initial)) is None:
                return None
            answers.append(answer)
        return answers

    async def open_url(self, url: str) -> bool:
        return await desktop.open_url(url)

    async def reveal(self, folder: str) -> bool:
        return await desktop.reveal_folder(folder)

    def copy(self, text: str) -> None:
        self.workspace.background.start(desktop.copy_to_clipboard(text))

    @abstractmethod
    async def decide(
        self, title: str, text: str, answers: Mapping[str, str], *, unprompted: bool = False
    ) -> str | None:
        """`answers` has a label for each key. Gives the key, or None if it was closed.

        `unprompted` waits for a pause in typing, so that a stray key cannot answer.
        """

    @abstractmethod
    async def ask_text(
        self, title: str, label: str, initial: str = "", complete: Complete | None = None
    ) -> str | None: ...

    @abstractmethod
    async def choose(self, title: str, options: Sequence[str]) -> str | None: ...

    @abstractmethod
    async def trust_host_key(self, question: HostKeyQuestion) -> bool: ...

    @abstractmethod
    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None: ...

    @abstractmethod
    def announce(self, notice: Notice) -> None: ...

    @abstractmethod
    def write(self, data: bytes) -> None:
        """To its terminal: the bell, or a notification's escape sequence."""

    @abstractmethod
    def show_panes(self) -> None:
        """Close any page that covers the panes."""

    def _require_room(self, tab: Tab, beside: Pane, axis: Axis) -> None:
        tab.root = splits.insert(tab.root, beside.id, "?", axis)
        fits = splits.fits(tab.root, self.area)
        tab.root = splits.remove(tab.root, "?") or tab.root
        if not fits:
            raise CommandError("There is no room for another pane here. Enlarge the window.")
