"""Kept panes through rounds of faults, on several hubs side by side. Exits 1 if a round fails."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from typing import NamedTuple

from tests.support.soak import Soak


class Outcome(NamedTuple):
    survived: int
    failed: int
    deeds: Counter[str]


def soak(seed: int, rounds: int, deadline: float) -> Outcome:
    """Its first failure ends it, since what follows one proves nothing."""
    survived, deeds = 0, Counter[str]()
    with tempfile.TemporaryDirectory(prefix="vt-soak-") as home:
        os.environ |= {"HOME": home, "VAULTERM_HOME": f"{home}/vt", "LANG": "C.UTF-8"}
        os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.null.Keyring"
        for name in ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK"):
            os.environ.pop(name, None)
        try:
            with Soak(home, seed) as rig:
                deeds = rig.done
                while survived < rounds and time.time() < deadline:
                    rig.play_round()
                    survived += 1
        except Exception as error:
            print(
                f"Seed {seed} failed in round {survived + 1}: {type(error).__name__}: {error}",
                flush=True,
            )
            return Outcome(survived, 1, deeds)
    print(f"Seed {seed} survived {survived} rounds.", flush=True)
    return Outcome(survived, 0, deeds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--seeds", type=int, default=40, help="each has a hub of its own (40)")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=25, help="for each seed (25)")
    parser.add_argument("--at-once", type=int, default=10, help="seeds side by side (10)")
    parser.add_argument("--minutes", type=float, default=600, help="no round starts after this")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    began = time.time()
    plans = [(seed, arguments.rounds, began + arguments.minutes * 60) for seed in seeds]
    with multiprocessing.Pool(arguments.at_once, maxtasksperchild=1) as pool:
        outcomes = pool.starmap(soak, plans, chunksize=1)
    survived, failed = (sum(each[field] for each in outcomes) for field in (0, 1))
    deeds = sum((each.deeds for each in outcomes), Counter[str]())
    version = subprocess.check_output(["tmux", "-V"], text=True).strip()
    minutes = (time.time() - began) / 60
    print(f"\n{survived} rounds survived and {failed} failed, on {version}, in {minutes:.0f} min.")
    print(", ".join(f"{name} {count}" for name, count in deeds.most_common()))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
