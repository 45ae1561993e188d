"""Keeps one probe running for all the shells of a connection, or of this computer."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterator

from vaulterm.transport.probe.binding import find_candidates, match_shells
from vaulterm.transport.probe.machines import Machine
from vaulterm.transport.probe.script import ProbeError
from vaulterm.transport.probe.surveyor import Surveyor
from vaulterm.transport.probe.watch import Watch

log = logging.getLogger(__name__)

SHORTEST_GAP_SECONDS = 0.15  # between looks, however often one is asked for
CONFIRMATION_SECONDS = 0.5  # until a second look at a window that may be asking
FIRST_RETRY_SECONDS = 2.0
LAST_RETRY_SECONDS = 120.0
PROVEN_SECONDS = 10.0  # a probe that answered for this long met with a passing fault
QUICK_SEARCHES = 6  # for a pane's shell, before it is called unknown
SLOW_SEARCH_SECONDS = 15.0


class Monitor:
    """Starts the probe, starts it again, finds each pane's shell, and times the looks."""

    def __init__(self, start_machine: Callable[[], Awaitable[Machine]]) -> None:
        self._start_machine = start_machine
        self._watches: list[Watch] = []  # in the order in which their shells were started
        self._task: asyncio.Task[None] | None = None
        self._stopped: set[asyncio.Task[None]] = set()
        self._machine: Machine | None = None
        self._problem: str | None = None
        self._tried = asyncio.Event()
        self._wake = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._last_look = 0.0
        self._last_search = 0.0
        self._changing = 0
        self._changes = 0

    def add(self, watch: Watch) -> None:
        self._watches.append(watch)
        self.update()

    def remove(self, watch: Watch) -> None:
        if watch in self._watches:
            self._watches.remove(watch)
            self._changes += 1
            self.update()

    @contextlib.contextmanager
    def shells_changing(self) -> Iterator[None]:
        """While a shell opens or closes, the others cannot be told apart by counting."""
        self._changing += 1
        self._changes += 1
        try:
            yield
        finally:
            self._changing -= 1
            self.look_soon()

    def start(self) -> None:
        """May be called ahead of the first watch, to claim a channel."""
        if not self._task:
            self._task = asyncio.create_task(self._run())

    def update(self) -> None:
        """Start or stop the probe, after a change in which watches want it."""
        wanted = self._wanted()
        if wanted:
            self.start()
            self.look_soon()
            if self._problem:
                for watch in wanted:
                    watch.report_unknown(self._problem)
        else:
            self.stop()

    def retry(self) -> None:
        """A channel has come free, so a probe that was refused may now be let in."""
        if self._problem and self._wanted():
            self.stop()
            self.update()

    def look_soon(self, delay: float = 0.0) -> None:
        if self._task:
            now = asyncio.get_running_loop().time()
            self._wake_by(max(now + delay, self._last_look + SHORTEST_GAP_SECONDS))

    async def machine(self) -> Machine:
        if self._task:
            await self._tried.wait()
        if not self._machine:
            raise ProbeError(self._problem or "Smart panes are off.")
        return self._machine

    async def close(self) -> None:
        self._watches.clear()
        self.stop()
        await asyncio.gather(*self._stopped, return_exceptions=True)

    def _wanted(self) -> list[Watch]:
        return [watch for watch in self._watches if watch.wanted]

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
            self._stopped.add(self._task)
            self._task.add_done_callback(self._stopped.discard)
        if self._timer:
            self._timer.cancel()
        self._task = self._timer = self._machine = self._problem = None
        self._tried.set()
        self._tried = asyncio.Event()

    def _wake_by(self, when: float) -> None:
        if self._timer and self._timer.when() <= when:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_at(when, self._ring)

    def _ring(self) -> None:
        self._timer = None
        self._wake.set()

    async def _run(self) -> None:
        retry = FIRST_RETRY_SECONDS
        while True:
            began = asyncio.get_running_loop().time()
            try:
                await self._tick_forever(await self._start_machine())
            except ProbeError as error:
                self._problem = str(error)
            except Exception:
                log.exception("The probe failed")
                self._problem = "The probe failed; the log says why."
            self._machine = None
            self._tried.set()
            for watch in self._wanted():
                watch.report_unknown(self._problem or "")
            if self._last_look > began + PROVEN_SECONDS:
                retry = FIRST_RETRY_SECONDS
            await asyncio.sleep(retry)
            retry = min(retry * 4, LAST_RETRY_SECONDS)

    async def _tick_forever(self, machine: Machine) -> None:
        self._machine, self._problem = machine, None
        self._tried.set()
        loop = asyncio.get_running_loop()
        surveyor = Surveyor(machine)
        try:
            while True:
                self._wake.clear()
                if machine.script.problem:
                    raise ProbeError(machine.script.problem)
                await self._find_shells(machine)
                self._last_look = loop.time()
                watches = {watch.pid: watch for watch in self._wanted() if watch.pid}
                if await surveyor.look(watches, self._watched):
                    self.look_soon(CONFIRMATION_SECONDS)
                # Whole seconds, so that every connection shares one wake-up.
                self._wake_by(math.floor(loop.time() + 0.01) + 1)
                await self._wake.wait()
        finally:
            machine.script.close()

    async def _find_shells(self, machine: Machine) -> None:
        unbound = [watch for watch in self._watches if watch.pid is None]
        hopeful = any(watch.searches < QUICK_SEARCHES for watch in unbound)
        due = time.monotonic() > self._last_search + SLOW_SEARCH_SECONDS
        if not unbound or not (hopeful or due):
            return
        self._last_search = time.monotonic()
        changes, settled = self._changes, not self._changing
        taken = {watch.pid for watch in self._watches if watch.pid}
        candidates = await find_candidates(machine, taken)
        settled = settled and changes == self._changes
        countable = settled and not machine.script.shares_login
        pids = match_shells([watch.marker for watch in unbound], candidates, settled=countable)
        for watch in unbound:
            watch.pid = pids.get(watch.marker)
            watch.searches += settled
            if watch.pid is None and watch.searches < QUICK_SEARCHES:
                self.look_soon(SHORTEST_GAP_SECONDS * watch.searches)
            elif watch.pid is None and self._watched(watch):
                watch.report_unknown("Could not tell which shell on the server is this pane's.")

    def _watched(self, watch: Watch) -> bool:
        return watch.wanted and watch in self._watches
