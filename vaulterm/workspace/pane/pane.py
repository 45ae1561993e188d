"""One pane: a session, the terminal that it draws on, and what it is doing."""

import asyncio
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Any, Literal, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from vaulterm.base.signals import Signal, connect_all
from vaulterm.base.text import clean
from vaulterm.base.timer import Timer
from vaulterm.config.models import Host
from vaulterm.smart import wording
from vaulterm.smart.events import (
    KeysTyped,
    LinkLost,
    LookingChanged,
    PaneEvent,
    ProcessesUnknown,
    ProcessReport,
    Resized,
    SessionEnded,
    SessionStarted,
)
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.programs.families import as_client
from vaulterm.smart.status import Effect, News, QueryReply, Status, SuggestIntegration
from vaulterm.terminal.emulator import Colours, Emulator, Feedback
from vaulterm.terminal.engines.shared import fit_size, theme_report
from vaulterm.terminal.images.graphics import PaneGraphics
from vaulterm.terminal.input.encode import encode_focus, encode_paste
from vaulterm.terminal.schemes.catalog import Scheme
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.session import Redraw, Session, SessionListener, SessionState
from vaulterm.workspace.errors import explain_error
from vaulterm.workspace.pane.display import Display, ScreenChange
from vaulterm.workspace.pane.keys import SilenceDetector, WaitingKeys, count_enters
from vaulterm.workspace.pane.local_echo import LocalEcho
from vaulterm.workspace.pane.output_queue import OutputQueue
from vaulterm.workspace.pane.question_log import QuestionLog
from vaulterm.workspace.pane.redraws import ScreenRedrawer
from vaulterm.workspace.pane.sensor import Sensor

InputSource: TypeAlias = Literal["user", "client"]
NO_STATUS = Status(settled=True)
TYPING_CLIENT_SECONDS = 5.0
MAX_PIXEL_SIZE = 0xFFFF  # what a terminal device can hold


class PaneStart(Struct, frozen=True):
    """How a pane's first shell begins."""

    cwd: str | None = None
    command: tuple[str, ...] = ()
    kept_id: str | None = None
    memory: dict[str, Any] = field(default_factory=dict)  # its status when it was last seen
    remote_command: str | None = None  # in place of a shell, as in `ssh HOST COMMAND`
    feature_data: dict[str, Any] = field(default_factory=dict)
    unattended: bool = False  # so it is kept, unless its host says not to
    transient: bool = False  # it is never kept, and ends with its `command`
    folder_optional: bool = False  # without `cwd`, `command` runs in the home folder


