"""Keeping a pane level with tmux's: by its output while that keeps up, else by snapshots."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic

from vaulterm.base.timer import Timer
from vaulterm.transport.session import Redraw
from vaulterm.transport.shells.kept import snapshot as tmux
from vaulterm.transport.shells.kept.backlog import LANDMARK_ROWS, OVERLAP_ROWS, Backlog, Reach
from vaulterm.transport.shells.kept.commands import Commands, Replies
from vaulterm.transport.shells.kept.modes import UnreportedModes
from vaulterm.transport.shells.kept.snapshot import Snapshot

CHECK_SECONDS = 0.25  # from output to the question of how far tmux has come
LOOK_SECONDS = 0.03  # between snapshots
TYPING_SECONDS = 0.7  # after a key, snapshots carry no older history
# A snapshot carries as many rows of history as the link passes in this time.
CARRYING_SECONDS = 0.1
FEWEST_ROWS = 64
MOST_ROWS = 4096
# After falling behind, output is tried again when the screen is still, or after so long.
FIRST_REST_SECONDS = 1.0
LONGEST_REST_SECONDS = 8.0

_OSC = re.compile(rb"\x1b\][^\a\x1b]*\a")


class Follower:
    """Hands on a pane's output, and after a gap brings the pane level again.

    In a gap the output is paused. Snapshots show the screen meanwhile, and each carries a little
    of the missed history. The last adds that history to the pane and lets the output continue.
    """

    def __init__(
        self,
        pane: str,
        commands: Commands,
        backlog: Backlog,
        on_output: Callable[[bytes], None],
        on_screen: Callable[[Redraw], None],
    ) -> None:
        self._pane = pane
        self._commands = commands
        self._backlog = backlog
        self._on_output = on_output
        self._on_screen = on_screen
        self._modes = UnreportedModes()
        self._in_gap = self._checking = self._clearing_bell = self._closed = False
        self._shown: bytes | None = None  # the latest snapshot of this gap
        self._signals = (b"", b"")
        self._scrollback: Sequence[str] | None = None
        self._on_level: Callable[[], None] | None = None
        self._rows = FEWEST_ROWS
        self._rest = FIRST_REST_SECONDS
        self._rest_until = self._typed_at = self._level_at = -math.inf
        self._check = Timer(self._ask_how_far)
        self._interrupt = Timer(self._skip_if_overdue)
        self._next_look: Callable[[], None] = lambda: None
        self._pace = Timer(lambda: self._next_look())

    def output(self, data: bytes) -> None:
        if self._shown is not None:  # the next snapshot has it
            return
        if self._modes.follow(data):
            self._commands.run(tmux.remember_commands(self._pane, self._modes))
        if b"\a" in data and not self._clearing_bell and b"\a" in _OSC.sub(b"", data):
            self._clear_bell()
        self._backlog.delivered(data)
        self._check.within(CHECK_SECONDS)
        self._on_output(data)

    def typed(self, data: bytes) -> None:
        self._typed_at = monotonic()
        if data == b"\x03":  # its effect must not wait behind a flood
            self._skip_if_overdue()
            self._interrupt.within(self._commands.due_within + 0.01)

    def resized(self) -> None:
        self._scrollback = None
        self._check.within(CHECK_SECONDS)

    def fell_behind(self) -> None:
        if not self._in_gap:
            relapse = monotonic() - self._level_at < LONGEST_REST_SECONDS
            self._rest = (
                min(self._rest * 2, LONGEST_REST_SECONDS) if relapse else FIRST_REST_SECONDS
            )
            self._rest_until = monotonic() + self._rest
            self.catch_up()

    def catch_up(self, then: Callable[[], None] | None = None) -> None:
        self._on_level = then or self._on_level
        if not self._in_gap:
            self._in_gap, self._rows = True, FEWEST_ROWS
            self._switch_output("pause")
            self._look(Reach(LANDMARK_ROWS + OVERLAP_ROWS))

    def close(self) -> None:
        self._closed = True
        for timer in (self._check, self._interrupt, self._pace):
            timer.cancel()

    def _skip_if_overdue(self) -> None:
        if self._commands.overdue:
            self.fell_behind()

    def _switch_output(self, how: str) -> None:
        self._commands.run([f"refresh-client -A '{self._pane}:{how}'"])

    def _clear_bell(self) -> None:
        """tmux notes each bell until we say that one has arrived."""

        def cleared(_: Replies) -> None:
            self._clearing_bell = False

        self._clearing_bell = True
        self._commands.run(["set-option -gu @rang"], cleared)

    def _ask_how_far(self) -> None:
        def answered(replies: Replies) -> None:
            self._checking = False
            if replies and not self._in_gap:
                self._backlog.level(tmux.read_extent(replies[0]))

        if not (self._checking or self._in_gap):
            self._checking = True
            self._commands.run([tmux.extent_command(self._pane)], answered)

    def _look(self, newest: Reach, older: Reach | None = None, *, last: bool = False) -> None:
        reaches = [newest, older] if older else [newest]
        commands = [tmux.history_command(self._pane, reach) for reach in reaches]
        commands += tmux.snapshot_commands(self._pane, whole=last)
        commands += [f"refresh-client -A '{self._pane}:continue'"] * last
        asked_at = monotonic()

        def answered(replies: Replies) -> None:
            if not replies:  # the pane is gone, and the client will soon be too
                return
            snapshot = Snapshot(replies[len(reaches) : len(replies) - last])
            self._backlog.add_newest(snapshot.extent, newest, replies[0])
            if older:
                self._backlog.add_older(older, replies[1])
                self._fit_rows(monotonic() - asked_at - self._commands.quickest)
            if not (last and self._finish(snapshot)):
                self._show(snapshot)

        self._commands.run(commands, answered)

    def _fit_rows(self, seconds: float) -> None:
        factor = min(CARRYING_SECONDS / max(seconds, 0.001), 4)
        self._rows = max(FEWEST_ROWS, min(int(self._rows * factor), MOST_ROWS))

    def _show(self, snapshot: Snapshot) -> None:
        before, self._shown = self._shown, snapshot.screen_alone()
        still = before == self._shown and not self._backlog.moved

        def go_on(scrollback: Sequence[str]) -> None:
            self._scrollback = scrollback
            if not self._closed:
                self._plan(snapshot, scrollback, still)

        if before == self._shown and self._scrollback is not None:
            self._tell_news(snapshot)
            go_on(self._scrollback)
        else:
            self._on_screen(Redraw(self._shown, ask_scrollback=go_on))
            self._tell_news(snapshot)

    def _plan(self, snapshot: Snapshot, scrollback: Sequence[str], still: bool) -> None:
        backlog, now = self._backlog, monotonic()
        newest = Reach(min(backlog.moved * 2, self._rows) + OVERLAP_ROWS * 2)
        if not backlog.keeping_up:
            self._look_soon(newest)
        elif backlog.missed(scrollback, snapshot.rows) is None:
            if now - self._typed_at < TYPING_SECONDS:
                self._look_soon(newest)
            else:
                self._look(newest, backlog.next_older(self._rows))
        elif still or now >= self._rest_until:
            self._look(Reach(max(newest.far, FEWEST_ROWS)), last=True)
        else:
            self._look_soon(newest)

    def _look_soon(self, newest: Reach) -> None:
        self._next_look = partial(self._look, newest)
        self._pace.within(LOOK_SECONDS)

    def _finish(self, snapshot: Snapshot) -> bool:
        scrollback = self._scrollback
        missed = None if scrollback is None else self._backlog.missed(scrollback, snapshot.rows)
        if missed is None:
            self._switch_output("pause")
            return False
        self._backlog.level(snapshot.extent)
        self._in_gap, self._shown, self._scrollback = False, None, None
        self._modes, self._level_at = snapshot.modes, monotonic()
        self._on_screen(Redraw(snapshot.after(missed.rows), missed.lost))
        self._tell_news(snapshot)
        self._signals = (b"", b"")
        self._check.within(CHECK_SECONDS)
        if snapshot.unfinished:
            self.output(snapshot.unfinished)
        then, self._on_level = self._on_level, None
        if then:
            then()
        return True

    def _tell_news(self, snapshot: Snapshot) -> None:
        told, self._signals = self._signals, snapshot.signals
        news = b"".join(signal for signal in snapshot.signals if signal not in told)
        if snapshot.rang and not self._clearing_bell:
            self._clear_bell()
            news += b"\a"
        if news:
            self._on_output(news)
