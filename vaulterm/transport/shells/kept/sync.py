"""Keeping a pane in step with tmux's: by its output while that keeps up, else by snapshots."""

import math
from collections.abc import Callable, Sequence
from time import monotonic

from vaulterm.base.patterns import regex
from vaulterm.base.prompts import LINE_EDITOR_OFF, LINE_EDITOR_ON
from vaulterm.base.timer import Timer
from vaulterm.transport.session import Redraw
from vaulterm.transport.shells.kept import snapshot as tmux
from vaulterm.transport.shells.kept.backlog import (
    LANDMARK_ROWS,
    OVERLAP_ROWS,
    Backlog,
    HistoryRange,
)
from vaulterm.transport.shells.kept.commands import PendingCommands, Replies
from vaulterm.transport.shells.kept.modes import UnreportedModes
from vaulterm.transport.shells.kept.snapshot import Snapshot

CHECK_SECONDS = 0.25  # after output, until tmux is asked for the size of its history
SNAPSHOT_SECONDS = 0.03  # between snapshots
TYPING_SECONDS = 0.7  # after a key, snapshots carry no older history
# A snapshot carries as many rows of history as the link passes in this time.
CARRYING_SECONDS = 0.1
FEWEST_ROWS = 64
MOST_ROWS = 4096
# After falling behind, output is tried again when the screen is still, or after so long.
FIRST_REST_SECONDS = 1.0
LONGEST_REST_SECONDS = 8.0
# No snapshot has pictures. So while one arrives, tmux lets us fall this far behind, not a second.
PICTURE_LAG_SECONDS = 60
PICTURE_END_SECONDS = 1.0

_OSC = regex(rb"\x1b\][^\a\x1b]*\a")


