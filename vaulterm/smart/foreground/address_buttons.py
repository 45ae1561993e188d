"""The buttons for printed addresses, which last as long as the program that printed them."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from vaulterm.smart.events import ListeningSocket
from vaulterm.smart.scan.addresses import AddressFinder, PrintedAddress
from vaulterm.smart.scan.urls import is_loopback, names_machine
from vaulterm.smart.status import Address

MAX_BUTTONS = 3
MAX_REMEMBERED = 16  # ports, dismissed ones included
UNFINISHED_PAUSE = 0.7  # seconds of silence after which an address with no end is shown
BANNER_SECONDS = 1.0  # addresses printed this close together belong to one start-up banner
_SIGN_IN = 0  # in place of a port: a pane has one sign-in at a time


class _Button(Struct):
    address: Address
    printed_at: float
    owner: int | None = None  # the program's pid, once a report newer than the print names it
    dismissed: bool = False
    in_request: bool = False
    listened: bool = False
    closed: bool = False  # the pane listened on its port, and then stopped


class AddressButtons:
    """A pane's address buttons: one for each port, and one for a sign-in."""

    def __init__(self, remembered: Iterable[tuple[Address, int]]) -> None:
        self.finder = AddressFinder()
        self._buttons: dict[int, _Button] = {}  # by port, oldest first
        self._cleared: dict[int, _Button] = {}  # until a report shows if their program is suspended
        # The buttons of suspended programs, which come back when those are in front again.
        self._suspended = {_key(each): _Button(each, 0.0, owner) for each, owner in remembered}
        self._names: tuple[str, ...] = ()
        self._listening: set[int] = set()
        # Addresses with a host's name, until the first report says what the machine is called.
        self._awaiting_names: list[tuple[PrintedAddress, float]] | None = []
        self._fed_at = 0.0
        self._in_echo = False  # the output up to the next line break is a typed command

    def feed(self, text: bytes, now: float) -> bool:
        """Take some output, and return whether the buttons may have changed."""
        if self._in_echo:
            _, newline, text = text.partition(b"\n")
            if not newline:
                return False
            self._in_echo = False
        was_unfinished = self.finder.unfinished
        found = self.finder.feed(text, now)
        self._fed_at = now
        for printed in found:
            self._add(printed, now)
        return bool(found or was_unfinished or self.finder.unfinished)

    def on_link(self, target: str, now: float) -> None:
        if printed := self.finder.link(target, now):
            self._add(printed, now)

    def expect_echo(self) -> None:
        """Skip the rest of the line: it is a typed command, whose addresses get no button."""
        self._in_echo = True
        self.finder.reset()

    def on_command_started(self) -> None:
        self._in_echo = False
        self.clear()

    def clear(self) -> None:
        self._cleared, self._buttons = self._buttons or self._cleared, {}
        if self._awaiting_names:
            self._awaiting_names.clear()
        self.finder.reset()

    def dismiss(self) -> None:
        if self.finder.unfinished:
            self._add(PrintedAddress(self.finder.unfinished), self._fed_at)
            self.finder.reset()
        for button in self._buttons.values():
            button.dismissed = True

    def owned(self) -> list[tuple[Address, int]]:
        """The addresses that a later shell can restore, each with its program's pid."""
        buttons = (self._suspended | self._buttons).values()
        return [(b.address, b.owner) for b in buttons if b.owner and not b.dismissed]

    def on_jobs(self, foreground: Collection[int], background: Collection[int]) -> None:
        """Set aside the buttons of suspended programs, and bring back those of resumed ones."""
        resumed = {port: b for port, b in self._suspended.items() if b.owner in foreground}
        everything = self._suspended | self._cleared | self._buttons
        suspended = [(port, b) for port, b in everything.items() if b.owner in background]
        self._suspended, self._cleared = dict(suspended[-MAX_REMEMBERED:]), {}
        self._buttons = resumed | self._buttons

    def on_processes(self, front: int | None, alive: Collection[int], asked_at: float) -> None:
        """Tie new buttons to `front`, the foreground program, and drop those of ended ones."""
        if front is None and self.finder.unfinished and self._fed_at < asked_at:
            self.finder.reset()
        for port, button in list(self._buttons.items()):
            if button.printed_at >= asked_at:
                continue  # the report may predate the program
            if button.owner is None and front is not None:
                button.owner = front
            elif button.owner not in alive:
                del self._buttons[port]

    def on_machine(self, names: Iterable[str], listeners: Collection[ListeningSocket]) -> None:
        """Record the machine's names and the pane's listening ports."""
        self._names = (*(name.lower() for name in names), *(each.address for each in listeners))
        self._listening = {each.port for each in listeners}
        waiting, self._awaiting_names = self._awaiting_names, None
        for printed, printed_at in waiting or ():
            self._add(printed, printed_at)
        for button in self._buttons.values():
            listens = button.address.port in self._listening
            button.closed |= button.listened and not listens
            button.listened |= listens
        if (sign_in := self._buttons.get(_SIGN_IN)) and sign_in.closed:
            del self._buttons[_SIGN_IN]
            self._buttons.pop(sign_in.address.port, None)

    def visible(self, now: float) -> tuple[Address, ...]:
        addresses = [b.address for b in reversed(self._buttons.values()) if not b.dismissed]
        last = self.finder.unfinished
        paused = now >= self._fed_at + UNFINISHED_PAUSE
        if last and paused and _key(last) not in self._buttons and self._is_own_machine(last):
            addresses.insert(0, last)
        # Only the browser may request a callback, so its port gets no button of its own.
        callbacks = {each.port for each in addresses if each.callback}
        offered = [each for each in addresses if each.callback]
        servers = (each for each in addresses if each.port not in callbacks)
        offered += (s for s in servers if is_loopback(s.host) or s.port in self._listening)
        offered.sort(key=lambda each: not (each.callback or each.port in self._listening))
        return tuple(offered[:MAX_BUTTONS])

    def timers(self) -> list[float]:
        return [self._fed_at + UNFINISHED_PAUSE] if self.finder.unfinished else []

    def _is_own_machine(self, address: Address) -> bool:
        host = address.host
        return bool(address.callback) or is_loopback(host) or names_machine(host, self._names)

    def _add(self, printed: PrintedAddress, now: float) -> None:
        address, key = printed.address, _key(printed.address)
        if not self._is_own_machine(address):
            if self._awaiting_names is not None and len(self._awaiting_names) < MAX_REMEMBERED:
                self._awaiting_names.append((printed, now))
            return
        known = self._buttons.get(key)
        if printed.in_request and (known or address.callback):
            return
        button = known or _Button(address, now, in_request=printed.in_request)
        if known and _should_replace(address, known, now):
            button = _Button(address, now, dismissed=known.dismissed)
        # Even a repaint may be a new run of the same server, which cleared the screen first.
        button.printed_at, button.owner = now, None
        new_sign_in = address.callback and button is not known
        if new_sign_in or not printed.repaint:
            button.dismissed = False
            self._buttons.pop(key, None)
        self._buttons[key] = button
        if len(self._buttons) > MAX_REMEMBERED:
            mentioned = (key for key in self._buttons if key not in self._listening)
            del self._buttons[next(mentioned, key)]


def _key(address: Address) -> int:
    return _SIGN_IN if address.callback else address.port


def _should_replace(new: Address, known: _Button, now: float) -> bool:
    """Whether `new` takes the button. An announced address stays until a better one comes."""
    old = known.address
    if known.in_request or known.closed:
        return True
    if old.url.startswith(new.url):
        return False  # the same, or cut short by a narrow screen
    if new.callback or (new.rest == old.rest and not is_loopback(old.host)):
        return True
    (old_path, _, old_query), (path, _, query) = old.rest.partition("?"), new.rest.partition("?")
    same_banner = now - known.printed_at < BANNER_SECONDS
    # A query holds the token: a new one after a restart, or the first after a bare address.
    return bool(query) and (path == old_path or (same_banner and not old_query))
