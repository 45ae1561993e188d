"""From the command to a prompt: with no hub, with one running, and back to a pane."""

from collections.abc import Callable, Iterator, Sequence
from statistics import median

from benchmarks import zellij
from benchmarks.clients import SETTLE_SECONDS, Client, Figures, Peer, Vaulterm, in_turns
from benchmarks.stage import FIRST_PROMPT, Stage
from benchmarks.table import Result, at_most

RUNS_FACTOR = 3  # a launch is quick, and varies much


def _launch_time(client: Client) -> Figures:
    return {"time": client.launch_seconds * 1e3}


def _window_milliseconds(app: Vaulterm, prompt: str, *arguments: str) -> float:
    app.terminal.idle(SETTLE_SECONDS)
    with app.another_window(*arguments) as window:
        return (window.wait(lambda: window.cursor_line() == prompt) - window.launched) * 1e3


def launch_milliseconds(
    stage: Stage, runs: int, clients: Sequence[Callable[[Stage], Client]]
) -> list[float]:
    in_turns(stage, 1, _launch_time, clients)  # warms the caches
    figures = in_turns(stage, runs * RUNS_FACTOR, _launch_time, clients, settle=0.1)
    return [each["time"] for each in figures]


def launch(stage: Stage, runs: int) -> Iterator[Result]:
    ours, peer, *others = launch_milliseconds(stage, runs, [Vaulterm, Peer, *zellij.IF_INSTALLED])
    target = at_most(1 if stage.proxy else 1.8, ours, peer)
    yield Result(f"Cold launch to the prompt {stage.link}", "ms", ours, peer, target, Peer.NAME)
    for other in others:
        yield Result("The same", "ms", ours, other, None, zellij.Zellij.NAME)


def window(stage: Stage, runs: int) -> Iterator[Result]:
    runs *= RUNS_FACTOR
    hosts = [f"new{number}" for number in range(runs)]
    stage.save_hosts(dict.fromkeys(["web", *hosts], stage.port))
    peer = in_turns(stage, runs, _launch_time, [Peer])[0]["time"]
    with Vaulterm(stage) as app:
        prompt = f"{app.type_command(':')}$"
        app.terminal.time_key("\r", lambda: app.terminal.cursor_line() == prompt)
        back = median(_window_milliseconds(app, prompt) for _ in range(runs))
        warm = median(_window_milliseconds(app, FIRST_PROMPT, "connect", host) for host in hosts)
    for measure, ours, most in (
        ("A new window on a new host, from a running hub,", warm, 1),
        ("A new window on a running pane", back, 0.5),
    ):
        target = at_most(most, ours, peer)
        yield Result(f"{measure} {stage.link}", "ms", ours, peer, target, Peer.NAME)
