"""One pane: a session, the terminal that it draws on, and what it is doing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic
from typing import Any, Literal, Protocol, TypeAlias

from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.config.models import Host
from vaulterm.smart import wording
from vaulterm.smart.events import (
    Event,
    LinkLost,
    Looking,
    ProcessesUnknown,
    ProcessReport,
    Resized,
    SessionEnded,
    SessionStarted,
    Typed,
)
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.status import Effect, Notify, Reply, Status, Suggest
from vaulterm.terminal.emulator import Colours, Emulator, Feedback
from vaulterm.terminal.engines.base import fit_size
from vaulterm.terminal.input.encode import encode_focus
from vaulterm.terminal.schemes.catalog import Scheme
from vaulterm.transport.session import Redraw, Session, SessionListener, SessionState
from vaulterm.workspace.errors import explain
from vaulterm.workspace.pane.display import Display
from vaulterm.workspace.pane.intake import Intake
from vaulterm.workspace.pane.local_echo import LocalEcho
from vaulterm.workspace.pane.redraws import Redraws
from vaulterm.workspace.pane.responsiveness import Responsiveness
from vaulterm.workspace.pane.sensor import Sensor
from vaulterm.workspace.pane.waiting_keys import WaitingKeys

Writer: TypeAlias = Literal["user", "client"]
NO_STATUS = Status(settled=True)
DRIVER_SECONDS = 5.0


@dataclass(frozen=True)
class Start:
    """How a pane's first shell begins."""

    cwd: str | None = None
    command: tuple[str, ...] = ()
    kept_id: str | None = None
    memory: dict[str, Any] = field(default_factory=dict)  # its status when it was last seen
    remote_command: str | None = None  # in place of a shell, as in `ssh HOST COMMAND`
    conversation: dict[str, str] | None = None  # an agent's, which could be resumed


class PaneOwner(Protocol):
    """Whom a pane tells of its changes."""

    def pane_changed(self, pane: "Pane") -> None: ...

    def pane_drew(self, pane: "Pane") -> None: ...

    def pane_raised(self, pane: "Pane", effect: Notify | Suggest | Feedback | str) -> None: ...

    def typing_elsewhere(self, pane: "Pane") -> bool: ...


