"""How the hub starts and closes transfers, attachments and edits."""

from vaulterm.features.files.attachments import Attachments
from vaulterm.features.files.edit_manager import EditManager
from vaulterm.features.files.transfers import Transfers
from vaulterm.workspace.app import Feature, RunningWork


class FilesFeature(Feature):
    """Owns the hub's transfers, attachments and remote edits."""

    def start(self) -> None:
        app = self.app
        app.add(Transfers(app.workspace))
        app.add(Attachments(app.workspace))
        app.add(EditManager(app.windows))

    def running_work(self) -> list[RunningWork]:
        return [*self.app[Transfers].work(), *self.app[EditManager].work()]

    async def quit_warnings(self) -> list[str]:
        return await self.app[EditManager].describe_unsent()

    async def flush(self) -> None:
        await self.app[EditManager].finish_saves()
