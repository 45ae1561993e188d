"""What was under way when a kept session was last seen, and its form in a saved layout."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from vaulterm.smart.foreground.address_buttons import MAX_REMEMBERED, Owned
from vaulterm.smart.scan.addresses import MAX_ADDRESS, parse_address


class LastSeen(NamedTuple):
    command: str | None = None
    working: tuple[str, ...] = ()
    buttons: tuple[Owned, ...] = ()

    def saved(self) -> dict[str, Any]:
        """An address's query and fragment may hold a token, so they stay off the disk."""
        buttons = [[re.split("[?#]", address.url)[0], owner] for address, owner in self.buttons]
        return {"command": self.command, "working": list(self.working), "buttons": buttons}


def read_last_seen(saved: Mapping[str, Any]) -> LastSeen:
    """Anything malformed is left out."""
    command = saved.get("command")
    buttons = []
    for entry in _items(saved.get("buttons"))[:MAX_REMEMBERED]:
        match entry:
            case [str(url), int(owner)] if len(url) <= MAX_ADDRESS and url.isprintable():
                if address := parse_address(url):
                    buttons.append(Owned(address, owner))
    return LastSeen(
        command if isinstance(command, str) else None,
        tuple(place for place in _items(saved.get("working")) if isinstance(place, str)),
        tuple(buttons),
    )


def _items(value: object) -> list[object]:
    return value if isinstance(value, list) else []
