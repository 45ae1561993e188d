"""Rounds of faults and work against a real hub, after each of which all must be well again.

A seed fixes what is done and in which order. The timing is the machine's.
"""

import contextlib
import difflib
import os
import random
import socket
import socketserver
import threading
import time
from collections import Counter
from itertools import accumulate, count
from pathlib import Path

import psutil

from tests.support.app import App, config_file, mark_proven, save_host
from tests.support.hubs import end_hubs, is_running
from tests.support.kept import keeping_sshd, tmux
from tests.support.proxy import FaultyProxy
from tests.support.sshd import DEFAULT_LOGIN
from tests.support.waiting import wait_for
from vaulterm.client.control import ControlClient
from vaulterm.client.instances import ClientError, running_instances

PATIENCE = 90.0  # the wait between two logins can reach 36 seconds
POLL_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 0.4
COMPARED_ROWS = 300
INTEGRATION_END = "633;P;Vaulterm"  # tmux holds that line's echo, which the pane hides
FEWEST_PANES, MOST_PANES = 2, 3
QUIET_PORTS = range(12_000, 32_000)
SIZES = ((100, 30), (80, 24), (132, 40))
# With these a link counts as lost after four silent seconds.
SSH_CONFIG = "ServerAliveInterval 1\nServerAliveCountMax 3\n"
LONG_STALL_SECONDS = 4.5

JOB = r"""#!/bin/sh
echo "$1" >> ~/ledger
case $2 in
  flood) seq -f "$1 %.0f and some words to make a line of it" "$3" ;;
  rich) printf "\033[3%dm$1 %s 日本語 %0150d\033[m\n" $(seq -f '1 %.0f 0' "$3") ;;
  drip) for n in $(seq 20); do printf '\r%s %s%%' "$1" "$n"; sleep 0.05; done; echo ;;
  full) printf '\033[?1049h'; seq "$3"; sleep 0.5; printf '\033[?1049l' ;;
  stay) exec sleep "600.$1" ;;
esac
"""


class _Echo(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            while data := self.request.recv(65536):
                self.request.sendall(data)


def _quiet_ports(number):
    """Below those that the system hands out, one of which could go while a tunnel is down."""
    ports, port = [], QUIET_PORTS[os.getpid() * number % len(QUIET_PORTS)]
    while len(ports) < number:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        port += 1
    return ports


def _holders(port):
    sockets = (each for each in psutil.net_connections("tcp") if each.laddr.port == port)
    return [(each.laddr.ip, each.status, each.pid) for each in sockets]


def _echoed(port, data):
    """What came back before the tunnel broke or fell silent."""
    back = b""
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port), 5) as sock:
        sock.sendall(data)
        while len(back) < len(data) and (more := sock.recv(65536)):
            back += more
    return back


def _lines(text):
    """Terminals differ in the blanks that they keep."""
    return ["".join(line.split()) for line in text.rstrip().split("\n")]


def _ends_alike(ours, theirs):
    """tmux forgets that a row wrapped when the next is cleared, so it may break more lines."""
    text = "".join(theirs)
    our_breaks, their_breaks = (
        Counter(end for end in accumulate(map(len, reversed(lines))) if end < len(text))
        for lines in (ours, theirs)
    )
    lacking = their_breaks - our_breaks
    alike = "".join(ours).endswith(text) and our_breaks <= their_breaks
    return alike and all(their_breaks[place] == 1 for place in lacking)


