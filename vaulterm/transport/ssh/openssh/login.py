"""Logins that OpenSSH has made: a master of the user's that is running, or one that we start."""

import asyncio
import contextlib
import logging
import os
import re
import shutil
import signal
import socket
from typing import Any

from vaulterm.base.patterns import regex
from vaulterm.config.models import Host
from vaulterm.config.openssh.query import path_option
from vaulterm.system.ipc import private_socket_folder
from vaulterm.transport.errors import ConnectError, ConnectStep, local_network_advice, plain_reason
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.console import LoginConsole, LoginProgram
from vaulterm.transport.ssh.handshake import CONNECT_TIMEOUT
from vaulterm.transport.ssh.login import (
    URGENT_KEEPALIVE_COUNT,
    URGENT_KEEPALIVE_INTERVAL,
    DisconnectListener,
    Login,
    connection_options,
)
from vaulterm.transport.ssh.openssh.connection import MasterConnection
from vaulterm.transport.ssh.openssh.mux import MuxClient, MuxError
from vaulterm.transport.ssh.openssh.user_master import UserMasterConnection
from vaulterm.transport.ssh.routes import BastionRoute
from vaulterm.transport.tunnels.relay import ConnectionScheduler, Relay, Traffic

POLL_SECONDS = 0.01
ASKING_POLL_SECONDS = 0.1
GREETING_SECONDS = 5.0  # a suspended master accepts and never answers
# Three of these are also how long ssh waits for the verdict on a login, such as a push approval.
ALIVE_INTERVAL = 30

NETWORK_FAILURE = r"^ssh: |^bind |^getaddrinfo"  # the only one below that is worth a retry
# What ssh says, and the step at which it has failed. The first match wins.
FAILURES: dict[str, ConnectStep] = {
    r"Host key for .* has changed|was revoked|revoked by|No \S+ host key is known": "Host key",
    r"Host key verification failed|Bad server host key": "Host key",
    r"Permission denied \(|Too many authentication failures|Authentication failed": "Login",
    r"Unable to negotiate": "SSH server",
    r"forwarding failed|Could not request|Tunnel device open failed": "Login",
    r"Bad configuration option|Bad owner or permissions|command-line": "Network",
    NETWORK_FAILURE: "Network",
}
_HANG_UP = regex(r"kex_exchange_identification|Connection (closed|reset) by|banner exchange")

log = logging.getLogger(__name__)


class OwnMaster:
    """Our own `ssh -M`, on a terminal that ends it with the hub. `start` opens `control_path`."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._resources = contextlib.AsyncExitStack()
        try:
            folder = private_socket_folder()
        except OSError as error:
            raise ConnectError(f"Could not make a folder for ssh: {plain_reason(error)}.") from None
        self._resources.callback(shutil.rmtree, folder, ignore_errors=True)
        self.control_path = str(folder / "master")

    async def start(
        self,
        ssh: str,
        console: LoginConsole,
        bastion: asyncssh.SSHClientConnection | None,
        *,
        further: bool,
    ) -> None:
        """Start ssh and wait for its login. A `further` one leaves the config's forwards out."""
        host = self._host
        options = master_options(host, through_bastion=bool(bastion), further=further)
        argv = [ssh, "-M", "-N", *path_option("ControlPath", self.control_path), *options]
        with await self._stream_through(bastion) if bastion else contextlib.nullcontext() as stream:
            descriptor = stream.fileno() if stream else None
            self._program = LoginProgram(
                console, host.name, [*argv, *host.ssh.arguments], descriptor
            )
        self._resources.push_async_callback(self._program.close)
        self._ended = asyncio.create_task(self._program.exit_code())
        self._resources.callback(self._ended.cancel)
        while not os.path.exists(self.control_path):  # noqa: ASYNC240 (our own folder)
            pause = POLL_SECONDS if self._program.question is None else ASKING_POLL_SECONDS
            if (await asyncio.wait([self._ended], timeout=pause))[0]:
                raise await self.failure()

    @property
    def timed_out(self) -> bool:
        return any("not responding" in line for line in self._program.lines[-1:])

    def logged_in(self) -> None:
        ssh = self._host.ssh
        prints_later = ssh.forwards_left_to_ssh or "UpdateHostKeys ask" in ssh.review.for_openssh
        self._program.finish(keep_listening=prints_later)

    async def failure(self) -> ConnectError:
        """Why ssh has ended, in its own words."""
        status, lines, name = await self._ended, self._program.lines, self._host.label
        if status == 128 + signal.SIGINT:
            at_key = any("continue connecting" in line for line in lines[-1:])
            cancelled = f"The login to {name} was cancelled."
            return ConnectError(cancelled, step="Host key" if at_key else "Login")
        fix = f"Run `ssh -v {self._host.ssh.arguments[-1]}` to see more."
        said, step, retryable = self._find_cause(lines or [f"exit status {status}"])
        places = [line for line in lines if step == "Host key" and line.startswith("Offending")]
        words = "; ".join(each.removeprefix("ssh: ").rstrip(".") for each in (said, *places[-1:]))
        sentence = f"OpenSSH could not log in to {name}: {words}.{local_network_advice(said)}"
        return ConnectError(sentence, step=step, retryable=retryable, fix=fix)

    async def close(self) -> None:
        await self._resources.aclose()

    def _find_cause(self, lines: list[str]) -> tuple[str, ConnectStep, bool]:
        """The line that says why, the step that failed, and whether trying again may help."""
        for pattern, step in FAILURES.items():
            if said := next((line for line in reversed(lines) if re.search(pattern, line)), None):
                return said, step, pattern == NETWORK_FAILURE
        if self._program.answered:
            return lines[-1], "Login", False
        # What comes before a hang-up is a ProxyCommand's reason, or else only a banner.
        reasons = [line for line in lines if not _HANG_UP.search(line)]
        return (reasons if reasons and self._host.ssh.proxy_command else lines)[-1], "Network", True

    async def _stream_through(self, bastion: asyncssh.SSHClientConnection) -> socket.socket:
        """ssh's way to the host over our own login to the bastion, so that there is only one."""
        relay = Relay(Traffic(), ConnectionScheduler.of(bastion))
        self._resources.callback(relay.abort)
        factory: Any = lambda: relay.channel  # noqa: E731
        route = BastionRoute(self._host, bastion)
        await route.create_connection(factory, self._host.address, self._host.port)
        ours, theirs = socket.socketpair()
        await asyncio.get_running_loop().create_connection(lambda: relay.socket, sock=ours)
        return theirs


