"""The saved hosts, from hosts.yaml and ~/.ssh/config, and the edits that the app makes."""

import asyncio
import copy
import unicodedata
from collections.abc import Callable, Collection, Coroutine, Mapping
from typing import Any, Concatenate, ParamSpec, TypeAlias

from msgspec import Struct

from vaulterm.config import values
from vaulterm.config.hosts.resolver import Resolver
from vaulterm.config.hosts.schema import (
    GROUP_KEYS,
    HOST_KEYS,
    HostsFile,
    Values,
    check_hosts_file,
    parse_tunnel,
    split_jump,
    tunnel_values,
)
from vaulterm.config.hosts.targets import check_address, join_port, parse_target
from vaulterm.config.models import (
    ConfigError,
    Host,
    HostSummary,
    InheritedValue,
    McpAccess,
    TunnelSpec,
)
from vaulterm.config.openssh.query import read_ssh_config
from vaulterm.config.paths import Paths
from vaulterm.config.values import BadValue
from vaulterm.config.yaml.file import Renames, YamlFile, section

P = ParamSpec("P")
Changes: TypeAlias = Mapping[str, object]  # the keys to set; None or an empty field removes one

_NAMES_LISTED = 5


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")


def _not_ours(what: str) -> ConfigError:
    return ConfigError(f"{what} comes from ~/.ssh/config, which Vaulterm never writes.")


