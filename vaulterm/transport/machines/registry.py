"""The machines of one hub."""

import asyncio
from typing import TYPE_CHECKING

from vaulterm.config.models import Host
from vaulterm.transport.machines.local import LocalMachine
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.machines.ssh import SshMachine
from vaulterm.transport.ssh.link import Link, LinkPool

if TYPE_CHECKING:
    from vaulterm.transport.containers.machine import ContainerMachine


class Machines:
    """Holds the Machine of this computer, of each link and of each container. Never logs in."""

    def __init__(self, links: LinkPool) -> None:
        self.local = LocalMachine()
        self._links = links
        self._remote: dict[Link, SshMachine] = {}
        self._containers: dict[str, ContainerMachine] = {}
        self._retired: list[ContainerMachine] = []  # their names now mean other containers

    def of(self, host: Host | None) -> Machine:
        return self.remote(host) if host else self.local

    def remote(self, host: Host) -> "SshMachine | ContainerMachine":
        if host.container:
            return self.container(host)
        self._retire(host.name)
        machine = self.for_link(self._links.link(host))
        machine.connections.on_host_changed()
        return machine

    def container(self, host: Host) -> "ContainerMachine":
        """The container's machine. After an edit of the host, its users keep the old one."""
        from vaulterm.transport.containers.machine import ContainerMachine

        outside, machine = self.of(host.via), self._containers.get(host.name)
        if not (machine and machine.outside is outside and machine.take_host(host)):
            self._retire(host.name)
            machine = self._containers[host.name] = ContainerMachine(host, outside)
        return machine

    def find(self, host_name: str) -> "SshMachine | ContainerMachine | None":
        """The machine of a host that has been used in this run."""
        link = self._links.find(host_name)
        return self._containers.get(host_name) or (self.for_link(link) if link else None)

    def rename(self, old_name: str, host: Host) -> None:
        if machine := self._containers.pop(old_name, None):
            self._containers[host.name] = machine
            if not machine.take_host(host):
                self._retire(host.name)
        else:
            self._links.rename(old_name, host)

    def for_link(self, link: Link) -> SshMachine:
        if link not in self._remote:
            self._remote[link] = SshMachine(link)
        return self._remote[link]

    async def close(self) -> None:
        """End every probe and relay."""
        containers = (*self._containers.values(), *self._retired)
        await asyncio.gather(*(each.close() for each in containers))
        await asyncio.gather(self.local.close(), *(each.close() for each in self._remote.values()))

    def _retire(self, name: str) -> None:
        if machine := self._containers.pop(name, None):
            self._retired.append(machine)
