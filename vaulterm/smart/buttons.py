"""Which printed addresses have a button: those whose program still runs."""

from collections.abc import Collection
from dataclasses import dataclass

from vaulterm.smart.addresses import AddressFinder, Sighting
from vaulterm.smart.status import Address

MAX_BUTTONS = 3
MAX_REMEMBERED = 16  # ports, dismissed ones included
UNFINISHED_PAUSE = 0.7  # seconds of silence after which an address with no end is shown


@dataclass(slots=True)
class _Button:
    address: Address
    printed_at: float
    owner: int | None = None  # the program's pid, once a report newer than the print names it
    dismissed: bool = False


class Buttons:
    def __init__(self) -> None:
        self.finder = AddressFinder()
        self._buttons: dict[int, _Button] = {}  # by port, oldest first
        self._fed_at = 0.0
        self._echo_lines = 0
        self._composing = False

    def feed(self, text: bytes, now: float) -> bool:
        """Take some output, and say whether the buttons may have changed."""
        while self._echo_lines or self._composing:
            _, newline, text = text.partition(b"\n")
            if not newline:
                return False
            if self._echo_lines:
                self._echo_lines -= 1
            else:
                self._composing = False
        was_unfinished = self.finder.unfinished
        sightings = self.finder.feed(text, now)
        self._fed_at = now
        for sighting in sightings:
            self._add(sighting, now)
        return bool(sightings or was_unfinished or self.finder.unfinished)

    def expect_echo(self, lines: int) -> None:
        """The user is typing a command, which may mention an address."""
        self._echo_lines, self._composing = min(lines, 1), not lines
        self.finder.interrupt()

    def command_started(self) -> None:
        self._echo_lines, self._composing = 0, False
        self.clear()

    def clear(self) -> None:
        self._buttons.clear()
        self.finder.interrupt()

    def dismiss(self) -> None:
        if self.finder.unfinished:
            self._add(Sighting(self.finder.unfinished, repaint=False), self._fed_at)
            self.finder.interrupt()
        for button in self._buttons.values():
            button.dismissed = True

    def processes_seen(self, front: int | None, alive: Collection[int], asked_at: float) -> None:
        """`front` is the program in front, or None for a shell at its prompt."""
        if front is None and self.finder.unfinished and self._fed_at < asked_at:
            self.finder.interrupt()
        for port, button in list(self._buttons.items()):
            if button.printed_at >= asked_at:
                continue  # the report may predate the program
            if button.owner not in alive and button.owner is not None:
                del self._buttons[port]
            elif button.owner is None:
                button.owner = front
                if front is None:
                    del self._buttons[port]

    def shown(self, now: float) -> tuple[Address, ...]:
        addresses = [b.address for b in reversed(self._buttons.values()) if not b.dismissed]
        last = self.finder.unfinished
        if last and last.port not in self._buttons and now >= self._fed_at + UNFINISHED_PAUSE:
            addresses.insert(0, last)
        return tuple(addresses[:MAX_BUTTONS])

    def timers(self) -> list[float]:
        return [self._fed_at + UNFINISHED_PAUSE] if self.finder.unfinished else []

    def _add(self, sighting: Sighting, now: float) -> None:
        port = sighting.address.port
        known = self._buttons.get(port)
        if known and sighting.repaint:
            # It may be a new run of the same server, which cleared the screen first.
            known.printed_at, known.owner = now, None
            if not known.address.url.startswith(sighting.address.url):
                known.address = sighting.address
            return
        self._buttons.pop(port, None)
        self._buttons[port] = _Button(sighting.address, now)
        if len(self._buttons) > MAX_REMEMBERED:
            del self._buttons[next(iter(self._buttons))]
