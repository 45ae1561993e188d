import os
from dataclasses import replace

import pytest

from vaulterm.config.settings import Settings
from vaulterm.notify.notifier import Notifier


class Rig:
    """A notifier, with what it wrote to the terminal and the panes that were clicked."""

    def __init__(self, environ, **options):
        self.written = []
        self.clicked = []
        self.settings = Settings()
        self.notifier = Notifier(
            self.written.append, lambda: self.settings, self.clicked.append, environ, **options
        )
        self.post = self.notifier.post

    def set(self, section, **changes):
        changed = replace(getattr(self.settings, section), **changes)
        self.settings = replace(self.settings, **{section: changed})


@pytest.fixture
async def rig():
    rigs = []

    def make(environ, **options):
        rigs.append(Rig(environ, **options))
        return rigs[-1]

    yield make
    for made in rigs:
        await made.notifier.close()


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Stand-ins for desktop programs, alone on PATH. Each records its arguments and input."""
    folder = tmp_path / "bin"
    folder.mkdir()
    real_path = os.environ["PATH"]
    monkeypatch.setenv("PATH", str(folder))

    def install(name, then=""):
        record = tmp_path / f"{name}.ran"
        script = f"#!/bin/sh\nPATH='{real_path}'\n{{ printf '%s\\n' \"$@\"; cat; }} >'{record}'\n"
        (folder / name).write_text(script + then)
        (folder / name).chmod(0o755)
        return lambda: record.read_text().splitlines() if record.exists() else None

    return install
