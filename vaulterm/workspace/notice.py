"""A short message for the user."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(eq=False)
class Notice:
    """It takes no keys. Announce it again to update it, or with no text to end it."""

    text: str
    tone: Literal["info", "error", "attention"] = "info"
    button: str | None = None
    action: Callable[[], object] | None = None
    progress: float | None = None  # 0 to 1; it stays up while this is set
    never: Callable[[], object] | None = None  # an offer's "Never for this host"
