"""One person's view of the shared tabs, and the ways to reach that person."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from vaulterm.base.text import clean
from vaulterm.config.models import Host
from vaulterm.system import clipboard, desktop
from vaulterm.system.environment import Environment
from vaulterm.terminal.emulator import DEFAULT_CELL_PIXELS, Colours
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion
from vaulterm.workspace.completion import CompleteText
from vaulterm.workspace.errors import CommandError, explain_error
from vaulterm.workspace.layout import splits
from vaulterm.workspace.layout.splits import Arrangement, Axis, Rect
from vaulterm.workspace.layout.tabs import Tab, terminal_size
from vaulterm.workspace.pane.pane import Pane, PaneStart
from vaulterm.workspace.workspace import Notice, Workspace

HOLD_KEYS_SECONDS = 4.0  # the longest that keys wait for a Tab completion, a dialog or a new pane
NO_WINDOW = "That needs a window, and none is open. `vaulterm` opens one."

_numbers = itertools.count(1)


class PathField(NamedTuple):
    label: str
    initial: str
    complete: Callable[[str], Awaitable[list[str]]]  # the names that could finish its last part


class TabView(Struct):
    """How one window shows one tab."""

    focused: Pane  # of the tiled panes
    members: tuple[str, ...]  # the ids of the tab's panes when this view was last updated
    zoomed: bool = False
    arrangement: Arrangement = field(default_factory=Arrangement)
    entered: tuple[Pane, ...] = ()  # pop-ups that the user went into; the last has the focus
    hidden: tuple[Pane, ...] = ()  # pop-ups that the user left for a tiled pane


class Window:
    """Owns all that two people at two terminals may have differently.

    That is the active tab, the focus and zoom of each tab, the size, the environment and the
    terminal's colours. A subclass shows it, and puts questions and notices before the person;
    without one, every question fails.
    """

    def __init__(self, workspace: Workspace, environment: Environment) -> None:
        self.number = next(_numbers)
        self.workspace = workspace
        self.environment = environment
        self.colours: Colours | None = None  # its terminal's, if that has reported them
        self.cell_pixels = DEFAULT_CELL_PIXELS
        self.area = Rect(0, 0, 80, 22)
        self.covered = False  # a page lies over the panes
        self.has_focus = True
        self.gone = asyncio.Event()
        self.focus_moves = 0  # counts calls of `go_to`, which shows that the user has moved
        self.keys_released: asyncio.Event | None = None  # while `holding_keys`
        self._focused_id: str | None = None  # the focus follows this pane to another tab
        self._active: Tab | None = None
        self._active_index = 0
        self._previous: Tab | None = None
        self._previous_pane: str | None = None
        self._views: dict[Tab, TabView] = {}

    @contextlib.contextmanager
    def holding_keys(self) -> Iterator[None]:
        """Hold keys during a command's brief work before its dialog, so that none reach a pane."""
        released = self.keys_released = asyncio.Event()
        try:
            yield
        finally:
            self.keys_released = None
            released.set()

    @property
    def active(self) -> Tab | None:
        """The tab that is shown. If it has been closed, the one now at its index."""
        tabs = self.workspace.tabs
        if self._active not in tabs:
            self._active = tabs[min(self._active_index, len(tabs) - 1)] if tabs else None
        return self._active

    @property
    def previous(self) -> Tab | None:
        """The tab that was active before, while it is still open."""
        usable = self._previous in self.workspace.tabs and self._previous is not self.active
        return self._previous if usable else None

    @property
    def previous_pane(self) -> Pane | None:
        """The pane that had the focus before, in any tab, while it is open. Never a pop-up."""
        wanted = self._previous_pane or ""
        pane = next((tab.panes[wanted] for tab in self.workspace.tabs if wanted in tab.panes), None)
        return None if pane is self.focused else pane

    @property
    def focused(self) -> Pane | None:
        if (tab := self.active) is None:
            return None
        view = self.view_of(tab)
        return view.entered[-1] if view.entered else view.focused

    def popup_of(self, tab: Tab) -> Pane | None:
        """The pop-up that is drawn. One that somebody else opened is drawn, but not focused."""
        view = self.view_of(tab)
        visible = view.entered or [each for each in tab.popups if each not in view.hidden]
        return visible[-1] if visible else None

    def view_of(self, tab: Tab) -> TabView:
        """This window's view of the tab, brought up to date with the tab's panes."""
        if (view := self._views.get(tab)) is None:
            view = self._views[tab] = TabView(tab.focused, tuple(tab.panes))
        elif view.members != tuple(tab.panes):
            view.members, view.arrangement = tuple(tab.panes), Arrangement()
            view.zoomed &= view.focused.id in tab.panes and len(tab.panes) > 1
            if view.focused.id not in tab.panes:
                view.focused = tab.focused
        if view.entered or view.hidden:
            view.entered = tuple(each for each in view.entered if each in tab.popups)
            view.hidden = tuple(each for each in view.hidden if each in tab.popups)
        return view

    def shows(self, pane: Pane) -> bool:
        if self.covered or (tab := self.active) is None:
            return False
        return pane.id in self.view_of(tab).arrangement.panes or pane is self.popup_of(tab)

    def is_folded_away(self, tab: Tab) -> bool:
        return tab.island in self.workspace.tabs.collapsed and tab is not self.active

    def tab_after(self, by: int) -> Tab | None:
        """The tab that many places from the active one, passing over folded islands."""
        shown = [tab for tab in self.workspace.tabs if not self.is_folded_away(tab)]
        return shown[(shown.index(self.active) + by) % len(shown)] if self.active else None

    def go_to(self, pane: Pane) -> None:
        tab = self.workspace.tab_of(pane)
        view = self.view_of(tab)
        if pane in tab.popups:
            view.entered = (*(each for each in view.entered if each is not pane), pane)
        else:
            if self.active and (before := self.view_of(self.active).focused) is not pane:
                self._previous_pane = before.id
            view.entered, view.hidden = (), tuple(tab.popups)
            view.zoomed &= view.focused is pane
            view.focused = tab.focused = pane
        self._focused_id, self.focus_moves = pane.id, self.focus_moves + 1
        if tab is not self._active:
            self._previous, self._active = self._active, tab
        self.workspace.rearrange()
        self.show_panes()

    def go_to_tab(self, tab: Tab) -> None:
        self.go_to(self.popup_of(tab) or self.view_of(tab).focused)

    def zoom(self, pane: Pane, zoomed: bool) -> None:
        tab = self.workspace.tab_of(pane)
        if pane in tab.popups:
            raise CommandError("A pop-up cannot be zoomed. Move Pane to Tab gives it a whole tab.")
        view = self.view_of(tab)
        view.focused, view.zoomed = pane, zoomed and len(tab.panes) > 1

    def open_tab(
        self,
        host: Host | None,
        start: PaneStart | None = None,
        *,
        after: Tab | None = None,
        show: bool = True,
    ) -> Tab:
        tab = self.workspace.create_tab(self.create_pane(host, start or PaneStart()))
        tab.island = after.island if after else None
        self.add_tab(tab, after=after, show=show)
        return tab

    def require_can_open(self, host: Host | None) -> None:
        """Raise if there is no room for a pane, or if its host was edited while connected."""
        self.workspace.require_room(1)
        server = host and (host.via or host)
        if server and (route := self.workspace.links.outdated_route(server)):
            raise CommandError(
                f"{clean(server.label)} has been edited, but is still connected to {clean(route)}. "
                "Close its panes and tunnels to log in anew, or split a pane to stay there."
            )

    def create_pane(self, host: Host | None, start: PaneStart, beside: Pane | None = None) -> Pane:
        """Create a pane. A host's panes share one connection, which a split may always join."""
        is_split_on_host = host and beside and beside.host and beside.host.name == host.name
        if not is_split_on_host:
            self.require_can_open(host)
        return self.workspace.create_pane(host, start, terminal_size(self.area))

    def add_tab(self, tab: Tab, *, after: Tab | None = None, show: bool = True) -> None:
        """Add a tab from `create_tab`, size its panes for this window, and start them."""
        for pane, rect in self.place(tab).items():
            pane.resize(*terminal_size(rect), self.cell_pixels)
        self.workspace.tabs.add(tab, after)
        if show:
            self.go_to(tab.focused)
        else:
            self.workspace.rearrange()
        for pane in tab:
            self.workspace.launch(pane)

    def split(self, beside: Pane, axis: Axis, host: Host | None, start: PaneStart) -> Pane:
        tab = self.workspace.tab_of(beside)
        beside = self.view_of(tab).focused if beside in tab.popups else beside
        self._require_room(tab, beside, axis)
        pane = self.create_pane(host, start, beside)
        tab.add(pane, beside, axis)
        self.go_to(pane)
        self.workspace.launch(pane)
        return pane

    def open_popup(self, over: Pane, host: Host | None, start: PaneStart) -> Pane:
        """Open a pane that floats over the tab of `over`, and closes if its program succeeds."""
        tab = self.workspace.tab_of(over)
        size = terminal_size(splits.popup_place(self.area))
        pane = self.workspace.create_pane(host, replace(start, transient=True), size)
        tab.popups.append(pane)
        self.go_to(pane)
        self.workspace.launch(pane)
        return pane

    def move_pane(self, pane: Pane, target: Tab | None) -> None:
        """Move the pane beside a tab's focused pane, or with None to a tab of its own."""
        workspace = self.workspace
        source = workspace.tab_of(pane)
        if pane not in source.popups and (
            target is source or (target is None and list(source) == [pane])
        ):
            raise CommandError("The pane is there already.")
        if target:
            beside = self.view_of(target).focused
            self._require_room(target, beside, "right")
            workspace.remove_from_tab(pane)
            target.add(pane, beside, "right")
        else:
            workspace.remove_from_tab(pane)
            workspace.tabs.add(workspace.create_tab(pane), source)
        self.go_to(pane)

    def resize(self, area: Rect) -> None:
        """Resize the active tab. Hidden ones follow when shown, which keeps dragging smooth."""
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
        """Where the tab's panes go. In a window too small for all, the focused one fills it."""
        view = self.view_of(tab)
        fills_window = view.zoomed or not splits.fits(tab.root, self.area)
        view.arrangement = splits.arrange(view.focused.id if fills_window else tab.root, self.area)
        placed = {tab.panes[leaf]: rect for leaf, rect in view.arrangement.panes.items()}
        if popup := self.popup_of(tab):
            placed[popup] = splits.popup_place(self.area)
        return placed

    def arrange(self) -> dict[Pane, Rect]:
        """Update the views after any change to the tabs, and place the active tab's panes."""
        tabs = self.workspace.tabs
        self._views = {tab: self.view_of(tab) for tab in tabs}
        focused_tab = next((tab for tab in tabs if self._focused_id in tab.panes), None)
        if focused_tab and self._focused_id and focused_tab is not self._active:
            self._active, self._views[focused_tab].zoomed = focused_tab, False
            self._views[focused_tab].focused = focused_tab.panes[self._focused_id]
        self._focused_id = self.focused.id if self.focused else None
        self._previous = self.previous
        if (active := self.active) is None:
            return {}
        self._active_index = tabs.index(active)
        return self.place(active)

    def take_view_from(self, other: "Window") -> None:
        self._active, self._previous, self._focused_id = other.active, other.previous, None
        self._previous_pane = other._previous_pane
        self._views = {tab: replace(view) for tab, view in other._views.items()}

    def tell(self, text: str) -> None:
        self.announce(Notice(text))

    def report(self, error: Exception) -> None:
        self.announce(Notice(explain_error(error), "error"))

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

    def copy(self, text: str, done: str = "", *, primary: bool = False) -> None:
        """Put text on the clipboard or in the primary selection. Show `done` on success."""
        self.workspace.background.start(clipboard.copy_to_clipboard(text, primary=primary))

    def view_file(self, pane: Pane, path: str, line: int = 0) -> None:
        """Show a picture or a Markdown file, given its full path on the pane's machine."""
        raise CommandError(NO_WINDOW)

    async def decide(
        self, title: str, text: str, answers: Mapping[str, str], *, unprompted: bool = False
    ) -> str | None:
        """Ask the user to pick from `answers` (key to label). Returns the key, or None.

        `unprompted` waits for a pause in typing, so that a stray key cannot answer.
        """
        raise CommandError(NO_WINDOW)

    async def ask_text(
        self, title: str, label: str, initial: str = "", complete: CompleteText | None = None
    ) -> str | None:
        raise CommandError(NO_WINDOW)

    async def choose(self, title: str, options: Sequence[str]) -> str | None:
        raise CommandError(NO_WINDOW)

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        raise CommandError(NO_WINDOW)

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        raise CommandError(NO_WINDOW)

    def announce(self, notice: Notice) -> None:
        """Show the notice, or update or end it."""

    def write(self, data: bytes) -> None:
        """Send the bell, or a notification's escape sequence, to the window's terminal."""

    def show_panes(self) -> None:
        """Close any page that covers the panes."""

    def _require_room(self, tab: Tab, beside: Pane, axis: Axis) -> None:
        if not splits.fits(splits.insert(deepcopy(tab.root), beside.id, "new", axis), self.area):
            raise CommandError("There is no room for another pane here. Enlarge the window.")
