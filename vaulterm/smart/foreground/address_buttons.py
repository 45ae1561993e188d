"""Which printed addresses have a button: those whose program still runs."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from vaulterm.smart.scan.addresses import AddressFinder, Sighting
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


class Owned(NamedTuple):
    address: Address
    owner: int


class Buttons:
    def __init__(self, remembered: Iterable[Owned]) -> None:
        self.finder = AddressFinder()
        self._buttons: dict[int, _Button] = {}  # by port, oldest first
        self._leaving: dict[int, _Button] = {}  # a report may yet show their program suspended
        # These come back when their program is in front again.
        self._waiting = {each.port: _Button(each, 0.0, owner) for each, owner in remembered}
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
        self._leaving, self._buttons = self._buttons or self._leaving, {}
        self.finder.interrupt()

    def dismiss(self) -> None:
        if self.finder.unfinished:
            self._add(Sighting(self.finder.unfinished, repaint=False), self._fed_at)
            self.finder.interrupt()
        for button in self._buttons.values():
            button.dismissed = True

    def owned(self) -> tuple[Owned, ...]:
        buttons = (self._waiting | self._buttons).values()
        return tuple(Owned(b.address, b.owner) for b in buttons if b.owner and not b.dismissed)

    def jobs_seen(self, ahead: Collection[int], behind: Collection[int]) -> None:
        """Set aside the buttons of suspended programs, and bring back those of resumed ones."""
        back = {port: button for port, button in self._waiting.items() if button.owner in ahead}
        everything = self._waiting | self._leaving | self._buttons
        suspended = [(port, b) for port, b in everything.items() if b.owner in behind]
        self._waiting, self._leaving = dict(suspended[-MAX_REMEMBERED:]), {}
        self._buttons = back | self._buttons

    def processes_seen(self, front: int | None, alive: Collection[int], asked_at: float) -> None:
        """`front` is the program in front, or None if nothing printed now deserves a button."""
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