def master_options(host: Host, *, through_bastion: bool, further: bool) -> list[str]:
    """The options that override the ssh config for our master."""
    ssh = host.ssh
    options = {
        "ControlPersist": "no",
        "RemoteCommand": "none",
        "LogLevel": "ERROR" if ssh.quiet else "INFO",
        "ForwardAgent": "yes" if host.forward_agent else "no",
    }
    if further or not ssh.forwards_left_to_ssh:
        options["ClearAllForwardings"] = "yes"
    if "ForkAfterAuthentication" in dict(ssh.review.not_applied):  # an older ssh lacks it
        options["ForkAfterAuthentication"] = "no"
    if not ssh.server_alive_interval:
        options["ServerAliveInterval"] = str(ALIVE_INTERVAL)
    if not ssh.connect_timeout and not ssh.proxy_command:  # which may be waiting for the user
        options["ConnectTimeout"] = str(round(CONNECT_TIMEOUT))
    if through_bastion:
        options |= {"ProxyCommand": "-", "ProxyUseFdpass": "no"}
        if ssh.local_command:  # its input and output would be the connection itself
            options["LocalCommand"] = f"exec </dev/null >&2; {ssh.local_command}"
    elif not ssh.proxy_command:
        options["ProxyCommand"] = "none"
    named_agent = host.forward_agent and ssh.forwarded_agent
    first = path_option("ForwardAgent", named_agent) if named_agent else ()
    return [*first, *(word for pair in options.items() for word in ("-o", "=".join(pair)))]


class OpenSshLogin(Login):
    """A login that OpenSSH made. `reason` says why; `master` is None for the user's own master."""

    connection: MasterConnection

    def __init__(
        self,
        host: Host,
        connection: MasterConnection,
        client: DisconnectListener,
        reason: str,
        master: OwnMaster | None,
    ) -> None:
        super().__init__(host, connection, client)
        self.reason = reason
        self.master = master

    def check_now(self) -> None:
        super().check_now()
        if self.master:  # a user's master must not be refused a channel
            seconds = URGENT_KEEPALIVE_INTERVAL * (URGENT_KEEPALIVE_COUNT + 1)
            self.connection.tasks.start(self.connection.check_alive(seconds))

    def _timed_out(self, error: Exception | None) -> bool:
        return super()._timed_out(error) or bool(self.master and self.master.timed_out)

    async def _release(self) -> None:
        try:
            await self.connection.release()
        finally:
            if self.master:
                await self.master.close()


async def join_master(host: Host) -> OpenSshLogin | None:
    """Use the master at the host's ControlPath. None if none answers, or if it may not be used."""
    if host.login == "builtin" or not (path := host.ssh.control_path):
        return None
    reason = f"its master at {path} was running"
    try:
        async with asyncio.timeout(GREETING_SECONDS):
            return await _open_proxy_connection(host, path, reason, None)
    except (MuxError, TimeoutError) as error:
        log.info("%s: no master at %s: %s", host.name, path, error)
        return None


async def log_in_with_master(
    ssh: str,
    host: Host,
    reason: str,
    console: LoginConsole,
    bastion: asyncssh.SSHClientConnection | None,
    *,
    further: bool,
) -> OpenSshLogin:
    """Log in with a master of our own. Raises ConnectError."""
    master = OwnMaster(host)
    try:
        await master.start(ssh, console, bastion, further=further)
        try:
            login = await _open_proxy_connection(host, master.control_path, reason, master)
        except MuxError as error:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(GREETING_SECONDS):
                    raise await master.failure() from None
            raise ConnectError(f"OpenSSH would not share its login: {error}.") from None
    except BaseException:
        await master.close()
        raise
    master.logged_in()
    return login


async def _open_proxy_connection(
    host: Host, path: str, reason: str, master: OwnMaster | None
) -> OpenSshLogin:
    client, kind = DisconnectListener(), MasterConnection if master else UserMasterConnection
    control = await MuxClient.connect(path)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(control.close)
        await control.become_proxy()
        options = asyncssh.SSHClientConnectionOptions(
            client_factory=lambda: client, **connection_options(host)
        )
        loop = asyncio.get_running_loop()
        _, made = await loop.create_connection(lambda: kind(options, path), sock=control.socket)
        on_failure.pop_all()
    return OpenSshLogin(host, made, client, reason, master)
