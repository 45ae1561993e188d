"""HTTP requests to a running hub, and its commands as a client knows them."""

import contextlib
import http.client
import json
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from vaulterm.client.instances import ClientError, Instance, WrongUsage

# scripts/reference.py writes it from the hub's declarations, so that a client can describe the
# commands without importing the hub's packages, and with no hub running.
MANIFEST = Path(__file__).with_name("remote_commands.json")
ANSWER_SECONDS = 30.0  # for a request that waits for nothing


class RemoteArgument(NamedTuple):
    """One argument of a command in the hub."""

    name: str
    kind: str  # str, int, float, bool, list, Pane or Tab
    required: bool
    default: object = None
    help: str = ""
    choices: list[str] | None = None
    range: list[int] | None = None  # the least and the greatest value of a number


class RemoteCommand(NamedTuple):
    """One command in the hub. The fields mean what they do in the registry's `Command`."""

    route: str
    summary: str  # one line, for the command line's help
    description: str
    arguments: list[RemoteArgument]
    blocks: bool
    subcommand: str | None
    tool: dict[str, Any] | None

    def argument(self, name: str) -> RemoteArgument:
        return next(each for each in self.arguments if each.name == name)

    def in_path(self, argument: RemoteArgument) -> bool:
        return f"{{{argument.name}}}" in self.route


def parse_manifest(text: str) -> list[RemoteCommand]:
    records = json.loads(text)
    for record in records:
        record["arguments"] = [RemoteArgument(**each) for each in record["arguments"]]
    return [RemoteCommand(**record) for record in records]


REMOTE_COMMANDS = parse_manifest(MANIFEST.read_text("utf-8"))
BY_SUBCOMMAND = {each.subcommand: each for each in REMOTE_COMMANDS if each.subcommand}


class TimedOut(ClientError):
    """A wait ran out of time."""


class NoSuchResource(ClientError):
    """It named something that does not exist."""


ERRORS = {400: WrongUsage, 404: NoSuchResource, 408: TimedOut}


class ControlClient:
    """A blocking client of one hub's HTTP API. `answer_timeout` is in seconds."""

    def __init__(self, instance: Instance, *, as_mcp: bool = False) -> None:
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
        path = tuple(
            str(values.pop(part[1:-1])) if part.startswith("{") else part
            for part in template.split("/")
        )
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
        self,
        method: str,
        path: tuple[str, ...],
        values: dict[str, object],
        answer_timeout: float | None,
    ) -> Iterator[http.client.HTTPResponse]:
        target = "/".join(quote(part, safe="", errors="replace") for part in ("api", *path))
        http_connection = http.client.HTTPConnection("vaulterm")
        try:
            with socket.socket(socket.AF_UNIX) as self._socket:
                self._socket.settimeout(answer_timeout)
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
