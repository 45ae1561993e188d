"""Keeps one probe running for all the shells of a connection, or of this computer."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager

from vaulterm.base.tasks import TaskOwner
from vaulterm.base.timer import Timer, seconds_until_tick
from vaulterm.transport.errors import MachineError
from vaulterm.transport.probe.probed_shell import ProbedShell
from vaulterm.transport.probe.scan import ShellScanner
from vaulterm.transport.probe.shell_search import ShellCandidate, find_candidates, match_shells
from vaulterm.transport.probe.sources.via_script import ProcessSource

log = logging.getLogger(__name__)

MIN_GAP_SECONDS = 0.15  # between scans, however often one is asked for
FIRST_RETRY_SECONDS = 2.0
LAST_RETRY_SECONDS = 120.0
PROVEN_SECONDS = 10.0  # a probe that fails after answering for this long is soon tried again
QUICK_SEARCHES = 6  # for a pane's shell, after which its processes are reported as unknown
SLOW_SEARCH_SECONDS = 15.0
PROBE_OFF = "The probe is off for this host."

_CandidateFinder = Callable[[ProcessSource, set[int]], Awaitable[list[ShellCandidate]]]


class ProbeSupervisor:
    """Starts and restarts the probe, finds each pane's shell, and times the scans."""

    def __init__(
        self,
        run_probe: Callable[[], AbstractAsyncContextManager[ProcessSource]],
        find: _CandidateFinder = find_candidates,
    ) -> None:
        self._find_candidates = find
        self._run_probe = run_probe
        self._shells: list[ProbedShell] = []  # in the order in which their shells were started
        self._task: asyncio.Task[None] | None = None
        self._tasks = TaskOwner()  # also holds stopped runs, until they have cleaned up
        self.source: ProcessSource | None = None  # while the probe answers
        self._problem: str | None = None
        self._start_tried = asyncio.Event()
        self._wake = asyncio.Event()
        self._timer = Timer(self._wake.set)
        self._last_scan_at = 0.0
        self._last_search_at = 0.0
        self._opening_count = 0
        self._change_count = 0  # how often a shell has opened or closed

    def add(self, probed: ProbedShell) -> None:
        self._shells.append(probed)
        self.update()

    def remove(self, probed: ProbedShell) -> None:
        if probed in self._shells:
            self._shells.remove(probed)
            self._change_count += 1
            self.update()

    @contextlib.contextmanager
    def shells_changing(self) -> Iterator[None]:
        """Wrap the opening of a shell, during which shells cannot be matched by their order."""
        self._opening_count += 1
        self._change_count += 1
        try:
            yield
        finally:
            self._opening_count -= 1
            self.scan_soon()

    def start(self) -> None:
        """Start the probe. Called before the first shell, it gets a session while one is free."""
        if not self._task:
            self._task = self._tasks.start(self._run())

    def update(self) -> None:
        """Start or stop the probe, according to whether any shell has smart panes on."""
        if self._enabled_shells():
            self.start()
            self.scan_soon()
            self._report_problem()
        else:
            self.stop()

    def retry(self) -> None:
        """Restart a probe that has failed, since a channel has come free."""
        if self._problem and self._enabled_shells():
            self.restart()

    def restart(self) -> None:
        self.stop()
        self.update()

    def scan_soon(self, delay: float = 0.0) -> None:
        if self._task:
            now = asyncio.get_running_loop().time()
            self._timer.schedule(max(delay, self._last_scan_at + MIN_GAP_SECONDS - now))

    async def wait_for_source(self) -> ProcessSource:
        """The probe, once its first start has been tried."""
        if self._task:
            await self._start_tried.wait()
        if not self.source:
            raise MachineError(self._problem or "Smart panes are off.")
        return self.source

    async def close(self) -> None:
        self._shells.clear()
        self.stop()
        await self._tasks.wait()

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._timer.cancel()
        self._task = self.source = self._problem = None
        self._start_tried.set()
        self._start_tried = asyncio.Event()

    def _enabled_shells(self) -> list[ProbedShell]:
        return [probed for probed in self._shells if probed.enabled]

    def _report_problem(self) -> None:
        if problem := self._problem:
            for probed in self._enabled_shells():
                probed.report_unknown(problem)

    async def _run(self) -> None:
        retry = FIRST_RETRY_SECONDS
        while True:
            started_at = asyncio.get_running_loop().time()
            try:
                async with self._run_probe() as source:
                    await self._scan_forever(source)
            except MachineError as error:
                self._problem = str(error)
            except Exception:
                log.exception("The probe failed")
                self._problem = "The probe failed; the log says why."
            self.source = None
            self._start_tried.set()
            self._report_problem()
            if self._last_scan_at > started_at + PROVEN_SECONDS:
                retry = FIRST_RETRY_SECONDS
            await asyncio.sleep(retry)
            retry = min(retry * 4, LAST_RETRY_SECONDS)

    async def _scan_forever(self, source: ProcessSource) -> None:
        self.source = source
        self._problem = None
        self._start_tried.set()
        loop = asyncio.get_running_loop()
        scanner = ShellScanner(source, self._is_watched)
        try:
            while True:
                self._wake.clear()
                if source.script.problem:
                    raise MachineError(source.script.problem)
                await self._find_shells(source)
                self._last_scan_at = loop.time()
                shells = {probed.pid: probed for probed in self._enabled_shells() if probed.pid}
                if (delay := await scanner.scan(shells)) is not None:
                    self.scan_soon(delay)
                self._timer.schedule(seconds_until_tick(1.0))
                await self._wake.wait()
        finally:
            source.script.close()

    async def _find_shells(self, source: ProcessSource) -> None:
        unmatched = [probed for probed in self._shells if probed.pid is None]
        is_searching = any(probed.search_count < QUICK_SEARCHES for probed in unmatched)
        due = time.monotonic() > self._last_search_at + SLOW_SEARCH_SECONDS
        if not unmatched or not (is_searching or due):
            return
        self._last_search_at = time.monotonic()
        changes_before = self._change_count
        was_opening = self._opening_count > 0
        taken = {probed.pid for probed in self._shells if probed.pid}
        candidates = await self._find_candidates(source, taken)
        settled = not was_opening and changes_before == self._change_count
        markers = [probed.marker for probed in unmatched]
        pids = match_shells(markers, candidates, settled=settled and not source.script.shares_login)
        for probed in unmatched:
            probed.pid = pids.get(probed.marker)
            if settled:
                probed.search_count += 1
            if probed.pid is None and probed.search_count < QUICK_SEARCHES:
                self.scan_soon(MIN_GAP_SECONDS * probed.search_count)
            elif probed.pid is None and self._is_watched(probed):
                probed.report_unknown("Could not tell which shell on the server is this pane's.")

    def _is_watched(self, probed: ProbedShell) -> bool:
        return probed.enabled and probed in self._shells
