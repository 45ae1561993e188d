"""What has passed through a tunnel, and what is passing now."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vaulterm.transport.tunnels.relay import Relay


@dataclass(slots=True)
class Traffic:
    sent: int = 0  # towards the server
    received: int = 0
    relays: set["Relay"] = field(default_factory=set)
