"""The Kept Sessions page: what runs on each host, whichever computer started it."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from prompt_toolkit.layout import HSplit

from vaulterm.base.text import clean
from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.session import SessionError
from vaulterm.transport.shells.kept.listing import KeptSession, list_sessions
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Line, Span, button, column, elide, plural, spread, width_of, wrap
from vaulterm.ui.pages.page import Page
from vaulterm.ui.widgets.lists import ListView
from vaulterm.ui.widgets.text import Text
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import CommandError

ASK_AGAIN_SECONDS = 3.0
NO_HOST = "No host is connected. Press h to pick one."
HOW_TO_KEEP = "With “Keep session” on, a host's shells keep running when the connection drops."
MOST_NAMED = 3


class _Entry(NamedTuple):
    host: str
    session: KeptSession


class _Heading(NamedTuple):
    host: str  # empty for a remark on several
    remark: Span | None


Row: TypeAlias = _Entry | _Heading


class SessionsPage(Page):
    """Asks the connected hosts, and any other that the user picks, for as long as it is open."""

    title = "Kept Sessions"

    def __init__(self, window: TerminalWindow, host: Host | None = None) -> None:
        super().__init__(window)
        panes = (pane for pane in window.workspace.panes() if pane.connected)
        self._first = [*filter(None, [host, *(pane.host for pane in panes)])]
        self._answers: dict[str, Sequence[KeptSession] | Span] = {}
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()
        self._list: ListView[Row] = ListView(
            self._draw,
            identity=lambda row: (row.host, isinstance(row, _Entry) and row.session.id),
            selectable=lambda row: isinstance(row, _Entry),
            on_click=self._attach,
        )
        self.scroller = self._list
        another = button("Another host", lambda: window.start(self._pick_host()))
        self.body = HSplit(
            [self.heading(self._summary, lambda: [another]), Text(self._titles), self._list]
        )

    def on_open(self) -> None:
        for host in self._first:
            self._look_on(host)

    def on_close(self) -> None:
        for asking in self._asking.values():
            asking.cancel()

    def refresh(self) -> None:
        rows: list[Row] = []
        for host, answer in self._answers.items():
            if answer and not isinstance(answer, Span):
                rows += (_Heading(host, None), *(_Entry(host, session) for session in answer))
        advice = "" if rows else f" {HOW_TO_KEEP}"
        rows += (_Heading(at, said) for at, said in self._answers.items() if isinstance(said, Span))
        if bare := [clean(host) for host, answer in self._answers.items() if not answer]:
            more = f" and {len(bare) - MOST_NAMED} more" if bare[MOST_NAMED:] else ""
            none = f"None on {', '.join(bare[:MOST_NAMED])}{more}."
            rows.append(_Heading("", Span(none + advice, "dim")))
        self._list.fill(rows)

    def actions(self) -> Sequence[Action]:
        window, row = self.window, self._list.selected
        another = Action("h", "Another host", lambda: window.start(self._pick_host()))
        if not isinstance(row, _Entry):
            return [another]
        verb = "Go to it" if self._is_here(row.session) else "Attach"
        return [
            Action("enter", verb, partial(self._attach, row)),
            *(
                Action(key, label, lambda: window.start(self._end(row)))
                for key, label in (("x", "End"), ("d", ""), ("delete", ""))
            ),
            another,
        ]

    def _look_on(self, host: Host) -> None:
        if host.name not in self._asking or self._asking[host.name].done():
            self._answers[host.name] = Span("Asking…", "dim")
            self._asking[host.name] = self.window.start(self._keep_asking(host))
            self.redraw()

    async def _keep_asking(self, host: Host) -> None:
        workspace = self.window.workspace
        link = workspace.links.link(host)
        release = link.hold()
        try:
            while True:
                self._answers[host.name] = await list_sessions(link, workspace.stores.catalog.namer)
                self.redraw()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(ASK_AGAIN_SECONDS):
                        await self._changed.wait()
                self._changed.clear()
        except (ConnectError, SessionError) as error:
            self._answers[host.name] = Span(str(error), "red")
            self.redraw()
        finally:
            release()

    async def _pick_host(self) -> None:
        hosts = self.window.workspace.stores.hosts
        if not (names := [summary.name for summary in hosts.summaries()]):
            raise CommandError("There are no saved hosts. Add one on the Hosts page.")
        if name := await self.window.choose("Show a Host's Kept Sessions", names):
            self._look_on(await hosts.resolve(name))

    def _attach(self, row: Row) -> None:
        if isinstance(row, _Entry):
            self.window.does("session.attach", row.host, row.session.id)()

    async def _end(self, row: _Entry) -> None:
        await self.window.registry.run("session.end", (row.host, row.session.id), self.window)
        self._changed.set()

    def _is_here(self, session: KeptSession) -> bool:
        pane = self.window.workspace.pane_keeping(session.id)
        return bool(pane and not pane.ended)

    def _summary(self) -> str:
        count = sum(isinstance(row, _Entry) for row in self._list.items)
        return plural(count, "session") if count else ""

    def _titles(self, width: int) -> list[Line]:
        if not self._answers:
            return wrap(NO_HOST, width, "dim")
        titles = [Span(each, "dim") for each in ("Program", "Folder", "Age", "State")]
        return [_table_row(titles, width - 1)] if self._summary() else []

    def _draw(self, row: Row, selected: bool, width: int) -> list[Line]:
        if isinstance(row, _Heading):
            remark = wrap(row.remark.text, width - 2, row.remark.style) if row.remark else []
            gap: list[Line] = [] if row is self._list.items[0] else [[]]
            name = [[Span(clean(row.host), "key")]] if row.host else []
            return [*gap, *name, *([Span(" "), *line] for line in remark)]
        session = row.session
        if self._is_here(session):
            place = Span("● here", "green")
        else:
            place = (
                Span("● elsewhere", "blue") if session.attached else Span("○ detached", "yellow")
            )
        program = Span(session.program, "strong") if session.program else Span("ended", "dim")
        age = Span(session.age(time.time()), "dim")
        line = _table_row([program, Span(session.cwd or ""), age, place], width)
        return [[Span("▌" if selected else " ", "blue"), *line[1:]]]


def _table_row(cells: list[Span], width: int) -> Line:
    """In a narrow window the folder goes, and then the age."""
    program, folder, age, place = cells
    right = [age._replace(text=f" {age.text:>8}  ")] if width >= 40 else []
    right.append(place._replace(text=column(place.text, 13)))
    names = min(28, max(width // 4, 14))
    room = width - 2 - names - width_of(right)
    left = [
        Span(" "),
        program._replace(text=column(program.text, names)),
        folder._replace(text=elide(folder.text, room) if room >= 8 else ""),
    ]
    return spread(left, right, width)
