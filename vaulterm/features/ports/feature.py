"""How the hub starts and closes tunnels and port forwarding."""

from vaulterm.features.ports.addresses.opener import AddressOpener
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.workspace.app import Feature, RunningWork


class PortsFeature(Feature):
    """Owns the hub's tunnels, and the opening of printed addresses."""

    def start(self) -> None:
        manager = self.app.add(TunnelManager(self.app.workspace))
        self.app.add(AddressOpener(manager, self.app.windows))

    def running_work(self) -> list[RunningWork]:
        return [
            RunningWork(f"the tunnel {tunnel.spec.name}", idle=not tunnel.connections)
            for tunnel in self.app[TunnelManager].tunnels.running()
        ]

    async def close(self) -> None:
        await self.app[TunnelManager].tunnels.close()
