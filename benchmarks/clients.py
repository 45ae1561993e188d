"""The contenders, driven in the same way: Vaulterm, and `ssh` inside tmux."""

import contextlib
import itertools
import random
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, Self

import psutil

from benchmarks.stage import FIRST_PROMPT, Stage
from benchmarks.terminal import PATIENCE, Terminal
from benchmarks.workloads import SCROLLBACK
from tests.support.hubs import end_hubs, hubs
from tests.support.programs import require
from vaulterm.client.control import ControlClient
from vaulterm.client.instances import HubInstance

MB = 1024 * 1024
SETTLE_SECONDS = 0.5
VAULTERM = (sys.executable, "-m", "vaulterm")
KEY_GAP_SECONDS = (0.03, 0.07)  # uneven, so that typing cannot fall into step with a frame timer
TMUX_CONFIG = f"set -g history-limit {SCROLLBACK}\nset -as terminal-features ',*:RGB'\n"
# Newer OpenSSH holds keys back on purpose, which would flatter Vaulterm.
SSH_CONFIG = """\
IgnoreUnknown ObscureKeystrokeTiming
ObscureKeystrokeTiming no
HostName 127.0.0.1
Port {stage.port}
User {stage.sshd.user}
IdentityFile {stage.sshd.key_file}
UserKnownHostsFile {stage.sshd.known_hosts_file}
"""


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """With that of the children that they have waited for."""
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def ssh_command(stage: Stage) -> list[str]:
    config = stage.home / "peer-ssh.conf"
    config.write_text(SSH_CONFIG.format(stage=stage))
    return [require("ssh"), "-F", str(config)]


class Client:
    """Entering it waits for the remote prompt."""

    FIRST_TAB_KEYS: str

    def __init__(self, stage: Stage, command: Sequence[str], **environ: str) -> None:
        self.stage = stage
        self.terminal = Terminal(command, stage.environ | environ)
        self._marks = map(chr, itertools.count(0x100))

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            stack.push(self)
            self.launch_seconds = self._first_prompt() - self.terminal.launched
            stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.terminal.close()

    def new_tab(self, host: str = "web") -> None:
        """Open one and stay on it."""
        self.run(":")  # changes the prompt, so that it cannot pass for the new tab's
        self._open_tab(host)
        self._first_prompt()

    def show_first_tab(self) -> None:
        self.terminal.time_key(
            self.FIRST_TAB_KEYS, lambda: self.terminal.cursor_line().endswith("$")
        )

    def type_command(self, command: str) -> str:
        """Type it, without Enter. Gives the character that will be in the prompt after it.

        That is one cell, which a painter cannot split, and it is typed in octal and never used
        again, so neither the echo nor a repaint of older lines holds it.
        """
        mark = next(self._marks)
        octal = "".join(f"\\{byte:o}" for byte in mark.encode())
        line = f"PS1=$'{octal}$ '; {command}"
        self.terminal.press(line)
        self.terminal.wait(lambda: self.terminal.cursor_line().endswith(line))
        return mark

    def run(self, command: str) -> float:
        """The seconds from Enter to the next prompt."""
        mark = self.type_command(command)
        pressed = self.terminal.press("\r")
        return self.terminal.wait_through_flood(mark) - pressed

    def start(self, command: str) -> str:
        mark = self.type_command(command)
        self.terminal.press("\r")
        return mark

    def echo_seconds(self, keys: int = 60) -> list[float]:
        terminal, choose, times = self.terminal, random.Random(1), []
        line = terminal.cursor_line() + " "
        for key in choose.choices("abcdefghijklmnopqrstuvwxyz", k=keys):
            terminal.idle(choose.uniform(*KEY_GAP_SECONDS))
            line += key
            times.append(terminal.time_key(key, lambda: terminal.cursor_line() == line))  # noqa: B023
        terminal.time_key("\x15", lambda: terminal.cursor_line().endswith("$"))
        return times

    def processes(self) -> list[psutil.Process]:
        roots = [psutil.Process(pid) for pid in self._root_pids()]
        return list({each for root in roots for each in (root, *root.children(recursive=True))})

    def private_megabytes(self) -> float:
        """Resident, less the pages of files, which would be counted again for each `ssh`."""
        sizes = [each.memory_info() for each in self.processes()]
        return sum(size.rss - size.shared for size in sizes) / MB

    def idle_cost(self, seconds: float) -> tuple[float, int]:
        """Percent of a core, and bytes written to the terminal."""
        processes, received = self.processes(), self.terminal.received
        began, spent = perf_counter(), cpu_seconds(processes)
        self.terminal.idle(seconds)
        share = (cpu_seconds(processes) - spent) / (perf_counter() - began)
        return share * 100, self.terminal.received - received

    def _first_prompt(self) -> float:
        return self.terminal.wait(lambda: self.terminal.cursor_line() == FIRST_PROMPT)

    def _open_tab(self, host: str) -> None:
        raise NotImplementedError

    def _root_pids(self) -> list[int]:
        return [self.terminal.process.pid]


