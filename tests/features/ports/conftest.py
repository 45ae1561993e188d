import pytest

from vaulterm.features.ports.addresses import companions
from vaulterm.features.ports.tunnels import follower
from vaulterm.transport.probe import listener_cache, supervisor


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(supervisor, "MIN_GAP_SECONDS", 0.07)
    monkeypatch.setattr(listener_cache, "SOONEST_SECONDS", 0.1)
    monkeypatch.setattr(follower, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(follower, "MIN_POLL_SECONDS", 0.05)
    monkeypatch.setattr(follower, "GRACE_SECONDS", 0.1)
    # This computer always has ports of no pane, so each press would wait out the whole lag.
    monkeypatch.setattr(companions, "PROBE_LAG_SECONDS", 0)
