"""The three ways to reach a server: straight, through a bastion, or through a ProxyCommand.

Each has the methods that asyncssh expects of its `tunnel` argument. Closing is left to us.
"""

import asyncio
import contextlib
import errno
import socket
from typing import Any

from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host
from vaulterm.system import environment
from vaulterm.system.tcp import limit_unsent
from vaulterm.transport.errors import (
    ConnectError,
    error_number,
    local_network_advice,
    plain_reason,
)
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.adapter.pipelining import skip_greeting
from vaulterm.transport.ssh.console import LoginConsole, LoginProgram
from vaulterm.transport.ssh.dialling import dial

UNSENT_BYTES = 256 * 1024
BASTION_WINDOW = 8 * 1024 * 1024
EXIT_GRACE = 1.0


class Route:
    """Straight to the host over TCP."""

    def __init__(self, host: Host) -> None:
        self.host = host

    async def create_connection(self, factory: Any, address: str, port: int) -> tuple[Any, Any]:
        try:
            transport, protocol = await dial(self.host, factory, skip_greeting)
        except (socket.gaierror, UnicodeError):
            sentence = f"The name {address} was not found."
            fix = "Check the address's spelling, and your network or VPN."
        except OSError as error:
            if error_number(error) == errno.ECONNREFUSED:
                sentence = f"{join_port(address, port)} refused the connection."
                fix = "Check the port, and that an SSH server is running there."
            else:
                sentence = f"Could not reach {join_port(address, port)}: {plain_reason(error)}."
                sentence += local_network_advice(sentence)
                fix = "Check your network or VPN, and whether the host needs a jump host."
        else:
            limit_unsent(transport.get_extra_info("socket"), UNSENT_BYTES)
            return transport, protocol
        raise ConnectError(sentence, retryable=True, fix=fix)

    async def explain_failure(self) -> ConnectError | None:
        """The route's own explanation of a connection that ended early."""
        return None

    def close(self) -> None:
        """Do nothing. asyncssh calls this, but the route lasts until `release`."""

    async def wait_closed(self) -> None:
        """Do nothing, like `close`."""

    def on_logged_in(self) -> None:
        """Stop showing the route's output to the user."""

    async def release(self) -> None:
        """Release what the route holds, once its connection is over."""


class BastionRoute(Route):
    """Over a channel of the last jump host's connection."""

    def __init__(self, host: Host, bastion: asyncssh.SSHClientConnection) -> None:
        super().__init__(host)
        self._bastion = bastion

    async def create_connection(self, factory: Any, address: str, port: int) -> tuple[Any, Any]:
        name, target = self.host.jump[-1].name, join_port(address, port)
        try:
            return await self._bastion.create_connection(
                factory, address, port, window=BASTION_WINDOW
            )
        except asyncssh.ChannelOpenError as error:
            if error.code == asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED:
                raise ConnectError(
                    f"The jump host {name} prohibits forwarding to {target}.",
                    fix=f"Set AllowTcpForwarding yes, and check PermitOpen, in sshd on {name}.",
                ) from None
            reason = clean(error.reason).lower()
            raise ConnectError(
                f"The jump host {name} could not reach {target}: {reason}.",
                retryable=True,
                fix=f"Check the address and port as seen from {name}.",
            ) from None


class CommandRoute(Route):
    """Over the input and output of a ProxyCommand, which has a terminal of its own."""

    def __init__(self, host: Host, console: LoginConsole) -> None:
        super().__init__(host)
        self._console = console
        self._command: LoginProgram | None = None

    async def create_connection(self, factory: Any, address: str, port: int) -> tuple[Any, Any]:
        shell = environment.variables().get("SHELL") or "/bin/sh"
        argv = (shell, "-c", f"exec {self.host.ssh.proxy_command}")
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(ours)
            self._command = LoginProgram(self._console, self.host.name, argv, theirs.fileno())
            on_failure.pop_all()
        return await asyncio.get_running_loop().create_connection(factory, sock=ours)

    async def explain_failure(self) -> ConnectError | None:
        if self._command is None:
            return None
        status = None
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(EXIT_GRACE):
                status = await self._command.terminal.exit_code()
        if not (lines := self._command.lines) and not status:
            return None
        reason = clean(lines[-1]).rstrip(".") if lines else f"exit status {status}"
        return ConnectError(
            f"The ProxyCommand of {self.host.label} failed: {reason}.",
            retryable=True,
            fix=f"Run it by hand to see more: {self.host.ssh.proxy_command}",
        )

    def on_logged_in(self) -> None:
        if self._command:
            self._command.finish()

    async def release(self) -> None:
        if self._command:
            await self._command.close()


def route_to(
    host: Host, bastion: asyncssh.SSHClientConnection | None, console: LoginConsole
) -> Route:
    if bastion:
        return BastionRoute(host, bastion)
    return CommandRoute(host, console) if host.ssh.proxy_command else Route(host)
