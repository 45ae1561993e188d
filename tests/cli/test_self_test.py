import subprocess
import sys

from vaulterm.cli.doctor import self_test


def test_it_passes_here():
    command = [sys.executable, "-m", "vaulterm", "doctor", "--self-test"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    lines = result.stdout.splitlines()
    assert (result.returncode, result.stderr) == (0, ""), result.stdout
    assert [line.split()[0] for line in lines] == ["ok"] * 9
    assert "Python" in lines[-1] and lines[-1].endswith("all passed.")


async def test_a_failure_is_named_in_the_last_line(monkeypatch):
    monkeypatch.setattr(self_test, "WAIT_SECONDS", 0.01)
    monkeypatch.setattr(self_test, "_shows", lambda *_: False)
    findings = [finding async for finding in self_test.self_test()]
    assert (findings[0].step, findings[0].outcome) == ("Login", "fail")
    assert findings[-1].outcome == "fail" and "failed: Login" in findings[-1].detail