class Pane:
    """Joins a session to an engine and a sensor. Only its own methods change it."""

    def __init__(
        self,
        pane_id: str,
        marker: str,
        host: Host | None,
        start: Start,
        emulator: Emulator,
        open_session: Callable[[SessionListener], Session],
        owner: PaneOwner,
    ) -> None:
        self.id = pane_id
        self.marker = marker
        self.host = host
        self.start = start
        self.emulator = emulator
        self.display = Display(emulator, self._fed_back, partial(owner.pane_drew, self))
        self.echo = LocalEcho(self.display, self, partial(owner.pane_changed, self))
        self.state = SessionState("connecting")
        self.conversation = start.conversation
        self.sensor: Sensor | None = None
        self.report: ProcessReport | None = None
        self.scheme: Scheme | None = None
        self.last_writer: Writer = "user"
        self.driver: str | None = None  # the client that wrote to it a moment ago
        self.responsiveness = Responsiveness(partial(owner.pane_changed, self))
        self.looking = False
        self.closed = False
        self._owner = owner
        self._colours: Colours | None = None
        self._driver_leaves = Timer(partial(self.driven_by, None))
        self._login_wait: Status | None = None
        self._focused = False
        self._told_unfocused = False
        self._last_cwd = start.cwd
        self._had_shell = False
        self._typed_ahead = WaitingKeys("the shell has not started yet", self.noted)
        self._held_keys: WaitingKeys | None = None
        self._redraws = Redraws(emulator, self._redrawn)
        self._room = emulator.size
        self._least_rows = 0
        self.session = open_session(self)
        self._intake = Intake(self.session, self._parse, partial(owner.typing_elsewhere, self))

    @property
    def status(self) -> Status:
        return (self._login_wait or self.sensor.status) if self.sensor else NO_STATUS

    @property
    def host_label(self) -> str:
        return clean(self.host.label) if self.host else "local"

    @property
    def headline(self) -> str:
        """Of the news that raised its mark: "cargo build failed"."""
        return wording.headline(self.status.news) if self.status.news else ""

    @property
    def cwd(self) -> str | None:
        """The last folder that it was known to be in."""
        shown, exact = self.status.cwd, self.report.cwd if self.report else None
        if shown and exact and exact != shown and clean(exact, len(shown)) == shown:
            return exact  # its name holds characters that are unsafe to show
        return shown or self._last_cwd

    @property
    def connected(self) -> bool:
        return self.state.connection == "connected"

    @property
    def ended(self) -> bool:
        return self.state.connection == "closed"

    @property
    def busy(self) -> bool:
        """Whether a program other than the shell is known to be there."""
        return self.connected and self.status.program is not None and self.status.kind != "shell"

    @property
    def pids(self) -> list[int]:
        if self.report is None:
            return []
        in_tmux = (process for pane in self.report.tmux for process in pane.foreground)
        return [process.pid for process in (self.report.shell, *self.report.foreground, *in_tmux)]

    def write(self, data: bytes, writer: Writer = "user") -> None:
        """Type into it. Keys wait for a shell that is starting, and are dropped while offline."""
        if self.state.question is not None:
            self.session.write(data)
        elif self._held_keys is not None:
            self._held_keys.add(data)
        else:
            self._send(data, writer)

    def hold_keys(self) -> Callable[[bytes], None]:
        """Keep what is typed until the returned function has written its argument before it."""
        held = self._held_keys or WaitingKeys("a paste is still on its way", self.noted)
        self._held_keys = held

        def release(first: bytes) -> None:
            if self._held_keys is held:
                self._held_keys = None
            if not self.closed:
                self._send(first, "user")
                self._send(held.take(), "user")

        return release

    def remember_conversation(self, conversation: dict[str, str] | None) -> None:
        if conversation != self.conversation:
            self.conversation = conversation
            self._owner.pane_changed(self)

    def _send(self, data: bytes, writer: Writer) -> None:
        if self.state.connection == "connecting":
            self._typed_ahead.add(data)
        if not data or not self.connected:
            return
        try:
            self.echo.typed(data, by_user=writer == "user")  # first, since it paints
        finally:
            self.session.write(data)
        writer_before, self.last_writer = self.last_writer, writer
        self.responsiveness.typed(probed=self.report is not None and self.host is not None)
        self.tell(Typed(_count_enters(data)))
        if writer != writer_before:
            self._owner.pane_changed(self)

    def forget_typed_ahead(self) -> None:
        self._typed_ahead.take()

    def driven_by(self, client: str | None) -> None:
        """Show for a moment that a client is typing here."""
        self._driver_leaves.cancel()
        if client:
            self._driver_leaves.within(DRIVER_SECONDS)
        if client != self.driver:
            self.driver = client
            self._owner.pane_changed(self)

    def hand_to(self, host: Host) -> None:
        """Its host was saved, renamed or edited."""
        self.host = host

    def wear(self, scheme: Scheme, colours: Colours) -> None:
        """`colours` are the scheme's, or for Default the terminal's own."""
        self.scheme = scheme
        if colours != self._colours:
            self._colours = colours
            self.emulator.set_colours(colours)

    def await_login(self, question: str | None, *, announce: bool) -> None:
        """Its login asks something that no window is there to show; None when that is over."""
        self._login_wait = None
        if question is not None:
            waiting = replace(self.status, state="needs_you", reason="prompt", note=question)
            news = Notify("waiting", "Login", question)
            self._login_wait = replace(waiting, mark="waiting", marked_at=monotonic(), news=news)
        self._owner.pane_changed(self)
        if question is not None and announce and self.sensor:
            self._carry_out(news)

    def tell(self, event: Event) -> None:
        if self.sensor:
            self.sensor.tell(event)

    def resize(self, columns: int, rows: int) -> None:
        self._room = (columns, rows)
        size = fit_size(columns, max(rows, self._least_rows))
        if size != self.emulator.size:
            self._redraws.before_resize()
            self.display.resize(*size)
            self.session.resize(*size)
            self.tell(Resized(size[0]))

    def stretch(self, rows: int) -> None:
        """Keep it at least this tall, so that its program draws what it would cut. 0 undoes it."""
        self._least_rows = rows
        self.resize(*self._room)

    def set_view(self, *, visible: bool, looking: bool, focused: bool) -> None:
        self.display.visible = visible
        if focused != self._focused:
            self._focused = focused
            self._report_focus()
        if looking != self.looking:
            self.looking = looking
            self.tell(Looking(looking))

    def set_smart(self, catalog: Catalog | None) -> None:
        """Watch it with this catalog, or with None stop watching."""
        if (catalog is None) == (self.sensor is None):
            return
        if self.sensor:
            self.sensor.close()
        self.sensor = self.report = None
        self.responsiveness.stop()
        if catalog:
            self.sensor = Sensor(
                catalog, self.emulator, self._status_changed, self._carry_out, self.session.refresh
            )
            if self.start.memory and not self._had_shell:
                self.sensor.restore(self.start.memory)
            self.tell(Resized(self.emulator.size[0]))
            self.tell(Looking(self.looking))
            self._tell_state()
        self.session.set_smart(catalog is not None)

    def release(self) -> None:
        """Free all but the session, which takes longer to close."""
        self.closed = True
        self._intake.close()
        self._driver_leaves.cancel()
        self.echo.close()
        self.responsiveness.stop()
        if self.sensor:
            self.sensor.close()
            self.sensor = None
        self.display.close()

    def output_received(self, data: bytes) -> None:
        self.responsiveness.heard()
        self._enqueue(data)

    def state_changed(self, state: SessionState) -> None:
        self._enqueue(partial(self._enter, state))

    def screen_replaced(self, redraw: Redraw) -> None:
        self.responsiveness.heard()
        for step in self._redraws.steps(redraw):
            self._enqueue(step)

    def processes_seen(self, report: ProcessReport | ProcessesUnknown) -> None:
        if self.sensor:
            if isinstance(report, ProcessReport):
                self.responsiveness.heard()
                self.echo.processes_seen(report)
            self.report = report if isinstance(report, ProcessReport) else None
            self.sensor.tell(report)

    def noted(self, text: str) -> None:
        self._owner.pane_raised(self, text)

    def _redrawn(self) -> None:
        if self.sensor:
            self.sensor.screen_changed()

    def _enqueue(self, item: bytes | Callable[[], None]) -> None:
        if not self.closed:
            self._intake.add(item)

    def _parse(self, data: bytes) -> None:
        try:
            if self.sensor and not self._redraws.under_way:  # nothing in one is happening now
                self.sensor.feed(data)
            self.display.feed(data)
        except Exception as error:  # It must not take the connection's other panes with it.
            self.noted(explain(error))
        if not self._focused and not self._told_unfocused:
            self._report_focus()

    def _report_focus(self) -> None:
        # A program that turns reports on while hidden assumes that it has focus until told.
        report = encode_focus(self._focused, self.emulator.modes)
        self._told_unfocused = bool(report) and not self._focused
        if report:
            self.session.reply(report)

    def _enter(self, state: SessionState) -> None:
        asked_before, self.state = self.state.question, state
        self.responsiveness.stop()
        self.echo.restart(self.session.round_trip if self.connected else None)
        if state.question != asked_before:
            self.forget_typed_ahead()  # it was no answer to this
            self.await_login(state.question, announce=not self.looking)
        if self.connected:
            if self._had_shell and not state.resumed:
                self.display.start_afresh()
            if not state.resumed:
                self._redraws.shell_began()
            self._had_shell = True
        elif self.ended:
            self.report = None
        self._tell_state()
        if state.connection != "connecting":
            early = self._typed_ahead.take()
            if not state.resumed:  # they were meant for a prompt, not for whatever runs there
                self.write(early)
        self._owner.pane_changed(self)

    def _tell_state(self) -> None:
        state = self.state
        if self.connected:
            self.tell(SessionStarted(state.resumed))
        elif state.problem and state.exit_code is None and self.session.kept_id is None:
            self.tell(LinkLost())
        if self.ended:
            self.tell(SessionEnded(state.exit_code))

    def _status_changed(self) -> None:
        if (folder := self.cwd) and folder != self._last_cwd:
            self._last_cwd = folder
            self.session.remember_folder(folder)
        self._owner.pane_changed(self)

    def _carry_out(self, effect: Effect) -> None:
        if isinstance(effect, Reply):
            self.session.reply(effect.data)
        else:
            self._owner.pane_raised(self, effect)

    def _fed_back(self, feedback: Feedback) -> None:
        if feedback.replies:
            self.session.reply(feedback.replies)
        if feedback.bell or feedback.clipboard is not None:
            self._owner.pane_raised(self, feedback)


def _count_enters(data: bytes) -> int:
    if data.startswith(b"\x1b[200~"):
        return int(data.endswith(b"\r"))
    return data.count(b"\r") + data.count(b"\n") - data.count(b"\r\n") + data.count(b"\x1b[13u")
