import os

import pytest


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
