"""The open tabs and panes, which every window shares."""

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
from vaulterm.system import environment
from vaulterm.terminal.emulator import Feedback
from vaulterm.terminal.engines.loading import EngineUnavailable, create_emulator
from vaulterm.transport.session import SessionRequest
from vaulterm.transport.shells.factory import SessionFactory
from vaulterm.transport.ssh.pool import LinkPool
from vaulterm.workspace.errors import CommandError, NotFound, explain
from vaulterm.workspace.layout.tabs import Tab, TabRow
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.pane.pane import Pane, Start
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.under_way import Transfers

MAX_PANES = 500
TYPING_SECONDS = 1.0
CLOSING_SECONDS = 3.0


class Workspace:
    """Makes and closes panes, and says what changed. It knows nothing of windows."""

    def __init__(self, stores: Stores, links: LinkPool) -> None:
        self.stores = stores
        self.links = links
        self.instance = secrets.token_hex(4)
        self.tabs = TabRow()
        self.transfers = Transfers()
        self.background = Background(self.report)
        self.typed_at = 0.0

        self.rearranged: Signal[[]] = Signal()  # tabs, splits, or what a window shows of them
        self.drew: Signal[[Pane]] = Signal()  # a visible pane's screen
        self.tunnels_changed: Signal[[]] = Signal()
        self.details_read: Signal[[]] = Signal()  # a checkout or a Claude session
        self.announced: Signal[[Notice]] = Signal()
        self.configured: Signal[[]] = Signal()  # settings or hosts
        self.pane_updated: Signal[[Pane]] = Signal()  # also when it opens
        self.host_renamed: Signal[[str, str]] = Signal()
        self.pane_closed: Signal[[Pane]] = Signal()
        self.raised: Signal[[Pane, Notify | Suggest | Feedback | str]] = Signal()

        self._sessions = SessionFactory(links)
        self._closing: set[asyncio.Task[None]] = set()
        self._pane_numbers, self._tab_numbers = itertools.count(1), itertools.count(1)

    @property
    def settings(self) -> Settings:
        return self.stores.settings.current

    @property
    def smart(self) -> bool:
        return self.settings.smart_panes.detect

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

    def pane_keeping(self, kept_id: str) -> Pane | None:
        return next((pane for pane in self.panes() if pane.session.kept_id == kept_id), None)

    def report(self, error: Exception) -> None:
        self.announced.emit(Notice(explain(error), "error"))

    def tell(self, text: str) -> None:
        """Show it in the window that caused the work in hand."""
        self.announced.emit(Notice(text))

    def create_pane(self, host: Host | None, start: Start, size: tuple[int, int]) -> Pane:
        """A pane that is in no tab yet. Place it, then `launch` it."""
        if sum(len(tab.panes) for tab in self.tabs) >= MAX_PANES:
            raise CommandError(f"{MAX_PANES} panes are open, which is the limit. Close one first.")
        pane_id = f"p{next(self._pane_numbers)}"
        columns, rows = size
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
            cwd=start.cwd if host else str(environment.local_path(start.cwd or ".")),
            command=start.command,
            kept_id=start.kept_id,
            remote_command=start.remote_command,
            scrollback=self.settings.scrollback,
        )
        opener = partial(self._sessions.remote, host) if host else self._sessions.local
        return Pane(pane_id, request.marker, host, start, emulator, partial(opener, request), self)

    def create_tab(self, pane: Pane) -> Tab:
        return Tab(f"t{next(self._tab_numbers)}", pane.id, {pane.id: pane}, pane)

    def launch(self, pane: Pane) -> None:
        self._configure(pane)
        self.pane_changed(pane)
        pane.session.start()

    def unplace(self, pane: Pane) -> None:
        """Take it out of its tab, which goes too if it was the last."""
        tab = self.tab_of(pane)
        if len(tab.panes) == 1:
            self.tabs.remove(tab)
        else:
            tab.remove(pane)

    def close_pane(self, pane: Pane, *, keep: bool = False) -> None:
        if pane.closed:
            return
        self.unplace(pane)
        self.transfers.cancel(pane)
        self.pane_closed.emit(pane)
        pane.release()
        closing = asyncio.create_task(pane.session.close(keep=keep))
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
        self.rearrange()

    def rearrange(self) -> None:
        """Call it after any change to the tabs, their splits, or a window's view of them."""
        self.rearranged.emit()

    def apply_configuration(self) -> None:
        for pane in list(self.panes()):
            self._configure(pane)
        self.configured.emit()

    def _configure(self, pane: Pane) -> None:
        pane.set_smart(self.stores.catalog if self.smart else None)
        pane.echo.mode = self.settings.predict_echo

    async def close(self) -> None:
        """End every shell but the kept ones."""
        await self.background.cancel()
        for pane in list(self.panes()):
            self.close_pane(pane, keep=True)
        if self._closing:
            await asyncio.wait(self._closing, timeout=CLOSING_SECONDS)
        await self._sessions.close()

    def pane_changed(self, pane: Pane) -> None:
        self.pane_updated.emit(pane)

    def pane_drew(self, pane: Pane) -> None:
        self.drew.emit(pane)

    def pane_raised(self, pane: Pane, effect: Notify | Suggest | Feedback | str) -> None:
        self.raised.emit(pane, effect)

    def typing_elsewhere(self, pane: Pane) -> bool:
        return monotonic() - self.typed_at < TYPING_SECONDS and not pane.display.visible