class HostsEditor(Struct):
    """Makes one edit to the file's data, and to every reference that the edit would break."""

    data: dict[str, Any]  # as written, and changed in place
    file: HostsFile  # the same, checked, before any change
    aliases: Collection[str]

    def save_host(
        self, name: str, changes: Changes, *, rename_from: str | None = None, create: bool = False
    ) -> Renames:
        name = values.at("name", values.name, name)
        old_name = name if create or rename_from is None else rename_from
        if (create or old_name != name) and self._is_saved(name):
            raise ConfigError(f'There is already a host named "{name}".')
        if not create:
            self._require_host(old_name)
        own = self.file.hosts.get(old_name, {})
        entry = self._entry("hosts", old_name)
        _apply(entry, own, changes, HOST_KEYS)
        if entry.get("address") is None and entry.get("container") is None:
            if old_name != name:
                entry["address"] = old_name  # its name was its address
            elif name not in self.aliases:
                _require_address(name)
        if old_name == name:
            return {}
        if old_name in self.file.hosts:
            self._redirect_jumps(old_name, name)
            for container in self._containers_on(old_name):
                self._entry("hosts", container)["via"] = name
        return self._rename("hosts", old_name, name)

    def delete_host(self, name: str) -> None:
        self._require_host(name)
        if name not in self.file.hosts:
            raise _not_ours(f'"{name}"')
        users = [user for _kind, user, _hops in self._jumping_through(name)]
        if users and name not in self.aliases:
            raise ConfigError(f'"{name}" is the jump host of {_listed(users)}. Change that first.')
        if (containers := self._containers_on(name)) and name not in self.aliases:
            raise ConfigError(f'"{name}" runs the container of {_listed(containers)}.')
        del self.data["hosts"][self._key("hosts", name)]

    def save_group(
        self, name: str, changes: Changes, *, rename_from: str | None = None, create: bool = False
    ) -> Renames:
        name = values.at("name", values.name, name)
        old_name = name if create or rename_from is None else rename_from
        if (create or old_name != name) and name in self.file.groups:
            raise ConfigError(f'There is already a group named "{name}".')
        if not create:
            self._require_group(old_name)
        own = self.file.groups.get(old_name, {})
        _apply(self._entry("groups", old_name), own, changes, GROUP_KEYS)
        if old_name == name:
            return {}
        for member in self._members(old_name):
            self._entry("hosts", member)["group"] = name
        return self._rename("groups", old_name, name)

    def delete_group(self, name: str) -> None:
        self._require_group(name)
        if members := self._members(name):
            raise ConfigError(f'The group "{name}" still holds {_listed(members)}.')
        del self.data["groups"][self._key("groups", name)]

    def save_tunnel(self, host: str, spec: TunnelSpec, *, replacing: str | None = None) -> None:
        if spec.from_ssh_config:
            raise _not_ours(f'The tunnel "{spec.name}"')
        fields = tunnel_values(parse_tunnel(tunnel_values(spec)))
        tunnels, names = self._tunnels(host)
        if fields["name"] != replacing and fields["name"] in names:
            raise ConfigError(f'{host} already has a tunnel named "{spec.name}".')
        if replacing is None:
            tunnels.append(fields)
        else:
            tunnels[_index_of(replacing, names, host)] = fields

    def delete_tunnel(self, host: str, name: str) -> None:
        tunnels, names = self._tunnels(host)
        del tunnels[_index_of(name, names, host)]
        if not tunnels:
            del self._entry("hosts", host)["tunnels"]

    def save_snippet(self, name: str, text: str | None) -> None:
        key = self._key("snippets", values.at("name", values.name, name))
        if text is not None:
            section(self.data, "snippets")[key] = text
        elif self.file.snippets:
            self.data["snippets"].pop(key, None)

    def _is_saved(self, name: str) -> bool:
        return name in self.file.hosts or name in self.aliases

    def _require_host(self, name: str) -> None:
        if not self._is_saved(name):
            raise ConfigError(f"There is no saved host named {values.describe(name)}.")

    def _require_group(self, name: str) -> None:
        if name not in self.file.groups:
            raise ConfigError(f"There is no group named {values.describe(name)}.")

    def _key(self, kind: str, name: str) -> str:
        """A name as the file spells it."""
        return next((key for key in self.data.get(kind) or () if values.name(key) == name), name)

    def _entry(self, kind: str, name: str) -> dict[str, Any]:
        return section(section(self.data, kind), self._key(kind, name))

    def _rename(self, kind: str, old_name: str, name: str) -> Renames:
        key = self._key(kind, old_name)
        self.data[kind][name] = self.data[kind].pop(key)
        return {(kind, key): name}

    def _members(self, group: str) -> list[str]:
        return [name for name, own in self.file.hosts.items() if own.get("group") == group]

    def _containers_on(self, host: str) -> list[str]:
        return [name for name, own in self.file.hosts.items() if own.get("via") == host]

    def _jumping_through(self, host: str) -> list[tuple[str, str, list[str]]]:
        return [
            (kind, name, hops)
            for kind, entries in (("groups", self.file.groups), ("hosts", self.file.hosts))
            for name, own in entries.items()
            if host in map(self.file.hop_host, hops := split_jump(own.get("jump")))
        ]

    def _redirect_jumps(self, old_name: str, name: str) -> None:
        def redirected(hop: str) -> str:
            if hop == old_name or self.file.hop_host(hop) != old_name:
                return name if hop == old_name else hop
            user, _address, port = parse_target(hop)
            return (f"{user}@" if user else "") + (join_port(name, port) if port else name)

        for kind, entry_name, hops in self._jumping_through(old_name):
            self._entry(kind, entry_name)["jump"] = ", ".join(map(redirected, hops))

    def _tunnels(self, host: str) -> tuple[list[object], list[str]]:
        self._require_host(host)
        entry = self._entry("hosts", host)
        if not isinstance(entry.get("tunnels"), list):
            entry["tunnels"] = [] if entry.get("tunnels") is None else [entry["tunnels"]]
        names = [fields["name"] for fields in self.file.hosts.get(host, {}).get("tunnels", ())]
        return entry["tunnels"], names


def _require_address(name: str) -> None:
    try:
        check_address(name)
    except BadValue:
        raise BadValue(f'"{name}" is not a host name, so it needs one.', "address") from None


def _index_of(tunnel: str, names: list[str], host: str) -> int:
    if tunnel not in names:
        raise ConfigError(f"{host} has no tunnel named {values.describe(tunnel)} in hosts.yaml.")
    return names.index(tunnel)


def _apply(
    entry: dict[str, Any], own: Values, changes: Changes, keys: Mapping[str, values.Check]
) -> None:
    """A form sends every field; one that means what the file already says stays as written."""
    checked = values.record(keys)({k: None if v == "" else v for k, v in changes.items()})
    for key in changes:
        if key not in checked or (checked[key] in ([], {}) and own.get(key) != checked[key]):
            entry.pop(key, None)
        elif checked[key] != own.get(key):
            entry[key] = checked[key]


def _saving(
    edit: Callable[Concatenate[HostsEditor, P], Renames | None],
) -> Callable[Concatenate["HostStore", P], Coroutine[Any, Any, None]]:
    """A method of HostStore that makes this edit to the file."""

    async def save(store: "HostStore", /, *args: P.args, **kwargs: P.kwargs) -> None:
        await store._edit(lambda editor: edit(editor, *args, **kwargs))

    return save


