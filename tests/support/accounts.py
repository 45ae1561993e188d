"""A real, unprivileged account. It changes the machine, so it is made only in CI."""

import contextlib
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from tests.support.programs import in_ci, require
from tests.support.waiting import wait_for


class Account(NamedTuple):
    name: str
    home: Path
    password: str | None


def _administer(program, *arguments, text=None):
    """Retries, because parallel tests compete for the lock on the account database."""
    command, errors = [require(program), *arguments], []

    def succeeded():
        result = subprocess.run(command, input=text, text=True, capture_output=True)
        errors.append(result.stderr)
        return result.returncode == 0

    wait_for(succeeded, lambda: errors[-1])


def _end_processes(name):
    for process in psutil.process_iter(["username"]):
        if process.info["username"] == name:
            with contextlib.suppress(psutil.Error):
                process.kill()


@contextlib.contextmanager
def throwaway_account(*, shell="bash", password=None, sudo=False):
    """With `sudo`, it may run anything as root: after its password if it has one."""
    if not in_ci() or os.getuid() != 0:
        pytest.skip("a throwaway account is made only with CI=true, as root")
    name = f"vt{secrets.token_hex(4)}"
    shell_path = require(shell)
    with contextlib.ExitStack() as undo:
        home = Path(tempfile.mkdtemp(prefix=f"{name}-"))
        undo.callback(shutil.rmtree, home, ignore_errors=True)
        # A random id: a reused one would own the leftovers of a parallel test's account.
        uid = str(20_000 + secrets.randbelow(40_000))
        _administer("useradd", "-M", "-u", uid, "-d", home, "-s", shell_path, "-p", "*", name)
        undo.callback(_administer, "userdel", "-f", name)
        undo.callback(_end_processes, name)
        shutil.chown(home, name)
        if password:
            _administer("chpasswd", text=f"{name}:{password}\n")
        if sudo:
            require("sudo")
            rule = Path("/etc/sudoers.d") / name
            undo.callback(rule.unlink, missing_ok=True)
            rule.touch(mode=0o440)
            rule.write_text(f"{name} ALL=(ALL) {'' if password else 'NOPASSWD:'}SETENV: ALL\n")
        yield Account(name, home, password)
