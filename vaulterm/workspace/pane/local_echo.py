"""Paints guessed echoes over a pane whose server is far away."""

from collections.abc import Callable
from time import monotonic
from typing import Literal, Protocol, TypeAlias

from vaulterm.base.timer import Timer
from vaulterm.smart.events import ProcessReport, TtyMode
from vaulterm.smart.status import Status
from vaulterm.terminal.prediction.keystrokes import read_keystroke
from vaulterm.terminal.prediction.predictor import Predictor
from vaulterm.terminal.prediction.round_trip import RoundTrip
from vaulterm.terminal.prediction.safety import ForegroundFacts, ScreenFacts
from vaulterm.workspace.pane.display import Display, PaneFrame

PredictionMode: TypeAlias = Literal["auto", "on", "off"]

START_SECONDS = 0.03  # prediction starts at this round trip
STOP_SECONDS = 0.02  # and stops below this one
SHOWN_TOLERANCE = 0.25  # the header ignores smaller changes, so that an idle pane stays still
MULTIPLEXERS = ("tmux", "screen", "zellij")
INTERACTIVE_KINDS = ("agent", "editor", "remote", "container")  # they take input while they run


class EchoedPane(Protocol):
    """What LocalEcho reads of a Pane, whose module imports this one."""

    @property
    def report(self) -> ProcessReport | None: ...

    @property
    def status(self) -> Status: ...


class LocalEcho:
    """Gives a pane's predictor the keys, frames and time, while the link is slow enough for one.

    Guesses exist only in the display's overlay, so no reader of the emulator sees them.
    """

    def __init__(self, display: Display, pane: EchoedPane, on_change: Callable[[], None]) -> None:
        self.shown_round_trip: int | None = None  # milliseconds, for the header
        self._display = display
        self._pane = pane
        self._on_change = on_change
        self._mode: PredictionMode = "auto"
        self._remote = False
        self._round_trip = RoundTrip(0.0)
        self._predictor: Predictor | None = None
        self._expiry = Timer(display.repaint)
        display.on_output = self._output_received

    @property
    def mode(self) -> PredictionMode:
        return self._mode

    @mode.setter
    def mode(self, mode: PredictionMode) -> None:
        self._mode = mode
        self._apply_round_trip()

    def restart(self, round_trip: float | None) -> None:
        """Start anew after a change of connection. `round_trip` is None if local or offline."""
        self._remote = round_trip is not None
        self._round_trip = RoundTrip(round_trip or 0.0)
        self._set_predictor(None)
        self._apply_round_trip()

    def input_sent(self, data: bytes, *, by_user: bool) -> None:
        now = monotonic()
        self._round_trip.record_input(data, now)
        if predictor := self._predictor:
            self._update_screen(predictor, self._display.finished_frame(), now)
            predictor.record_key(read_keystroke(data, now, by_user=by_user))
            if predictor.guess(now):
                self._display.on_change("guess")

    def process_report_received(self, report: ProcessReport) -> None:
        self._round_trip.record_probe(monotonic() - report.asked_at)
        self._apply_round_trip()

    def close(self) -> None:
        self._expiry.cancel()

    def _output_received(self, data: bytes) -> None:
        before = self._round_trip.seconds
        self._round_trip.record_output(data, monotonic())
        if self._round_trip.seconds != before:
            self._apply_round_trip()

    def _apply_round_trip(self) -> None:
        seconds, shown = self._round_trip.seconds, self.shown_round_trip
        slow = self._remote and seconds >= (STOP_SECONDS if shown else START_SECONDS)
        if self._mode == "on" or (self._mode == "auto" and slow):
            predictor = self._predictor or Predictor()
            predictor.round_trip = seconds
            self._set_predictor(predictor)
        else:
            self._set_predictor(None)
        measured = round(seconds * 1000) if slow and self._predictor else None
        is_near = shown and measured and abs(measured - shown) <= shown * SHOWN_TOLERANCE
        if measured != shown and not is_near:
            self.shown_round_trip = measured
            self._on_change()

    def _set_predictor(self, predictor: Predictor | None) -> None:
        self._predictor = predictor
        self._display.overlay = self._with_guess if predictor else None

    def _with_guess(self, frame: PaneFrame) -> PaneFrame:
        predictor, now = self._predictor, monotonic()
        assert predictor is not None
        self._update_screen(predictor, frame, now)
        self._expiry.cancel()
        if (line := predictor.guess(now)) is None:
            return frame
        self._expiry.schedule((predictor.deadline or now) - now)
        rows, cursor = frame
        guessed = (*rows[: line.y], line.row(), *rows[line.y + 1 :])
        return guessed, cursor._replace(x=line.x, y=line.y)

    def _update_screen(self, predictor: Predictor, frame: PaneFrame, now: float) -> None:
        emulator = self._display.emulator
        predictor.record_screen(
            ScreenFacts(*frame, emulator.size[0], emulator.modes, self._foreground_facts()), now
        )

    def _foreground_facts(self) -> ForegroundFacts:
        report, status = self._pane.report, self._pane.status
        window = next((each for each in report.tmux if each.active), None) if report else None
        if window:
            mode = window.reading.mode if window.reading and window.foreground else None
        else:
            mode = report.tty_mode if report else None
        place = window or report
        editor = status.kind == "editor"
        asks = status.reason == "prompt" and any(
            each.tmux_pane == (window.id if window else None) for each in status.questions
        )
        return ForegroundFacts(
            editor if editor or window else None,
            agent=status.kind == "agent",
            multiplexer=window is not None or status.program in MULTIPLEXERS,
            command=asks or (status.state == "running" and status.kind not in INTERACTIVE_KINDS),
            idle_shell=status.kind == "shell" and status.state == "idle" and status.settled,
            unsettled=not status.settled,
            reads_lines=bool(mode and mode.canonical and place and place.foreground),
            hides_input=mode == TtyMode(canonical=True, echo=False),
        )