class Pane:
    """Joins a session to an emulator and a sensor, and is that session's listener."""

    def __init__(
        self,
        pane_id: str,
        marker: str,
        host: Host | None,
        start: PaneStart,
        emulator: Emulator,
        open_session: Callable[[SessionListener], Session],
        events: "PaneEvents",
        typing_elsewhere: Callable[["Pane"], bool],
    ) -> None:
        self.id = pane_id
        self.marker = marker
        self.host = host
        self.start = start
        self.emulator = emulator
        self.display = Display(
            emulator, self._handle_feedback, partial(events.screen_changed.emit, self)
        )
        self.echo = LocalEcho(self.display, self, partial(events.latency_changed.emit, self))
        self.state = SessionState("connecting")
        self.feature_data = dict(start.feature_data)  # saved and restored with the pane
        self.question_log = QuestionLog()
        self.sensor: Sensor | None = None
        self.report: ProcessReport | None = None
        self.client: str | None = None  # the ssh or container client in its foreground
        self.scheme: Scheme | None = None
        self.branch: str | None = None  # of its folder, while it has an agent or names its tab
        self.last_writer: InputSource = "user"
        self.typing_client: str | None = None  # the client that wrote to it a moment ago
        self.silence = SilenceDetector(partial(events.latency_changed.emit, self))
        self.looking = False
        self.closed = False
        self._events = events
        self._emitted_status = NO_STATUS
        self._colours: Colours | None = None
        self._typing_client_timer = Timer(partial(self.set_typing_client, None))
        self._login_status: Status | None = None
        self._focused = False
        self._reported_unfocused = False
        self._last_cwd = start.cwd
        self._had_shell = False
        self._typed_ahead = WaitingKeys("the shell has not started yet", self.show_notice)
        self._held_keys: WaitingKeys | None = None
        self.graphics = PaneGraphics(
            emulator,
            self._parse,
            lambda answer: self.session.reply(answer),
            self.show_notice,
            lambda: self.output_queue.held(),
            self.display.repaint,
        )
        self.display.find_pictures = self.graphics.placements
        self._redraws = ScreenRedrawer(emulator, self.graphics, self._redrawn)
        self._pixels = (0, 0)  # as the session was last told
        self._allotted_size = emulator.size
        self._min_rows = 0
        self.session: Session = open_session(self)
        self.output_queue: OutputQueue = OutputQueue(
            self.session, self.graphics.feed, partial(typing_elsewhere, self)
        )

    @property
    def status(self) -> Status:
        return (self._login_status or self.sensor.status) if self.sensor else NO_STATUS

    @property
    def machine(self) -> Machine:
        return self.session.machine

    @property
    def host_label(self) -> str:
        return clean(self.host.label) if self.host else "local"

    @property
    def headline(self) -> str:
        """The news that marked the pane, in a few words: "cargo build failed"."""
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
    def is_untouched(self) -> bool:
        """Whether it is known never to have had a key."""
        return self.sensor is not None and self.sensor.typed_at < 0

    @property
    def holds_keys(self) -> bool:
        return self._held_keys is not None

    @property
    def pids(self) -> list[int]:
        if self.report is None:
            return []
        in_tmux = (process for pane in self.report.tmux for process in pane.foreground)
        return [process.pid for process in (self.report.shell, *self.report.foreground, *in_tmux)]

    def write(self, data: bytes, writer: InputSource = "user") -> None:
        """Type into it. Keys wait for a shell that is starting, and are dropped while offline."""
        if self.state.question is not None:
            self.session.write(data)
        elif self._held_keys is not None:
            self._held_keys.add(data)
        else:
            self._send(data, writer)

    async def wait_until(self, condition: Callable[[], object]) -> None:
        """Wait until a condition on its connection or status holds, or the pane is closed."""
        changed, events = asyncio.Event(), self._events
        disconnect = connect_all(
            lambda pane: changed.set() if pane is self else None,
            events.connection_changed,
            events.became_ready,
            events.status_changed,
            events.closed,
        )
        try:
            while not (self.closed or condition()):
                changed.clear()
                await changed.wait()
        finally:
            disconnect()

    def encode_paste(self, text: bytes) -> bytes:
        """The bytes for `write` that paste this text."""
        modes = self.emulator.modes
        if self.session.paste_mode_unknown:
            modes = replace(modes, bracketed_paste=True)
        return encode_paste(text, modes)

    def hold_keys(self) -> Callable[[bytes], None]:
        """Keep what is typed until the returned function has written its argument before it."""
        held = self._held_keys or WaitingKeys("a paste is still on its way", self.show_notice)
        self._held_keys = held

        def release(first: bytes) -> None:
            if self._held_keys is held:
                self._held_keys = None
            if not self.closed:
                self._send(first, "user")
                self._send(held.take(), "user")

        return release

    def set_feature_data(self, key: str, value: object) -> None:
        """Keep a feature's JSON value in the saved layout. None removes it."""
        if value != self.feature_data.get(key):
            data = self.feature_data | {key: value}
            self.feature_data = {k: v for k, v in data.items() if v is not None}
            self._events.feature_data_changed.emit(self)

    def _send(self, data: bytes, writer: InputSource) -> None:
        if self.state.connection == "connecting":
            self._typed_ahead.add(data)
        if not data or not self.connected:
            return
        try:
            self.echo.input_sent(data, by_user=writer == "user")  # first, since it paints
        finally:
            self.session.write(data)
        self.question_log.input_sent(data, self.report, self.status.questions, self.emulator.modes)
        writer_before, self.last_writer = self.last_writer, writer
        self.silence.expect_answer(probed=self.report is not None and self.host is not None)
        self.handle_event(KeysTyped(count_enters(data)))
        if writer != writer_before:
            self._events.writer_changed.emit(self)

    def forget_typed_ahead(self) -> None:
        self._typed_ahead.take()

    def set_typing_client(self, client: str | None) -> None:
        """Show for a moment that a client is typing here."""
        self._typing_client_timer.cancel()
        if client:
            self._typing_client_timer.schedule(TYPING_CLIENT_SECONDS)
        if client != self.typing_client:
            self.typing_client = client
            self._events.writer_changed.emit(self)

    def set_host(self, host: Host) -> None:
        """Take the host's new record, after it was saved, renamed or edited."""
        before, self.host = self.host, host
        if host != before:
            self._events.host_changed.emit(self)

    def set_scheme(self, scheme: Scheme, colours: Colours) -> None:
        """Set the colour scheme. For Default, `colours` are the outer terminal's own."""
        before, self.scheme = self.scheme, scheme
        if scheme is not before:
            self._events.scheme_changed.emit(self)
        if colours != self._colours:
            self._colours = colours
            self.emulator.set_colours(colours)
            if self.emulator.modes.theme_reports:
                self.session.reply(theme_report(colours))

    def show_login_question(self, question: str | None, *, announce: bool) -> None:
        """Mark the pane as waiting for an answer to its login's question. None clears it."""
        self._login_status = None
        if question is not None:
            waiting = replace(self.status, state="needs_you", reason="prompt", note=question)
            news = News("waiting", "Login", question)
            self._login_status = replace(waiting, mark="waiting", marked_at=monotonic(), news=news)
        self._emit_status()
        if question is not None and announce and self.sensor:
            self._apply_watcher_effect(news)

    def handle_event(self, event: PaneEvent) -> None:
        if self.sensor:
            self.sensor.handle_event(event)

    def resize(self, columns: int, rows: int, cell_pixels: tuple[int, int] | None = None) -> None:
        self._allotted_size = (columns, rows)
        width, height = self.emulator.cell_pixels = cell_pixels or self.emulator.cell_pixels
        size = fit_size(columns, max(rows, self._min_rows))
        pixels = min(size[0] * width, MAX_PIXEL_SIZE), min(size[1] * height, MAX_PIXEL_SIZE)
        resized = size != self.emulator.size
        if resized:
            self._redraws.before_resize()
            self.display.resize(*size)
        if resized or pixels != self._pixels:
            self._pixels = pixels
            self.session.resize(*size, *pixels)
        if resized:
            self.handle_event(Resized(size[0]))

    def set_min_rows(self, rows: int) -> None:
        """Keep it at least this tall, so that its program draws what it would cut. 0 undoes it."""
        self._min_rows = rows
        self.resize(*self._allotted_size)

    def set_view(self, *, visible: bool, looking: bool, focused: bool) -> None:
        self.display.visible = visible
        if focused != self._focused:
            self._focused = focused
            self._report_focus()
        if looking != self.looking:
            self.looking = looking
            self.handle_event(LookingChanged(looking))

    def set_smart(self, catalog: Catalog | None) -> None:
        """Watch it with this catalog, or with None stop watching."""
        if (catalog is None) == (self.sensor is None):
            return
        if self.sensor:
            self.sensor.close()
        self.sensor = self.report = None
        self.silence.stop()
        if catalog:
            self.sensor = Sensor(
                catalog,
                self.emulator,
                self._status_changed,
                self._apply_watcher_effect,
                self.session.refresh,
            )
            if self.start.memory and not self._had_shell:
                self.sensor.restore(self.start.memory)
            self.handle_event(Resized(self.emulator.size[0]))
            self.handle_event(LookingChanged(self.looking))
            self._send_state_to_sensor()
        else:
            self._emit_status()
        self.session.set_smart(catalog is not None)

    def release(self) -> None:
        """Free all but the session, which takes longer to close."""
        self.closed = True
        self.output_queue.close()
        self.graphics.close()
        self._typing_client_timer.cancel()
        self.echo.close()
        self.silence.stop()
        if self.sensor:
            self.sensor.close()
            self.sensor = None
        self.display.close()

    def output_received(self, data: bytes) -> None:
        self.silence.server_answered()
        self._enqueue(data)

    def state_changed(self, state: SessionState) -> None:
        self._enqueue(partial(self._apply_state, state))

    def startup_finished(self) -> None:
        self._events.became_ready.emit(self)

    def redraw_received(self, redraw: Redraw) -> None:
        self.silence.server_answered()
        for step in self._redraws.steps(redraw):
            self._enqueue(step)

    def process_report_received(self, report: ProcessReport | ProcessesUnknown) -> None:
        if self.sensor:
            if isinstance(report, ProcessReport):
                self.silence.server_answered()
                self.echo.process_report_received(report)
            self.report = report if isinstance(report, ProcessReport) else None
            self.sensor.handle_event(report)

    def show_notice(self, text: str) -> None:
        self._events.notice_raised.emit(self, text)

    def _redrawn(self) -> None:
        if self.sensor:
            self.sensor.screen_changed()

    def _enqueue(self, item: bytes | Callable[[], None]) -> None:
        if not self.closed:
            self.output_queue.add(item)

    def _parse(self, data: bytes) -> None:
        sensor = None if self._redraws.in_progress else self.sensor  # a redraw is old output
        if sensor and sensor.awaits_echo and (end := data.find(b"\n") + 1):
            self._feed(sensor, data[:end])
            sensor.read_echo()  # before the program that it starts can clear the screen
            data = data[end:]
        if data:
            self._feed(sensor, data)

    def _feed(self, sensor: Sensor | None, data: bytes) -> None:
        if sensor and sensor.status.questions:
            self.question_log.output_received(data, self.report)
        # The sensor must see a sequence before it takes effect. Plain text is painted first.
        readers = [sensor.feed, self.display.feed] if sensor else [self.display.feed]
        for feed in readers if b"\x1b" in data else reversed(readers):
            try:
                feed(data)
            except Exception as error:  # It must cost neither the output nor the other panes.
                self.show_notice(explain_error(error))
        if not self._focused and not self._reported_unfocused:
            self._report_focus()

    def _report_focus(self) -> None:
        # A program that turns reports on while hidden assumes that it has focus until told.
        report = encode_focus(self._focused, self.emulator.modes)
        self._reported_unfocused = bool(report) and not self._focused
        if report:
            self.session.reply(report)

    def _apply_state(self, state: SessionState) -> None:
        asked_before, self.state = self.state.question, state
        self.question_log.connections += 1
        self.silence.stop()
        self.echo.restart(self.session.round_trip if self.connected else None)
        if state.question != asked_before:
            self.forget_typed_ahead()  # it was no answer to this
            self.show_login_question(state.question, announce=not self.looking)
        if self.connected:
            if self._had_shell and not state.resumed:
                self.graphics.interrupt()
                self.display.prepare_for_new_shell()
            if not state.resumed:
                self._redraws.on_shell_started()
            self._had_shell = True
        elif self.ended:
            self.report = None
        self._send_state_to_sensor()
        if state.connection != "connecting":
            early = self._typed_ahead.take()
            if not state.resumed:  # they were meant for a prompt, not for whatever runs there
                self.write(early)
        self._events.connection_changed.emit(self)

    def _send_state_to_sensor(self) -> None:
        state = self.state
        if self.connected:
            self.handle_event(SessionStarted(state.resumed))
        elif state.problem and state.exit_code is None and self.session.kept_id is None:
            self.handle_event(LinkLost())
        if self.ended:
            self.handle_event(SessionEnded(state.exit_code))

    def _status_changed(self) -> None:
        if (folder := self.cwd) and folder != self._last_cwd:
            self._last_cwd = folder
            self.session.remember_folder(folder)
        self._emit_status()

    def _emit_status(self) -> None:
        before, self._emitted_status = self._emitted_status, self.status
        client_before, self.client = self.client, self._find_client()
        if client_before and not self.client:
            self._events.client_ended.emit(self, client_before)
        self._events.emit_status(self, before)

    def _find_client(self) -> str | None:
        status = self._emitted_status
        if status.kind in ("remote", "container"):
            return status.program
        # An agent's tools do not print to the pane.
        front = self.report.visible_processes if self.report and not status.agent else []
        return next((client.name for each in front if (client := as_client(each, front))), None)

    def _apply_watcher_effect(self, effect: Effect) -> None:
        if isinstance(effect, QueryReply):
            self.session.reply(effect.data)
        elif isinstance(effect, SuggestIntegration):
            self._events.integration_suggested.emit(self)
        else:
            self._events.news_raised.emit(self, effect)

    def _handle_feedback(self, feedback: Feedback) -> None:
        if feedback.replies:
            self.session.reply(feedback.replies)
        if feedback.bell:
            self._events.bell_rang.emit(self)
        if feedback.clipboard is not None:
            self._events.text_copied.emit(feedback.clipboard, False)
        if feedback.primary is not None:
            self._events.text_copied.emit(feedback.primary, True)


