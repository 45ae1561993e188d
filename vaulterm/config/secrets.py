"""Passwords and passphrases in the OS keyring, which may be absent, locked or stuck."""

import asyncio
import json
import logging
import os
import threading
from concurrent.futures import Future
from typing import Any

from vaulterm.config import keyring_request
from vaulterm.config.keyring_request import KeyringAction
from vaulterm.system import environment
from vaulterm.system.processes import programs
from vaulterm.system.processes.spawn import python_module

log = logging.getLogger(__name__)

KEYRING_TIMEOUT = 60.0  # long enough to answer the desktop's unlock dialog
_BUS = "DBUS_SESSION_BUS_ADDRESS"


class Secrets:
    """The keyring. No method raises or blocks the loop; without a keyring nothing is stored.

    The keyring is that of the caller's desktop. The library looks for one only once, on the bus of
    its own process, so a request to any other runs in a short-lived process.
    """

    def __init__(self, use_keyring: bool = True) -> None:
        self._use_keyring = use_keyring

    async def available(self) -> bool:
        return bool(await self._request("available"))

    async def get(self, key: str) -> str | None:
        secret: str | None = await self._request("get", key)
        return secret

    async def remember(self, key: str, secret: str) -> bool:
        return bool(await self._request("remember", key, secret))

    async def forget(self, key: str) -> bool:
        """Delete a secret. Returns whether there was one."""
        return bool(await self._request("forget", key))

    async def _request(self, action: KeyringAction, key: str = "", secret: str = "") -> Any:
        if not self._use_keyring:
            return None
        bus = environment.variables().get(_BUS)
        answer = {}
        try:
            if not bus or bus == os.environ.get(_BUS):
                answer = await _request_in_thread(action, key, secret)
            if bus and not answer:  # its service may also have started since the library looked
                answer = await _request_in_subprocess(action, key, secret)
        except TimeoutError:
            log.warning("the keyring did not answer")
        except (OSError, ValueError) as error:
            answer = {"error": type(error).__name__}
        if "error" in answer:
            log.warning("the keyring failed: %s", answer["error"])
        return answer.get("result")


async def _request_in_thread(action: KeyringAction, key: str, secret: str) -> Any:
    answer: Future[Any] = Future()
    answer.set_running_or_notify_cancel()

    def work() -> None:
        answer.set_result(keyring_request.perform(action, key, secret))

    # Not the loop's executor, whose threads a stuck keyring would keep alive past Quit.
    threading.Thread(target=work, name="keyring", daemon=True).start()
    async with asyncio.timeout(KEYRING_TIMEOUT):
        return await asyncio.wrap_future(answer)


async def _request_in_subprocess(*request: str) -> Any:
    finished = await programs.run(
        *python_module(keyring_request.__name__, environment.variables()),
        seconds=KEYRING_TIMEOUT,
        stdin=json.dumps(request).encode(),
    )
    return json.loads(finished.stdout.rstrip().rpartition(b"\n")[2])
