"""One host's connection through time: first login, loss, reconnection and close."""

import asyncio
import contextlib
import importlib
import logging
import random
import time
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.ssh.auth.credentials import Credentials
from vaulterm.transport.ssh.console import Console, Watcher

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

    from vaulterm.transport.ssh.choice import LoginChooser
    from vaulterm.transport.ssh.login import Login

log = logging.getLogger(__name__)

LinkState: TypeAlias = Literal["idle", "connecting", "connected", "reconnecting", "failed"]

BACKOFF = (0.2, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0)
# A connection that dies sooner than this does not reset the backoff.
STEADY_SECONDS = 10.0
FLAPPING_STEP = 3  # of the backoff, at most, for a server that does let us in
# Closing a host's last pane and opening another should not cost a login.
LINGER = 1.0


async def load_ssh_library() -> None:
    """asyncssh is slow to import: neither the launch nor the event loop should wait for it."""
    await asyncio.to_thread(importlib.import_module, "vaulterm.transport.ssh.choice")


class Link:
    """A host's one shared connection, made again after a loss for as long as it is held."""

    def __init__(
        self, host: Host, credentials: Credentials, bastion_of: Callable[[Host], "Link | None"]
    ) -> None:
        self.host = host
        self.state: LinkState = "idle"
        self.problem: str | None = None
        self.console = Console(credentials.prompter)
        self.chooser: LoginChooser | None = None
        self._credentials = credentials
        self._bastion_of = bastion_of
        self._subscribers: list[Callable[[], None]] = []
        self._holders: dict[object, bool] = {}  # and whether each is patient
        self._waiters: list[asyncio.Future[SSHClientConnection]] = []
        self.login: Login | None = None
        self._extras: set[Login] = set()
        self._runner: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._linger: asyncio.TimerHandle | None = None
        self._retry = asyncio.Event()
        self._closed = False
        self._ahead = False  # a login has begun that nobody has asked for yet
        self._failure: ConnectError | None = None
        # One at a time, so that a stale password is tried once and a typed one serves all.
        self._logging_in = asyncio.Lock()

    def subscribe(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Calls back after each change of `state` or `problem`."""
        self._subscribers.append(callback)

        def unsubscribe() -> None:
            with contextlib.suppress(ValueError):
                self._subscribers.remove(callback)

        return unsubscribe

    def hold(self, *, patient: bool = False) -> Callable[[], None]:
        """While held, a lost connection is made again. The last release closes it.

        A `patient` holder has work on the server, so a first login is tried again too.
        """
        holder = object()
        self._holders[holder] = patient
        self._cancel_linger()

        def release() -> None:
            if holder not in self._holders:
                return
            del self._holders[holder]
            if self._holders:
                return
            if self.state == "connected":
                self._linger = asyncio.get_running_loop().call_later(LINGER, self._stop)
            else:
                self._stop()

        return release

    def log_in_ahead(self) -> None:
        """Begin now. Should it fail before anyone asks, the first to ask gets that failure."""
        self._ahead = True
        self._start()

    async def connection(self) -> "SSHClientConnection":
        ahead, self._ahead = self._ahead, False
        if ahead and self._failure:
            raise self._failure
        if self.login:
            return self.login.connection
        self._refuse_if_closed()
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._start()
        try:
            connection: SSHClientConnection = await waiter
        finally:
            self._waiters.remove(waiter)
            if waiter.cancelled() and not (self._waiters or self._holders):
                self._stop()
        return connection

    async def extra_connection(self) -> "SSHClientConnection":
        """A further login, for when the server's session limit is reached. The caller closes it."""
        self._refuse_if_closed()
        with contextlib.ExitStack() as held:
            login = await self._log_in((self.login or self).host, held, further=True)
            kept = held.pop_all()
        self._extras.add(login)
        kept.callback(self._extras.discard, login)
        self._spawn(login.wait_closed()).add_done_callback(lambda _: kept.close())
        await asyncio.sleep(0)  # a task cancelled before its first step would not close it
        return login.connection

    def watch_login(
        self, show: Callable[[bytes], None], asked: Callable[[str | None], None]
    ) -> Callable[[], None]:
        """See what ssh prints while it logs in here or to a bastion, and hear when it asks."""
        stops = [link.console.watch(Watcher(show, asked)) for link in self._route()]

        def stop() -> None:
            while stops:
                stops.pop()()

        return stop

    def answer_login(self, data: bytes) -> None:
        """Keys for the question that stands."""
        any(link.console.write(data) for link in self._route())

    def retry_now(self) -> None:
        """Cut a backoff short, the bastion's too."""
        if self.state in ("connecting", "reconnecting"):
            self._retry.set()
            if bastion := self._bastion_of(self.host):
                bastion.retry_now()

    def check_now(self) -> None:
        for login in filter(None, (self.login, *self._extras)):
            login.check_now()
        self.retry_now()

    async def close(self) -> None:
        """For good: whoever still holds it cannot start another login."""
        self._closed = True
        self._stop()
        for task in self._tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _route(self) -> list["Link"]:
        bastion = self._bastion_of(self.host)
        return [*bastion._route(), self] if bastion else [self]

    def _start(self) -> None:
        if self._runner is None:
            self._runner = self._spawn(self._run())
            self._change("connecting")

    async def _run(self) -> None:
        failures = 0
        with contextlib.ExitStack() as bastions:
            while True:
                self._retry.clear()
                try:
                    login = await self._log_in(self.host, bastions)
                except ConnectError as error:
                    first = self.state == "connecting" and not any(self._holders.values())
                    if first or not error.passing:
                        self._finish("failed", error)
                        return
                    self._change("reconnecting", str(error))
                else:
                    began = time.monotonic()
                    await self._use(login)
                    steady = time.monotonic() - began > STEADY_SECONDS
                    failures = 0 if steady else min(failures, FLAPPING_STEP)
                delay = BACKOFF[min(failures, len(BACKOFF) - 1)] * random.uniform(0.8, 1.2)
                failures += 1
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await self._retry.wait()

    async def _log_in(
        self, host: Host, held: contextlib.ExitStack, *, further: bool = False
    ) -> "Login":
        """`held` comes to hold this login's bastion, in place of any that it held before."""
        try:
            await load_ssh_library()
            from vaulterm.transport.ssh.choice import LoginChooser

            self.chooser = self.chooser or LoginChooser(self._credentials, self.console)
            if not further and (login := await self.chooser.running_master(host)):
                held.close()
                return login
            bastion = self._bastion_of(host)
            with held.pop_all():
                if bastion:
                    held.callback(bastion.hold())
            through = await bastion.connection() if bastion else None
            async with self._logging_in:
                return await self.chooser.log_in(host, through, further=further)
        except ConnectError:
            raise
        except Exception as error:
            log.exception("Logging in to %s failed unexpectedly", host.name)
            raise ConnectError(f"Could not connect to {host.label}: {error}.") from error

    async def _use(self, login: "Login") -> None:
        if login.connection.is_closed():
            self._lost(f"The connection to {self.host.label} was lost.")
        else:
            self.login, login.on_lost = login, self._lost
            for waiter in self._waiters:
                if not waiter.done():
                    waiter.set_result(login.connection)
            self._change("connected")
        await login.wait_closed()

    def _lost(self, problem: str) -> None:
        """Runs before any task can see a closed channel, so none is handed the dead connection."""
        self.login = None
        if self._holders:
            self._change("reconnecting", problem)
        else:
            self._stop()

    def _stop(self) -> None:
        self._cancel_linger()
        if self.login:
            self.login.on_lost = None
            self.login = None
        if self._runner:
            self._runner.cancel()
            self._finish("idle", ConnectError(f"The connection to {self.host.label} was closed."))

    def _finish(self, state: LinkState, error: ConnectError) -> None:
        self._runner = None
        self._failure = error if self._ahead and state == "failed" else None
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_exception(error)
        self._change(state, str(error) if state == "failed" else None)

    def _change(self, state: LinkState, problem: str | None = None) -> None:
        if (state, problem) == (self.state, self.problem):
            return
        self.state, self.problem = state, problem
        log.info("%s: %s. %s", self.host.name, state, problem or "")
        for callback in list(self._subscribers):
            try:
                callback()
            except Exception:
                log.exception("A subscriber to %s failed", self.host.name)

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise ConnectError(f"The connection to {self.host.label} was closed.")

    def _cancel_linger(self) -> None:
        if self._linger:
            self._linger.cancel()
            self._linger = None

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
