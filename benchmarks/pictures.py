"""A 2 MB PNG beside bare `ssh`, how often it is sent, and typing beside a stream of them."""

import random
from collections.abc import Iterator
from statistics import median
from time import perf_counter

from PIL import Image

from benchmarks.clients import Client, Figures, Vaulterm, in_turns, ssh_command
from benchmarks.echo import echo_figures
from benchmarks.stage import FIRST_PROMPT, Stage
from benchmarks.table import Result, Target, at_most
from tests.support.graphics import HAS_GRAPHICS, Graphics, command, encoded

SIZE = (1400, 720)  # it fits the pane
CELL = (8, 16)
SHOWINGS = 5
KEYS = 30


class BareSsh(Client):
    def __init__(self, stage: Stage) -> None:
        super().__init__(stage, [*ssh_command(stage), "web"])


def _photograph() -> bytes:
    """Shades with grain, which pack about as well as a photograph's."""
    grain = Image.frombytes("RGB", SIZE, random.Random(1).randbytes(SIZE[0] * SIZE[1] * 3))
    shades = Image.radial_gradient("L").resize(SIZE).convert("RGB")
    return encoded(Image.blend(shades, grain, 0.1))


def _show(client: Client) -> float:
    """Milliseconds from Enter until a terminal has the picture, decoded, and its place."""
    client.run("clear")
    mark = client.type_command("cat picture")
    pressed = client.terminal.press("\r")
    if isinstance(client, Vaulterm):
        arrived, output = client.terminal.output_until(b"\x1b_Ga=p,")
    else:
        arrived, output = client.terminal.output_until(b"\x1b_Gm=0;")
    client.terminal.wait(lambda: client.terminal.shows(mark))
    if len(output) < SIZE[0] * SIZE[1]:
        raise client.terminal.spoiled("The picture was not sent.")
    return (arrived - pressed) * 1e3


def _times(client: Client) -> Figures:
    if isinstance(client, Vaulterm):
        client.terminal.press(HAS_GRAPHICS.decode())
    first, *later = (_show(client) for _ in range(SHOWINGS))
    return {"first": first, "later": median(later)}


def _decoding_milliseconds(sent: bytes) -> float:
    """What any terminal spends on those bytes, before it can show them."""
    began = perf_counter()
    Graphics(sent, CELL).stored[1].load()
    return (perf_counter() - began) * 1e3


def pictures(stage: Stage, runs: int) -> Iterator[Result]:
    png = _photograph()
    (stage.sshd.home / "picture").write_bytes(command("a=T,f=100", png) + b"\n")
    ours, bare = in_turns(stage, runs, _times, [Vaulterm, BareSsh])
    decoding = median(_decoding_milliseconds(command("a=t,i=1,f=100", png)) for _ in range(3))
    name = f"A {len(png) / 1e6:.1f} MB PNG {stage.link}"
    for which, words in (("later", ""), ("first", ", as the hub's first picture")):
        shown = ours[which] + decoding, bare[which] + decoding
        yield Result(f"{name} is shown{words}", "ms", *shown, at_most(2, *shown), "bare ssh")
    yield Result(
        "Of the first row, until it reaches the terminal", "ms", ours["later"], bare["later"]
    )
    if not stage.proxy:
        yield from _once_and_beside_typing(stage)


def _once_and_beside_typing(stage: Stage) -> Iterator[Result]:
    with Vaulterm(stage) as app:
        app.terminal.press(HAS_GRAPHICS.decode())
        _show(app)
        size, before = (stage.sshd.home / "picture").stat().st_size, app.terminal.received
        app.run("for n in {1..20}; do echo; sleep 0.02; done")
        app.terminal.time_key("\x1dc", lambda: app.terminal.cursor_line() == FIRST_PROMPT)
        app.terminal.time_key("\x1d1", lambda: app.terminal.cursor_line() != FIRST_PROMPT)
        app.terminal.idle(0.5)
        again = (app.terminal.received - before) // size
        yield Result(
            "Times sent, with scrolling and a change of tab",
            "",
            1 + again,
            None,
            Target("1", not again),
        )
        app.terminal.press("\x1d-")
        app.terminal.wait(lambda: app.terminal.cursor_line() == FIRST_PROMPT)
        quiet = echo_figures(app, KEYS)
        app.terminal.press("\x1d\x1b[A")
        app.terminal.idle(0.2)
        app.start("while clear; do cat picture; sleep 0.2; done")
        app.terminal.idle(0.2)
        app.terminal.press("\x1d\x1b[B")
        app.terminal.idle(0.5)
        busy = echo_figures(app, KEYS)
    for which, words in (("median", "median"), ("slow", "95th percentile")):
        measure = f"Echo beside a pane that shows one after another, {words}"
        yield Result(measure, "ms", busy[which], quiet[which], None, "with none")
