"""A host's values: its own, else its group's, else the ssh config's, else the default."""

import asyncio
import contextlib
from functools import cached_property

from msgspec.structs import replace

from vaulterm.base.text import escaped
from vaulterm.config import values
from vaulterm.config.hosts.schema import (
    MAX_JUMP_HOPS,
    HostFields,
    HostsFile,
    parse_tunnels,
    split_jump,
)
from vaulterm.config.hosts.targets import (
    SSH_FLAGS,
    check_user,
    container_target,
    is_address,
    parse_container_target,
    parse_target,
    split_flags,
)
from vaulterm.config.models import (
    ConfigError,
    Host,
    HostSource,
    HostSummary,
    InheritedValue,
    SshOptions,
)
from vaulterm.config.openssh.options import SshValues
from vaulterm.config.openssh.query import (
    file_arguments,
    host_arguments,
    is_default_config,
    key_arguments,
    query_ssh,
)
from vaulterm.config.openssh.reader import SshConfig
from vaulterm.config.paths import Paths
from vaulterm.system.environment import local_account

MAX_PARALLEL_QUERIES = 8

_SUMMARY_KEYWORDS = frozenset(("hostname", "user", "port"))
# The keys that the ssh config cannot set, and that a Host takes as they are.
_PLAIN_KEYS = (
    *("group", "smart_panes", "probe", "shell_integration", "startup", "keep_session"),
    *("auto_forward", "login", "allow_mcp", "scheme"),
)
# A container takes these from its host, unless it has its own.
_FROM_VIA = ("smart_panes", "probe", "shell_integration", "keep_session", "scheme")


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={text}" for name, text in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(value)
    return "" if value is None else values.text(value)


def _inherited_from(origin: str, given: HostFields) -> dict[str, InheritedValue]:
    return {key: InheritedValue(_as_text(value), origin) for key, value in given.items()}


