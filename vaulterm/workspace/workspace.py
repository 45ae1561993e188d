"""The open tabs and panes, which every window shares."""

import asyncio
import itertools
import secrets
from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from time import monotonic
from typing import Any, Literal, TypeVar, cast

from msgspec import Struct

from vaulterm.base.signals import Signal
from vaulterm.base.tasks import TaskOwner
from vaulterm.config.models import Host
from vaulterm.config.settings import Settings
from vaulterm.terminal.engines.loading import EngineUnavailable, create_emulator
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.session import SessionRequest
from vaulterm.transport.shells.factory import SessionFactory
from vaulterm.transport.ssh.link import LinkPool
from vaulterm.workspace.errors import CommandError, NotFound, explain_error, no_such_pane
from vaulterm.workspace.layout.splits import SplitNode
from vaulterm.workspace.layout.tabs import Tab, TabRow
from vaulterm.workspace.pane.pane import Pane, PaneEvents, PaneStart
from vaulterm.workspace.stores import Stores

T = TypeVar("T")
MAX_PANES = 500
TYPING_SECONDS = 1.0
CLOSING_SECONDS = 3.0


class Notice(Struct, eq=False):
    """A short message that takes no keys. Announce it again to update it."""

    text: str
    tone: Literal["info", "error", "attention"] = "info"
    button: str | None = None
    action: Callable[[], object] | None = None
    progress: float | None = None  # 0 to 1; the notice stays up while this is set
    all_hosts: Callable[[], object] | None = None  # the action of an offer's "All hosts" button
    never: Callable[[], object] | None = None  # the action of `never_button`
    never_button: str = "Never for this host"


class FeatureState:
    """The objects that features share with commands and pages, each found by its type."""

    def __init__(self) -> None:
        self._by_type: dict[type[Any], object] = {}

    def add(self, state: T, kind: type[T] | None = None) -> T:
        self._by_type[kind or type(state)] = state
        return state

    def __getitem__(self, kind: type[T]) -> T:
        return cast(T, self._by_type[kind])


