"""What a launch asks of the hub."""

from typing import Any, NamedTuple

from vaulterm import __version__
from vaulterm.base.attach_protocol import PROTOCOL
from vaulterm.config.hosts.store import HostStore
from vaulterm.config.models import Host
from vaulterm.system.environment import Environment, asked_by
from vaulterm.workspace.errors import CommandError

OPENINGS = ("restore", "connect", "local", "demo", "start")


class Hello(NamedTuple):
    """A launch's first line: who it is, and what it wants opened."""

    build: str
    opening: str
    environment: Environment
    target: str | None = None
    command: str | None = None

    @classmethod
    def read(cls, said: dict[str, Any]) -> "Hello":
        if said.get("protocol") != PROTOCOL or said.get("opening") not in OPENINGS:
            raise CommandError(
                f"Vaulterm {__version__} is still running, and the version now installed cannot "
                "attach to it. Its work goes on, and `vaulterm panes` lists it. When that is "
                "done, `vaulterm stop` ends it, and the next launch is the new version."
            )
        environment = Environment(said["variables"], said["folder"])
        wanted = said.get("target"), said.get("command")
        return cls(said["build"], said["opening"], environment, *wanted)

    async def resolve_host(self, hosts: HostStore) -> Host | None:
        with asked_by(lambda: self.environment):
            return None if self.target is None else await hosts.resolve(self.target)
