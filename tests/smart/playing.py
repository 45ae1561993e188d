"""A watcher with a clock, for tests that read as scripts."""

from vaulterm.base.width import text_width
from vaulterm.smart import events
from vaulterm.smart.events import Process, ProcessReport, ScreenSeen, TtyMode
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.status import News
from vaulterm.smart.watcher import PaneWatcher
from vaulterm.smart.wording import headline

CATALOG = Catalog()
SHELL = Process(1, 0, ("-bash",))
RAW, LINES, HIDDEN = TtyMode(False, False), TtyMode(True, True), TtyMode(True, False)


def osc(body):
    return f"\x1b]{body}\a"


PROMPT = osc("133;A")


def started(command):
    return osc(f"633;E;{command}") + osc("133;C")


def ended(code):
    return osc(f"133;D;{code}") + PROMPT


def chain(*commands, first=10):
    """Processes, each the child of the one before. A string is split at its spaces."""
    argvs = [tuple(c.split()) if isinstance(c, str) else c for c in commands]
    return tuple(Process(first + i, first + i - 1 if i else 1, a) for i, a in enumerate(argvs))


class Play:
    def __init__(self, catalog=CATALOG):
        self.watcher = PaneWatcher(catalog)
        self.now = 0.0
        self.effects = []
        self.history = []  # each change of state, as its reason where it has one
        self.tell(events.SessionStarted())

    @property
    def status(self):
        return self.watcher.status

    @property
    def ports(self):
        return [address.port for address in self.status.addresses]

    @property
    def notices(self):
        return [headline(effect) for effect in self.effects if isinstance(effect, News)]

    def at(self, when):
        """Let time pass. Like the app, it ticks only when the watcher asks."""
        while (deadline := self.watcher.deadline) is not None and deadline <= when:
            assert deadline > self.now
            self.now = deadline
            self.tell(events.Tick())
        self.now = when
        return self

    def tell(self, event):
        return self._note(self.watcher.handle(event, self.now))

    def prints(self, output):
        data = output.encode() if isinstance(output, str) else output
        return self._note(self.watcher.feed(data, self.now))

    def types(self, lines=1):
        return self.tell(events.KeysTyped(lines))

    def looks(self, looking=True):
        return self.tell(events.LookingChanged(looking))

    def runs(self, *commands, asked=None, first=10, **fields):
        """A process report. With no commands, the shell is in front."""
        fields = {"shell": SHELL, "foreground": chain(*commands, first=first)} | fields
        return self.tell(ProcessReport(self.now if asked is None else asked, **fields))

    def shows(self, text, alternate=False):
        """The screen, with the cursor at the end of the text, if the watcher wants it."""
        lines = text.split("\n")
        screen = (*(line.rstrip() for line in lines), "", "")
        if self.watcher.wants_screen:
            self.tell(ScreenSeen(screen, len(lines) - 1, text_width(lines[-1]), alternate))
        return self

    def expect(self, **fields):
        assert {name: getattr(self.status, name) for name in fields} == fields
        return self

    def _note(self, effects):
        self.effects += effects
        state = self.status.reason or self.status.state
        if self.history[-1:] != [state]:
            self.history.append(state)
        return self
