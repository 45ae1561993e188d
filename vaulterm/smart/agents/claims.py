"""What each source says that an agent is doing. They may be partial, late or contradictory."""

from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from vaulterm.smart.scan.signals import StatusReport
from vaulterm.smart.status import Evidence, Progress

AgentState: TypeAlias = Literal["working", "asking", "resting"]
ClaimSource: TypeAlias = Literal[
    "status report", "hook", "title", "screen", "progress", "notification"
]

SPINNER_LAG_SECONDS = 1.0  # a spinner may run on this long after the turn is reported over
MAX_TASKS = 256  # OSC 7501 records kept for one program
_EVICTION_ORDER = ("idle", "done", "working", "blocked", "error")  # when there are more


class _Claim(Struct):
    state: AgentState
    detail: str
    at: float
    overruled_at: float | None = None

    def __str__(self) -> str:
        return f"{self.state}{'' if self.overruled_at is None else ' (overruled)'}: {self.detail}"


class StateClaims:
    """What each source says of an agent, until that source changes or another overrules it."""

    def __init__(self) -> None:
        self.exact = False  # the agent reports every change of state itself
        self._claims: dict[ClaimSource, _Claim] = {}

    @property
    def sources(self) -> set[ClaimSource]:
        return set(self._claims)

    def state_of(self, source: ClaimSource) -> AgentState | None:
        claim = self._claims.get(source)
        return claim.state if claim else None

    def sources_saying(self, state: AgentState) -> list[ClaimSource]:
        report = self._claims.get("status report")
        if self.exact and report and state == "working":
            return ["status report"] if report.state == "working" else []
        return [
            source
            for source, claim in self._claims.items()
            if claim.state == state and claim.overruled_at is None
        ]

    def observe(
        self, source: ClaimSource, state: AgentState, detail: str, now: float, resent: bool = False
    ) -> None:
        """Record what a source shows. Only a change counts, or with `resent` a repetition too."""
        old = self._claims.get(source)
        if old and old.state == state:
            moving = state == "working" and (resent or detail != old.detail)
            overruled_at = old.overruled_at
            if moving and overruled_at is not None and now >= overruled_at + SPINNER_LAG_SECONDS:
                old.overruled_at = None
            old.detail = detail
            return
        self._claims[source] = _Claim(state, detail, now)
        stopped = old is not None and old.state == "working"
        if state == "working" and (source == "status report" or not self.exact):
            self.overrule("asking", now)
        elif stopped and (source != "screen" or "title" not in self._claims):
            # No hook fires on an interrupt, and an old spinner may be left on the screen.
            self.overrule("working", now, keep="title" if state == "resting" else None)

    def declare(self, source: ClaimSource, state: AgentState, detail: str, now: float) -> None:
        """Record what the agent says outright, even again, and overrule the contrary claims."""
        self.overrule("asking" if state == "working" else "working", now)
        self._claims[source] = _Claim(state, detail, now)

    def overrule(self, state: AgentState, now: float, keep: ClaimSource | None = None) -> None:
        for source, claim in self._claims.items():
            if claim.state == state and claim.overruled_at is None and source != keep:
                claim.overruled_at = now

    def withdraw(self, source: ClaimSource) -> None:
        self._claims.pop(source, None)

    def explain(self, decisive: AgentState, now: float) -> list[Evidence]:
        sources = self.sources_saying(decisive)
        return [
            Evidence(source, str(claim), now - claim.at, source in sources)
            for source, claim in self._claims.items()
        ]


class TaskReports:
    """The latest status report of a program, and of each of its tasks."""

    def __init__(self) -> None:
        self._reports: dict[str, StatusReport] = {}

    @property
    def failure(self) -> StatusReport | None:
        return next((each for each in self._reports.values() if each.state == "error"), None)

    @property
    def progress(self) -> Progress | None:
        """The program's own figure, or else the mean of those of its tasks."""
        known = {key: each for key, each in self._reports.items() if each.percent is not None}
        if not (counted := [known[""]] if "" in known else list(known.values())):
            return None
        moving = any(each.state == "working" for each in counted)
        mean = sum(each.percent or 0 for each in counted) // len(counted)
        return Progress("value" if moving else "paused", mean)

    def summarise(self, report: StatusReport) -> StatusReport | None:
        """Take a report, and return the one that now decides the program's state."""
        if report.state == "clear":
            gone = f"{report.id}/" if report.id else ""
            self._reports = {k: r for k, r in self._reports.items() if not f"{k}/".startswith(gone)}
        else:
            if report.state == "error" and report.id and not report.message:
                report = replace(report, message=f"{report.id} failed")
            self._reports[report.id] = report
            self._evict_excess()
        by_state = {task.state: task for task in self._reports.values()}
        urgent = by_state.get("blocked") or by_state.get("working") or self.failure
        return urgent or (report if by_state else None)

    def forget_failures(self) -> None:
        """Drop the failures that the user has seen, so that they do not fail the next turn."""
        self._reports = {k: r for k, r in self._reports.items() if r.state != "error"}

    def _evict_excess(self) -> None:
        if len(self._reports) > MAX_TASKS:
            tasks = [each for each in self._reports.values() if each.id]
            states = [each.state for each in tasks]
            # The last of a state stays, since it may be the one that decides.
            state = next(each for each in _EVICTION_ORDER if states.count(each) > 1)
            del self._reports[tasks[states.index(state)].id]
