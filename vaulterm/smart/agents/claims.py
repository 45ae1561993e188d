"""What each source says that an agent is doing. They may be partial, late or contradictory."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from vaulterm.smart.scan.signals import StatusReport
from vaulterm.smart.status import Evidence

Verdict: TypeAlias = Literal["working", "asking", "resting"]
Source: TypeAlias = Literal["status report", "hook", "title", "screen", "progress", "notification"]

LAG = 1.0  # seconds that a spinner may run on after the turn is reported over
MAX_TASKS = 32  # OSC 7501 records kept for one program


@dataclass(slots=True)
class _Claim:
    verdict: Verdict
    detail: str
    at: float
    overruled_at: float | None = None

    def __str__(self) -> str:
        return f"{self.verdict}{'' if self.overruled_at is None else ' (overruled)'}: {self.detail}"


class Claims:
    """One claim for each source. It stands until its source changes, or another overrules it."""

    def __init__(self) -> None:
        self.exact = False  # the agent reports every change of state itself
        self._claims: dict[Source, _Claim] = {}

    @property
    def sources(self) -> set[Source]:
        return set(self._claims)

    def verdict_of(self, source: Source) -> Verdict | None:
        claim = self._claims.get(source)
        return claim.verdict if claim else None

    def standing(self, verdict: Verdict) -> list[Source]:
        report = self._claims.get("status report")
        if self.exact and report and verdict == "working":
            return ["status report"] if report.verdict == "working" else []
        return [
            source
            for source, claim in self._claims.items()
            if claim.verdict == verdict and claim.overruled_at is None
        ]

    def observe(
        self, source: Source, verdict: Verdict, detail: str, now: float, *, resent: bool = False
    ) -> None:
        """What a source shows now. Only a change counts, or with `resent` a repetition too."""
        old = self._claims.get(source)
        if old and old.verdict == verdict:
            moving = verdict == "working" and (resent or detail != old.detail)
            if moving and old.overruled_at is not None and now >= old.overruled_at + LAG:
                old.overruled_at = None
            old.detail = detail
            return
        self._claims[source] = _Claim(verdict, detail, now)
        stopped = old is not None and old.verdict == "working"
        if verdict == "working" and (source == "status report" or not self.exact):
            self.overrule("asking", now)
        elif stopped and (source != "screen" or "title" not in self._claims):
            # No hook fires on an interrupt, and an old spinner may be left on the screen.
            self.overrule("working", now, keep="title" if verdict == "resting" else None)

    def declare(self, source: Source, verdict: Verdict, detail: str, now: float) -> None:
        """What the agent says outright, which is news even if it said the same before."""
        self.overrule("asking" if verdict == "working" else "working", now)
        self._claims[source] = _Claim(verdict, detail, now)

    def overrule(self, verdict: Verdict, now: float, keep: Source | None = None) -> None:
        for source, claim in self._claims.items():
            if claim.verdict == verdict and claim.overruled_at is None and source != keep:
                claim.overruled_at = now

    def withdraw(self, source: Source) -> None:
        self._claims.pop(source, None)

    def explain(self, decisive: Verdict, now: float) -> list[Evidence]:
        standing = self.standing(decisive)
        return [
            Evidence(source, str(claim), now - claim.at, source in standing)
            for source, claim in self._claims.items()
        ]


class Tasks:
    """The latest status report of a program, and of each of its tasks."""

    def __init__(self) -> None:
        self._reports: dict[str, StatusReport] = {}

    def summarise(self, report: StatusReport) -> StatusReport | None:
        """Take a report, and give the one that now speaks for them all."""
        if report.state == "clear":
            gone = f"{report.id}/" if report.id else ""
            self._reports = {k: r for k, r in self._reports.items() if not f"{k}/".startswith(gone)}
        elif report.id in self._reports or len(self._reports) < MAX_TASKS or not report.id:
            self._reports[report.id] = report
        by_state = {task.state: task for task in self._reports.values()}
        return by_state.get("blocked") or by_state.get("working") or (report if by_state else None)
