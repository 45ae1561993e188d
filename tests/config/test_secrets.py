import os
import threading

import keyring
import pytest
from keyring.backend import KeyringBackend

from vaulterm.config import secrets
from vaulterm.config.secrets import Secrets
from vaulterm.system.environment import Environment, use_environment


class MemoryKeyring(KeyringBackend):
    priority = 0

    def __init__(self):
        self.stored = {}

    def get_password(self, service, username):
        return self.stored.get((service, username))

    def set_password(self, service, username, password):
        self.stored[service, username] = password

    def delete_password(self, service, username):
        del self.stored[service, username]


@pytest.fixture
def backend(monkeypatch):
    backend = MemoryKeyring()
    monkeypatch.setattr(keyring, "get_keyring", lambda: backend)
    return backend


async def answers(store):
    return [
        await store.available(),
        await store.remember("web", "hunter2"),
        await store.get("web"),
        await store.forget("web"),
        await store.forget("web"),
    ]


async def test_remember_and_forget(backend):
    assert await answers(Secrets()) == [True, True, "hunter2", True, False]


async def test_without_a_keyring_nothing_is_stored():
    assert await answers(Secrets()) == [False, False, None, False, False]


async def test_a_keyring_that_is_turned_off_or_a_plain_file_is_not_used(backend, monkeypatch):
    assert not await Secrets(use_keyring=False).remember("web", "hunter2")
    monkeypatch.setattr(MemoryKeyring, "__module__", "keyrings.alt.file")
    assert not await Secrets().remember("web", "hunter2")
    assert backend.stored == {}


async def test_a_failure_is_logged_without_the_secret(backend, caplog):
    def fail(_service, _username, password):
        raise RuntimeError(password)

    backend.set_password = fail
    assert not await Secrets().remember("web", "hunter2")
    assert "RuntimeError" in caplog.text and "hunter2" not in caplog.text


async def test_a_stuck_keyring_is_given_up_on(backend, monkeypatch):
    monkeypatch.setattr(secrets, "KEYRING_TIMEOUT", 0.05)
    unstuck = threading.Event()
    backend.get_password = lambda *_: unstuck.wait()
    assert await Secrets().get("web") is None
    unstuck.set()


DESKTOPS_KEYRING = """
import os, pathlib, keyring.backend

class Keyring(keyring.backend.KeyringBackend):
    priority = 1
    file = pathlib.Path(os.environ["DBUS_SESSION_BUS_ADDRESS"])
    def get_password(self, *_):
        print("noise", end="")
        return self.file.read_text() if self.file.exists() else None
    def set_password(self, _service, _key, secret):
        self.file.write_text(secret)
    def delete_password(self, *_):
        self.file.unlink()
"""


async def test_a_windows_keyring_is_used_though_the_hub_began_without_one(tmp_path, monkeypatch):
    (tmp_path / "desktops.py").write_text(DESKTOPS_KEYRING)
    monkeypatch.syspath_prepend(tmp_path)
    store = Secrets()
    assert not await store.available()

    def window(bus):
        variables = {"DBUS_SESSION_BUS_ADDRESS": bus, "PYTHON_KEYRING_BACKEND": "desktops.Keyring"}
        return use_environment(lambda: Environment({**os.environ, **variables}, "/"))

    with window(str(tmp_path / "first")):
        assert await store.remember("web", "hünter2\n")
    with window(str(tmp_path / "second")):
        assert await store.get("web") is None
    with window(str(tmp_path / "first")):
        assert [await store.get("web"), await store.forget("web")] == ["hünter2\n", True]
