"""A typist, a slow link and a model of a server, on a clock that is only a number."""

import heapq
import itertools

from tests.support.engines import terminal
from vaulterm.base.width import text_width
from vaulterm.terminal.prediction.keystrokes import read_keystroke
from vaulterm.terminal.prediction.predictor import Predictor
from vaulterm.terminal.prediction.safety import ForegroundFacts, ScreenFacts
from vaulterm.terminal.rows.cells import plain

LEFT, RIGHT, BACKSPACE = "\x1b[D", "\x1b[C", "\x7f"
COLUMNS, ROWS = 60, 8


class Shell:
    """A line editor at `prompt`. While a command runs, the terminal driver does the echoing.

    `sleep` takes a while. `sudo` and `stars` take a while and then ask for a password.
    """

    def __init__(self, link, *, bracketed=True, prompt="web$ ", cooked=False):
        self.link, self.bracketed, self.prompt, self.cooked = link, bracketed, prompt, cooked
        self.state, self.line, self.at, self.ahead = "editing", "", 0, []
        self.hidden_keys = set()  # the numbers of those that it did not echo
        self._prompt()

    def receive(self, key, number):
        if self.state == "editing":
            self._edit(key)
        elif self.state == "running":
            self.ahead.append(key)
            self.link.print({"\r": "\r\n", BACKSPACE: "\b \b"}.get(key, key.replace("\x1b", "^[")))
        elif key == "\r":
            self.link.print("\r\n")
            self._prompt()
        else:
            self.hidden_keys.add(number)
            self.link.print("*" if self.state == "stars" else "")

    def _prompt(self):
        self.state, self.line, self.at = "editing", "", 0
        self.link.print("\x1b[?2004h" * self.bracketed + self.prompt)
        while self.ahead and self.state == "editing":
            self._edit(self.ahead.pop(0), quietly=self.cooked)

    def _edit(self, key, quietly=False):
        line, at = self.line, self.at
        if key == "\r":
            self.link.print("" if quietly else "\r\n" + "\x1b[?2004l" * self.bracketed)
            self.state = "running"
            takes = self.link.random.uniform(0, 1.5) if line[:1] == "s" else 0.002
            self.link.later(takes, lambda: self._finish(line))
            return
        if key == BACKSPACE:
            self.line, self.at = line[: max(at - 1, 0)] + line[at:], max(at - 1, 0)
        elif key in (LEFT, RIGHT):
            self.at = max(0, at - 1) if key == LEFT else min(len(line), at + 1)
        else:
            self.line, self.at = line[:at] + key + line[at:], at + 1
        column = text_width(self.prompt + self.line[: self.at]) + 1
        self.link.print("" if quietly else f"\r{self.prompt}{self.line}\x1b[K\x1b[{column}G")

    def _finish(self, line):
        if line.startswith(("sudo", "stars")):
            self.state, self.ahead = line[:5].strip(), []
            self.link.print(self.link.random.choice(["Password: ", "Kennwort: ", "PIN> ", ""]))
        else:
            self._prompt()


class Link:
    """`drawn` collects each guess that a painter would have shown, as text and a column."""

    def __init__(self, random, round_trip, *, stalls=False, engine="ghostty", **shell):
        self.random, self.round_trip, self.stalls = random, round_trip, stalls
        self.now = 0.0
        self.emulator = terminal(engine, columns=COLUMNS, rows=ROWS)
        self.predictor = Predictor()
        self.predictor.round_trip = round_trip
        self.foreground = ForegroundFacts()
        self.keys = []
        self.drawn = []
        self._events, self._order = [], itertools.count()
        self._free = {"up": 0.0, "down": 0.0}
        self.shell = Shell(self, **shell)
        self.wait(round_trip * 2)

    def later(self, seconds, action):
        heapq.heappush(self._events, (self.now + seconds, next(self._order), action))

    def print(self, text):
        if text:
            self._carry("down", lambda: self.emulator.feed(text.encode()))

    def press(self, key):
        """What is guessed at once."""
        number = len(self.keys)
        self.keys.append(key)
        self.predictor.record_key(read_keystroke(key.encode(), self.now))
        self._carry("up", lambda: self.shell.receive(key, number))
        return self.paint()

    def wait(self, seconds):
        until = self.now + seconds
        while self._events and self._events[0][0] <= until:
            self.now, _, action = heapq.heappop(self._events)
            action()
            if not self._events or self._events[0][0] > self.now + 1e-6:
                self.paint()
        self.now = until

    def paint(self):
        emulator = self.emulator
        frame = emulator.screen_rows(), emulator.cursor
        self.predictor.record_screen(
            ScreenFacts(*frame, COLUMNS, emulator.modes, self.foreground), self.now
        )
        if line := self.predictor.guess(self.now):
            self.drawn.append((plain(line.row()), line.x, emulator.screen_text()[line.y]))
            return self.drawn[-1][:2]
        return None

    def _carry(self, way, action):
        delay = self.round_trip / 2 * self.random.uniform(1, 1.2)
        if self.stalls and self.random.random() < 0.03:
            delay += self.random.uniform(0, 2)
        self._free[way] = max(self._free[way] + 1e-9, self.now + delay)
        self.later(self._free[way] - self.now, action)