class HostResolver:
    """Resolves hosts from hosts.yaml and the ssh config, as both were at one moment."""

    def __init__(self, paths: Paths, file: HostsFile, ssh_config: SshConfig) -> None:
        self.file = file
        self.ssh_config = ssh_config
        self._paths = paths
        self._resolved: dict[str, Host] = {}  # saved hosts whose route these files alone decide

    def source(self, name: str) -> HostSource:
        if name in self.file.hosts:
            return "hosts.yaml"
        return "ssh_config" if name in self.ssh_config.aliases else "quick"

    @cached_property
    def summaries(self) -> list[HostSummary]:
        local_user = local_account()[0]
        rows = []
        for name in {**self.file.hosts, **self.ssh_config.aliases}:
            fields = self.file.values_of(name)
            port = None
            if "container" in fields:
                runtime, via = fields.get("runtime"), fields.get("via")
                address = container_target(fields["container"], runtime, via)
                user = fields.get("user", "")
            else:
                ssh_name, given = self._ssh_query(name, fields)
                options = self.ssh_config.options(ssh_name, given, _SUMMARY_KEYWORDS)
                options.setdefault("user", [local_user])
                ssh = SshValues(ssh_name, options, self._paths)
                address, port, user = escaped(ssh.address, 255), ssh.port, escaped(ssh.user, 255)
            group, tags = fields.get("group"), tuple(fields.get("tags", ()))
            rows.append(HostSummary(name, address, port, user, group, self.source(name), tags))
        return rows

    async def exact_summaries(self) -> list[HostSummary]:
        if self.ssh_config.is_exact:
            return self.summaries
        slots = asyncio.Semaphore(MAX_PARALLEL_QUERIES)

        async def exact(row: HostSummary) -> HostSummary:
            if row.is_container:
                return row
            async with slots:
                try:
                    ssh = await self._ssh_values(row.name, self.file.values_of(row.name))
                except ConfigError:
                    return row  # connecting to the host reports the error
            return row._replace(address=ssh.address, port=ssh.port, user=ssh.user)

        return await asyncio.gather(*map(exact, self.summaries))

    async def resolve(self, text: str, *, reuse: bool = False) -> Host:
        if reuse and text in self._resolved:
            return self._resolved[text]
        if fields := self._container_values(text):
            host = await self._resolve_container(text, fields)
        else:
            host = await self._resolve_with_jumps(text)
        if host.saved and self.ssh_config.is_exact:
            self._resolved[text] = host
        return host

    def _container_values(self, text: str) -> HostFields:
        """The host keys of the container that `text` names, like `root@api` for a saved `api`."""
        if text in self.file.hosts:
            return self.file.values_of(text) if "container" in self.file.hosts[text] else {}
        user, _, name = text.partition("@")
        if "container" in self.file.hosts.get(name, ()) and "://" not in user:
            return self.file.values_of(name) | {"user": check_user(user), "tunnels": ()}
        return parse_container_target(text)

    async def _resolve_container(self, text: str, fields: HostFields) -> Host:
        via = None
        if "via" in fields and (fields["via"] != "local" or self.source("local") != "quick"):
            via = await self._resolve_with_jumps(fields["via"])
        inherited = {key: getattr(via, key) for key in _FROM_VIA} if via else {}
        return Host(
            name=text,
            address=container_target(fields["container"], fields.get("runtime"), None),
            user=fields.get("user", ""),
            port=0,
            source=self.source(text),
            jump=(*via.jump, via) if via else (),
            env=fields.get("env", {}),
            tags=tuple(fields.get("tags", ())),
            tunnels=parse_tunnels(fields),
            container=fields["container"],
            runtime=fields.get("runtime"),
            **inherited | {key: fields[key] for key in _PLAIN_KEYS if key in fields},
        )

    async def inherited(self, name: str, group: str | None) -> dict[str, InheritedValue]:
        fields = self.file.hosts.get(name, {})
        blank = Host("", "", "", keep_session=False)
        defaults = {key: getattr(blank, key) for key in (*_PLAIN_KEYS, "tags") if key != "group"}
        result = _inherited_from("default", defaults)
        if "container" not in fields:
            name = name or "new-host"
            result |= await self._inherited_from_ssh_config(name, fields)
            shared = self.file.group_values_for(name, group)
        else:
            texts = {"user": "the container's own", "via": "this computer"}
            result |= _inherited_from("default", texts)
            with contextlib.suppress(ConfigError):  # the editor must open all the same
                if via := (await self._resolve_container(name, fields)).via:
                    taken = {key: getattr(via, key) for key in _FROM_VIA}
                    changed = {k: v for k, v in taken.items() if v not in (None, defaults[k])}
                    result |= _inherited_from(via.name, changed)
            shared = {k: v for k, v in self.file.groups.get(group or "", {}).items() if k != "user"}
        return result | _inherited_from(f"group {group}", shared)

    async def _inherited_from_ssh_config(
        self, name: str, fields: HostFields
    ) -> dict[str, InheritedValue]:
        address_only = {key: fields[key] for key in fields.keys() & {"address"}}
        ssh_name, given = self._ssh_query(name, address_only)
        written = self.ssh_config.options(ssh_name, given)
        try:
            ssh = await self._ssh_values(name, address_only)
        except ConfigError:  # the editor must open all the same
            ssh = SshValues(ssh_name, written, self._paths)

        def from_ssh(keyword: str, value: object, default: object) -> InheritedValue:
            is_set = keyword in written or value != default
            return InheritedValue(_as_text(value), "~/.ssh/config" if is_set else "default")

        address = ssh.address
        if "address" in fields:
            address = self.ssh_config.options(name, {})["hostname"][0]
        return {
            "address": from_ssh("", address, name.lower()),
            "port": from_ssh("port", ssh.port, 22),
            "user": from_ssh("user", ssh.user, local_account()[0]),
            "identity_file": from_ssh("identityfile", written.get("identityfile", []), []),
            "jump": from_ssh("proxyjump", ssh.jump or "", ""),
            "env": from_ssh("setenv", ssh.env, {}),
            "forward_agent": from_ssh("forwardagent", ssh.forward_agent, False),
        }

    async def _resolve_with_jumps(self, text: str, behind: tuple[str, ...] = ()) -> Host:
        """The host with its route. `behind` names the hosts that are to be reached through it.

        As with `ssh -J`, only the first hop of a chain is reached by a route of its own.
        """
        if text in behind:
            raise ConfigError(f"The jumps form a loop: {' → '.join((*behind, text))}.")
        host, hops = await self._resolve_without_jumps(text)
        if len(behind) + len(hops) > MAX_JUMP_HOPS:
            raise ConfigError(f"{(*behind, text)[0]} is more than {MAX_JUMP_HOPS} jumps away.")
        if not hops:
            return host
        previous = await self._resolve_with_jumps(hops[0], (*behind, text))
        for hop in hops[1:]:
            previous = _with_jump_host(previous, (await self._resolve_without_jumps(hop))[0])
        if host.name in (hop.name for hop in (*previous.jump, previous)):
            raise ConfigError(f"The jumps form a loop: {host.name} is on its own route.")
        return _with_jump_host(previous, host)

    async def _resolve_without_jumps(self, text: str) -> tuple[Host, list[str]]:
        if self._container_values(text if text in self.file.hosts else text.partition(" -")[0]):
            raise ConfigError(f"{text} is a container: it takes no flags, and leads to no host.")
        source = self.source(text)
        name = text
        fields = self.file.values_of(name)
        if source == "quick":
            # `root@web` is the saved host web, as another user.
            name, flags = split_flags(text)
            if self.source(name) == "quick":
                user, name, port = parse_target(text)
                flags |= {key: value for key, value in (("user", user), ("port", port)) if value}
            fields = self.file.values_of(name) | {"tunnels": ()} | flags
        ssh = await self._ssh_values(name, fields)
        tunnels = {tunnel.name: tunnel for tunnel in parse_tunnels(fields)}
        options = ssh.ssh_options(self.ssh_config.is_exact)
        options = replace(options, arguments=self._ssh_arguments(name, fields, ssh, options))
        ssh_runs_forwards = options.forwards_left_to_ssh and ssh.from_ssh
        if not ssh_runs_forwards or fields.get("login") == "builtin":
            for forward in filter(None, ssh.forwards):
                tunnels.setdefault(forward.name, forward)
        hops = split_jump(fields.get("jump", ssh.jump))
        if "jump" in fields and (hops != split_jump(ssh.jump) or options.proxy_command):
            # By another route, the same address may be another machine than the master's.
            options = replace(options, proxy_command=None, control_path=None)
        host = Host(
            name=text,
            address=ssh.address,
            user=ssh.user,
            port=ssh.port,
            source=source,
            identity_files=self._identity_files(fields) or ssh.identity_files,
            env=ssh.env | fields.get("env", {}),
            forward_agent=fields.get("forward_agent", ssh.forward_agent),
            tags=tuple(fields.get("tags", ())),
            tunnels=tuple(tunnels.values()),
            ssh=options,
            **{key: fields[key] for key in _PLAIN_KEYS if key in fields},
        )
        return host, hops

    def _ssh_arguments(
        self, name: str, fields: HostFields, ssh: SshValues, options: SshOptions
    ) -> tuple[str, ...]:
        """Arguments for only what ssh cannot find itself: a key named twice is offered twice."""
        flags = fields.get(SSH_FLAGS, ())
        arguments = host_arguments(self._paths, *self._ssh_query(name, fields), flags)
        keys = self._identity_files(fields)
        if is_default_config(self._paths):
            return (*key_arguments(keys), *arguments) if keys else arguments
        return (*key_arguments(keys or ssh.identity_files), *file_arguments(options), *arguments)

    def _identity_files(self, fields: HostFields) -> tuple[str, ...]:
        names = values.list_of(str)(fields.get("identity_file", []))
        return tuple(str(self._paths.config_dir / self._paths.expand_home(n)) for n in names if n)

    def _ssh_query(self, name: str, fields: HostFields) -> tuple[str, dict[str, str]]:
        """The name to look up in the ssh config, and the options that hosts.yaml decides."""
        given: dict[str, str] = {key: str(fields[key]) for key in ("user", "port") if key in fields}
        address = fields.get("address", name)
        config = self.ssh_config
        if address == name or address in config.aliases:
            return address, given
        only_name_matches = config.has_host_block(name) and not config.has_host_block(address)
        if name in config.aliases or (only_name_matches and is_address(name)):
            return name, given | {"hostname": address.replace("%", "%%")}
        return address, given

    async def _ssh_values(self, name: str, fields: HostFields) -> SshValues:
        ssh_name, given = self._ssh_query(name, fields)
        if ssh_name not in self.ssh_config.aliases and not is_address(ssh_name):
            raise ConfigError(f'"{name}" needs an address: its name is not a host name.')
        flags = fields.get(SSH_FLAGS, ())
        arguments = host_arguments(self._paths, ssh_name, given, flags)
        if answer := await query_ssh(self._paths, self.ssh_config, arguments):
            options, changed = answer
            unprinted = self.ssh_config.options(ssh_name, given, ("usekeychain",))
            return SshValues(ssh_name, unprinted | options, self._paths, changed)
        if flags:
            raise ConfigError(f"{flags[0][:2]} needs the OpenSSH client, which is not installed.")
        if self.ssh_config.error:
            raise ConfigError(str(self.ssh_config.error))
        return SshValues(ssh_name, self.ssh_config.options(ssh_name, given), self._paths)


def _with_jump_host(hop: Host, host: Host) -> Host:
    return replace(host, jump=(*hop.jump, hop), ssh=replace(host.ssh, proxy_command=None))
