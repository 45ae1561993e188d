import pytest

from vaulterm.features.files import edit_manager, editing


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(editing, "POLL_SECONDS", 0.04)
    monkeypatch.setattr(
        edit_manager, "POLL_SECONDS", 0.04
    )  # a hub with an open edit ends after three