class Soak:
    """A server, the faulty proxy, a hub with kept panes and two tunnels, and a window in tmux."""

    def __init__(self, folder, seed):
        self.done = Counter()  # how often each deed was
        self.diary = []  # of the latest round
        self._folder = Path(folder)
        self._chance = random.Random(seed)
        self._numbers = count(1)
        self._window = None
        self._shells = set()  # the names of the sessions that must still be there
        self._pane_count = FEWEST_PANES
        self._corrupted = False

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.sshd = stack.enter_context(keeping_sshd(self._folder))
            self.proxy = stack.enter_context(FaultyProxy(self.sshd.port))
            echo = stack.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Echo))
            echo.daemon_threads, echo.block_on_close = True, False
            threading.Thread(target=echo.serve_forever, daemon=True).start()
            stack.callback(echo.shutdown)
            self._furnish(echo.server_address[1])
            stack.callback(end_hubs)
            stack.callback(self._close_window)
            self._open_window("connect", "web")
            self._do("tab.new", "web")
            self._check()
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._resources.close()

    def play_round(self, *first):
        """Does the deeds named, then some at random, mends the link and checks everything."""
        weights = {self.delay: 2, self.narrow: 3, self.stall: 2, self.long_stall: 0.3}
        weights |= {self.cut: 2, self.refuse: 0.5, self.mend: 2}
        weights |= {self.run_job: 6, self.type_job: 2, self.interrupt: 1, self.paste: 1}
        weights |= {self.use_tunnel: 1.5, self.switch_tab: 1, self.resize: 0.5, self.detach: 0.5}
        # A hub that is killed just as a pane opens or closes may not have saved that yet.
        kills = "kill_hub" in first or (not first and self._chance.random() < 0.5)
        weights[self.kill_hub if kills else self.open_or_close] = 1
        deeds = self._chance.choices(
            list(weights), list(weights.values()), k=self._chance.randint(4, 8)
        )
        self.diary = []
        for deed in [*(getattr(self, name) for name in first), *deeds]:
            time.sleep(self._chance.uniform(0, LONGEST_PAUSE_SECONDS))
            self.diary.append((deed.__name__, deed()))
            self.done[deed.__name__] += 1
        self.mend()
        self._check()

    def delay(self):
        self.proxy.delay = self._chance.choice((0.005, 0.025, 0.075, 0.15))
        return self.proxy.delay

    def narrow(self):
        self.proxy.bandwidth = self._chance.choice((1e6, 2e6, 4e6))
        return self.proxy.bandwidth

    def stall(self):
        self.proxy.stall()

    def long_stall(self):
        self.proxy.stall()
        time.sleep(LONG_STALL_SECONDS)

    def cut(self):
        self.proxy.cut()

    def refuse(self):
        self.proxy.refuse()
        self.proxy.cut()

    def mend(self):
        """The link stays as slow as it is."""
        self.proxy.restore()

    def run_job(self):
        return self._send(self._any_pane(), self._job())

    def type_job(self):
        line = self._job()
        if self._window:
            for start in range(0, len(line), 6):
                self._window.type(line[start : start + 6])
        return line

    def interrupt(self):
        return self._send(self._any_pane(), "\x03")

    def paste(self):
        return self._send(self._any_pane(), f"\x15: {'pasted ' * 30}\r")

    def use_tunnel(self):
        def carry(port, data):
            self._corrupted |= not data.startswith(_echoed(port, data))

        cargo = self._chance.choice(self._tunnels), self._chance.randbytes(60_000)
        threading.Thread(target=carry, args=cargo, daemon=True).start()

    def switch_tab(self):
        self._do("pane.focus", self._any_pane())

    def resize(self):
        size = self._chance.choice(SIZES)
        if self._window:
            self._window.resize(*size)
        return size

    def detach(self):
        """Or attach, if there is no window."""
        if self._window:
            self._window.command("D")
            self._window.wait_exit()
            self._close_window()
        else:
            self._open_window()

    def kill_hub(self):
        self._hub.kill()
        wait_for(lambda: not is_running(self._hub))
        self._close_window()
        self._open_window()

    def open_or_close(self):
        if self._pane_count < MOST_PANES:
            self._pane_count += 1
            return self._do("tab.new", "web")
        pane = self._any_pane()
        self._pane_count -= 1
        self._shells.discard(self._sessions.get(pane))
        self._do("pane.close", pane)
        return pane

    def _furnish(self, echo_port):
        home, self._tunnels = self.sshd.home, _quiet_ports(2)
        (home / "job").write_text(JOB)
        (home / "job").chmod(0o755)
        (home / "ledger").touch()
        (home / ".bash_profile").write_text("PS1='$ '\nunset HISTFILE\n")
        tunnel = {"to": f"127.0.0.1:{echo_port}", "autostart": True}
        tunnels = [
            {"name": kind, "type": kind, "listen": port, **tunnel}
            for kind, port in zip(("local", "remote"), self._tunnels, strict=True)
        ]
        mark_proven(self.sshd, self.proxy.port)
        save_host(
            self.sshd,
            port=self.proxy.port,
            keep_session=True,
            shell_integration=self._chance.random() < 0.5,
            tunnels=tunnels,
            login=DEFAULT_LOGIN,
        )
        engine = self._chance.choice(("auto", "auto", "auto", "pyte"))
        config_file("settings.yaml").write_text(f"engine: {engine}\n")
        (Path.home() / ".ssh" / "config").write_text(SSH_CONFIG)

    def _open_window(self, *arguments):
        folder = self._folder / "window"
        self._window = App(folder, *arguments, leave_hub=True, size=SIZES[0]).__enter__()
        self._eventually(self._hub_has_a_window)

    def _hub_has_a_window(self):
        instances = running_instances()
        assert instances, "no hub answers"
        self._control = ControlClient(instances[0])
        about = self._control.get("instance")
        assert about["windows"] and about["panes"], about
        self._hub = psutil.Process(about["pid"])

    def _close_window(self):
        window, self._window = self._window, None
        if window:
            window.__exit__()

    def _do(self, command, *words):
        return self._control.post("commands", command, args=words, answer_timeout=PATIENCE)[
            "result"
        ]

    def _any_pane(self):
        panes = self._control.get("panes")
        return panes[int(self._chance.random() * len(panes))]["id"]

    def _job(self):
        kind = self._chance.choice(("flood", "flood", "rich", "drip", "full"))
        lines = self._chance.choice((30, 300, 3000, 9000)) // (3 if kind == "rich" else 1)
        return f"\x15./job {next(self._numbers)} {kind} {lines}\r"

    def _send(self, pane, text):
        """A pane that is offline refuses, and one that is starting is not waited for."""
        with contextlib.suppress(ClientError):
            self._control.post("panes", pane, "send", text=text, answer_timeout=1)
            return pane, text[:40]
        return None

    def _eventually(self, check):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return check()
            except AssertionError as error:
                if time.monotonic() > deadline:
                    shown = self._window.screen() if self._window else "no window"
                    raise AssertionError(f"{error}\nAfter {self.diary}\n{shown}") from None
            time.sleep(POLL_SECONDS)

    def _check(self):
        self._eventually(self._check_screens)  # first, since a key may wake a frozen pane
        self._eventually(self._check_tunnels)
        self._check_detection()
        twice = [job for job, runs in Counter(self._ledger()).items() if runs > 1]
        assert not twice, f"jobs {twice} ran twice"
        assert not self._corrupted, "a tunnel changed what it carried"
        logged = "".join(log.read_text() for log in config_file("state").glob("*.log"))
        assert 'File "' not in logged, logged
        self.proxy.delay, self.proxy.bandwidth = 0.0, None

    def _ledger(self):
        return (self.sshd.home / "ledger").read_text().split()

    def _check_screens(self):
        panes = self._control.get("panes")
        states = [(pane["connection"], pane["kept"], pane["note"]) for pane in panes]
        assert [each[:2] for each in states] == [("connected", True)] * self._pane_count, states
        facts = "#{pane_tty} #{session_name} #{pane_current_command}"
        there = [row.split() for row in tmux(self.sshd, "list-panes", "-F", facts).splitlines()]
        names = {tty: name for tty, name, *_ in there}
        assert self._shells <= set(names.values()), f"of {self._shells}, only {there} are left"
        seen = {each["id"]: each["tty"] for each in self._control.get("processes")}
        assert Counter(seen.values()) == Counter(list(names)), f"panes {seen}, sessions {there}"
        assert all(row[2:] == ["bash"] for row in there), f"still at work: {there}"
        self._sessions = {pane: names[tty] for pane, tty in seen.items()}
        self._shells = set(names.values())
        texts = [self._check_screen(*pair) for pair in self._sessions.items()]
        if self._window:
            shown = "".join(self._window.screen().split())
            endings = ["".join(lines[-2:])[-40:] for lines in texts]
            assert any(ending in shown for ending in endings), f"the window lacks {endings}"

    def _check_screen(self, pane, name):
        """With the newest history above it, unless a full-screen program covers that."""
        covered = tmux(self.sshd, "list-panes", "-F", "#{alternate_on}", name=name) == "1\n"
        start = 0 if covered else -COMPARED_ROWS
        captured = tmux(self.sshd, "capture-pane", "-p", "-J", "-S", str(start), name=name)
        theirs = _lines(captured.rpartition(INTEGRATION_END)[2])
        theirs = theirs[1:] or theirs  # the first may be a part of one
        ours = _lines(self._control.get("panes", pane, "read", lines=COMPARED_ROWS + 50)["text"])
        difference = difflib.unified_diff(theirs, ours[-len(theirs) :], "tmux", pane, lineterm="")
        # A redraw places a full-screen program's rows one by one, so none of them wraps.
        alike = "".join(ours).endswith("".join(theirs)) if covered else _ends_alike(ours, theirs)
        assert alike, "\n".join(difference)
        return ours

    def _check_tunnels(self):
        for port in self._tunnels:
            assert _echoed(port, b"ping") == b"ping", (self._control.get("tunnels"), _holders(port))

    def _check_detection(self):
        """A command that starts now on the server is seen, and a key can end it."""
        for name in self._sessions.values():
            number = next(self._numbers)
            tmux(self.sshd, "send-keys", "C-u", f"./job {number} stay", "Enter", name=name)

        def detected():
            fronts = [each["foreground"] for each in self._control.get("processes")]
            commands = [front[0]["command"] if front else "" for front in fronts]
            assert all(command.startswith("sleep 600.") for command in commands), commands

        def interrupted():
            for each in self._control.get("processes"):
                if each["program"] != "bash":
                    self._send(each["id"], "\x03")
            in_front = tmux(self.sshd, "list-panes", "-F", "#{pane_current_command}").split()
            assert set(in_front) == {"bash"}, f"Ctrl-C did not reach {in_front}"

        self._eventually(detected)
        self._eventually(interrupted)