class Workspace:
    """Creates and closes panes, and signals each change. It has no reference to any window."""

    def __init__(self, stores: Stores, links: LinkPool) -> None:
        self.stores = stores
        self.links = links
        links.use_state_store(stores.state)
        self.machines = Machines(links)
        self.instance = secrets.token_hex(4)
        self.tabs = TabRow()
        self.feature_state = FeatureState()
        self.background = TaskOwner(self.report)
        self.typed_at = 0.0

        self.pane_events = PaneEvents()
        self.rearranged: Signal[[]] = Signal()  # tabs, splits, or what a window shows of them
        self.redraw_needed: Signal[[]] = Signal()  # a feature changed something that windows show
        # The host and the question of a login that has no pane, while no window is there to ask.
        self.login_waiting: Signal[[str, str]] = Signal()
        self.notice_announced: Signal[[Notice]] = Signal()
        self.config_changed: Signal[[]] = Signal()  # settings or hosts
        self.scheme_changed: Signal[[]] = Signal()  # a tab got a scheme, or a pane another tab
        self.host_renamed: Signal[[str, str]] = Signal()

        self.sessions = SessionFactory(self.machines, stores.state)
        self._closing = TaskOwner()
        self._pane_numbers = itertools.count(1)
        self._tab_numbers = itertools.count(1)
        self.pane_events.connection_changed.connect(self._close_popup_if_done)

    @property
    def settings(self) -> Settings:
        return self.stores.settings.current

    @property
    def smart(self) -> bool:
        return self.settings.smart_panes.detect

    def is_smart(self, host: Host | None) -> bool:
        return self.smart and (host is None or host.smart_panes)

    def panes(self) -> Iterator[Pane]:
        """Every pane, in tab order."""
        return itertools.chain.from_iterable(self.tabs)

    def connected_panes(self, host_name: str) -> list[Pane]:
        machine = self.machines.find(host_name)
        return [pane for pane in self.panes() if pane.connected and pane.machine is machine]

    def open_hosts(self) -> dict[str, Host]:
        """The hosts that have a pane, by name."""
        return {pane.host.name: pane.host for pane in self.panes() if pane.host}

    def tab_of(self, pane: Pane) -> Tab:
        for tab in self.tabs:
            if pane in tab:
                return tab
        raise NotFound(f"Pane {pane.id} has been closed.")

    def find_pane(self, name: str) -> Pane:
        """Find a pane by its id or its LC_VAULTERM_PANE. A tab's id means its focused pane."""
        for tab in self.tabs:
            if tab.id == name:
                return tab.focused
            for pane in tab:
                if name in (pane.id, pane.marker):
                    return pane
        raise no_such_pane(name)

    def find_kept_pane(self, kept_id: str) -> Pane | None:
        return next((pane for pane in self.panes() if pane.session.kept_id == kept_id), None)

    def report(self, error: Exception) -> None:
        self.notice_announced.emit(Notice(explain_error(error), "error"))

    def tell(self, text: str) -> None:
        """Show the text in the window that started the current task."""
        self.notice_announced.emit(Notice(text))

    def withdraw(self, notice: Notice) -> None:
        """Take the notice out of every window."""
        notice.text = ""
        self.notice_announced.emit(notice)

    def background_callback(
        self, work: Callable[..., Coroutine[Any, Any, object]], *args: object
    ) -> Callable[[], object]:
        """A callback that starts `work(*args)` in the background, for a notice's button."""
        return lambda: self.background.start(work(*args))

    def require_room(self, count: int) -> None:
        """Raise if that many more panes would pass the limit. Call it before making the first."""
        if sum(len(tab.panes) + len(tab.popups) for tab in self.tabs) + count > MAX_PANES:
            raise CommandError(f"That would pass the limit of {MAX_PANES} panes. Close some first.")

    def create_pane(self, host: Host | None, start: PaneStart, size: tuple[int, int]) -> Pane:
        """Create a pane that is in no tab yet. Add it to one, then `launch` it."""
        self.require_room(1)
        pane_id = f"p{next(self._pane_numbers)}"
        columns, rows = size
        try:
            emulator = create_emulator(
                self.settings.engine, columns, rows, self.settings.scrollback
            )
        except EngineUnavailable as error:
            raise CommandError(str(error)) from error
        machine = self.machines.of(host)
        request = SessionRequest(
            marker=f"{self.instance}-{pane_id}",
            columns=columns,
            rows=rows,
            smart=self.is_smart(host),
            is_agent=self.stores.catalog.is_agent,
            term_program=self.settings.term_program or None,
            cwd=machine.start_folder(start.cwd),
            command=start.command,
            kept_id=start.kept_id,
            remote_command=start.remote_command,
            transient=start.transient,
            folder_optional=start.folder_optional,
            scrollback=self.settings.scrollback,
            keep_by_default=lambda: start.unattended or bool(self.settings.keep_session),
        )
        return Pane(
            pane_id,
            request.marker,
            host,
            start,
            emulator,
            partial(self.sessions.create, machine, request),
            self.pane_events,
            self._typing_elsewhere,
        )

    def create_tab(self, *panes: Pane, root: SplitNode | None = None) -> Tab:
        """Create a tab that is not in `tabs` yet. Several panes need a `root` split."""
        by_id = {pane.id: pane for pane in panes}
        return Tab(f"t{next(self._tab_numbers)}", root or panes[0].id, by_id, panes[0])

    def launch(self, pane: Pane) -> None:
        self._configure(pane)
        self.pane_events.opened.emit(pane)
        pane.session.start()

    def remove_from_tab(self, pane: Pane) -> None:
        """Take the pane out of its tab, and remove the tab if that was its last pane."""
        tab = self.tab_of(pane)
        if list(tab) == [pane]:
            self.tabs.remove(tab)
        else:
            tab.remove(pane)

    def close_pane(self, pane: Pane, *, keep: bool = False) -> None:
        if pane.closed:
            return
        self.remove_from_tab(pane)
        self.pane_events.closed.emit(pane)
        pane.release()
        self._closing.start(pane.session.close(keep=keep))
        self.rearrange()

    def rearrange(self) -> None:
        """Announce a change to the tabs, their splits, or a window's view of them."""
        self.rearranged.emit()

    def apply_configuration(self) -> None:
        for pane in list(self.panes()):
            self._configure(pane)
        self.config_changed.emit()

    def _configure(self, pane: Pane) -> None:
        pane.set_smart(self.stores.catalog if self.is_smart(pane.host) else None)
        pane.echo.mode = self.settings.predict_echo

    async def close(self) -> None:
        """End every shell but the kept ones."""
        await self.background.close()
        for pane in list(self.panes()):
            self.close_pane(pane, keep=True)
        await self._closing.wait(CLOSING_SECONDS)
        await self.sessions.close()

    def is_popup(self, pane: Pane) -> bool:
        return any(pane in tab.popups for tab in self.tabs)

    def _close_popup_if_done(self, pane: Pane) -> None:
        if pane.state.exit_code == 0 and self.is_popup(pane):
            asyncio.get_running_loop().call_soon(self.close_pane, pane)  # after other listeners

    def _typing_elsewhere(self, pane: Pane) -> bool:
        return monotonic() - self.typed_at < TYPING_SECONDS and not pane.display.visible
