from textwrap import dedent

import pytest

from vaulterm.config.hosts.store import HostStore
from vaulterm.config.paths import Paths


@pytest.fixture
def paths(home):
    paths = Paths.from_environment()
    paths.config_dir.mkdir()
    paths.ssh_config.parent.mkdir()
    return paths


@pytest.fixture
def load(paths):
    """Writes the files that are given, and returns a store that has loaded them."""

    def load(hosts=None, ssh=None):
        for path, content in ((paths.hosts_file, hosts), (paths.ssh_config, ssh)):
            if content is not None:
                path.write_bytes(dedent(content).encode() if isinstance(content, str) else content)
        return HostStore(paths)

    return load
