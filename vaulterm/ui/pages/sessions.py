"""The Kept Sessions page: what runs on each host, whichever computer started it."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from vaulterm.base.text import clean, counted
from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError, MachineError
from vaulterm.transport.shells.kept.sessions import KeptSession, list_sessions
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.render.spans import Line, Span, justify, selection_bar, width_of, wrap
from vaulterm.ui.render.strings import pad_column, shorten_middle
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.page import Page
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import CommandError

NO_HOST = "No host is connected. Press h to pick one."
HOW_TO_KEEP = "With “Keep session” on, a host's shells keep running when the connection drops."
MAX_NAMED_HOSTS = 3


class _SessionEntry(NamedTuple):
    host: str
    session: KeptSession


class _Heading(NamedTuple):
    host: str  # empty if the remark is about several hosts
    remark: Span


SessionRow: TypeAlias = _SessionEntry | _Heading


class SessionsPage(Page):
    """Lists and polls the sessions of the connected hosts, and of any that the user picks."""

    title = "Kept Sessions"

    def __init__(self, window: TerminalWindow, host: Host | None = None) -> None:
        super().__init__(window)
        panes = (pane for pane in window.workspace.panes() if pane.connected)
        self._initial_hosts = [*filter(None, [host, *(pane.host for pane in panes)])]
        self._listings: dict[str, Sequence[KeptSession] | Span] = {}  # a Span is a remark instead
        self._polls: dict[str, asyncio.Task[None]] = {}
        self._list: ListView[SessionRow] = ListView(
            self._draw,
            identity=lambda row: (row.host, isinstance(row, _SessionEntry) and row.session.id),
            selectable=lambda row: isinstance(row, _SessionEntry),
            on_click=self._attach,
        )
        self.lay_out(
            self._list, advice=lambda: "" if self._listings else NO_HOST, header=self._head
        )

    def on_open(self) -> None:
        for host in self._initial_hosts:
            self._add_host(host)

    def refresh(self) -> None:
        rows: list[SessionRow] = []
        listings = self._listings.items()
        for host, answer in listings:
            if answer and not isinstance(answer, Span):
                rows += [_Heading(host, Span("")), *(_SessionEntry(host, each) for each in answer)]
        advice = "" if rows else f" {HOW_TO_KEEP}"
        rows += (_Heading(host, answer) for host, answer in listings if isinstance(answer, Span))
        if without := [clean(host) for host, answer in listings if not answer]:
            more = (
                f" and {len(without) - MAX_NAMED_HOSTS} more" if without[MAX_NAMED_HOSTS:] else ""
            )
            none = f"None on {', '.join(without[:MAX_NAMED_HOSTS])}{more}."
            rows.append(_Heading("", Span(none + advice, "dim")))
        self._list.fill(rows)

    def actions(self) -> Sequence[Action]:
        window, row = self.window, self._list.selected
        another = Action(
            "h", "Another host", window.background_callback(self._pick_host), button="Another host"
        )
        if not isinstance(row, _SessionEntry):
            return [another]
        verb = "Go to it" if self._is_open_here(row.session) else "Attach"
        end = Action("x", "End", window.background_callback(self._end, row), "d delete")
        return [Action("enter", verb, partial(self._attach, row)), end, another]

    def _add_host(self, host: Host) -> None:
        if host.container:  # a container's shells are kept on the host that runs it
            if host.via:
                self._add_host(host.via)
        elif host.name not in self._polls or self._polls[host.name].done():
            self._listings[host.name] = Span("Asking…", "dim")
            self._polls[host.name] = self.start(self._poll_host(host))
            self.redraw()

    async def _poll_host(self, host: Host) -> None:
        workspace = self.window.workspace
        machine = workspace.machines.remote(host)
        release = machine.hold()
        try:
            while True:
                if machine.link and machine.link.state == "reconnecting":
                    await machine.log_in()  # a command would fail at once
                namer = workspace.stores.catalog.namer
                self._listings[host.name] = await list_sessions(machine, namer)
                await self.next_poll()
        except (ConnectError, MachineError) as error:
            self._listings[host.name] = Span(str(error), "red")
            self.redraw()
        finally:
            release()

    async def _pick_host(self) -> None:
        hosts = self.window.workspace.stores.hosts
        if not (names := [summary.name for summary in hosts.summaries()]):
            raise CommandError("There are no saved hosts. Add one on the Hosts page.")
        if name := await self.window.choose("Show a Host's Kept Sessions", names):
            self._add_host(await hosts.resolve(name))

    def _attach(self, row: SessionRow) -> None:
        if isinstance(row, _SessionEntry):
            self.window.run("session.attach", row.host, row.session.id)

    async def _end(self, row: _SessionEntry) -> None:
        await self.window.registry.run("session.end", (row.host, row.session.id), self.window)
        self.poll_now()

    def _is_open_here(self, session: KeptSession) -> bool:
        pane = self.window.workspace.find_kept_pane(session.id)
        return bool(pane and not pane.ended)

    def summary(self) -> str:
        count = sum(isinstance(row, _SessionEntry) for row in self._list.items)
        return counted(count, "session") if count else ""

    def _head(self, width: int) -> list[Line]:
        titles = [Span(each, "dim") for each in ("Program", "Folder", "Age", "State")]
        return [_table_row(titles, width - 1)] if self.summary() else []

    def _draw(self, row: SessionRow, selected: bool, width: int) -> list[Line]:
        if isinstance(row, _Heading):
            remark = wrap(row.remark.text, width - 2, row.remark.style)
            gap: list[Line] = [] if row is self._list.items[0] else [[]]
            name = [[Span(clean(row.host), "key")]] if row.host else []
            return [*gap, *name, *([Span(" "), *line] for line in remark)]
        session = row.session
        if self._is_open_here(session):
            place = Span("● here", "green")
        elif session.attached:
            place = Span("● elsewhere", "blue")
        else:
            place = Span("○ detached", "yellow")
        program = Span(session.program, "strong") if session.program else Span("ended", "dim")
        age = Span(session.age(time.time()), "dim")
        line = _table_row([program, Span(session.cwd or ""), age, place], width)
        return [[selection_bar(selected), *line[1:]]]


def _table_row(cells: list[Span], width: int) -> Line:
    """Lay out one row. A narrow window leaves out the folder, and then the age."""
    program, folder, age, place = cells
    right = [age._replace(text=f" {age.text:>8}  ")] if width >= 40 else []
    right.append(place._replace(text=pad_column(place.text, 13)))
    names = min(28, max(width // 4, 14))
    room = width - 2 - names - width_of(right)
    left = [
        Span(" "),
        program._replace(text=pad_column(program.text, names)),
        folder._replace(text=shorten_middle(folder.text, room) if room >= 8 else ""),
    ]
    return justify(left, right, width)
