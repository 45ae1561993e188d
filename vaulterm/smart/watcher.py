"""One pane's status: output, events and the time go in; a status and effects come out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from vaulterm.smart import events, wording
from vaulterm.smart.agents.pane_agents import PaneAgents
from vaulterm.smart.attention.marks import Marks
from vaulterm.smart.foreground.last_seen import LastSeen, read_last_seen
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.scan import signals
from vaulterm.smart.scan.scanner import Scanner
from vaulterm.smart.shell_watch import ShellWatch
from vaulterm.smart.status import Effect, Evidence, Question, Reply, Status, Suggest

MAX_CHANGES = 200  # made by output in one second
CATCH_UP_DELAY = 0.05
_PLAIN_KEY = events.Typed()


class PaneWatcher:
    """Outlives the pane's shells: a mark stays when the session ends or starts again."""

    def __init__(self, catalog: Catalog) -> None:
        self.status = Status()
        self.wants_screen = False
        self.deadline: float | None = None
        self._catalog = catalog
        self._scanner = Scanner()
        self._marks = Marks()
        self._shell: ShellWatch | None = None
        self._columns = 0
        self._away: LastSeen | None = None
        self._suggested: set[Suggest] = set()
        self._counted_since = 0.0
        self._changes = 0

    @property
    def agents(self) -> PaneAgents | None:
        return self._shell.turns if self._shell else None

    @property
    def wants_evidence(self) -> bool:
        """The screen seems to ask something, so the processes are worth a look at once."""
        return self._shell is not None and self._shell.waiting.shown.wants_evidence

    def feed(self, data: bytes, now: float) -> list[Effect]:
        if self.status.state == "ended":
            return []
        changed = self._shell is None
        shell = self._shell or self._begin(now)
        changed |= shell.activity.output(now)
        reply: list[Effect] = []
        for item in self._scanner.feed(data):
            if isinstance(item, bytes):
                changed |= shell.text(item, now)
            elif isinstance(item, signals.StatusQuery):
                reply = [Reply(b"\x1b]7501;?" + item.terminator)]
            else:
                shell.signal(item, now)
                changed = True
        if not changed or self._flooded(now):
            return reply
        return reply + self._refresh(shell, now)

    def handle(self, event: events.Event, now: float) -> list[Effect]:
        effects: list[Effect] = []
        match event:
            case events.Looking(looking):
                self._marks.look(looking)
            case events.Resized(columns):
                self._columns = columns
            case events.SessionStarted(resumed):
                if self._shell and not resumed:  # a kept shell was not there to be joined again
                    effects = self._shell.link_lost(now)
                away = self._away or (self._shell.away() if self._shell else None)
                self._away, self._scanner = None, Scanner()
                self._begin(now, away if resumed else None)
                self.status = replace(self.status, state="idle")
            case events.SessionEnded(exit_code):
                effects = self._shell.session_ended(exit_code, now) if self._shell else []
                self._end(Status(state="ended", exit_code=exit_code))
                return [effect for effect in effects if not isinstance(effect, Suggest)]
            case events.LinkLost():
                effects = self._shell.link_lost(now) if self._shell else []
                self._end(Status())
                return effects
        if self.status.state == "ended" or (self._shell is None and _is_about_view(event)):
            self._publish(self.status)
            return []
        shell = self._shell or self._begin(now)
        shell.buttons.finder.columns = self._columns
        shell.handle(event, now)
        if event == _PLAIN_KEY and self.status.state != "needs_you" and not self.status.note:
            self._tick_soon(now)  # its echo comes first
            return []
        return effects + self._refresh(shell, now)

    def explain(self, now: float) -> list[Evidence]:
        return self._shell.explain(now) if self._shell else []

    def read_question(self, question: Question, lines: Sequence[str]) -> Question | None:
        """`question` as the screen shows it now, or None if it left or changed."""
        if self._shell is None:
            return None
        turn = self._shell.turns.at(question.tmux_pane)
        if turn is None or turn.question is None:
            return self._shell.waiting.read_question(question, lines)
        return turn.reread(question, lines)

    def snapshot(self) -> dict[str, Any]:
        """What was under way, as JSON, for `restore` in a later run."""
        return (self._away or (self._shell.away() if self._shell else LastSeen())).saved()

    def restore(self, saved: Mapping[str, Any]) -> None:
        """Call before SessionStarted(resumed=True). Anything malformed is left out."""
        self._away = read_last_seen(saved)

    def _flooded(self, now: float) -> bool:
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

    def _begin(self, now: float, away: LastSeen | None = None) -> ShellWatch:
        self._shell = ShellWatch(self._catalog, self._marks, away, now)
        self._shell.buttons.finder.columns = self._columns
        return self._shell

    def _end(self, status: Status) -> None:
        self._shell, self.wants_screen, self.deadline = None, False, None
        self._publish(replace(status, cwd=self.status.cwd, settled=True))

    def _refresh(self, shell: ShellWatch, now: float) -> list[Effect]:
        status, effects = shell.advance(now)
        self._publish(status)
        self.wants_screen = shell.wants_screen
        self.deadline = min((at for at in shell.timers(now) if at > now), default=None)
        fresh = [effect for effect in effects if effect not in self._suggested]
        self._suggested.update(effect for effect in effects if isinstance(effect, Suggest))
        return fresh

    def _publish(self, status: Status) -> None:
        news = self._marks.news
        own_note = status.note if self._shell else None
        status = replace(
            status,
            mark=self._marks.mark,
            marked_at=self._marks.at,
            neutral=bool(news and news.neutral),
            news=news,
            note=own_note or (wording.note(news) if news else None),
        )
        if status != self.status:
            self.status = status


def _is_about_view(event: events.Event) -> bool:
    """These come while a pane still connects, and must not start its clocks."""
    return isinstance(event, events.Looking | events.Resized | events.Tick)
