import os

import pytest
from hypothesis import HealthCheck, settings

import vaulterm.transport.ssh.adapter  # noqa: F401 (before any test imports asyncssh itself)
from tests.support.containers import no_engines
from tests.support.hubs import end_hubs
from vaulterm.transport.ssh import server_limits

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

OUTSIDE_WORLD = (
    "BROWSER DBUS_SESSION_BUS_ADDRESS DISPLAY KITTY_WINDOW_ID LC_VAULTERM_PANE NO_COLOR "
    "SSH_AUTH_SOCK STY TERM_PROGRAM TMUX TMUX_PANE WAYLAND_DISPLAY ZDOTDIR CLAUDE_CONFIG_DIR "
    "DOCKER_CONFIG DOCKER_CONTEXT KUBECONFIG KUBERNETES_SERVICE_HOST"
)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty home folder, with the real keyring, browser and desktop out of reach."""
    folder = tmp_path_factory.mktemp("home")
    for name in [*OUTSIDE_WORLD.split(), *(n for n in os.environ if n.startswith("XDG_"))]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("VAULTERM_HOME", str(folder / "vt"))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setattr(server_limits, "PROOF_SECONDS", 0)  # a cut is not blamed on the server
    for name, value in no_engines(folder).items():
        monkeypatch.setenv(name, value)
    yield folder
    if (folder / "vt" / "run" / "hub.lock").exists():
        end_hubs(folder / "vt")


@pytest.fixture(autouse=True)
def no_listener_fails(caplog):
    """A signal only logs a listener's failure, which a test would otherwise miss."""
    yield
    for record in caplog.get_records("call"):
        if record.name == "vaulterm.base.signals":
            raise record.exc_info[1]
