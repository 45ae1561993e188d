"""A watcher's input as short JSON lines, `[seconds, kind, …]`, and back again.

Only what can change a verdict is kept: signals rather than all output, and screens and process
lists when they change in more than their timers and spinners.
"""

import json
import re
import socket
from pathlib import Path
from time import monotonic

from vaulterm.smart import events

SIGNAL = re.compile(
    r"\x1b\](?:0|2|9|99|133|777|7501);[^\a\x1b]*(?:\a|\x1b\\)|\x1b\][^\a\x1b]*\a?|\a"
)
WANTED = re.compile(r"\a|\x1b\](?:0|2|9|99|133|777|7501);")
KEPT_ROWS = 26


class Recording:
    def __init__(self, home, path):
        self.entries = []
        self._began = monotonic()
        self._last = {}
        self._private = {str(home): "/home/dev", socket.gethostname(): "server"}
        self._private |= {str(Path(folder).parent): "/opt" for folder in path.split(":")}

    def clock(self):
        return round(monotonic() - self._began, 2)

    def output(self, data):
        for signal in filter(WANTED.match, SIGNAL.findall(data.decode(errors="replace"))):
            # A spinner's frames are all alike; one a second shows that it still turns.
            frame = re.sub("[⠁-⣿◐◑]", str(int(self.clock())), signal)
            self._add("output", [signal], frame if signal != "\a" else self.clock())

    def event(self, event):
        match event:
            case events.KeysTyped(lines):
                self._add("typed", [lines], object())
            case events.LookingChanged(looking):
                self._add("looking", [looking], looking)
            case events.ScreenSeen(lines):
                self._add("screen", [trimmed(lines)], words(lines))
            case events.ProcessReport():
                panes = [
                    [p.id, p.window, p.active, p.title, brief(p.foreground), trimmed(p.screen)]
                    for p in event.tmux
                ]
                gist = [(p.active, words([p.title]), words(p.screen or ())) for p in event.tmux]
                self._add("processes", [brief(event.foreground), panes], (event.foreground, gist))

    def save(self, path):
        lines = (json.dumps(entry, ensure_ascii=False) for entry in self.entries)
        path.write_text("\n".join(lines) + "\n")

    def _add(self, kind, values, gist):
        if self._last.get(kind) != gist:
            self._last[kind] = gist
            text = json.dumps(values)
            for private, public in self._private.items():
                text = text.replace(private, public)
            self.entries.append([self.clock(), kind, *json.loads(text)])


def brief(processes):
    return [[p.pid, p.parent, [word[:160] for word in p.argv[:4]]] for p in processes[:4]]


def words(lines):
    return re.findall(r"[A-Za-z]{2,}|[❯›●⠁-⣿](?= \d\.)|\n>(?=\s*$)", "\n".join(lines))


def trimmed(lines):
    if lines is None:
        return None
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines).rstrip())
    text = re.sub(r"(?m)^([─━═╌▀▄])\1{24,}$", lambda run: run[1] * 24, text)
    return text.split("\n")[-KEPT_ROWS:]


def load(path):
    """Yields each entry's time, and its event or its bytes of output."""
    for line in Path(path).read_text().splitlines():
        at, kind, *values = json.loads(line)
        match kind:
            case "output":
                yield at, values[0].encode()
            case "typed":
                yield at, events.KeysTyped(*values)
            case "looking":
                yield at, events.LookingChanged(*values)
            case "screen":
                yield (
                    at,
                    events.ScreenSeen((*values[0], *[""] * KEPT_ROWS)[:KEPT_ROWS], 0, 0, False),
                )
            case "processes":
                panes = tuple(
                    events.TmuxPane(*pane, None, processes(foreground), screen and tuple(screen))
                    for *pane, foreground, screen in values[1]
                )
                shell = events.Process(1, 0, ("-bash",))
                yield at, events.ProcessReport(at, shell, processes(values[0]), tmux=panes)


def processes(rows):
    return tuple(events.Process(pid, parent, tuple(argv)) for pid, parent, argv in rows)
