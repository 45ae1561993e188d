"""Logins that OpenSSH has made: a master of the user's that is running, or one that we start."""

import asyncio
import contextlib
import logging
import os
import re
import shlex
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
    Login,
    connection_options,
)
from vaulterm.transport.ssh.openssh import mux
from vaulterm.transport.ssh.openssh.connection import MasterConnection
from vaulterm.transport.ssh.openssh.user_master import UserMasterConnection
from vaulterm.transport.ssh.routes import BastionRoute
from vaulterm.transport.tunnels.relay import Relay, Traffic
from vaulterm.transport.tunnels.scheduler import ConnectionScheduler

POLL_SECONDS = 0.01
ASKING_POLL_SECONDS = 0.1
GREETING_SECONDS = 5.0  # a suspended master accepts and never answers
# Three intervals are also how long ssh waits for the verdict on a login, such as a push approval.
ALIVE_INTERVAL = 30

NETWORK_FAILURE = r"^ssh: |^bind |^getaddrinfo"  # the only one below that is worth a retry
# ssh's messages, and the step at which it has failed. The first match wins.
FAILURE_STEPS: dict[str, ConnectStep] = {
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
    """Our own `ssh -M`, on a terminal that ends it with the hub."""

    def __init__(self, host: Host, console: LoginConsole) -> None:
        self._host = host
        self._console = console
        self._resources = contextlib.AsyncExitStack()
        try:
            folder = private_socket_folder()
        except OSError as error:
            raise ConnectError(f"Could not make a folder for ssh: {plain_reason(error)}.") from None
        self._resources.callback(shutil.rmtree, folder, ignore_errors=True)
        self.control_path = str(folder / "master")

    async def log_in(
        self, ssh: str, bastion: asyncssh.SSHClientConnection | None, *, extra: bool
    ) -> MasterConnection:
        """Start ssh and connect to it. An `extra` login leaves the config's forwards out."""
        try:
            await self._start(ssh, bastion, extra)
            connection = await self._connect()
        except BaseException:
            await self.close()
            raise
        config = self._host.ssh
        asks_later = "UpdateHostKeys ask" in config.review.for_openssh
        self._program.finish(keep_listening=config.forwards_left_to_ssh or asks_later)
        return connection

    async def _start(
        self, ssh: str, bastion: asyncssh.SSHClientConnection | None, extra: bool
    ) -> None:
        host = self._host
        options = master_options(host, through_bastion=bool(bastion), extra=extra)
        control_path = path_option("ControlPath", self.control_path)
        argv = [ssh, "-M", "-N", *control_path, *options, *host.ssh.arguments]
        with await self._stream_through(bastion) if bastion else contextlib.nullcontext() as stream:
            descriptor = stream.fileno() if stream else None
            self._program = LoginProgram(self._console, host.name, argv, descriptor)
        self._resources.push_async_callback(self._program.close)
        self._ended = asyncio.create_task(self._program.terminal.exit_code())
        self._resources.callback(self._ended.cancel)
        while not os.path.exists(self.control_path):  # noqa: ASYNC240 (our own folder)
            pause = POLL_SECONDS if self._program.question is None else ASKING_POLL_SECONDS
            if (await asyncio.wait([self._ended], timeout=pause))[0]:
                raise self._explain_exit()

    @property
    def timed_out(self) -> bool:
        return any("not responding" in line for line in self._program.lines[-1:])

    async def _connect(self) -> MasterConnection:
        try:
            return await _connect_as_proxy(self._host, self.control_path, MasterConnection)
        except OSError as error:
            if (await asyncio.wait([self._ended], timeout=GREETING_SECONDS))[0]:
                raise self._explain_exit() from None
            reason = plain_reason(error)
            raise ConnectError(f"OpenSSH would not share its login: {reason}.") from None

    def _explain_exit(self) -> ConnectError:
        """Why ssh has ended, in its own words."""
        status = self._ended.result()
        lines = self._program.lines
        if status == 128 + signal.SIGINT:
            at_key = any("continue connecting" in line for line in lines[-1:])
            cancelled = f"The login to {self._host.label} was cancelled."
            return ConnectError(cancelled, step="Host key" if at_key else "Login")
        fix = f"Run `ssh -v {shlex.join(self._host.ssh.arguments)}` to see more."
        cause, step, retryable = self._find_cause(lines or [f"exit status {status}"])
        places = [line for line in lines if step == "Host key" and line.startswith("Offending")]
        words = "; ".join(line.removeprefix("ssh: ").rstrip(".") for line in (cause, *places[-1:]))
        sentence = f"OpenSSH could not log in to {self._host.label}: {words}."
        sentence += local_network_advice(cause)
        return ConnectError(sentence, step=step, retryable=retryable, fix=fix)

    async def close(self) -> None:
        await self._resources.aclose()

    def _find_cause(self, lines: list[str]) -> tuple[str, ConnectStep, bool]:
        """The line that says why, the step that failed, and whether trying again may help."""
        for pattern, step in FAILURE_STEPS.items():
            if cause := next((line for line in reversed(lines) if re.search(pattern, line)), None):
                return cause, step, pattern == NETWORK_FAILURE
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


def master_options(host: Host, *, through_bastion: bool, extra: bool) -> list[str]:
    """The options that override the ssh config for our master."""
    ssh = host.ssh
    options = {
        "ControlPersist": "no",
        "RemoteCommand": "none",
        "LogLevel": "ERROR" if ssh.quiet else "INFO",
        "ForwardAgent": "yes" if host.forward_agent else "no",
    }
    if extra or not ssh.forwards_left_to_ssh:
        options["ClearAllForwardings"] = "yes"
    if "ForkAfterAuthentication" in dict(ssh.review.not_applied):  # an older ssh lacks it
        options["ForkAfterAuthentication"] = "no"
    if not ssh.server_alive_interval:
        options["ServerAliveInterval"] = str(ALIVE_INTERVAL)
    if not ssh.connect_timeout and not ssh.proxy_command:  # a ProxyCommand may wait for the user
        options["ConnectTimeout"] = str(round(CONNECT_TIMEOUT))
    if through_bastion:
        options |= {"ProxyCommand": "-", "ProxyUseFdpass": "no"}
        if ssh.local_command:  # LocalCommand would read and write the connection itself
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
        self, host: Host, connection: MasterConnection, reason: str, master: OwnMaster | None
    ) -> None:
        super().__init__(host, connection)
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
    try:
        async with asyncio.timeout(GREETING_SECONDS):
            connection = await _connect_as_proxy(host, path, UserMasterConnection)
    except OSError as error:
        log.info("%s: no master at %s: %s", host.name, path, error)
        return None
    return OpenSshLogin(host, connection, f"its master at {path} was running", None)


async def _connect_as_proxy(
    host: Host, path: str, kind: type[MasterConnection]
) -> MasterConnection:
    control = await mux.MuxClient.connect(path)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(control.close)
        await control.request(mux.PROXY)
        options = asyncssh.SSHClientConnectionOptions(**connection_options(host))
        loop = asyncio.get_running_loop()
        _, connection = await loop.create_connection(
            lambda: kind(options, path), sock=control.socket
        )
        on_failure.pop_all()
    return connection
