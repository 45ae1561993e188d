"""Each host's one connection: first login, loss, reconnection and close."""

import asyncio
import contextlib
import importlib
import logging
import random
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec.structs import replace

from vaulterm.base.signals import Signal
from vaulterm.base.tasks import TaskOwner
from vaulterm.base.timer import Timer, seconds_until_tick
from vaulterm.config.models import Host
from vaulterm.config.secrets import Secrets
from vaulterm.config.state import StateStore
from vaulterm.transport.errors import ConnectError
from vaulterm.transport.ssh import key_pairs
from vaulterm.transport.ssh.auth.credentials import Credentials, route_name
from vaulterm.transport.ssh.console import ConsoleListener, LoginConsole
from vaulterm.transport.ssh.prompts import Prompter
from vaulterm.transport.ssh.server_limits import ServerLimits

if TYPE_CHECKING:
    from asyncssh import SSHClientConnection

    from vaulterm.transport.ssh.choice import LoginChooser
    from vaulterm.transport.ssh.login import Login

log = logging.getLogger(__name__)

LinkState: TypeAlias = Literal["idle", "connecting", "connected", "reconnecting", "failed"]

BACKOFF = (0.2, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0)
# A connection that dies sooner than this does not reset the backoff.
STABLE_SECONDS = 10.0
MAX_FLAPPING_STEP = 3  # in BACKOFF, for a server that lets us in and then drops us
# Closing a host's last pane and opening another should not cost a login.
LINGER = 1.0
SLEEP_CHECK_INTERVAL = 2.0
SLEEP_GAP = 5.0


async def load_ssh_library() -> None:
    """Import asyncssh in a thread. It is slow, and neither the launch nor the loop should wait."""
    key_pairs.make_ahead()
    await asyncio.to_thread(importlib.import_module, "vaulterm.transport.ssh.choice")


