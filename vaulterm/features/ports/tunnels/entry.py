"""A tunnel as pages and scripts see it: saved, running, or both."""

from typing import TYPE_CHECKING, Any, NamedTuple

from vaulterm.config.models import TunnelSpec

if TYPE_CHECKING:  # `vaulterm tunnels` lists saved ones without loading the transport
    from vaulterm.transport.tunnels.tunnel import Tunnel


class TunnelEntry(NamedTuple):
    """One row of the Tunnels page, and one record of `vaulterm tunnels`."""

    host: str
    spec: TunnelSpec
    tunnel: "Tunnel | None" = None  # if it was started
    stopped_by_user: bool = False  # so it does not start by itself
    program: str | None = None  # what listens at its endpoint
    refusal: str | None = None  # why it does not follow the server that is there now

    @property
    def state(self) -> str:
        return self.tunnel.state if self.tunnel else "stopped"

    @property
    def running(self) -> bool:
        return bool(self.tunnel and self.tunnel.running)

    @property
    def following(self) -> bool:
        return self.spec.follow and not self.stopped_by_user

    @property
    def problem(self) -> str | None:
        return self.tunnel.problem if self.tunnel else self.refusal

    @property
    def listen(self) -> int:
        """The port to show: the saved one, unless that was taken and the tunnel uses another."""
        return self.tunnel.spec.listen if self.tunnel and self.running else self.spec.listen

    def record(self) -> dict[str, Any]:
        tunnel = self.tunnel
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
            "connections": tunnel.connections if tunnel else 0,
            "bytes_sent": tunnel.bytes_sent if tunnel else 0,
            "bytes_received": tunnel.bytes_received if tunnel else 0,
        }
