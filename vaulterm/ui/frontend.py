"""Does on the screen what the workspace and logins ask for."""

import asyncio
from collections.abc import Sequence
from time import monotonic
from typing import TypeVar

from vaulterm.base.background import Background
from vaulterm.base.signals import Signal
from vaulterm.config.secrets import Secrets
from vaulterm.notify.notifier import Notifier
from vaulterm.smart.status import Mark
from vaulterm.system import desktop
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion
from vaulterm.ui.dialogs.picker import Item, Picker
from vaulterm.ui.dialogs.questions import AskText, Confirm, Question
from vaulterm.ui.notices import Notices
from vaulterm.ui.outer_terminal import OuterTerminal
from vaulterm.ui.overlays import Overlays
from vaulterm.workspace.frontend import Notice

T = TypeVar("T")
TYPING_PAUSE_SECONDS = 1.0
LONGEST_BANNER = 600


class ScreenFrontend:
    def __init__(
        self,
        overlays: Overlays,
        notices: Notices,
        outer: OuterTerminal,
        notifier: Notifier,
        secrets: Secrets,
    ) -> None:
        self.quitting = asyncio.Event()
        self.typed_at = 0.0  # into a live pane
        self.interrupted: Signal[[]] = Signal()
        self._overlays = overlays
        self._notices = notices
        self._outer = outer
        self._notifier = notifier
        self._secrets = secrets
        self._one_at_a_time = asyncio.Lock()
        self._background = Background(lambda error: None)  # OSC 52 has the text either way

    async def confirm(self, title: str, text: str, *, unprompted: bool = False) -> bool:
        dialog = Confirm(title, text)
        return bool(await (self._interrupt(dialog) if unprompted else dialog.ask(self._overlays)))

    async def ask_text(self, title: str, label: str, initial: str = "") -> str | None:
        answer = await AskText(title, label, initial).ask(self._overlays)
        return answer.text if answer else None

    async def choose(self, title: str, options: Sequence[str]) -> str | None:
        items = [Item(option, lambda: None) for option in options]
        return await Picker(title, lambda: items, search="Type to filter").ask(self._overlays)

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        text = (
            f"{question.where} is not in known_hosts. Its {question.key_type} key has the "
            f"fingerprint\n\n{question.fingerprint}\n\nTrust this key and connect?"
        )
        # ssh has taught people to type the whole word here.
        dialog = Confirm(f"Unknown host key for {question.host}", text, spelled_out=True)
        return bool(await self._interrupt(dialog))

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        dialog = AskText(
            f"Log in to {question.host}",
            f"{question.instructions}\n{question.prompt}".strip(),
            secret=not question.echo,
            can_remember=question.can_remember and await self._secrets.available(),
        )
        return await self._interrupt(dialog)

    def tell(self, host: str, text: str) -> None:
        self.announce(Notice(f"{host}: {' '.join(text[:LONGEST_BANNER].split())}"))

    def announce(self, notice: Notice) -> None:
        self._notices.show(notice)

    def notify(self, pane_id: str, mark: Mark, title: str, body: str) -> None:
        self._notifier.post(pane_id, mark, title, body)

    def withdraw(self, pane_id: str) -> None:
        self._notifier.withdraw(pane_id)

    def copy(self, text: str) -> None:
        self._outer.copy(text)
        self._background.start(desktop.copy_to_clipboard(text))

    def bell(self) -> None:
        self._outer.bell()

    async def open_url(self, url: str) -> bool:
        return await desktop.open_url(url)

    async def reveal(self, folder: str) -> bool:
        return await desktop.reveal_folder(folder)

    def show_panes(self) -> None:
        self._notices.dismiss_all("attention")
        if self._overlays.page:
            self._overlays.close(self._overlays.page)

    def quit(self) -> None:
        self.quitting.set()

    async def _interrupt(self, question: Question[T]) -> T | None:
        """Keys meant for a shell, or for another host's prompt, must never answer it."""
        async with self._one_at_a_time:
            while (left := self.typed_at + TYPING_PAUSE_SECONDS - monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(left)
            self.interrupted.emit()
            return await question.ask(self._overlays)
