"""Programs that tests need. A missing one skips the test, except in CI, where it fails."""

import os
import shutil

import pytest

SYSTEM_FOLDERS = ("/usr/sbin", "/sbin", "/usr/local/sbin", "/usr/lib/openssh", "/usr/libexec")


def in_ci():
    return os.environ.get("CI") == "true"


def require(name):
    path = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *SYSTEM_FOLDERS]))
    if path is None:
        give_up = pytest.fail if in_ci() else pytest.skip
        give_up(f"{name} is not installed")
    return path
