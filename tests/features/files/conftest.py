import pytest

from vaulterm.features.files import editing, edits


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(editing, "LOOK_SECONDS", 0.04)
    monkeypatch.setattr(edits, "LOOK_SECONDS", 0.04)  # a hub with an open edit ends after three