class OutputSync:
    """Hands on a pane's output, and after a gap brings the pane up to date.

    In a gap the output is paused. Snapshots show the screen meanwhile, and each carries a little
    of the missed history. The last adds that history to the pane and lets the output continue.
    """

    def __init__(
        self,
        pane: str,
        commands: PendingCommands,
        backlog: Backlog,
        on_output: Callable[[bytes], None],
        on_screen: Callable[[Redraw], None],
    ) -> None:
        # Most versions of tmux do not report bracketed paste, so a snapshot only guesses it.
        self.paste_mode_unknown = False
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
        self._on_caught_up: Callable[[], None] | None = None
        self._batch_rows = FEWEST_ROWS
        self._rest = FIRST_REST_SECONDS
        self._rest_until = self._typed_at = self._caught_up_at = -math.inf
        self._size_check = Timer(self._ask_history_size)
        self._ctrl_c_check = Timer(self._skip_output_if_overdue)
        self._in_picture = False
        self._picture_end = Timer(self._end_picture)
        self._next_range = HistoryRange(0)
        self._next_snapshot = Timer(lambda: self._take_snapshot(self._next_range))

    def output(self, data: bytes) -> None:
        if self._shown is not None:  # the next snapshot has it
            return
        if self._modes.follow(data):
            self._commands.run(tmux.remember_commands(self._pane, self._modes))
            if not self._in_gap and (LINE_EDITOR_ON in data or LINE_EDITOR_OFF in data):
                self.paste_mode_unknown = False
        if b"\a" in data and not self._clearing_bell and b"\a" in _OSC.sub(b"", data):
            self._clear_bell()
        if b"_" in data and b"\x1b_G" in data:
            self._allow_for_picture()
        self._backlog.delivered(data)
        self._size_check.schedule(CHECK_SECONDS)
        self._on_output(data)

    def typed(self, data: bytes) -> None:
        self._typed_at = monotonic()
        if data == b"\x03":  # its effect must not wait behind a flood
            self._skip_output_if_overdue()
            self._ctrl_c_check.schedule(self._commands.due_within + 0.01)

    def resized(self) -> None:
        self._scrollback = None
        self._size_check.schedule(CHECK_SECONDS)

    def fell_behind(self) -> None:
        if not self._in_gap:
            relapse = monotonic() - self._caught_up_at < LONGEST_REST_SECONDS
            self._rest = (
                min(self._rest * 2, LONGEST_REST_SECONDS) if relapse else FIRST_REST_SECONDS
            )
            self._rest_until = monotonic() + self._rest
            self.catch_up()

    def catch_up(self, then: Callable[[], None] | None = None) -> None:
        self._on_caught_up = then or self._on_caught_up
        if not self._in_gap:
            self._in_gap, self._batch_rows = True, FEWEST_ROWS
            self.paste_mode_unknown = True
            self._pause_output()
            self._take_snapshot(HistoryRange(LANDMARK_ROWS + OVERLAP_ROWS))

    def replay_command_start(self) -> None:
        """If a command still runs, repeat how the shell left its line editor for it.

        Without a probe, a pane's status takes that for a command that runs until the next prompt.
        """

        def answered(replies: Replies) -> None:
            runs = replies and tmux.command_runs(replies)
            if runs and LINE_EDITOR_ON not in self._modes.sequences():
                self._on_output(LINE_EDITOR_ON + LINE_EDITOR_OFF)

        self._commands.run(tmux.foreground_commands(self._pane), answered)

    def close(self) -> None:
        self._closed = True
        for timer in (self._size_check, self._ctrl_c_check, self._next_snapshot, self._picture_end):
            timer.cancel()

    def _allow_for_picture(self) -> None:
        if not self._in_picture:
            self._commands.run([f"refresh-client -f pause-after={PICTURE_LAG_SECONDS}"])
        self._in_picture = True
        self._picture_end.cancel()
        self._picture_end.schedule(PICTURE_END_SECONDS)

    def _end_picture(self) -> None:
        self._in_picture = False
        self._commands.run(["refresh-client -f pause-after=1"])

    def _skip_output_if_overdue(self) -> None:
        if self._commands.overdue:
            self.fell_behind()

    def _pause_output(self) -> None:
        self._commands.run([f"refresh-client -A '{self._pane}:pause'"])

    def _clear_bell(self) -> None:
        """Tell tmux that a bell has arrived, since it records each one until then."""

        def cleared(_: Replies) -> None:
            self._clearing_bell = False

        self._clearing_bell = True
        self._commands.run(["set-option -gu @rang"], cleared)

    def _ask_history_size(self) -> None:
        def answered(replies: Replies) -> None:
            self._checking = False
            if replies and not self._in_gap:
                self._backlog.mark_all_seen(tmux.read_extent(replies[0]))

        if not (self._checking or self._in_gap):
            self._checking = True
            self._commands.run([tmux.extent_command(self._pane)], answered)

    def _take_snapshot(
        self, newest: HistoryRange, older: HistoryRange | None = None, *, last: bool = False
    ) -> None:
        ranges = [newest, older] if older else [newest]
        commands = [tmux.history_command(self._pane, rows) for rows in ranges]
        commands += tmux.snapshot_commands(self._pane, whole=last)
        commands += [f"refresh-client -A '{self._pane}:continue'"] * last
        asked_at = monotonic()

        def answered(replies: Replies) -> None:
            if not replies:  # the pane is gone, and the client will soon be too
                return
            snapshot = Snapshot(replies[len(ranges) : len(replies) - last])
            self._backlog.add_newest(snapshot.extent, newest, replies[0])
            if older:
                self._backlog.add_older(older, replies[1])
                self._fit_rows_to_link(monotonic() - asked_at - self._commands.quickest)
            if not (last and self._end_gap(snapshot)):
                self._show_snapshot(snapshot)

        self._commands.run(commands, answered)

    def _fit_rows_to_link(self, seconds: float) -> None:
        factor = min(CARRYING_SECONDS / max(seconds, 0.001), 4)
        self._batch_rows = max(FEWEST_ROWS, min(int(self._batch_rows * factor), MOST_ROWS))

    def _show_snapshot(self, snapshot: Snapshot) -> None:
        before, self._shown = self._shown, snapshot.draw_screen()
        still = before == self._shown and not self._backlog.moved

        def scrollback_received(scrollback: Sequence[str]) -> None:
            self._scrollback = scrollback
            if not self._closed:
                self._schedule_next_snapshot(snapshot, scrollback, still)

        if before == self._shown and self._scrollback is not None:
            self._replay_signals(snapshot)
            scrollback_received(self._scrollback)
        else:
            self._on_screen(Redraw(self._shown, ask_scrollback=scrollback_received))
            self._replay_signals(snapshot)

    def _schedule_next_snapshot(
        self, snapshot: Snapshot, scrollback: Sequence[str], still: bool
    ) -> None:
        backlog, now = self._backlog, monotonic()
        newest = HistoryRange(min(backlog.moved * 2, self._batch_rows) + OVERLAP_ROWS * 2)
        if backlog.keeping_up:
            has_all_rows = backlog.missed(scrollback, snapshot.rows) is not None
            if not has_all_rows and now - self._typed_at >= TYPING_SECONDS:
                self._take_snapshot(newest, backlog.next_older(self._batch_rows))
                return
            if has_all_rows and (still or now >= self._rest_until):
                self._take_snapshot(HistoryRange(max(newest.far, FEWEST_ROWS)), last=True)
                return
        self._next_range = newest
        self._next_snapshot.schedule(SNAPSHOT_SECONDS)

    def _end_gap(self, snapshot: Snapshot) -> bool:
        """False if rows are still missing after all. The output is then paused again."""
        scrollback = self._scrollback
        missed = None if scrollback is None else self._backlog.missed(scrollback, snapshot.rows)
        if missed is None:
            self._pause_output()
            return False
        self._backlog.mark_all_seen(snapshot.extent)
        self._in_gap, self._shown, self._scrollback = False, None, None
        self._modes, self._caught_up_at = snapshot.modes, monotonic()
        self._on_screen(Redraw(snapshot.after(missed.rows), missed.lost))
        self._replay_signals(snapshot)
        self._signals = (b"", b"")
        self._size_check.schedule(CHECK_SECONDS)
        if snapshot.unfinished:
            self.output(snapshot.unfinished)
        then, self._on_caught_up = self._on_caught_up, None
        if then:
            then()
        return True

    def _replay_signals(self, snapshot: Snapshot) -> None:
        told, self._signals = self._signals, snapshot.signals
        news = b"".join(signal for signal in snapshot.signals if signal not in told)
        if snapshot.rang and not self._clearing_bell:
            self._clear_bell()
            news += b"\a"
        if news:
            self._on_output(news)
