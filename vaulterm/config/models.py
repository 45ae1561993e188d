"""Hosts and tunnels, as the rest of the program sees them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct, field

HostSource: TypeAlias = Literal["hosts.yaml", "ssh_config", "quick"]
McpAccess: TypeAlias = Literal["none", "read", "write"]
ContainerRuntime: TypeAlias = Literal["docker", "podman", "kubectl"]
TunnelType: TypeAlias = Literal["local", "remote", "dynamic"]


class ConfigError(Exception):
    """A file or value that cannot be used. The message names the place and the cause."""


class TunnelSpec(Struct, frozen=True):
    """A tunnel as it is saved: where it listens, and where its connections go."""

    name: str
    type: TunnelType
    listen: int
    to: str | None = None  # "host:port", "[v6]:port" or a socket's path; None if dynamic
    autostart: bool = False
    bind: str | None = None  # None is loopback only
    from_ssh_config: bool = False
    follow: bool = False  # listen only while a server listens on the destination
    listen_path: str | None = None  # a Unix socket to listen on, in which case `listen` is 0
    owner: int | None = None  # the uid whose server is followed; None is the login's own
    machine: str | None = None  # the login and the machine on which that uid means something

    @property
    def to_path(self) -> str | None:
        return self.to if self.to and self.to.startswith("/") else None


_SIGNATURES = (
    *("ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"),
    *("sk-ssh-ed25519@openssh.com", "sk-ecdsa-sha2-nistp256@openssh.com"),
    *("rsa-sha2-512", "rsa-sha2-256"),
)
_CERTIFIED = tuple(f"{name.partition('@')[0]}-cert-v01@openssh.com" for name in _SIGNATURES)


class Algorithms(NamedTuple):
    """What a login may use, best first. The defaults are OpenSSH's, but for AES-GCM's place."""

    key_exchanges: tuple[str, ...] = (
        *("mlkem768x25519-sha256", "sntrup761x25519-sha512", "sntrup761x25519-sha512@openssh.com"),
        *("curve25519-sha256", "curve25519-sha256@libssh.org"),
        *("ecdh-sha2-nistp256", "ecdh-sha2-nistp384", "ecdh-sha2-nistp521"),
        *("diffie-hellman-group-exchange-sha256", "diffie-hellman-group16-sha512"),
        *("diffie-hellman-group18-sha512", "diffie-hellman-group14-sha256"),
    )
    ciphers: tuple[str, ...] = (
        *("aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "chacha20-poly1305@openssh.com"),
        *("aes128-ctr", "aes192-ctr", "aes256-ctr"),
    )
    macs: tuple[str, ...] = (
        *("umac-64-etm@openssh.com", "umac-128-etm@openssh.com", "hmac-sha2-256-etm@openssh.com"),
        *("hmac-sha2-512-etm@openssh.com", "hmac-sha1-etm@openssh.com", "umac-64@openssh.com"),
        *("umac-128@openssh.com", "hmac-sha2-256", "hmac-sha2-512", "hmac-sha1"),
    )
    host_keys: tuple[str, ...] = (*_CERTIFIED, *_SIGNATURES)
    user_keys: tuple[str, ...] = (*_CERTIFIED, *_SIGNATURES)
    authorities: tuple[str, ...] = _SIGNATURES


class OptionReview(NamedTuple):
    """The options that the ssh config changes for a host, by what becomes of them."""

    applied: tuple[str, ...] = ()
    for_openssh: tuple[str, ...] = ()  # options that the built-in login cannot honour
    not_applied: tuple[tuple[str, str], ...] = ()  # each with what happens instead
    cosmetic: tuple[str, ...] = ()  # options that change only what ssh prints


class AgentKeyConstraints(NamedTuple):
    """How the agent is to hold a key that a login has unlocked."""

    confirm: bool = False
    seconds: int | None = None


class SshOptions(Struct, frozen=True):
    """What only ~/.ssh/config can set, with `~` and `%` tokens already expanded."""

    proxy_command: str | None = None
    identity_agent: str | None = None  # None is $SSH_AUTH_SOCK; "none" is no agent
    identities_only: bool = False
    certificate_files: tuple[str, ...] = ()
    remote_command: str | None = None
    request_tty: str = "auto"
    no_session: bool = False  # a pane only keeps the login and its tunnels open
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
    tcp_keepalive: bool = True
    address_family: str = "any"
    algorithms: Algorithms = field(default_factory=Algorithms)
    required_rsa_size: int = 1024
    update_host_keys: bool = False
    batch_mode: bool = False  # nothing may be asked
    password_prompts: int = 3
    add_keys_to_agent: AgentKeyConstraints | None = None
    forwarded_agent: str | None = None  # None is the agent that logs in
    forward_x11: bool = False
    socket_mode: int = 0o600  # of a tunnel's Unix socket on this computer
    replace_sockets: bool = False
    kerberos: bool = False
    keychain: bool = False  # ssh finds passphrases in macOS's keychain
    control_path: str | None = None
    local_command: str | None = None  # with its tokens, which OpenSSH expands
    forwards_left_to_ssh: bool = False  # the config has a forward that only ssh can run
    quiet: bool = False  # no banner
    arguments: tuple[str, ...] = ()  # what makes ssh choose this host; the last is its name
    review: OptionReview = field(default_factory=OptionReview)


class Host(Struct, frozen=True):
    """A host with every value resolved: its own, its group's, ~/.ssh/config's or the default."""

    name: str
    address: str
    user: str
    port: int = 22
    source: HostSource = "hosts.yaml"
    group: str | None = None
    identity_files: tuple[str, ...] = ()
    jump: tuple["Host", ...] = ()  # every hop, nearest to this computer first
    smart_panes: bool = True
    probe: bool = True
    shell_integration: bool = False
    startup: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    keep_session: bool | None = None  # None: neither the host nor its group says
    forward_agent: bool = False
    auto_forward: bool = False
    login: Literal["auto", "builtin", "openssh"] = "auto"
    allow_mcp: McpAccess = "read"
    scheme: str | None = None
    tags: tuple[str, ...] = ()
    tunnels: tuple[TunnelSpec, ...] = ()
    ssh: SshOptions = field(default_factory=SshOptions)
    # With a container, `jump` ends with the host that runs it, and an empty `user` is its own.
    container: str | None = None
    runtime: ContainerRuntime | None = None  # None is the first that has the container

    @property
    def via(self) -> "Host | None":
        """The host that runs this container. None for this computer, or if this is no container."""
        return self.jump[-1] if self.container and self.jump else None

    @property
    def saved(self) -> bool:
        """Whether it comes from hosts.yaml or ~/.ssh/config, and is no quick connection."""
        return self.source != "quick"

    @property
    def can_forward(self) -> bool:
        """Whether ports can be forwarded: the host is saved, or is a container."""
        return self.saved or bool(self.container)

    @property
    def label(self) -> str:
        """The name to show, without any ssh flags that were typed with it."""
        if self.container and not self.saved:
            return f"{self.container} on {self.via.label}" if self.via else self.container
        return self.name if self.saved else self.name.partition(" -")[0]


class HostSummary(NamedTuple):
    """A row of the host list."""

    name: str
    address: str
    port: int | None  # None for a container
    user: str
    group: str | None
    source: HostSource
    tags: tuple[str, ...]

    @property
    def is_container(self) -> bool:
        return self.port is None


class InheritedValue(NamedTuple):
    """What a key would be if the host did not set it."""

    value: str
    origin: str  # "group staging", "~/.ssh/config" or "default"
