"""Requests to a running app."""

import contextlib
import http.client
import json
import socket
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from vaulterm.base.operations import Operation
from vaulterm.client.instances import ClientError, Instance

ANSWER_SECONDS = 30.0  # for a request that waits for nothing


class WrongUsage(ClientError):
    """It was asked for in the wrong way."""


class TimedOut(ClientError):
    """A wait ran out of time."""


class NotFound(ClientError):
    """It named something that does not exist."""


ERRORS = {400: WrongUsage, 404: NotFound, 408: TimedOut}


class Control:
    """A blocking client of one hub's HTTP API."""

    def __init__(self, instance: Instance, *, as_mcp: bool = False) -> None:
        self.instance = instance
        self._headers = {"Content-Type": "application/json"}
        if as_mcp:
            self._headers["X-Vaulterm-Client"] = "mcp"
        self._socket: socket.socket | None = None

    def get(self, *path: str, patience: float | None = ANSWER_SECONDS, **values: object) -> Any:
        with self._request("GET", path, values, patience) as response:
            return json.load(response)

    def post(self, *path: str, patience: float | None = None, **values: object) -> Any:
        with self._request("POST", path, values, patience) as response:
            return json.load(response)

    def perform(self, operation: Operation, pane: str, **values: object) -> Any:
        path = ("panes", pane, operation.name)
        patience = None if operation.blocks else ANSWER_SECONDS
        with self._request(operation.method, path, values, patience) as response:
            return json.load(response)

    def events(self) -> Iterator[Any]:
        """Until the app quits."""
        with self._request("GET", ("events",), {}, None) as response:
            yield from map(json.loads, response)

    def abandon(self) -> None:
        """From another thread: give up the request under way, so that the app does too."""
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def _request(
        self, method: str, path: tuple[str, ...], values: dict[str, object], patience: float | None
    ) -> Iterator[http.client.HTTPResponse]:
        target = "/".join(quote(part, safe="", errors="replace") for part in ("api", *path))
        http_connection = http.client.HTTPConnection("vaulterm")
        try:
            with socket.socket(socket.AF_UNIX) as self._socket:
                self._socket.settimeout(patience)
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
