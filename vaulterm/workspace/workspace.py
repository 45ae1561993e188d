"""The open tabs and panes, and which of them the user is looking at."""

import asyncio
import itertools
import secrets
from collections.abc import Iterator
from functools import partial
from time import monotonic

from vaulterm.base.background import Background
from vaulterm.base.signals import Signal
from vaulterm.config.models import Host
from vaulterm.config.settings import Settings
from vaulterm.smart.status import Notify, Suggest
from vaulterm.terminal.emulator import Feedback
from vaulterm.terminal.engines.loading import EngineUnavailable, create_emulator
from vaulterm.transport.session import SessionRequest
from vaulterm.transport.shells.factory import SessionFactory
from vaulterm.transport.ssh.pool import LinkPool
from vaulterm.workspace.errors import CommandError, NotFound, explain
from vaulterm.workspace.frontend import Frontend, Notice
from vaulterm.workspace.layout import splits
from vaulterm.workspace.layout.splits import Axis, Rect
from vaulterm.workspace.layout.tabs import Tab, TabRow, terminal_size
from vaulterm.workspace.pane.pane import Pane, Start
from vaulterm.workspace.stores import Stores

MAX_PANES = 500
TYPING_SECONDS = 1.0
CLOSING_SECONDS = 3.0


class Workspace:
    def __init__(self, stores: Stores, links: LinkPool, frontend: Frontend) -> None:
        self.stores = stores
        self.links = links
        self.frontend = frontend
        self.instance = secrets.token_hex(4)
        self.tabs = TabRow()
        self.area = Rect(0, 0, 80, 22)
        self.background = Background(self.report)
        self.typed_at = 0.0

        self.changed: Signal[[]] = Signal()  # anything but a pane's screen
        self.drew: Signal[[]] = Signal()  # a visible pane's screen
        self.configured: Signal[[]] = Signal()  # settings or hosts
        self.pane_updated: Signal[[Pane]] = Signal()  # also when it opens
        self.host_renamed: Signal[[str, str]] = Signal()
        self.pane_closed: Signal[[Pane]] = Signal()
        self.raised: Signal[[Pane, Notify | Suggest | Feedback | str]] = Signal()

        self._sessions = SessionFactory(links)
        self._closing: set[asyncio.Task[None]] = set()
        self._pane_numbers, self._tab_numbers = itertools.count(1), itertools.count(1)
        self._covered = False
        self._window_focused = True

    @property
    def settings(self) -> Settings:
        return self.stores.settings.current

    @property
    def smart(self) -> bool:
        return self.settings.smart_panes.detect

    @property
    def focused(self) -> Pane | None:
        return self.tabs.active.focused if self.tabs.active else None

    def panes(self) -> Iterator[Pane]:
        """Every pane, in tab order."""
        return itertools.chain.from_iterable(self.tabs)

    def tab_of(self, pane: Pane) -> Tab:
        for tab in self.tabs:
            if pane.id in tab.panes:
                return tab
        raise NotFound(f"Pane {pane.id} has been closed.")

    def find_pane(self, name: str) -> Pane:
        """By its id or its LC_VAULTERM_PANE. A tab's id means its focused pane."""
        for tab in self.tabs:
            if tab.id == name:
                return tab.focused
            for pane in tab.panes.values():
                if name in (pane.id, pane.marker):
                    return pane
        raise NotFound(f"There is no pane or tab {name!r}. `vaulterm panes` lists them.")

    def report(self, error: Exception) -> None:
        self.frontend.announce(Notice(explain(error), "error"))

    def tell(self, text: str) -> None:
        self.frontend.announce(Notice(text))

    def create_pane(self, host: Host | None, start: Start) -> Pane:
        """A pane that is in no tab yet. It starts once it is placed."""
        if sum(len(tab.panes) for tab in self.tabs) >= MAX_PANES:
            raise CommandError(f"{MAX_PANES} panes are open, which is the limit. Close one first.")
        pane_id = f"p{next(self._pane_numbers)}"
        columns, rows = terminal_size(self.area)
        try:
            emulator = create_emulator(
                self.settings.engine, columns, rows, self.settings.scrollback
            )
        except EngineUnavailable as error:
            raise CommandError(str(error)) from error
        request = SessionRequest(
            marker=f"{self.instance}-{pane_id}",
            columns=columns,
            rows=rows,
            smart=self.smart,
            is_agent=self.stores.catalog.is_agent,
            term_program=self.settings.term_program or None,
            cwd=start.cwd,
            command=start.command,
            kept_id=start.kept_id,
        )
        opener = partial(self._sessions.remote, host) if host else self._sessions.local
        return Pane(pane_id, request.marker, host, start, emulator, partial(opener, request), self)

    def create_tab(self, pane: Pane) -> Tab:
        return Tab(f"t{next(self._tab_numbers)}", pane.id, {pane.id: pane}, pane)

    def add_tab(self, tab: Tab, *, after: Tab | None = None, show: bool = True) -> None:
        self.tabs.add(tab, after)
        tab.arrange(self.area)
        if show or self.tabs.active is None:
            self.go_to(tab.focused)
        for pane in tab:
            self._launch(pane)

    def open_tab(
        self,
        host: Host | None,
        start: Start | None = None,
        *,
        after: Tab | None = None,
        show: bool = True,
    ) -> Tab:
        tab = self.create_tab(self.create_pane(host, start or Start()))
        tab.island = after.island if after else None
        self.add_tab(tab, after=after, show=show)
        return tab

    def split(self, beside: Pane, axis: Axis, host: Host | None, start: Start) -> Pane:
        tab = self.tab_of(beside)
        self._require_room(tab, beside, axis)
        pane = self.create_pane(host, start)
        tab.add(pane, beside, axis)
        self.go_to(pane)
        self._launch(pane)
        return pane

    def move_pane(self, pane: Pane, target: Tab | None) -> None:
        """Move it beside a tab's focused pane, or with None to a tab of its own."""
        source = self.tab_of(pane)
        if target is source or (target is None and len(source.panes) == 1):
            raise CommandError("The pane is there already.")
        if target:
            self._require_room(target, target.focused, "right")
        self._unplace(pane)
        if target:
            target.add(pane, target.focused, "right")
        else:
            self.tabs.add(self.create_tab(pane), source)
        self.go_to(pane)

    def close_pane(self, pane: Pane, *, keep: bool = False) -> None:
        if pane.closed:
            return
        self._unplace(pane)
        self.pane_closed.emit(pane)
        pane.release()
        closing = asyncio.create_task(pane.session.close(keep=keep))
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
        self.rearrange()

    def go_to(self, pane: Pane) -> None:
        tab = self.tab_of(pane)
        tab.zoomed &= tab.focused is pane
        tab.focused = pane
        self.tabs.active = tab
        self.rearrange()
        self.frontend.show_panes()

    def resize(self, area: Rect) -> None:
        """Hidden tabs follow when they are next shown, which keeps dragging the window smooth."""
        self.area = area
        self.rearrange()

    def set_covered(self, covered: bool) -> None:
        if covered != self._covered:
            self._covered = covered
            self.rearrange()

    def set_window_focused(self, focused: bool) -> None:
        if focused != self._window_focused:
            self._window_focused = focused
            self.rearrange()

    def rearrange(self) -> None:
        active = self.tabs.active
        if active:
            active.arrange(self.area)
        shown = active.arrangement.panes if active and not self._covered else {}
        for pane in list(self.panes()):
            looking = pane.id in shown and self._window_focused
            focused = looking and pane is self.focused
            pane.set_view(visible=pane.id in shown, looking=looking, focused=focused)
        self.changed.emit()

    def apply_configuration(self) -> None:
        for pane in list(self.panes()):
            pane.set_smart(self.stores.catalog if self.smart else None)
        self.configured.emit()
        self.changed.emit()

    async def close(self) -> None:
        """End every shell but the kept ones."""
        await self.background.cancel()
        self.tabs.active = None
        for pane in list(self.panes()):
            self.close_pane(pane, keep=True)
        if self._closing:
            await asyncio.wait(self._closing, timeout=CLOSING_SECONDS)
        await self._sessions.close()

    def pane_changed(self, pane: Pane) -> None:
        self.pane_updated.emit(pane)
        self.changed.emit()

    def pane_drew(self) -> None:
        self.drew.emit()

    def pane_raised(self, pane: Pane, effect: Notify | Suggest | Feedback | str) -> None:
        self.raised.emit(pane, effect)

    def typing_elsewhere(self, pane: Pane) -> bool:
        return monotonic() - self.typed_at < TYPING_SECONDS and not pane.display.visible

    def _launch(self, pane: Pane) -> None:
        pane.set_smart(self.stores.catalog if self.smart else None)
        self.pane_changed(pane)
        pane.session.start()

    def _unplace(self, pane: Pane) -> None:
        tab = self.tab_of(pane)
        if len(tab.panes) == 1:
            self.tabs.remove(tab)
        else:
            tab.remove(pane)

    def _require_room(self, tab: Tab, beside: Pane, axis: Axis) -> None:
        tab.root = splits.insert(tab.root, beside.id, "?", axis)
        fits = splits.fits(tab.root, self.area)
        tab.root = splits.remove(tab.root, "?") or tab.root
        if not fits:
            raise CommandError("There is no room for another pane here. Enlarge the window.")
