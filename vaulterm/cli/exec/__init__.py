"""`vaulterm exec`: one command on many hosts, over the hub's connections or over new ones."""

import asyncio
import contextlib
import gc
import signal
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import TYPE_CHECKING

from vaulterm.base.tasks import TaskOwner
from vaulterm.cli import INTERRUPTED
from vaulterm.cli.exec.report import ProgressLine, ResultPrinter
from vaulterm.cli.output import print_json
from vaulterm.client.control import ControlClient
from vaulterm.client.instances import ClientError, HubInstance, WrongUsage, choose_instance
from vaulterm.config.hosts.selection import select_hosts
from vaulterm.config.hosts.store import load_hosts
from vaulterm.config.models import ConfigError
from vaulterm.features.hosts.exec import MAX_SECONDS, HostResult
from vaulterm.system.limits import raise_open_file_limit

if TYPE_CHECKING:
    from vaulterm.cli.exec.logins import DirectRunner

DEFAULT_PARALLEL = 32
SLOW_SECONDS = 3.0  # after this, a slow host delays neither the start nor the output of others
HUB_ANSWER_SECONDS = 2.0
OBJECTS_BETWEEN_COLLECTIONS = 100_000  # imports and logins make many, and little garbage
MAX_HUB_REQUESTS = 128  # the hub takes 200 clients


def execute(arguments: Namespace) -> int:
    if arguments.timeout is not None and not 0 < arguments.timeout <= MAX_SECONDS:
        raise WrongUsage(f"--timeout takes a number of seconds above 0, up to {MAX_SECONDS}.")
    if arguments.parallel is not None and arguments.parallel < 1:
        raise WrongUsage("--parallel starts at 1.")
    if not arguments.command[0].strip():
        raise WrongUsage("COMMAND is empty.")
    raise_open_file_limit()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    return asyncio.run(ExecRun(arguments).run())


def _find_hub(name: str | None) -> tuple[HubInstance | None, list[str]]:
    """The hub and its connected hosts. A hub's silence is an error only if it was named."""
    try:
        hub = choose_instance(name)
        return hub, ControlClient(hub).get("connections", answer_timeout=HUB_ANSWER_SECONDS)
    except ClientError:
        if name:
            raise
        return None, []


class ExecRun:
    """Runs one command on the chosen hosts, and prints what each returns."""

    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._store = load_hosts()
        self._names = select_hosts(arguments.hosts, self._store.summaries())
        self._hub, self._connected = _find_hub(arguments.instance)
        self._requests = ThreadPoolExecutor(MAX_HUB_REQUESTS)
        self._slots = asyncio.Semaphore(arguments.parallel or DEFAULT_PARALLEL)
        self._started: set[str] = set()
        self._results: dict[str, HostResult] = {}
        self._progress = ProgressLine()
        self._printer = ResultPrinter()
        self._cleanup = contextlib.AsyncExitStack()

    async def run(self) -> int:
        """Print the results and give the exit status. After Ctrl-C, print what there is."""
        owner = TaskOwner(on_error=None)
        interrupted = False
        waiting = asyncio.create_task(
            self._await_hosts({owner.start(self._run_on_host(name)) for name in self._names})
        )
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, waiting.cancel)
        self._cleanup.callback(self._progress.show, "")  # last, since a closing question redraws it
        async with self._cleanup:
            try:
                await waiting
            except asyncio.CancelledError:
                interrupted = True
            finally:
                await owner.close()
        results = [
            self._results.get(name) or self._interrupted_result(name) for name in self._names
        ]
        if self._arguments.json:
            print_json([each._asdict() for each in results])
        else:
            self._printer.print_new(results)
            self._printer.print_total(results)
        return INTERRUPTED if interrupted else int(any(each.failed for each in results))

    async def _await_hosts(self, running: set[asyncio.Task[None]]) -> None:
        while running:
            self._progress.show_count(self._names, self._results)
            done, running = await asyncio.wait(
                running, timeout=SLOW_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                task.result()
            if not (done or self._arguments.json or self._progress.hidden):
                self._progress.show("")
                self._printer.print_new(filter(None, map(self._results.get, self._names)))

    def _interrupted_result(self, name: str) -> HostResult:
        when = "before it had finished" if name in self._started else "before its turn"
        return HostResult(name, problem=f"Interrupted {when}.")

    async def _run_on_host(self, name: str) -> None:
        """Run on a host once a slot is free. Without `--parallel`, a slow one frees it early."""
        await self._slots.acquire()
        self._started.add(name)
        with contextlib.ExitStack() as slot:
            slot.callback(self._slots.release)
            if not self._arguments.parallel:
                asyncio.get_running_loop().call_later(SLOW_SECONDS, slot.close)
            try:
                self._results[name] = await self._run_in_hub(name) or await self._run_directly(name)
            except (ClientError, ConfigError) as error:
                self._results[name] = HostResult(name, problem=str(error))

    async def _run_in_hub(self, name: str) -> HostResult | None:
        """Run over the hub's connection. None if it has none, so that nothing was run."""
        server = self._store.host_values(name).get("via", name)  # a container's host
        if not (self._hub and server in self._connected):
            return None
        client = ControlClient(self._hub)
        timeout = self._arguments.timeout
        request = partial(
            client.post,
            "exec",
            answer_timeout=timeout and timeout + 5 * HUB_ANSWER_SECONDS,
            host=name,
            command=self._arguments.command,
            timeout=timeout,
        )
        try:
            record = await asyncio.get_running_loop().run_in_executor(self._requests, request)
        finally:
            client.cancel()
        return HostResult(**record) if record else None

    async def _run_directly(self, name: str) -> HostResult:
        host = await self._store.resolve(name)
        return await self._direct.run(host, self._arguments.command, self._arguments.timeout)

    @cached_property
    def _direct(self) -> "DirectRunner":
        from vaulterm.cli.exec.logins import DirectRunner

        runner = DirectRunner(self._progress)
        self._cleanup.push_async_callback(runner.close)
        return runner
