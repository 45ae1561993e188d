"""A live connection, whoever logged in: its keepalives, its loss and its end."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from vaulterm.base.timer import Timer
from vaulterm.config.models import Host
from vaulterm.system import environment
from vaulterm.transport.ssh.adapter import asyncssh, on_connection_lost
from vaulterm.transport.ssh.auth.identities import agent_path

KEEPALIVE_INTERVAL = 10.0
URGENT_KEEPALIVE_INTERVAL = 1.0
URGENT_KEEPALIVE_COUNT = 3


class Login(ABC):
    """A connection that is logged in. Whoever gets one must await its `wait_closed`."""

    def __init__(self, host: Host, connection: asyncssh.SSHClientConnection) -> None:
        self.host = host
        self.connection = connection
        self.on_lost: Callable[[str], None] | None = None
        self.on_hang_up: Callable[[], None] | None = None  # the peer closed it; not a timeout
        self._restore_keepalive = Timer(lambda: connection.set_keepalive(*_keepalive_values(host)))
        on_connection_lost(connection, self._report_loss)
        # X11 is not a connection option, or the probe and SFTP would ask for it too.
        x11 = host.ssh.forward_x11 and bool(environment.variables().get("DISPLAY"))
        connection.set_extra_info(x11=x11 and "ignore_failure")

    def check_now(self) -> None:
        """Find out within seconds whether the server is still there."""
        self.connection.set_keepalive(URGENT_KEEPALIVE_INTERVAL, URGENT_KEEPALIVE_COUNT)
        self._restore_keepalive.cancel()
        self._restore_keepalive.schedule(URGENT_KEEPALIVE_INTERVAL * (URGENT_KEEPALIVE_COUNT + 3))

    async def wait_closed(self) -> None:
        """Wait for the end, or close if cancelled. Either way, release the route or master."""
        try:
            await self.connection.wait_closed()
        finally:
            self.on_lost = self.on_hang_up = None
            await self._release()

    @abstractmethod
    async def _release(self) -> None: ...

    def _timed_out(self, error: Exception | None) -> bool:
        return "keepalive" in str(error)

    def _report_loss(self, error: Exception | None) -> None:
        self._restore_keepalive.cancel()
        problem = f"The connection to {self.host.label} was lost."
        if self._timed_out(error):
            problem = f"{self.host.label} stopped answering."
        elif self.on_hang_up:
            self.on_hang_up()
        if self.on_lost:
            self.on_lost(problem)


def connection_options(host: Host) -> dict[str, Any]:
    """asyncssh's options for all that comes after the login."""
    interval, count = _keepalive_values(host)
    variables = environment.variables()
    agent = host.ssh.forwarded_agent or agent_path(host)
    return {
        "username": host.user,
        "agent_forwarding": agent if host.forward_agent and agent not in (None, "none") else False,
        # xauth files a cookie for 127.0.0.1 as a local one, and asyncssh would not look there.
        "x11_display": variables.get("DISPLAY", "").replace("127.0.0.1:", "localhost:"),
        "x11_auth_path": variables.get("XAUTHORITY"),
        "keepalive_interval": interval,
        "keepalive_count_max": count,
        "tcp_keepalive": host.ssh.tcp_keepalive,
        "utf8_decode_errors": "replace",
        # Without these, asyncssh looks for configuration, keys and certificates in the home folder.
        "config": None,
        "client_keys": None,
        "x509_trusted_certs": None,
        "x509_trusted_cert_paths": None,
        "gss_host": None,
        "login_timeout": 0,
    }


def _keepalive_values(host: Host) -> tuple[float, int]:
    interval = host.ssh.server_alive_interval or KEEPALIVE_INTERVAL
    return interval, max(1, host.ssh.server_alive_count_max)