class HostStore:
    """Readers see the files as of the last `load`. Writers work on the file as it is now."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._file = YamlFile(paths.hosts_file, paths.state_dir, check_hosts_file)
        self._loaded: Resolver | None = None
        self._saving = asyncio.Lock()
        self.revision = 0  # grows with each reading of the files, whoever caused it

    @property
    def error(self) -> ConfigError | None:
        return self._file.error or self._view.ssh_config.error

    def load(self) -> None:
        """Never raises, and is safe in a thread. A broken file leaves the last good content."""
        self._file.load()
        self._refresh()

    def changed_on_disk(self) -> bool:
        return (
            self._file.changed_on_disk()
            or self._view.file is not self._file.current  # another thread is halfway through
            or self._view.ssh_config.changed_on_disk()
        )

    def summaries(self) -> list[HostSummary]:
        """Starts no process, so `Match exec` and name canonicalisation are left out."""
        return list(self._view.summaries)

    async def exact_summaries(self) -> list[HostSummary]:
        """Asks `ssh -G` about every host, if the ssh config holds something only it can settle."""
        return list(await self._view.exact_summaries())

    def is_saved(self, name: str) -> bool:
        return self._view.source(name) != "quick"

    async def resolve(self, name_or_target: str, *, reuse: bool = False) -> Host:
        """`reuse` saves an `ssh -G` if no file has changed. It is not meant for a login."""
        if self.changed_on_disk():
            await asyncio.to_thread(self.load)
        text = name_or_target
        if not self.is_saved(text):
            text = unicodedata.normalize("NFC", text.strip())
        if self._unreadable and not self.is_saved(text) and not set(text) & set(".:@"):
            # Probably a host of the broken file, and not a name for DNS.
            raise ConfigError(str(self._file.error))
        return await self._view.resolve(text, reuse=reuse)

    def tunnels(self, name: str) -> tuple[TunnelSpec, ...]:
        return tuple(map(parse_tunnel, self._view.file.hosts.get(name, {}).get("tunnels", ())))

    def mcp_access(self, name: str) -> McpAccess:
        if self._unreadable:
            return "none"  # the file may hide this host
        own = self._view.file.settled(name)
        hidden = "via" in own and self.mcp_access(own["via"]) == "none"  # with its host
        access: McpAccess = own.get("allow_mcp", "none" if hidden else "read")
        return access

    def groups(self) -> list[str]:
        return list(self._view.file.groups)

    def host_values(self, name: str) -> dict[str, object]:
        return copy.deepcopy(self._view.file.hosts.get(name, {}))

    def group_values(self, name: str) -> dict[str, object]:
        return copy.deepcopy(self._view.file.groups.get(name, {}))

    async def inherited(self, name: str, group: str | None) -> dict[str, InheritedValue]:
        """What each key would be, in that group, if the host did not set it."""
        return await self._view.inherited(name, group)

    def snippets(self) -> dict[str, str]:
        return dict(self._view.file.snippets)

    save_host = _saving(HostsEditor.save_host)
    delete_host = _saving(HostsEditor.delete_host)
    save_group = _saving(HostsEditor.save_group)
    delete_group = _saving(HostsEditor.delete_group)
    save_tunnel = _saving(HostsEditor.save_tunnel)
    delete_tunnel = _saving(HostsEditor.delete_tunnel)
    save_snippet = _saving(HostsEditor.save_snippet)

    @property
    def _unreadable(self) -> bool:
        return self._file.error is not None and not self._file.ever_loaded

    @property
    def _view(self) -> Resolver:
        return self._loaded or self._refresh()

    def _refresh(self) -> Resolver:
        ssh_config = self._loaded and self._loaded.ssh_config
        if not ssh_config or ssh_config.changed_on_disk():
            ssh_config = read_ssh_config(self._paths)
        self._loaded = Resolver(self._paths, self._file.current, ssh_config)
        self.revision += 1
        return self._loaded

    async def _edit(self, change: Callable[[HostsEditor], Renames | None]) -> None:
        def save() -> None:
            aliases = self._refresh().ssh_config.aliases
            try:
                self._file.update(lambda data, file: change(HostsEditor(data, file, aliases)))
            finally:
                self._refresh()

        async with self._saving:
            await asyncio.to_thread(save)


def load_hosts() -> HostStore:
    """The user's hosts, for a command that runs without a hub. Raises if a file is broken."""
    store = HostStore(Paths.from_environment())
    store.load()
    if store.error:
        raise store.error
    return store
