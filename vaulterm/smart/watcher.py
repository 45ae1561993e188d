"""One pane's status: output, events and the time go in; a status and effects come out."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from vaulterm.smart import events, wording
from vaulterm.smart.attention.alerts import Alerts
from vaulterm.smart.attention.offline_work import LastSeen, read_last_seen
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.scan import signals
from vaulterm.smart.scan.scanner import Scanner
from vaulterm.smart.shell import ShellTracker
from vaulterm.smart.status import Effect, Evidence, QueryReply, Question, Status

MAX_CHANGES = 200  # refreshes of the status that output may cause in one second
CATCH_UP_DELAY = 0.05
# After so long with nothing but equal reports, further ones are skipped. No rule waits
# longer for a later report, such as the tracker's LOST_END_SECONDS.
IDLE_SECONDS = 4.0
_PLAIN_KEY = events.KeysTyped()
_VIEW_EVENTS = (events.LookingChanged, events.Resized, events.Tick)  # they come before any shell


class PaneWatcher:
    """Keeps a pane's status. It outlives the pane's shells, so that a mark stays when one ends."""

    def __init__(self, catalog: Catalog) -> None:
        self.status = Status()
        self.wants_screen = False
        self.deadline: float | None = None
        self._catalog = catalog
        self._scanner = Scanner()
        self._alerts = Alerts()
        self._shell: ShellTracker | None = None
        self._columns = 0
        self._restored: LastSeen | None = None  # from an earlier run
        self._counted_since = 0.0
        self._changes = 0
        self._idle_since = math.inf  # the first report since any other event or change
        self._report: events.ProcessReport | None = None  # the last report that was handled
        self._skipped: tuple[events.ProcessReport, float] | None = None

    @property
    def wants_evidence(self) -> bool:
        """The screen seems to ask something, so a process report is wanted at once."""
        return self._shell is not None and self._shell.terminals.visible.prompts.wants_evidence

    def feed(self, data: bytes, now: float) -> list[Effect]:
        if self.status.state == "ended":
            return []
        if self._idle_since < math.inf:
            self._leave_idle()
        changed = self._shell is None
        shell = self._shell or self._start_shell(now)
        changed |= shell.activity.on_output(now)
        reply: list[Effect] = []
        for item in self._scanner.feed(data):
            if isinstance(item, bytes):
                changed |= shell.on_text(item, now)
            elif isinstance(item, signals.StatusQuery):
                reply = [QueryReply(b"\x1b]7501;?" + item.terminator)]
            else:
                shell.on_signal(item, now)
                changed = True
        if not changed or self._over_change_limit(now):
            return reply
        return reply + self._refresh(shell, now)

    def handle(self, event: events.PaneEvent, now: float) -> list[Effect]:
        if not (isinstance(event, events.ProcessReport) and event.repeats(self._report)):
            self._leave_idle()
        effects: list[Effect] = []
        match event:
            case events.ProcessReport():
                if self._report and self._report.asked_at >= self._idle_since + IDLE_SECONDS:
                    self._skipped = event, now
                    return []
                self._report, self._idle_since = event, min(self._idle_since, event.asked_at)
            case events.LookingChanged(looking):
                self._alerts.set_looking(looking)
            case events.Resized(columns):
                self._columns = columns
            case events.SessionStarted(resumed):
                effects = self._on_session_started(resumed, now)
            case events.SessionEnded(exit_code):
                effects = self._shell.on_session_ended(exit_code, now) if self._shell else []
                self._end_shell(Status(state="ended", exit_code=exit_code))
                return effects
            case events.LinkLost():
                effects = self._shell.on_link_lost(now) if self._shell else []
                self._end_shell(Status())
                return effects
        if self.status.state == "ended" or (
            self._shell is None and isinstance(event, _VIEW_EVENTS)
        ):
            self._publish(self.status)
            return []
        shell = self._shell or self._start_shell(now)
        shell.buttons.finder.columns = self._columns
        shell.handle(event, now)
        if event == _PLAIN_KEY and self.status.state != "needs_you" and not self.status.note:
            self._tick_soon(now)  # the key's echo is painted first
            return []
        return effects + self._refresh(shell, now)

    def explain(self, now: float) -> list[Evidence]:
        self._leave_idle()
        return list(self._shell.explain(now)) if self._shell else []

    def read_question(self, question: Question, lines: Sequence[str]) -> Question | None:
        """`question` as the screen shows it now, or None if it left or changed."""
        terminal = self._shell.terminals.at(question.tmux_pane) if self._shell else None
        return terminal.read_question(question, lines) if terminal else None

    def snapshot(self) -> dict[str, Any]:
        """What was under way, as JSON, for `restore` in a later run."""
        return self._last_seen().saved()

    def restore(self, saved: Mapping[str, Any]) -> None:
        """Take a `snapshot` from an earlier run. Call it before SessionStarted."""
        self._restored = read_last_seen(saved)

    def _last_seen(self) -> LastSeen:
        return self._restored or (self._shell.last_seen() if self._shell else LastSeen())

    def _on_session_started(self, resumed: bool, now: float) -> list[Effect]:
        old, restored = self._shell, self._restored
        effects = old.on_link_lost(now) if old and not resumed else []
        self._start_shell(now, self._last_seen() if resumed else None)
        if restored and restored.work and not resumed:
            self._alerts.mark_ended("failed", restored.work, "while_away", None, now)
        self._restored = None
        self._scanner = Scanner()
        self.status = replace(self.status, state="idle")
        return effects

    def _leave_idle(self) -> None:
        """Handle the last skipped report, so that later events are compared with it."""
        self._idle_since = math.inf
        if self._skipped and self._shell:
            self._shell.handle(*self._skipped)
        self._skipped = None

    def _over_change_limit(self, now: float) -> bool:
        """Count a change that output made. Past the limit, the status waits for a Tick."""
        if now >= self._counted_since + 1:
            self._counted_since, self._changes = now, 0
        self._changes += 1
        if self._changes <= MAX_CHANGES:
            return False
        self._tick_soon(now)
        return True

    def _tick_soon(self, now: float) -> None:
        if self.deadline is None or self.deadline > now + CATCH_UP_DELAY:
            self.deadline = now + CATCH_UP_DELAY

    def _start_shell(self, now: float, last_seen: LastSeen | None = None) -> ShellTracker:
        self._alerts.reset_for_new_shell()
        self._shell = ShellTracker(self._catalog, self._alerts, last_seen or LastSeen(), now)
        self._shell.buttons.finder.columns = self._columns
        return self._shell

    def _end_shell(self, status: Status) -> None:
        self._shell = self.deadline = None
        self.wants_screen = False
        self._publish(replace(status, cwd=self.status.cwd, settled=True))

    def _refresh(self, shell: ShellTracker, now: float) -> list[Effect]:
        status, effects = shell.advance(now)
        self._publish(status)
        self.wants_screen = shell.terminals.wants_screen
        self.deadline = min((at for at in shell.timers() if now < at < math.inf), default=None)
        return effects

    def _publish(self, status: Status) -> None:
        news = self._alerts.news
        shell_note = status.note if self._shell else None
        status = replace(
            status,
            mark=self._alerts.mark,
            marked_at=self._alerts.marked_at,
            neutral=bool(news and news.neutral),
            news=news,
            note=shell_note or (wording.note(news) if news else None),
        )
        if status != self.status:
            self.status, self._idle_since = status, math.inf
