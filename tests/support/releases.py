"""The recorded releases in tests/compatibility, and fixtures that put their files in place."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.app import config_file, trust
from tests.support.programs import require


class Release(NamedTuple):
    commit: str
    port: str  # of the server that it was recorded against
    kept_id: str
    keep_arguments: tuple[str, ...]  # of its keep.sh, between the session's name and its command

    @property
    def folder(self):
        return Path(__file__).parents[1] / "compatibility" / self.commit

    def recorded(self, name):
        return json.loads((self.folder / name).read_text())


FIRST = Release("1530f2d", "59567", "vt-bda22c59c4f7af1c", ("80", "21", ""))
SECOND = Release("a83f129", "54919", "vt-e972b12210408377", ("p4.1", "80", "21", "5000"))


@pytest.fixture(params=[FIRST, SECOND], ids=lambda each: each.commit)
def release(request):
    return request.param


@pytest.fixture
def old_files(release, sshd, home):
    shutil.copytree(release.folder / "home", os.environ["VAULTERM_HOME"])
    hosts = config_file("hosts.yaml")
    hosts.write_text(hosts.read_text().replace(release.port, str(sshd.port)))
    trust(sshd)
    shutil.copy(sshd.key_file, home / ".ssh/id_web")


def start_kept_session(release, sshd):
    program = "echo from before the upgrade; exec sleep 600"
    keep = ["sh", release.folder / "keep.sh", release.kept_id, *release.keep_arguments, program]
    variables = os.environ | {"TMUX_TMPDIR": str(sshd.tmux_folder), "SHELL": require("bash")}
    subprocess.run(keep, stdin=subprocess.DEVNULL, capture_output=True, env=variables, check=True)
