"""Paints guessed echoes over a pane whose server is far away."""

from collections.abc import Callable
from time import monotonic
from typing import Literal, Protocol, TypeAlias

from vaulterm.base.timer import Timer
from vaulterm.smart.events import ProcessReport, TtyMode
from vaulterm.smart.status import Status
from vaulterm.terminal.prediction.keystrokes import keystroke
from vaulterm.terminal.prediction.places import Foreground, Screen
from vaulterm.terminal.prediction.predictor import Predictor
from vaulterm.terminal.prediction.round_trip import RoundTrip
from vaulterm.workspace.pane.display import Display, Frame

Mode: TypeAlias = Literal["auto", "on", "off"]

# A round trip is felt from the first, and no longer under the second.
FELT_SECONDS, UNFELT_SECONDS = 0.03, 0.02
SHOWN_TOLERANCE = 0.25  # the header ignores smaller changes, so that an idle pane stays still


class Watched(Protocol):
    @property
    def report(self) -> ProcessReport | None: ...

    @property
    def status(self) -> Status: ...


class LocalEcho:
    """Supplies a pane's predictor with keys, frames and the time, while the link calls for one.

    Guesses exist only in the display's overlay, so nothing that reads the emulator meets them.
    """

    def __init__(self, display: Display, pane: Watched, on_change: Callable[[], None]) -> None:
        self.shown_round_trip: int | None = None  # milliseconds, for the header
        self.announcing = False  # the change that the display is signalling is a new guess
        self._display = display
        self._pane = pane
        self._on_change = on_change
        self._mode: Mode = "auto"
        self._remote = False
        self._round_trip = RoundTrip(0.0)
        self._predictor: Predictor | None = None
        self._lapse = Timer(display.on_change)
        display.on_output = self._heard

    @property
    def mode(self) -> Mode:
        return self._mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        self._mode = mode
        self._adjust()

    def restart(self, round_trip: float | None) -> None:
        """The connection changed. There is no round trip to a local shell, or while offline."""
        self._remote = round_trip is not None
        self._round_trip = RoundTrip(round_trip or 0.0)
        self._set_predictor(None)
        self._adjust()

    def typed(self, data: bytes, *, by_user: bool) -> None:
        now = monotonic()
        self._round_trip.sent(data, now)
        if predictor := self._predictor:
            self._show(predictor, self._display.finished_frame(), now)
            predictor.typed(keystroke(data, now, by_user=by_user))
            if predictor.guess(now):
                self.announcing = True
                try:
                    self._display.on_change()
                finally:
                    self.announcing = False

    def processes_seen(self, report: ProcessReport) -> None:
        self._round_trip.answered(monotonic() - report.asked_at)
        self._adjust()

    def close(self) -> None:
        self._lapse.cancel()

    def _heard(self, data: bytes) -> None:
        before = self._round_trip.seconds
        self._round_trip.heard(data, monotonic())
        if self._round_trip.seconds != before:
            self._adjust()

    def _adjust(self) -> None:
        seconds, shown = self._round_trip.seconds, self.shown_round_trip
        felt = self._remote and seconds >= (UNFELT_SECONDS if shown else FELT_SECONDS)
        if self._mode == "on" or (self._mode == "auto" and felt):
            predictor = self._predictor or Predictor()
            predictor.round_trip = seconds
            self._set_predictor(predictor)
        else:
            self._set_predictor(None)
        measured = round(seconds * 1000) if felt and self._predictor else None
        close = shown and measured and abs(measured - shown) <= shown * SHOWN_TOLERANCE
        if measured != shown and not close:
            self.shown_round_trip = measured
            self._on_change()

    def _set_predictor(self, predictor: Predictor | None) -> None:
        self._predictor = predictor
        self._display.overlay = self._overlaid if predictor else None

    def _overlaid(self, frame: Frame) -> Frame:
        predictor, now = self._predictor, monotonic()
        assert predictor is not None
        self._show(predictor, frame, now)
        self._lapse.cancel()
        if (line := predictor.guess(now)) is None:
            return frame
        self._lapse.within((predictor.deadline or now) - now)
        rows, cursor = frame
        guessed = (*rows[: line.y], line.row(), *rows[line.y + 1 :])
        return guessed, cursor._replace(x=line.x, y=line.y)

    def _show(self, predictor: Predictor, frame: Frame, now: float) -> None:
        emulator = self._display.emulator
        predictor.see(Screen(*frame, emulator.size[0], emulator.modes, self._foreground()), now)

    def _foreground(self) -> Foreground:
        report = self._pane.report
        editor = self._pane.status.kind in ("editor", "agent")
        if report is None:
            return Foreground(editor or None)
        mode = report.tty_mode
        return Foreground(
            editor if editor or report.tmux else None,
            reads_lines=bool(mode and mode.canonical and report.foreground),
            hides_input=mode == TtyMode(canonical=True, echo=False),
        )
