"""Completion, with Tab pressed in the real shells."""

import pytest

from tests.support.control import put_on_path, vaulterm, write_config
from tests.support.programs import require
from tests.support.tmux import Tmux

TUNNEL = {"name": "Port $(touch ran) 5173", "type": "dynamic", "listen": 1080}
SHELLS = {
    "bash": (["--norc"], 'eval "$(vaulterm completion bash)"'),
    "zsh": (["-f"], "autoload -U compinit; compinit -u -D; source <(vaulterm completion zsh)"),
    "fish": (["--no-config"], "vaulterm completion fish | source"),
}


@pytest.fixture(autouse=True)
def hosts(home):
    write_config("hosts.yaml", {"hosts": {"webshop": {"tunnels": [TUNNEL]}}})
    (home / ".ssh").mkdir()
    (home / ".ssh" / "config").write_text("Host bastion *.lan\n")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_hosts_and_tunnels(shell, home, tmp_path, monkeypatch):
    put_on_path(home, monkeypatch)
    options, setup = SHELLS[shell]
    with Tmux(tmp_path, [require(shell), *options], size=(200, 30), cwd=home) as terminal:
        terminal.type(f"{setup}; printf '%s-%s\\n' set up\r")
        terminal.wait_text("set-up")
        terminal.type("vaulterm tun\t\twebs\t\t")
        terminal.wait_text("5173")
        terminal.keys("C-a")
        terminal.type("printf '<%s>' \r")
        terminal.wait_text(f"<vaulterm><tunnels><start><webshop><{TUNNEL['name']}>")
    assert not (home / "ran").exists()


async def test_offers(app):
    await app.open()
    expected = {
        "connect ": {"webshop", "bastion"},
        "hooks install --host ": {"webshop", "bastion"},
        "wait --timeout 5 ": {"p1"},
        "wait p1 --state ": {"running", "idle", "needs_you", "ended"},
        "read p1 -": {"--lines", "--instance", "--help"},
        "--instance ": {app.workspace.instance},
        "do ": {command.name for command in app.registry},
        "nonsense ": set(),
    }
    for line, offers in expected.items():
        assert set((await vaulterm("--complete", *line.split(" "))).out.split()) == offers
