"""How the hub starts and closes tunnels and port forwarding."""

from vaulterm.features.ports.forwarding import Forwarding
from vaulterm.features.ports.opening import AddressOpener
from vaulterm.workspace.app import Feature, RunningWork


class PortsFeature(Feature):
    def start(self) -> None:
        app = self.app
        forwarding = app.add(Forwarding(app.workspace))
        app.add(AddressOpener(forwarding, app.windows))

    def running_work(self) -> list[RunningWork]:
        return [
            RunningWork(f"the tunnel {tunnel.spec.name}", idle=not tunnel.connections)
            for tunnel in self.app[Forwarding].tunnels.running()
        ]

    async def close(self) -> None:
        await self.app[Forwarding].tunnels.close()
