"""Hosts and tunnels, as the rest of the program sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

HostSource: TypeAlias = Literal["hosts.yaml", "ssh_config", "quick"]
McpAccess: TypeAlias = Literal["none", "read", "write"]
TunnelType: TypeAlias = Literal["local", "remote", "dynamic"]


class ConfigError(Exception):
    """A file or value that cannot be used. The message names the place and the cause."""


@dataclass(frozen=True, slots=True)
class TunnelSpec:
    name: str
    type: TunnelType
    listen: int
    to: str | None = None  # "host:port" or "[v6]:port"; None for a dynamic tunnel
    autostart: bool = False
    bind: str | None = None  # None is loopback only
    from_ssh_config: bool = False
    follow: bool = False  # it listens only while the server listens on its destination


OUTDATED_SIGNATURES = ("ssh-rsa", "ssh-dss")  # both hash with SHA-1


@dataclass(frozen=True, slots=True)
class SshOptions:
    """What only ~/.ssh/config can set, with `~` and `%` tokens already expanded."""

    proxy_command: str | None = None
    identity_agent: str | None = None  # None is $SSH_AUTH_SOCK; "none" is no agent
    identities_only: bool = False
    certificate_files: tuple[str, ...] = ()
    remote_command: str | None = None
    request_tty: str = "auto"
    strict_host_key_checking: Literal["yes", "ask", "accept-new", "no"] = "ask"
    known_hosts_files: tuple[str, ...] = ()  # new keys go to the first
    global_known_hosts_files: tuple[str, ...] = ()
    host_key_alias: str | None = None
    hash_known_hosts: bool = False
    preferred_authentications: tuple[str, ...] = ()  # empty is the usual order
    send_env: tuple[str, ...] = ()
    compression: bool = False
    connect_timeout: float | None = None
    server_alive_interval: float | None = None
    server_alive_count_max: int = 3
    # Those of OUTDATED_SIGNATURES that are turned on, for each kind of signer.
    outdated_host_keys: tuple[str, ...] = ()
    outdated_user_keys: tuple[str, ...] = ()
    outdated_authorities: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Host:
    """A host with every value settled: its own, its group's, ~/.ssh/config's or the default."""

    name: str
    address: str
    user: str
    port: int = 22
    source: HostSource = "hosts.yaml"
    group: str | None = None
    identity_files: tuple[str, ...] = ()
    jump: tuple["Host", ...] = ()  # every hop, nearest to this computer first
    shell_integration: bool = False
    startup: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    keep_session: bool = False
    forward_agent: bool = False
    auto_forward: bool = False
    login: Literal["auto", "builtin", "openssh"] = "auto"
    allow_mcp: McpAccess = "read"
    scheme: str | None = None
    tags: tuple[str, ...] = ()
    tunnels: tuple[TunnelSpec, ...] = ()
    ssh: SshOptions = field(default_factory=SshOptions)

    @property
    def saved(self) -> bool:
        return self.source != "quick"


class HostSummary(NamedTuple):
    """A row of the host list."""

    name: str
    address: str
    port: int
    user: str
    group: str | None
    source: HostSource
    tags: tuple[str, ...]


class Inherited(NamedTuple):
    """What a key would be if the host did not set it."""

    value: str
    origin: str  # "group staging", "~/.ssh/config" or "default"
