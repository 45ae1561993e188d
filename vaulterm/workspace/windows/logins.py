"""Takes a login's questions to a person."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from vaulterm.base.text import clean
from vaulterm.transport.ssh.prompts import HostKeyQuestion, SecretAnswer, SecretQuestion
from vaulterm.workspace.windows.roster import WindowRoster
from vaulterm.workspace.windows.window import Window

T = TypeVar("T")
LONGEST_BANNER = 600


class LoginQuestions:
    """The hub's Prompter. With no window, the host's panes say Needs you until one attaches."""

    def __init__(
        self, windows: Callable[[], WindowRoster], without_pane: Callable[[str, str], None]
    ) -> None:
        """`without_pane` gets the host and the question when only a tunnel is logging in."""
        self._windows = windows
        self._without_pane = without_pane

    async def trust_host_key(self, question: HostKeyQuestion) -> bool:
        note = "Its host key is unknown."
        return await self._ask(question.host, note, lambda window: window.trust_host_key(question))

    async def ask_secret(self, question: SecretQuestion) -> SecretAnswer | None:
        note = clean(question.prompt)
        return await self._ask(question.host, note, lambda window: window.ask_secret(question))

    def tell(self, host: str, text: str) -> None:
        self._windows().current.tell(f"{host}: {' '.join(text[:LONGEST_BANNER].split())}")

    async def _ask(self, host: str, note: str, question: Callable[[Window], Awaitable[T]]) -> T:
        windows = self._windows()

        def unheard(waiting: bool) -> None:
            panes = [
                pane
                for pane in windows.workspace.panes()
                if pane.host and host in (hop.name for hop in (pane.host, *pane.host.jump))
            ]
            held_up = [pane for pane in panes if not (pane.connected or pane.ended)]
            for pane in held_up if waiting else panes:
                pane.await_login(note if waiting else None, announce=pane in held_up[:1])
            if waiting and not held_up:
                self._without_pane(host, note)

        return await windows.ask(question, unheard)
