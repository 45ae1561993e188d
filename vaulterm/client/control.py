"""HTTP requests to a running hub."""

import contextlib
import http.client
import json
import os
import socket
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from vaulterm.client.instances import ClientError, HubInstance, WrongUsage
from vaulterm.client.remote_commands import RemoteCommand

ANSWER_SECONDS = 30.0  # for a request that waits for nothing


class TimedOut(ClientError):
    """A wait ran out of time."""


class NoSuchResource(ClientError):
    """The request named something that does not exist."""


ERRORS = {400: WrongUsage, 404: NoSuchResource, 408: TimedOut}


class ControlClient:
    """A blocking client of one hub's HTTP API. `answer_timeout` is in seconds."""

    def __init__(self, instance: HubInstance, *, as_mcp: bool = False) -> None:
        self.instance = instance
        self._headers = {"Content-Type": "application/json"}
        with contextlib.suppress(OSError):  # the folder was removed
            self._headers["X-Vaulterm-Folder"] = quote(os.getcwdb())
        if as_mcp:
            self._headers["X-Vaulterm-Client"] = "mcp"
        self._socket: socket.socket | None = None

    def get(
        self, *path: str, answer_timeout: float | None = ANSWER_SECONDS, **values: object
    ) -> Any:
        with self._request("GET", path, values, answer_timeout) as response:
            return json.load(response)

    def post(self, *path: str, answer_timeout: float | None = None, **values: object) -> Any:
        with self._request("POST", path, values, answer_timeout) as response:
            return json.load(response)

    def call(self, command: RemoteCommand, **values: object) -> Any:
        """Call a command's route. Arguments that belong in the path are put there."""
        method, template = command.route.split(" /api/")
        path = [
            str(values.pop(part[1:-1])) if part.startswith("{") else part
            for part in template.split("/")
        ]
        answer_timeout = None if command.blocks or method == "POST" else ANSWER_SECONDS
        with self._request(method, path, values, answer_timeout) as response:
            return json.load(response)

    def events(self) -> Iterator[Any]:
        """Yield each event until the hub quits."""
        with self._request("GET", ("events",), {}, None) as response:
            yield from map(json.loads, response)

    def cancel(self) -> None:
        """Cut the running request from another thread, which makes the hub cancel it."""
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def _request(
        self, method: str, path: Sequence[str], values: dict[str, object], seconds: float | None
    ) -> Iterator[http.client.HTTPResponse]:
        target = "/".join(quote(part, safe="", errors="replace") for part in ("api", *path))
        http_connection = http.client.HTTPConnection("vaulterm")
        try:
            with socket.socket(socket.AF_UNIX) as self._socket:
                self._socket.settimeout(seconds)
                self._socket.connect(self.instance.socket)
                http_connection.sock = self._socket
                body = json.dumps(values).encode() if values else None
                http_connection.request(method, f"/{target}", body, self._headers)
                with http_connection.getresponse() as response:
                    if response.status != 200:
                        error = ERRORS.get(response.status, ClientError)
                        raise error(json.load(response)["error"])
                    yield response
        except TimeoutError:
            raise ClientError(
                f"Vaulterm (instance {self.instance.name}) does not answer. It may be suspended."
            ) from None
        except (OSError, ValueError, http.client.HTTPException):
            raise ClientError("Vaulterm quit before it had answered.") from None
