"""The hubs that a test has started, known by the VAULTERM_HOME in their environment."""

import contextlib
import os

import psutil

from tests.support.waiting import PATIENCE, wait_for

HUB_MODULES = {"vaulterm.hub", "vaulterm.cli.hub"}  # benchmarks also run 0.2.0, with the second


def hubs(home=None, variable="VAULTERM_HOME"):
    home = str(home or os.environ["VAULTERM_HOME"])
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            is_hub = HUB_MODULES.intersection(process.cmdline())
            if is_hub and process.environ().get(variable) == home:
                found.append(process)
    return found


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def end_hubs(home=None, variable="VAULTERM_HOME"):
    ending = hubs(home, variable)
    try:
        for hub in ending:
            with contextlib.suppress(psutil.NoSuchProcess):
                hub.resume()
                hub.terminate()
        wait_for(lambda: not any(map(is_running, ending)), timeout=PATIENCE)
    finally:
        for hub in filter(is_running, ending):
            hub.kill()
