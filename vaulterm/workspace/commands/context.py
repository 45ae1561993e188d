"""What a command is given."""

from dataclasses import dataclass

from vaulterm.workspace.hub import Hub
from vaulterm.workspace.stores import Stores
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Workspace


@dataclass(frozen=True)
class Context:
    """Who runs a command: the window that it acts in, and whether a person can be asked back."""

    hub: Hub
    window: Window
    interactive: bool = False

    @property
    def workspace(self) -> Workspace:
        return self.hub.workspace

    @property
    def stores(self) -> Stores:
        return self.hub.stores

    async def confirm(self, title: str, text: str) -> bool:
        """A script has already said what it wants."""
        return not self.interactive or await self.window.confirm(title, text)
