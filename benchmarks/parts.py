"""Single parts of Vaulterm, timed in this process by the CPU that they use."""

from collections.abc import Iterator
from statistics import median
from time import process_time

from benchmarks.engines import PLAIN_TEXT_TARGET, bare_pyte_speed, fresh, megabytes_a_second
from benchmarks.table import Result, Target
from benchmarks.workloads import COLUMNS, ROWS, sample
from vaulterm.terminal.schemes.catalog import load_schemes
from vaulterm.terminal.schemes.recolour import detect_colour_support
from vaulterm.ui.render.compositor import Compositor, Layer

SCHEME = "Dracula"
BYTES_A_FRAME = 16 * 1024  # enough to change every row


def pyte(engine: str, runs: int) -> Iterator[Result]:
    data = sample("plain")
    pairs = [
        (megabytes_a_second(fresh("pyte").feed, data), bare_pyte_speed(data)) for _ in range(runs)
    ]
    ours, bare = map(median, zip(*pairs, strict=True))
    target = Target(f"at least {PLAIN_TEXT_TARGET}", ours >= PLAIN_TEXT_TARGET * bare)
    yield Result("The pyte engine on plain text, beside bare pyte", "MB/s", ours, bare, target)


def scheme(engine: str, runs: int) -> Iterator[Result]:
    """A frame is what the painter does under a flood: read the rows, then compose them."""
    for name, label in (("plain", "plain"), ("named", "16-colour"), ("colour", "256-colour")):
        data = sample(name)
        lanes = [_Lane(engine, SCHEME), _Lane(engine, "Default")]
        for offset in list(range(0, len(data) - BYTES_A_FRAME, BYTES_A_FRAME)) * runs:
            lanes.reverse()
            for lane in lanes:
                lane.paint(data[offset : offset + BYTES_A_FRAME])
        without, ours = (median(lane.times) * 1e3 for lane in sorted(lanes, key=_Lane.has_scheme))
        measure = f"A frame of {label} text in {SCHEME}, beside no scheme"
        yield Result(measure, "ms", ours, without, Target("under 1.1", ours < 1.1 * without))


class _Lane:
    def __init__(self, engine: str, scheme_name: str) -> None:
        self.times: list[float] = []
        self._emulator = fresh(engine)
        self._colours = load_schemes(None)[scheme_name].colours
        self._compositor = Compositor(
            detect_colour_support({"TERM": "xterm", "COLORTERM": "truecolor"})
        )
        self._compositor.resize(COLUMNS, ROWS)

    def has_scheme(self) -> bool:
        return self._colours is not None

    def paint(self, output: bytes) -> None:
        self._emulator.feed(output)
        began = process_time()
        layer = Layer(0, 0, COLUMNS, self._emulator.screen_rows(), self._colours)
        self._compositor.frame([layer], self._emulator.cursor)
        self.times.append(process_time() - began)
