import pytest

from vaulterm.workspace.ports import following


@pytest.fixture(autouse=True)
def quick_following(monkeypatch):
    monkeypatch.setattr(following, "LOOK_SECONDS", 0.05)
    monkeypatch.setattr(following, "GRACE_SECONDS", 0.1)