class Link:
    """A host's one shared connection, made again after a loss for as long as it is held."""

    def __init__(
        self, host: Host, credentials: Credentials, bastion_of: Callable[[Host], "Link | None"]
    ) -> None:
        self.host = host
        self.state: LinkState = "idle"
        self.problem: str | None = None
        self.changed = Signal[[]]()  # after each change of `state` or `problem`
        self.login: Login | None = None  # while the link is connected
        self.console = LoginConsole(credentials.prompter)
        self.chooser: LoginChooser | None = None
        self.limits = ServerLimits()
        self._credentials = credentials
        self._bastion_of = bastion_of
        self._holders: dict[object, bool] = {}  # with each one's `retry_first_login`
        self._waiters: list[asyncio.Future[SSHClientConnection]] = []
        self._extra_logins: set[Login] = set()
        self._run_task: asyncio.Task[None] | None = None
        self._tasks = TaskOwner()
        self._linger = Timer(self._stop)
        self._retry_requested = asyncio.Event()
        self._closed = False
        self._last_error = self._closed_error()
        self._started_early = False  # a login has begun that nobody has asked for yet
        # One login at a time, so that a stale password is tried once and a typed one serves all.
        self._login_lock = asyncio.Lock()

    def hold(self, *, retry_first_login: bool = False) -> Callable[[], None]:
        """Stay connected until the returned function is called. The last release closes the link.

        `retry_first_login` is for a holder that has work on the server already.
        """
        holder = object()
        self._holders[holder] = retry_first_login
        self._linger.cancel()

        def release() -> None:
            if self._holders.pop(holder, None) is None or self._holders:
                return
            if self.state == "connected":
                self._linger.schedule(LINGER)
            else:
                self._stop()

        return release

    def log_in_ahead(self) -> None:
        """Start logging in now. An early failure is raised by the first call of `connection`."""
        self._started_early = True
        self._start()

    async def connection(self) -> "SSHClientConnection":
        """The live connection, after a login if need be. Raises ConnectError."""
        started_early, self._started_early = self._started_early, False
        if started_early and self.state == "failed":
            raise self._last_error
        if self.login:
            return self.login.connection
        if self._closed:
            raise self._closed_error()
        waiter: asyncio.Future[SSHClientConnection] = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._start()
        try:
            return await waiter
        finally:
            self._waiters.remove(waiter)
            if waiter.cancelled() and not (self._waiters or self._holders):
                self._stop()

    async def extra_connection(self) -> "SSHClientConnection":
        """A further login, for when the server's session limit is reached. The caller closes it."""
        if self._closed:
            raise self._closed_error()
        with contextlib.ExitStack() as bastion_hold:
            login = await self._log_in((self.login or self).host, bastion_hold, extra=True)
            kept = bastion_hold.pop_all()
        self._extra_logins.add(login)
        kept.callback(self._extra_logins.discard, login)
        self._tasks.start(login.wait_closed()).add_done_callback(lambda _: kept.close())
        await asyncio.sleep(0)  # a task cancelled before its first step would not close the login
        return login.connection

    def watch_login(
        self, on_output: Callable[[bytes], None], on_question: Callable[[str | None], None]
    ) -> Callable[[], None]:
        """Receive ssh's output and questions while it logs in here or to a bastion."""
        stops = contextlib.ExitStack()
        for link in self._route():
            stops.callback(link.console.watch(ConsoleListener(on_output, on_question)))
        return stops.close

    def answer_login(self, data: bytes) -> None:
        """Send keys to the ssh or ProxyCommand that is asking a question."""
        for link in self._route():
            if link.console.write(data):
                return

    def rename(self, host: Host) -> None:
        """Take the host's new name. The live login keeps the route by which it was made."""
        self.host = host
        if self.login:
            self.login.host = replace(self.login.host, name=host.name, source=host.source)

    def retry_now(self) -> None:
        """Retry now instead of after the backoff delay, and have the bastion do so too."""
        if self.state in ("connecting", "reconnecting"):
            self._retry_requested.set()
            if bastion := self._bastion_of(self.host):
                bastion.retry_now()

    def check_now(self) -> None:
        """Test each connection at once, and cut a backoff short."""
        for login in filter(None, (self.login, *self._extra_logins)):
            login.check_now()
        self.retry_now()

    async def close(self) -> None:
        """Close for good: whoever still holds the link cannot start another login."""
        self._closed = True
        self._stop()
        await self.limits.close()
        await self._tasks.close()

    def _route(self) -> list["Link"]:
        bastion = self._bastion_of(self.host)
        return [*bastion._route(), self] if bastion else [self]

    def _start(self) -> None:
        if self._run_task is None:
            self._run_task = self._tasks.start(self._run())
            self._set_state("connecting")

    async def _run(self) -> None:
        failures = 0
        with contextlib.ExitStack() as bastions:
            while True:
                self._retry_requested.clear()
                try:
                    login = await self._log_in(self.host, bastions)
                except ConnectError as error:
                    gives_up = self.state == "connecting" and not any(self._holders.values())
                    if gives_up or not error.retryable:
                        self._finish("failed", error)
                        return
                    self._set_state("reconnecting", str(error))
                else:
                    began = time.monotonic()
                    await self._share_until_lost(login)
                    stable = time.monotonic() - began > STABLE_SECONDS
                    failures = 0 if stable else min(failures, MAX_FLAPPING_STEP)
                delay = BACKOFF[min(failures, len(BACKOFF) - 1)] * random.uniform(0.8, 1.2)
                failures += 1
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(delay):
                        await self._retry_requested.wait()

    async def _log_in(
        self, host: Host, bastion_hold: contextlib.ExitStack, *, extra: bool = False
    ) -> "Login":
        """Log in once. `bastion_hold` then holds this login's bastion, and no earlier one."""
        try:
            await load_ssh_library()
            await self.limits.reload_verdict()
            from vaulterm.transport.ssh.choice import LoginChooser
            from vaulterm.transport.ssh.openssh.login import join_master

            self.chooser = self.chooser or LoginChooser(self._credentials, self.console)
            login: Login | None = None if extra else await join_master(host)
            if login:
                bastion_hold.close()
            else:
                bastion = self._bastion_of(host)
                with bastion_hold.pop_all():  # released last, or a retry would close the bastion
                    if bastion:
                        bastion_hold.callback(bastion.hold())
                through = await bastion.connection() if bastion else None
                async with self._login_lock:
                    login = await self.chooser.log_in(host, through, extra=extra)
            self.limits.on_login(login)
            return login
        except ConnectError:
            raise
        except Exception as error:
            log.exception("Logging in to %s failed unexpectedly", host.name)
            raise ConnectError(f"Could not connect to {host.label}: {error}.") from error

    async def _share_until_lost(self, login: "Login") -> None:
        if login.connection.is_closed():
            self._on_lost(f"The connection to {self.host.label} was lost.")
        else:
            self.login = login
            self.rename(self.host)  # it may have been renamed during the login
            login.on_lost = self._on_lost
            for waiter in self._waiters:
                if not waiter.done():
                    waiter.set_result(login.connection)
            self._set_state("connected")
        await login.wait_closed()

    def _on_lost(self, problem: str) -> None:
        """Forget the login. This runs before any task sees a closed channel and asks again."""
        self.login = None
        if self._holders:
            self._set_state("reconnecting", problem)
        else:
            self._stop()

    def _stop(self) -> None:
        self._linger.cancel()
        if self.login:
            self.login.on_lost = None
            self.login = None
        if self._run_task:
            self._run_task.cancel()
            self._finish("idle", self._closed_error())

    def _finish(self, state: LinkState, error: ConnectError) -> None:
        self._run_task = None
        self._last_error = error
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_exception(error)
        self._set_state(state, str(error) if state == "failed" else None)

    def _set_state(self, state: LinkState, problem: str | None = None) -> None:
        if (state, problem) == (self.state, self.problem):
            return
        self.state, self.problem = state, problem
        log.info("%s: %s. %s", self.host.name, state, problem or "")
        self.changed.emit()

    def _closed_error(self) -> ConnectError:
        return ConnectError(f"The connection to {self.host.label} was closed.")


