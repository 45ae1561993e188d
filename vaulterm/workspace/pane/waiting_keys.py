"""Keys that cannot be sent yet."""

from collections.abc import Callable

MAX_BYTES = 65536


class WaitingKeys:
    """Holds a limited amount, and says `why` it waits when it must refuse more."""

    def __init__(self, why: str, note: Callable[[str], None]) -> None:
        self._why = why
        self._note = note
        self._keys = b""

    def add(self, data: bytes) -> None:
        if len(self._keys) + len(data) <= MAX_BYTES:
            self._keys += data
        else:
            self._note(f"That input was not sent: {self._why}.")

    def take(self) -> bytes:
        keys, self._keys = self._keys, b""
        return keys
