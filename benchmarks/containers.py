"""A container's pane and ports, beside `podman exec -it` and a published port."""

import http.client
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from time import perf_counter

from benchmarks.clients import SETTLE_SECONDS, Vaulterm, in_turns
from benchmarks.echo import echo_figures
from benchmarks.stage import FIRST_PROMPT, Stage
from benchmarks.table import Result, Target, at_most
from tests.support.containers import Podman
from tests.support.sshd import free_port
from tests.support.waiting import wait_for

TARGET = "podman://box@web"
REQUESTS, AT_ONCE = 100, 6  # as a browser asks
PANES = 10


class TypedExec(Vaulterm):
    def _first_prompt(self) -> float:
        super()._first_prompt()
        path = self.stage.sshd.env["PATH"]
        self.terminal.press(f"PS1=; clear; PATH={path} podman exec -it box sh\r")
        self.terminal.wait(lambda: self.terminal.cursor_line() != FIRST_PROMPT)
        self.terminal.idle(SETTLE_SECONDS)
        return super()._first_prompt()


def _page_seconds(port: int) -> float:
    """BusyBox's server closes each connection, so every request needs a new one."""

    def get(_: int) -> None:
        connection = http.client.HTTPConnection("localhost", port, timeout=30)
        connection.request("GET", "/small")
        assert connection.getresponse().read() == b"x" * 1000
        connection.close()

    with ThreadPoolExecutor(AT_ONCE) as pool:
        began = perf_counter()
        list(pool.map(get, range(REQUESTS)))
        return perf_counter() - began


def container(stage: Stage, runs: int) -> Iterator[Result]:
    published, relayed, outer = free_port(), free_port(), free_port()
    with Podman() as podman:
        stage.sshd.env["PATH"] = podman.path
        stage.sshd.restart()
        podman.start("box", "--env", f"PS1={FIRST_PROMPT} ", *podman.publishing(outer, published))
        servers = f"httpd -p {published} -h /tmp; httpd -p 127.0.0.1:{relayed} -h /tmp"
        podman.sh("box", f"printf %1000s | tr ' ' x >/tmp/small; {servers}")

        clients = (lambda _: Vaulterm(stage, TARGET), TypedExec)
        ours, typed = (each["median"] for each in in_turns(stage, runs, echo_figures, clients))
        target = at_most(1.2, ours, typed)
        yield Result("Key to echo in a container", "ms", ours, typed, target, "podman exec -it")

        with Vaulterm(stage, TARGET) as client:
            ports = [client.do("ports.forward", str(n))[str(n)] for n in (relayed, published)]
            times = [
                [_page_seconds(port) * 1e3 for port in (*ports, outer)] for _ in range(3 * runs)
            ]
            ours, forwarded, direct = map(median, zip(*times, strict=True))
            measure = f"{REQUESTS} small requests through a relay"
            target = at_most(3, ours, forwarded)
            yield Result(measure, "ms", ours, forwarded, target, "published and forwarded")
            yield Result("The same", "ms", ours, direct, None, "published, with no SSH")

            for _ in range(PANES - 1):
                client.show_new_tab()
            wait_for(lambda: [each["program"] for each in client.panes()] == ["sh"] * PANES)
            # A probe is a plain `sh` with no terminal, whose parent is outside.
            rows = podman("exec", "box", "ps", "-o", "ppid,tty,args").splitlines()
            probes = [row.split() for row in rows].count(["0", "?", "sh"])
            yield Result(f"Probes for {PANES} panes", "", probes, None, Target("1", probes == 1))
