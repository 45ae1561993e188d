"""How the hub starts the support for coding agents."""

from vaulterm.features.agents.branches import BranchFollower
from vaulterm.features.agents.conversations import ConversationTracker
from vaulterm.features.agents.details import DetailReader
from vaulterm.workspace.app import Feature


class AgentsFeature(Feature):
    """Starts the tracking of agents' conversations and branches."""

    def start(self) -> None:
        app = self.app
        app.add(DetailReader(app.workspace))
        app.add(ConversationTracker(app.workspace, app.windows))
        self._branches = BranchFollower(app.workspace)

    async def close(self) -> None:
        self._branches.close()
