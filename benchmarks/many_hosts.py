"""`vaulterm exec` beside `parallel-ssh`, on a hundred hosts that are all one sshd."""

import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.stage import Stage
from benchmarks.table import Result, at_most
from benchmarks.terminal import Spoiled
from tests.support.programs import require
from tests.support.waiting import wait_for

HOSTS = 100
PARALLEL = "32"
OPENED_AT_ONCE = 25
COMMAND = "echo marked-$((6 * 7))"


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def hosts(stage: Stage, runs: int) -> Iterator[Result]:
    names = [f"host{number}" for number in range(HOSTS)]
    stage.save_hosts(dict.fromkeys(names, stage.port))
    vaulterm = [sys.executable, "-m", "vaulterm"]

    def call(command: list[str]) -> str:
        how = {"env": stage.environ, "stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        return subprocess.run(command, text=True, **how).stdout

    def seconds(command: list[str], logins: int) -> tuple[float, float]:
        """By the clock, and of CPU time in the client and its children."""
        before, used, began = stage.sshd.logins(), _cpu_of_children(), time.perf_counter()
        output = call(command)
        taken = time.perf_counter() - began
        if (output.count("marked-42"), stage.sshd.logins() - before) != (HOSTS, logins):
            raise Spoiled(f"Not {HOSTS} answers and {logins} logins: {output[-300:]}")
        return taken, _cpu_of_children() - used

    ours = [*vaulterm, "exec", "host*", "--json", "--parallel", PARALLEL, "--", COMMAND]
    ssh = f"-F none -i {stage.sshd.key_file} -oUserKnownHostsFile={stage.home}/.ssh/known_hosts"
    targets = " ".join([f"{stage.sshd.user}@127.0.0.1:{stage.port}"] * HOSTS)
    theirs = [require("parallel-ssh"), "-i", "-t0", "-p", PARALLEL, "-x", ssh, "-H", targets]
    rounds = [seconds(ours, HOSTS) + seconds([*theirs, COMMAND], HOSTS) for _ in range(runs)]
    cold, cpu, peer, peer_cpu = map(statistics.median, zip(*rounds, strict=True))
    measure = f"A command on {HOSTS} hosts {stage.link}, {PARALLEL} at a time"
    yield Result(measure, "s", cold, peer, at_most(0.7, cold, peer), "parallel-ssh")
    yield Result("The client's CPU time for that", "s", cpu, peer_cpu, beside="parallel-ssh")

    def all_idle() -> bool:
        panes = json.loads(call([*vaulterm, "panes", "--json"]))
        return all(pane["connection"] == "connected" and pane["program"] for pane in panes)

    call([*vaulterm, "start"])
    for first in range(0, HOSTS, OPENED_AT_ONCE):
        call([*vaulterm, "do", "host.open", ",".join(names[first : first + OPENED_AT_ONCE])])
        wait_for(all_idle)
    warm = statistics.median(seconds(ours, 0)[0] for _ in range(runs))
    yield Result(
        "The same, open in a hub", "s", warm, peer, at_most(0.35, warm, peer), "parallel-ssh"
    )
    yield Result("The same, open in a hub", "s", warm, cold, at_most(0.5, warm, cold), "no hub")
