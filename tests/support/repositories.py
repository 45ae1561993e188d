"""Real git repositories."""

import os
import subprocess
from pathlib import Path

from tests.support.programs import require

# The last two save a process and a wait for the disk at each commit.
CONFIG = """\
[user]
name = Test
email = test@example.org
[maintenance]
auto = false
[core]
fsync = none
"""


def git(folder, *arguments, check=True):
    command = [require("git"), "-C", folder, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="surrogateescape")
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout.strip()


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else os.fsencode(content))


def commit(folder, files, message="Change files"):
    write_files(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "-m", message)


def new_repository(folder, files=None):
    """On the branch main. With `files`, they are its first commit."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    with Path(folder, ".git/config").open("a") as config:
        config.write(CONFIG)
    if files:
        commit(folder, files, "Begin")
    return Path(folder)
