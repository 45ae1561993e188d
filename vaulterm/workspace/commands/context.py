"""The parts that commands work on, put together."""

from dataclasses import dataclass

from vaulterm.transport.ssh.pool import LinkPool
from vaulterm.transport.ssh.prompts import Prompter
from vaulterm.workspace.alerts import Alerts
from vaulterm.workspace.appearance import Appearance
from vaulterm.workspace.attention import Attention
from vaulterm.workspace.configuration import Configuration
from vaulterm.workspace.details import DetailReader
from vaulterm.workspace.frontend import Frontend
from vaulterm.workspace.layout.keeper import LayoutKeeper
from vaulterm.workspace.ports.forwarding import Forwarding
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.workspace import Workspace


@dataclass(frozen=True)
class Context:
    workspace: Workspace
    configuration: Configuration
    appearance: Appearance
    attention: Attention
    forwarding: Forwarding
    details: DetailReader
    layout: LayoutKeeper
    interactive: bool = False  # a person asked, and can be asked back

    @classmethod
    def open(cls, stores: Stores, frontend: Frontend, prompter: Prompter) -> "Context":
        workspace = Workspace(stores, LinkPool(prompter, stores.secrets), frontend)
        configuration = Configuration(workspace)
        Alerts(workspace, configuration)
        workspace.background.start(configuration.watch())
        return cls(
            workspace,
            configuration,
            Appearance(workspace),
            Attention(workspace),
            Forwarding(workspace),
            DetailReader(workspace),
            LayoutKeeper(workspace),
        )

    @property
    def frontend(self) -> Frontend:
        return self.workspace.frontend

    @property
    def stores(self) -> Stores:
        return self.workspace.stores

    async def confirm(self, title: str, text: str) -> bool:
        """A script has already said what it wants."""
        return not self.interactive or await self.frontend.confirm(title, text)

    async def close(self) -> None:
        await self.layout.close()
        await self.workspace.close()
        await self.forwarding.tunnels.close()
        await self.workspace.links.close()
