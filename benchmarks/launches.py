"""From the command to a prompt: with no hub, with one running, and back to a pane."""

from collections.abc import Iterator
from statistics import median

from benchmarks.clients import SETTLE_SECONDS, Peer, Vaulterm, in_turns
from benchmarks.stage import FIRST_PROMPT, Stage
from benchmarks.table import Result, at_most


def _window_milliseconds(app: Vaulterm, prompt: str, *arguments: str) -> float:
    app.terminal.idle(SETTLE_SECONDS)
    with app.another_window(*arguments) as window:
        return (window.wait(lambda: window.cursor_line() == prompt) - window.launched) * 1e3


def launch(stage: Stage, runs: int) -> Iterator[Result]:
    def launched(runs: int) -> list[float]:
        figures = in_turns(stage, runs, lambda client: {"time": client.launch_seconds * 1e3})
        return [each["time"] for each in figures]

    runs *= 3  # a launch is quick, and varies much
    hosts = [f"new{number}" for number in range(runs)]
    stage.save_hosts(dict.fromkeys(["web", *hosts], stage.port))
    launched(1)  # warms the caches
    cold, peer = launched(runs)
    with Vaulterm(stage) as app:
        prompt = f"{app.type_command(':')}$"
        app.terminal.time_key("\r", lambda: app.terminal.cursor_line() == prompt)
        back = median(_window_milliseconds(app, prompt) for _ in range(runs))
        warm = median(_window_milliseconds(app, FIRST_PROMPT, "connect", host) for host in hosts)
    for measure, ours, most in (
        ("Cold launch to the prompt", cold, 1.4 if stage.proxy else 3),
        ("A new window on a new host, from a running hub,", warm, 1),
        ("A new window on a running pane", back, 0.5),
    ):
        target = at_most(most, ours, peer)
        yield Result(f"{measure} {stage.link}", "ms", ours, peer, target, Peer.NAME)
