"""Servers that keep sessions, and what their tmux holds.

They use the tmux that comes first on PATH, so another version is tried by putting it there.
"""

import os
import subprocess

import pytest

from tests.support.programs import require
from tests.support.sshd import Sshd


def skip_on_tmux_3_2(fault):
    if subprocess.check_output([require("tmux"), "-V"]).startswith(b"tmux 3.2"):
        pytest.skip(f"tmux 3.2 {fault}")


def keeping_sshd(folder, *, env=None, **options):
    path = os.pathsep.join([os.path.dirname(require("tmux")), "/usr/bin", "/bin"])
    return Sshd(folder, env={"PATH": path} | (env or {}), **options)


def sockets(sshd):
    return list(sshd.tmux_folder.glob("tmux-*/vaulterm-*"))


def tmux(sshd, *arguments, name=None):
    """What that kept session's server says to the command, or else what every one says."""
    chosen = (each for each in sockets(sshd) if name is None or each.name == f"vaulterm-{name}")
    commands = (["tmux", "-u", "-S", socket, *arguments] for socket in chosen)
    return "".join(subprocess.run(each, capture_output=True, text=True).stdout for each in commands)


def true_screen(sshd, name=None):
    rows = tmux(sshd, "capture-pane", "-p", name=name).splitlines()
    return [row.expandtabs().rstrip() for row in rows]
