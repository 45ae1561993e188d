"""What the workspace needs from whatever shows it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from vaulterm.smart.status import Mark


@dataclass(eq=False)
class Notice:
    """A short message that takes no keys. Announce it again to update it, or empty to end it."""

    text: str
    tone: Literal["info", "error", "attention"] = "info"
    button: str | None = None
    action: Callable[[], object] | None = None
    progress: float | None = None  # 0 to 1; it stays up while this is set


class Frontend(Protocol):
    async def confirm(self, title: str, text: str, *, unprompted: bool = False) -> bool:
        """`unprompted` waits for a pause in typing, so that a stray key cannot answer."""

    async def ask_text(self, title: str, label: str, initial: str = "") -> str | None: ...

    async def choose(self, title: str, options: Sequence[str]) -> str | None: ...

    def announce(self, notice: Notice) -> None: ...

    def notify(self, pane_id: str, mark: Mark, title: str, body: str) -> None:
        """Send a desktop notification."""

    def withdraw(self, pane_id: str) -> None:
        """The pane's news was seen, so a notification that still waits its turn can go."""

    def copy(self, text: str) -> None: ...

    def bell(self) -> None: ...

    async def open_url(self, url: str) -> bool: ...

    async def reveal(self, folder: str) -> bool: ...

    def show_panes(self) -> None:
        """Close any page that covers the panes."""

    def quit(self) -> None: ...
