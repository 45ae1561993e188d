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
    HistoryBacklog,
    HistoryRange,
)
from vaulterm.transport.shells.kept.commands import PendingCommands, TmuxReplyLines
from vaulterm.transport.shells.kept.modes import UnreportedModes
from vaulterm.transport.shells.kept.snapshot import TmuxSnapshot

SIZE_CHECK_SECONDS = 0.25  # after output, until tmux is asked for the size of its history
SNAPSHOT_SECONDS = 0.03  # between snapshots
TYPING_SECONDS = 0.7  # after a key, snapshots carry no older history
# A snapshot carries as many rows of history as the link passes in this time.
BATCH_SECONDS = 0.1
MIN_BATCH_ROWS = 64
MAX_BATCH_ROWS = 4096
# After falling behind, output is tried again when the screen is still, or after so long.
FIRST_PAUSE_SECONDS = 1.0
MAX_PAUSE_SECONDS = 8.0
# No snapshot has pictures. So while one arrives, tmux lets us fall this far behind, not a second.
PICTURE_LAG_SECONDS = 60
PICTURE_END_SECONDS = 1.0

_OSC = regex(rb"\x1b\][^\a\x1b]*\a")


class OutputSync:
    """Passes on a pane's output, and after a gap brings the pane up to date.

    In a gap the output is paused. Snapshots show the screen meanwhile, and each carries a little
    of the missed history. The last adds that history to the pane and lets the output continue.
    """

    def __init__(
        self,
        pane: str,
        commands: PendingCommands,
        backlog: HistoryBacklog,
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
        self._in_gap = self._asking_size = self._clearing_bell = self._closed = False
        self._gap_screen: bytes | None = None  # the latest snapshot of this gap
        self._signals = (b"", b"")
        self._scrollback: Sequence[str] | None = None
        self._on_caught_up: Callable[[], None] | None = None
        self._batch_rows = MIN_BATCH_ROWS
        self._pause_seconds = FIRST_PAUSE_SECONDS
        self._paused_until = self._typed_at = self._caught_up_at = -math.inf
        self._size_check = Timer(self._ask_history_size)
        self._ctrl_c_check = Timer(self._skip_output_if_overdue)
        self._in_picture = False
        self._picture_end = Timer(self._end_picture)
        self._next_range = HistoryRange(0)
        self._next_snapshot = Timer(lambda: self._take_snapshot(self._next_range))

    def output_received(self, data: bytes) -> None:
        if self._gap_screen is not None:  # the next snapshot will show this output
            return
        if self._modes.scan(data):
            self._commands.run(tmux.store_modes_commands(self._pane, self._modes))
            if not self._in_gap and (LINE_EDITOR_ON in data or LINE_EDITOR_OFF in data):
                self.paste_mode_unknown = False
        if b"\a" in data and not self._clearing_bell and b"\a" in _OSC.sub(b"", data):
            self._clear_bell()
        if b"_" in data and b"\x1b_G" in data:
            self._allow_for_picture()
        self._backlog.count_newlines(data)
        self._size_check.schedule(SIZE_CHECK_SECONDS)
        self._on_output(data)

    def on_input(self, data: bytes) -> None:
        self._typed_at = monotonic()
        if data == b"\x03":  # the effect of Ctrl-C must not wait behind a flood
            self._skip_output_if_overdue()
            self._ctrl_c_check.schedule(self._commands.expected_reply_seconds + 0.01)

    def on_resize(self) -> None:
        self._scrollback = None
        self._size_check.schedule(SIZE_CHECK_SECONDS)

    def skip_flood(self) -> None:
        """Go over to snapshots for a while, since the output is more than the link carries."""
        if self._in_gap:
            return
        is_repeat = monotonic() - self._caught_up_at < MAX_PAUSE_SECONDS
        doubled = min(self._pause_seconds * 2, MAX_PAUSE_SECONDS)
        self._pause_seconds = doubled if is_repeat else FIRST_PAUSE_SECONDS
        self._paused_until = monotonic() + self._pause_seconds
        self.catch_up()

    def catch_up(self, then: Callable[[], None] | None = None) -> None:
        self._on_caught_up = then or self._on_caught_up
        if not self._in_gap:
            self._in_gap = self.paste_mode_unknown = True
            self._batch_rows = MIN_BATCH_ROWS
            self._pause_output()
            self._take_snapshot(HistoryRange(LANDMARK_ROWS + OVERLAP_ROWS))

    def replay_command_start(self) -> None:
        """If a command still runs, repeat how the shell left its line editor for it.

        Without a probe, a pane's status reads this as a command that runs until the next prompt.
        """

        def on_replies(replies: TmuxReplyLines) -> None:
            runs = replies and tmux.command_runs(replies)
            if runs and LINE_EDITOR_ON not in self._modes.sequences():
                self._on_output(LINE_EDITOR_ON + LINE_EDITOR_OFF)

        self._commands.run(tmux.foreground_commands(self._pane), on_replies)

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
        if self._commands.is_overdue:
            self.skip_flood()

    def _pause_output(self) -> None:
        self._commands.run([f"refresh-client -A '{self._pane}:pause'"])

    def _clear_bell(self) -> None:
        """Tell tmux that a bell has arrived, since it keeps a bell on record until then."""

        def on_replies(_: TmuxReplyLines) -> None:
            self._clearing_bell = False

        self._clearing_bell = True
        self._commands.run(["set-option -gu @rang"], on_replies)

    def _ask_history_size(self) -> None:
        def on_replies(replies: TmuxReplyLines) -> None:
            self._asking_size = False
            if replies and not self._in_gap:
                self._backlog.mark_all_seen(tmux.read_extent(replies[0]))

        if not (self._asking_size or self._in_gap):
            self._asking_size = True
            self._commands.run([tmux.extent_command(self._pane)], on_replies)

    def _take_snapshot(
        self, newest: HistoryRange, older: HistoryRange | None = None, *, final: bool = False
    ) -> None:
        ranges = [newest, older] if older else [newest]
        commands = [tmux.history_command(self._pane, rows) for rows in ranges]
        commands += tmux.snapshot_commands(self._pane, final=final)
        snapshot_end = len(commands)
        if final:
            commands.append(f"refresh-client -A '{self._pane}:continue'")
        asked_at = monotonic()

        def on_replies(replies: TmuxReplyLines) -> None:
            if not replies:  # the pane is gone, and the client will soon be too
                return
            snapshot = TmuxSnapshot(replies[len(ranges) : snapshot_end])
            self._backlog.add_newest(snapshot.extent, newest, replies[0])
            if older:
                self._backlog.add_older(older, replies[1])
                self._fit_rows_to_link(monotonic() - asked_at - self._commands.fastest_reply)
            if not (final and self._end_gap(snapshot)):
                self._show_snapshot(snapshot)

        self._commands.run(commands, on_replies)

    def _fit_rows_to_link(self, seconds: float) -> None:
        factor = min(BATCH_SECONDS / max(seconds, 0.001), 4)
        self._batch_rows = max(MIN_BATCH_ROWS, min(int(self._batch_rows * factor), MAX_BATCH_ROWS))

    def _show_snapshot(self, snapshot: TmuxSnapshot) -> None:
        previous, self._gap_screen = self._gap_screen, snapshot.draw_screen()
        is_still = previous == self._gap_screen and not self._backlog.growth

        def scrollback_received(scrollback: Sequence[str]) -> None:
            self._scrollback = scrollback
            if not self._closed:
                self._schedule_next_snapshot(snapshot, scrollback, is_still)

        if previous == self._gap_screen and self._scrollback is not None:
            self._replay_signals(snapshot)
            scrollback_received(self._scrollback)
        else:
            self._on_screen(Redraw(self._gap_screen, ask_scrollback=scrollback_received))
            self._replay_signals(snapshot)

    def _schedule_next_snapshot(
        self, snapshot: TmuxSnapshot, scrollback: Sequence[str], is_still: bool
    ) -> None:
        backlog, now = self._backlog, monotonic()
        newest = HistoryRange(min(backlog.growth * 2, self._batch_rows) + OVERLAP_ROWS * 2)
        if backlog.is_contiguous:
            has_all_rows = backlog.missed_rows(scrollback, snapshot.rows) is not None
            if not has_all_rows and now - self._typed_at >= TYPING_SECONDS:
                self._take_snapshot(newest, backlog.next_older(self._batch_rows))
                return
            if has_all_rows and (is_still or now >= self._paused_until):
                self._take_snapshot(HistoryRange(max(newest.far, MIN_BATCH_ROWS)), final=True)
                return
        self._next_range = newest
        self._next_snapshot.schedule(SNAPSHOT_SECONDS)

    def _end_gap(self, snapshot: TmuxSnapshot) -> bool:
        """Give the pane the missed rows. If some are lacking, pause again and return False."""
        missed = None
        if self._scrollback is not None:
            missed = self._backlog.missed_rows(self._scrollback, snapshot.rows)
        if missed is None:
            self._pause_output()
            return False
        self._backlog.mark_all_seen(snapshot.extent)
        self._in_gap = False
        self._gap_screen = self._scrollback = None
        self._modes = snapshot.modes
        self._caught_up_at = monotonic()
        self._on_screen(Redraw(snapshot.draw_with_history(missed.rows), missed.lost))
        self._replay_signals(snapshot)
        self._signals = (b"", b"")
        self._size_check.schedule(SIZE_CHECK_SECONDS)
        if snapshot.unfinished_sequence:
            self.output_received(snapshot.unfinished_sequence)
        then, self._on_caught_up = self._on_caught_up, None
        if then:
            then()
        return True

    def _replay_signals(self, snapshot: TmuxSnapshot) -> None:
        replayed, self._signals = self._signals, snapshot.signals
        output = b"".join(signal for signal in snapshot.signals if signal not in replayed)
        if snapshot.bell_rang and not self._clearing_bell:
            self._clear_bell()
            output += b"\a"
        if output:
            self._on_output(output)
