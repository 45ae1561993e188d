import threading

import keyring
import pytest
from keyring.backend import KeyringBackend

from vaulterm.config import secrets
from vaulterm.config.secrets import Secrets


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
