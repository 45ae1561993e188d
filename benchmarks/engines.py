"""Time both engines: parsing beside bare pyte in the same run, an echoed key, and a full frame."""

import statistics
import sys
import time
from collections.abc import Callable

import pyte

from benchmarks.workloads import COLUMNS, FLOODS, ROWS, SCROLLBACK, sample
from vaulterm.terminal.emulator import Emulator
from vaulterm.terminal.engines.loading import create_emulator

ENGINES = ("ghostty", "pyte")
READ_SIZE = 32 * 1024
SECONDS = 0.5
PLAIN_TEXT_TARGET = 10


def megabytes_a_second(feed: Callable[[bytes], object], data: bytes) -> float:
    fed, start = 0, time.process_time()
    while (spent := time.process_time() - start) < SECONDS:
        offset = fed % len(data)
        read = data[offset : offset + READ_SIZE]
        feed(read)
        fed += len(read)
    return fed / spent / 1e6


def bare_pyte_speed(data: bytes) -> float:
    return megabytes_a_second(pyte.ByteStream(pyte.Screen(COLUMNS, ROWS)).feed, data)


def frame(emulator: Emulator) -> object:
    return emulator.synchronizing, emulator.screen_rows(), emulator.cursor, emulator.modes


def echo_seconds(emulator: Emulator) -> float:
    times = []
    for _ in range(20):
        emulator.feed(b"\r\n\x1b[1;32muser@host\x1b[0m:\x1b[1;34m~/app\x1b[0m$ ")
        for _ in range(40):
            start = time.perf_counter()
            emulator.feed(b"x")
            frame(emulator)
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def frame_seconds(emulator: Emulator, data: bytes) -> float:
    times = []
    for offset in range(0, len(data) - READ_SIZE, READ_SIZE):
        emulator.feed(data[offset : offset + READ_SIZE])
        start = time.perf_counter()
        frame(emulator)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def fresh(engine: str) -> Emulator:
    return create_emulator(engine, COLUMNS, ROWS, SCROLLBACK)


def main() -> int:
    print(f"{COLUMNS}x{ROWS}; MB a CPU second (times bare pyte), then the cost of a full frame")
    ratios = {}
    for name in FLOODS:
        data = sample(name)
        bare = bare_pyte_speed(data)
        print(f"{name:8} bare pyte {bare:5.2f}", end="")
        for engine in ENGINES:
            speed = megabytes_a_second(fresh(engine).feed, data)
            ratios[engine, name] = speed / bare
            cost = frame_seconds(fresh(engine), data) * 1e3
            print(f" | {engine} {speed:6.1f} ({speed / bare:4.0f}x) {cost:5.2f} ms", end="")
        print()
    for engine in ENGINES:
        print(f"{engine}: an echoed key takes {echo_seconds(fresh(engine)) * 1e6:.0f} microseconds")
    return int(ratios["pyte", "plain"] < PLAIN_TEXT_TARGET)


if __name__ == "__main__":
    sys.exit(main())