class Vaulterm(Client):
    FIRST_TAB_KEYS = "\x1d1"

    def __init__(self, stage: Stage, host: str = "web", checkout: Path | None = None) -> None:
        """With `checkout`, the version in that folder."""
        other = {"PYTHONPATH": str(checkout)} if checkout else {}
        super().__init__(stage, [*VAULTERM, "connect", host], **other)

    def __exit__(self, *_: object) -> None:
        end_hubs(self.stage.home)
        super().__exit__()

    def another_window(self, *arguments: str) -> contextlib.closing[Terminal]:
        return contextlib.closing(Terminal([*VAULTERM, *arguments], self.stage.environ))

    def do(self, command: str, *words: str) -> Any:
        return self._control().post("commands", command, args=words, answer_timeout=PATIENCE)[
            "result"
        ]

    def show_new_tab(self, *host: str) -> None:
        """A tab that a script opens stays behind the one on screen."""
        self.do("pane.focus", self.do("tab.new", *host))

    def panes(self) -> Any:
        return self._control().get("panes")

    def _control(self) -> ControlClient:
        socket = max(self.stage.home.rglob("*.sock"), key=lambda path: path.stat().st_mtime)
        return ControlClient(HubInstance(socket.stem, str(socket.resolve()), 0))

    def _open_tab(self, host: str) -> None:
        self.show_new_tab(host)

    def _root_pids(self) -> list[int]:
        return [self.terminal.process.pid, *(hub.pid for hub in hubs(self.stage.home))]


class Peer(Client):
    """Each window has an `ssh` and a connection of its own."""

    NAME = "ssh in tmux"
    FIRST_TAB_KEYS = "\x020"
    _servers = itertools.count()

    def __init__(self, stage: Stage) -> None:
        tmux_config = stage.home / "peer-tmux.conf"
        tmux_config.write_text(TMUX_CONFIG)
        socket = stage.home / f"tmux-{next(self._servers)}"
        self._tmux = [require("tmux"), "-S", str(socket), "-f", str(tmux_config)]
        self._ssh = ssh_command(stage)
        super().__init__(stage, [*self._tmux, "new-session", *self._ssh, "web"])

    def __exit__(self, *_: object) -> None:
        subprocess.run([*self._tmux, "kill-server"], capture_output=True)
        super().__exit__()

    def _ask_tmux(self, *words: str) -> str:
        return subprocess.check_output([*self._tmux, *words], env=self.stage.environ, text=True)

    def _open_tab(self, host: str) -> None:
        self._ask_tmux("new-window", *self._ssh, host)

    def _root_pids(self) -> list[int]:
        return [self.terminal.process.pid, int(self._ask_tmux("display", "-p", "#{pid}"))]


Figures = dict[str, float]


def in_turns(
    stage: Stage,
    runs: int,
    take: Callable[[Client], Figures],
    clients: Sequence[Callable[[Stage], Client]] = (Vaulterm, Peer),
    settle: float = SETTLE_SECONDS,
) -> list[Figures]:
    """The medians of each client's figures. Every run starts each client anew."""
    taken: list[list[Figures]] = [[] for _ in clients]
    for run in range(runs):
        for launch, figures in list(zip(clients, taken, strict=True))[:: -1 if run % 2 else 1]:
            with launch(stage) as client:
                client.terminal.idle(settle)
                figures.append(take(client))
    return [{name: median(each[name] for each in all_) for name in all_[0]} for all_ in taken]