class PaneEvents:
    """The signals of all panes of a workspace. Listen to the narrowest one that serves."""

    def __init__(self) -> None:
        self.opened: Signal[[Pane]] = Signal()
        self.closed: Signal[[Pane]] = Signal()
        self.screen_changed: Signal[[Pane, ScreenChange]] = Signal()  # only while it is visible

        self.connection_changed: Signal[[Pane]] = Signal()  # `state`
        self.became_ready: Signal[[Pane]] = Signal()  # `session.ready`, if later than that
        self.host_changed: Signal[[Pane]] = Signal()  # its host was saved, renamed or edited
        self.writer_changed: Signal[[Pane]] = Signal()  # `last_writer` or `typing_client`
        self.latency_changed: Signal[[Pane]] = Signal()  # the shown round trip, or a silent server
        self.scheme_changed: Signal[[Pane]] = Signal()
        self.feature_data_changed: Signal[[Pane]] = Signal()

        self.client_ended: Signal[[Pane, str]] = Signal()  # with the `client` that it had
        self.agent_changed: Signal[[Pane]] = Signal()
        self.turn_changed: Signal[[Pane]] = Signal()  # `agent_turn`, or the agent's pid
        self.ports_changed: Signal[[Pane]] = Signal()  # what it listens on, or its addresses
        self.status_changed: Signal[[Pane]] = Signal()  # any part, after the four above

        self.news_raised: Signal[[Pane, News]] = Signal()  # it has news for the user
        self.integration_suggested: Signal[[Pane]] = Signal()
        self.notice_raised: Signal[[Pane, str]] = (
            Signal()
        )  # a remark, such as that keys were dropped
        self.bell_rang: Signal[[Pane]] = Signal()
        self.text_copied: Signal[[str, bool]] = (
            Signal()
        )  # by a program; True for the primary selection

    def emit_status(self, pane: Pane, before: Status) -> None:
        """Emit the signals for what differs between `before` and the pane's status."""
        status = pane.status
        if status.agent != before.agent:
            self.agent_changed.emit(pane)
        # An agent can report its turn before its process is seen, so a new pid counts too.
        if status.agent_turn != before.agent_turn or (status.agent and status.pid != before.pid):
            self.turn_changed.emit(pane)
        first_seen = before.pid is None and status.pid is not None  # its ports were unknown
        if (
            first_seen
            or status.listeners != before.listeners
            or status.addresses != before.addresses
        ):
            self.ports_changed.emit(pane)
        self.status_changed.emit(pane)

    def connect_summary(self, listener: Callable[[Pane], object]) -> Callable[[], None]:
        """Listen to all that a header or the API says of a pane. Gives a function that stops it."""
        return connect_all(
            listener,
            self.opened,
            self.connection_changed,
            self.host_changed,
            self.writer_changed,
            self.latency_changed,
            self.status_changed,
        )
