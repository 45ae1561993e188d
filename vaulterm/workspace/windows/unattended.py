"""What stands in for a window while none is attached."""

from collections.abc import Mapping, Sequence

from vaulterm.system.environment import Environment
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion
from vaulterm.workspace.completion import Complete
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.notice import Notice
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Workspace

MOST_HELD_NOTICES = 20
NO_WINDOW = "That needs a window, and none is open. `vaulterm` opens one."


class UnattendedWindow(Window):
    """Keeps the last window's view for scripts and for the next window. Nobody looks at it."""

    def __init__(self, workspace: Workspace, environment: Environment) -> None:
        super().__init__(workspace, environment)
        self.covered = True
        self.held: list[Notice] = []  # errors, offers and progress, for the next window
        self.window_due = False  # a launch is about to attach one, so passing news is held too

    def announce(self, notice: Notice) -> None:
        others = [each for each in self.held if each.text and each.text != notice.text]
        lasting = notice.tone == "error" or (notice.tone == "info" and notice.action)
        keeps = notice.text and (lasting or self.window_due)
        self.held = [*others, notice][-MOST_HELD_NOTICES:] if keeps else others

    async def decide(
        self, title: str, text: str, answers: Mapping[str, str], *, unprompted: bool = False
    ) -> str | None:
        raise CommandError(NO_WINDOW)

    async def ask_text(
        self, title: str, label: str, initial: str = "", complete: Complete | None = None
    ) -> str | None:
        raise CommandError(NO_WINDOW)

    async def choose(self, title: str, options: Sequence[str]) -> str | None:
        raise CommandError(NO_WINDOW)

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        raise CommandError(NO_WINDOW)

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        raise CommandError(NO_WINDOW)

    def write(self, data: bytes) -> None:
        """It has no terminal."""

    def show_panes(self) -> None:
        """It has no pages."""