class LinkPool:
    """A link for each host, shared by its panes, its tunnels and the hosts behind it."""

    def __init__(self, prompter: Prompter, secrets: Secrets) -> None:
        self.credentials = Credentials(prompter, secrets)
        self._named: dict[str, Link] = {}
        self._bastions: dict[str, Link] = {}  # by route; only those that no pane has named
        self._links: list[Link] = []
        self._state: StateStore | None = None
        self._sleep_check: asyncio.TimerHandle | None = None

    def use_state_store(self, state: StateStore) -> None:
        """Keep the verdicts on servers in `state`. A login may be under way already."""
        self._state = state
        for link in self._links:
            link.limits.use_state_store(state)

    def link(self, host: Host) -> Link:
        """The host's link. A newer Host takes effect at its next login."""
        if host.container:
            raise ConnectError(f"{host.label} is a container, and this needs an SSH host.")
        link = self._named.get(host.name)
        if link is None:
            route = route_name(host)
            shared = route in self._bastions and self._bastions[route].host.name == host.name
            link = self._bastions.pop(route) if shared else self._create(host)
            self._named[host.name] = link
        link.host = host
        return link

    def find(self, name: str) -> Link | None:
        bastions = (link for link in self._bastions.values() if link.host.name == name)
        return self._named.get(name) or next(bastions, None)

    def outdated_route(self, host: Host) -> str | None:
        """Where the host's open connection leads, if an edit has since pointed it elsewhere."""
        link = self.find(host.name)
        route = route_name(link.login.host) if link and link.login else None
        return None if route == route_name(host) else route

    def connected_names(self) -> list[str]:
        return [link.host.name for link in self._links if link.login]

    def rename(self, old_name: str, host: Host) -> None:
        if link := self._named.pop(old_name, None):
            link.rename(host)
            self._named[host.name] = link

    def check_all(self) -> None:
        """Test each connection and cut each backoff short, since the network may have changed."""
        for link in self._links:
            link.check_now()

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self._links))
        if self._sleep_check:
            self._sleep_check.cancel()
            self._sleep_check = None

    def _create(self, host: Host) -> Link:
        link = Link(host, self.credentials, self.bastion_of)
        link.changed.connect(self._watch_for_sleep)
        if self._state:
            link.limits.use_state_store(self._state)
        self._links.append(link)
        return link

    def bastion_of(self, host: Host) -> Link | None:
        if not host.jump:
            return None
        hop = replace(host.jump[-1], jump=host.jump[:-1])
        route, named = route_name(hop), self._named.get(hop.name)
        if named and route_name(named.host) == route:
            return named
        if route not in self._bastions:
            self._bastions[route] = self._create(hop)
        self._bastions[route].host = hop
        return self._bastions[route]

    def _watch_for_sleep(self) -> None:
        live = any(link.state in ("connected", "reconnecting") for link in self._links)
        if live and self._sleep_check is None:
            self._sleep_check = asyncio.get_running_loop().call_later(
                seconds_until_tick(SLEEP_CHECK_INTERVAL), self._check_for_sleep, time.time()
            )

    def _check_for_sleep(self, before: float) -> None:
        # The loop's clock stops while the computer sleeps; the wall clock does not.
        if time.time() - before > SLEEP_CHECK_INTERVAL + SLEEP_GAP:
            self.check_all()
        self._sleep_check = None
        self._watch_for_sleep()
