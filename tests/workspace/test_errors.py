from vaulterm.base import attach_protocol
from vaulterm.workspace.errors import explain_error


def test_a_failure_after_an_upgrade_asks_for_a_restart(monkeypatch):
    missing = ImportError("No module named 'keyring'")
    assert "restart" not in explain_error(missing)
    monkeypatch.setattr(attach_protocol, "RUNNING_BUILD", "0.0.1 0")
    assert "needs a restart" in explain_error(missing)
