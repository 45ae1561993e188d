"""Endpoints: the address and port on a host to which a printed address or a tunnel leads."""

import ipaddress
from collections.abc import Iterable, Sequence

from vaulterm.config.hosts.targets import join_port, split_port
from vaulterm.config.models import TunnelSpec
from vaulterm.smart.events import ListeningSocket
from vaulterm.smart.programs.families import dev_server_ports
from vaulterm.smart.scan.urls import is_loopback
from vaulterm.smart.status import Address
from vaulterm.workspace.pane.pane import Pane

FIRST_USER_PORT = 1024  # lower ports are the system's services
_WILDCARDS = ("0.0.0.0", "::", "*")


def is_rejoining(pane: Pane) -> bool:
    """Whether the status is blank only because the probe has yet to see its kept shell again."""
    return pane.state.resumed and pane.status.pid is None


def address_of(pane: Pane, port: int) -> Address:
    """What the pane printed for that port, else a plain address for where it listens."""
    bound = [endpoint_host(each.address) for each in pane.status.listeners if each.port == port]
    host = bound[0] if bound and "localhost" not in bound else "localhost"
    for address in pane.status.addresses:
        if address.port != port:
            continue
        if address.callback or (host == "localhost" and is_loopback(address.host)):
            return address
        # Programs print `localhost`, or the machine's name, wherever they really listen.
        return address._replace(host=host)
    return plain_address(host, port)


def printed_pages(pane: Pane) -> list[Address]:
    """The addresses that the pane printed, other than sign-ins."""
    return [each for each in pane.status.addresses if not each.callback]


def dev_addresses(pane: Pane) -> list[Address]:
    """The addresses of the pane's dev servers. A sign-in's callback is not one."""
    status = pane.status
    printed = {each.port for each in status.addresses} & {each.port for each in status.listeners}
    ports = printed.union(dev_server_ports(status.listeners, status.program))
    addresses = (address_of(pane, port) for port in sorted(ports))
    return [each for each in addresses if not each.callback]


def user_server_ports(listeners: Iterable[ListeningSocket]) -> set[int]:
    """Of all a host's ports, those that may be a user's dev servers."""
    return {port for port in dev_server_ports(listeners, None) if port >= FIRST_USER_PORT}


def plain_address(host: str, port: int) -> Address:
    host = endpoint_host(host)
    return Address(f"http://{join_port(host, port)}/", "http", host, port, "/")


def endpoint_host(host: str) -> str:
    """What a tunnel connects to: `localhost`, which tries both families, or an exact address."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "localhost"
    return "localhost" if address.is_unspecified or host in ("127.0.0.1", "::1") else host


def tunnel_endpoint(spec: TunnelSpec) -> ListeningSocket | None:
    """Where a local tunnel leads, if that may be its host itself."""
    if spec.type != "local" or spec.to is None or "/" in spec.to:
        return None
    host, port = split_port(spec.to)
    if host in ("localhost", "127.0.0.1", "::1"):
        host = "localhost"
    elif endpoint_host(host) == "localhost":
        return None
    return ListeningSocket(host, port) if port else None


def address_endpoint(address: Address) -> ListeningSocket:
    """Where on its host a tunnel for that address must lead."""
    return ListeningSocket(endpoint_host(address.callback or address.host), address.port)


def leads_to(spec: TunnelSpec, address: Address) -> bool:
    return tunnel_endpoint(spec) == address_endpoint(address)


def is_served(endpoint: ListeningSocket | None, listeners: Iterable[ListeningSocket]) -> bool:
    """Whether one of the listeners takes connections to the endpoint."""
    if endpoint is None:
        return False
    bound = (each.address for each in listeners if each.port == endpoint.port)
    return any(at in _WILDCARDS or endpoint_host(at) == endpoint.address for at in bound)


def program_on_port(panes: Sequence[Pane], port: int) -> str | None:
    """The program that listens on the port, or else the one that printed its address."""
    listening = [(each.port, pane) for pane in panes for each in pane.status.listeners]
    printing = [(each.port, pane) for pane in panes for each in pane.status.addresses]
    return next((pane.status.program for at, pane in listening + printing if at == port), None)
