"""A tunnel as pages and scripts see it: saved, running, or both."""

from typing import TYPE_CHECKING, Any, NamedTuple

from vaulterm.config.models import TunnelSpec

if TYPE_CHECKING:  # `vaulterm tunnels` lists saved ones without loading the transport
    from vaulterm.transport.tunnels.tunnel import Tunnel


class TunnelEntry(NamedTuple):
    """One row of the Tunnels page, and one record of `vaulterm tunnels`."""

    host: str
    spec: TunnelSpec
    running: "Tunnel | None" = None
    declined: bool = False  # the user stopped it, so it does not start by itself
    program: str | None = None  # what listens at its far end
    obstacle: str | None = None  # why it does not follow the server that is there now

    @property
    def state(self) -> str:
        return self.running.state if self.running else "stopped"

    @property
    def active(self) -> bool:
        return self.state in ("starting", "listening")

    @property
    def following(self) -> bool:
        return self.spec.follow and not self.declined

    @property
    def problem(self) -> str | None:
        return self.running.problem if self.running else self.obstacle

    @property
    def listen(self) -> int:
        """The port to show: the saved one, unless that was taken and the tunnel uses another."""
        return self.running.spec.listen if self.running and self.active else self.spec.listen

    def record(self) -> dict[str, Any]:
        running = self.running
        return {
            "host": self.host,
            "name": self.spec.name,
            "type": self.spec.type,
            "listen": self.listen,
            "to": self.spec.to,
            "state": self.state,
            "following": self.following,
            "program": self.program,
            "problem": self.problem,
            "connections": running.connections if running else 0,
            "bytes_sent": running.bytes_sent if running else 0,
            "bytes_received": running.bytes_received if running else 0,
        }
