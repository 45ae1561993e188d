"""Passwords and passphrases in the OS keyring, which may be absent, locked or stuck."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

log = logging.getLogger(__name__)
T = TypeVar("T")

SERVICE = "vaulterm"
KEYRING_TIMEOUT = 60.0  # long enough to answer the desktop's unlock dialog
# These store nothing, store plain text, or would ask for a password on our screen.
_UNFIT_BACKENDS = (
    "keyring.backends.fail",
    "keyring.backends.null",
    "keyrings.alt",
    "keyrings.cryptfile",
)


def _find_backend() -> "KeyringBackend | None":
    import keyring

    chosen = keyring.get_keyring()
    candidates = getattr(chosen, "backends", [chosen])
    return next((b for b in candidates if not type(b).__module__.startswith(_UNFIT_BACKENDS)), None)


class Secrets:
    """No method raises or blocks the event loop; without a keyring nothing is stored."""

    def __init__(self, use_keyring: bool = True) -> None:
        self._use_keyring = use_keyring

    async def available(self) -> bool:
        return bool(await self._ask(lambda _backend: True))

    async def get(self, key: str) -> str | None:
        return await self._ask(lambda backend: backend.get_password(SERVICE, key))

    async def remember(self, key: str, secret: str) -> bool:
        def store(backend: "KeyringBackend") -> bool:
            backend.set_password(SERVICE, key, secret)
            return True

        return bool(await self._ask(store))

    async def forget(self, key: str) -> bool:
        """True if there was a secret and it is gone."""

        def delete(backend: "KeyringBackend") -> bool:
            if backend.get_password(SERVICE, key) is None:
                return False
            backend.delete_password(SERVICE, key)
            return True

        return bool(await self._ask(delete))

    async def _ask(self, request: "Callable[[KeyringBackend], T]") -> T | None:
        if not self._use_keyring:
            return None
        answer: Future[T | None] = Future()
        answer.set_running_or_notify_cancel()

        def work() -> None:
            try:
                backend = _find_backend()
                answer.set_result(request(backend) if backend else None)
            except Exception as error:
                # Only the type: a backend's message may quote the secret.
                log.warning("the keyring failed: %s", type(error).__name__)
                answer.set_result(None)

        # Not the loop's executor, whose threads a stuck keyring would keep alive past Quit.
        threading.Thread(target=work, name="keyring", daemon=True).start()
        try:
            async with asyncio.timeout(KEYRING_TIMEOUT):
                return await asyncio.wrap_future(answer)
        except TimeoutError:
            log.warning("the keyring did not answer")
            return None
