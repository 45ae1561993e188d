"""The edits that the app makes to hosts.yaml."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, TypeAlias

from vaulterm.config import values
from vaulterm.config.hosts.schema import (
    GROUP_KEYS,
    HOST_KEYS,
    HostsFile,
    parse_tunnel,
    split_jump,
    tunnel_values,
)
from vaulterm.config.hosts.targets import is_address, parse_target
from vaulterm.config.models import ConfigError, TunnelSpec
from vaulterm.config.values import BadValue
from vaulterm.config.yaml.file import KeyRenames, section

EntryKind: TypeAlias = Literal["hosts", "groups"]
FormData: TypeAlias = Mapping[str, object]  # keys to set; None or an empty field removes one

_NAMES_LISTED = 5


def _name_list(names: list[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")


def _read_only_error(what: str) -> ConfigError:
    return ConfigError(f"{what} comes from ~/.ssh/config, which Vaulterm never writes.")


class HostsEditor:
    """Makes one edit to the file's data, and to every reference that the edit would break."""

    def __init__(self, data: dict[str, Any], file: HostsFile, aliases: Collection[str]) -> None:
        self.data = data  # as written, and changed in place
        self.file = file  # the same, checked, before any change
        self.aliases = aliases  # of the ssh config
        self.renamed: KeyRenames = {}

    def save_host(
        self, name: str, changes: FormData, *, rename_from: str | None = None, create: bool = False
    ) -> None:
        old_name, name = self._save_entry("hosts", name, changes, rename_from, create)
        entry = self._entry("hosts", old_name)
        if entry.get("address") is None and entry.get("container") is None:
            if old_name != name:
                entry["address"] = old_name  # its name was its address
            elif name not in self.aliases and not is_address(name):
                raise BadValue(f'"{name}" is not a host name, so it needs one.', "address")
        if old_name == name:
            return
        if old_name in self.file.hosts:
            self._redirect_jumps(old_name, name)
            for container in self._hosts_with("via", old_name):
                self._entry("hosts", container)["via"] = name
        self._rename("hosts", old_name, name)

    def delete_host(self, name: str) -> None:
        self._require("hosts", name)
        if name not in self.file.hosts:
            raise _read_only_error(f'"{name}"')
        users = [user for _kind, user in self._jumping_through(name)]
        if users and name not in self.aliases:
            raise ConfigError(
                f'"{name}" is the jump host of {_name_list(users)}. Change that first.'
            )
        if (containers := self._hosts_with("via", name)) and name not in self.aliases:
            raise ConfigError(f'"{name}" runs the container of {_name_list(containers)}.')
        del self.data["hosts"][self._key_in_file("hosts", name)]

    def save_group(
        self, name: str, changes: FormData, *, rename_from: str | None = None, create: bool = False
    ) -> None:
        old_name, name = self._save_entry("groups", name, changes, rename_from, create)
        if old_name != name:
            for member in self._hosts_with("group", old_name):
                self._entry("hosts", member)["group"] = name
            self._rename("groups", old_name, name)

    def delete_group(self, name: str) -> None:
        self._require("groups", name)
        if members := self._hosts_with("group", name):
            raise ConfigError(f'The group "{name}" still holds {_name_list(members)}.')
        del self.data["groups"][self._key_in_file("groups", name)]

    def save_tunnel(self, host: str, spec: TunnelSpec, *, replacing: str | None = None) -> None:
        if spec.from_ssh_config:
            raise _read_only_error(f'The tunnel "{spec.name}"')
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
        key = self._key_in_file("snippets", values.at("name", values.name, name))
        if text is not None:
            section(self.data, "snippets")[key] = text
        elif self.file.snippets:
            self.data["snippets"].pop(key, None)

    def _exists(self, kind: EntryKind, name: str) -> bool:
        return name in self.file.sections[kind] or (kind == "hosts" and name in self.aliases)

    def _require(self, kind: EntryKind, name: str) -> None:
        if not self._exists(kind, name):
            what = "saved host" if kind == "hosts" else "group"
            raise ConfigError(f"There is no {what} named {values.describe(name)}.")

    def _save_entry(
        self, kind: EntryKind, name: str, changes: FormData, old_name: str | None, create: bool
    ) -> tuple[str, str]:
        """Apply a form's changes, but not yet a rename. Returns the old name and the new."""
        name = values.at("name", values.name, name)
        old_name = name if create or old_name is None else old_name
        if (create or old_name != name) and self._exists(kind, name):
            raise ConfigError(f'There is already a {kind.removesuffix("s")} named "{name}".')
        if not create:
            self._require(kind, old_name)
        entry = self._entry(kind, old_name)
        current = self.file.sections[kind].get(old_name, {})
        check = values.record(HOST_KEYS if kind == "hosts" else GROUP_KEYS)
        checked = check({key: None if value == "" else value for key, value in changes.items()})
        for key in changes:
            if key in checked and checked[key] == current.get(key):
                continue  # a value that means what the file says stays as written
            if checked.get(key) in (None, [], {}):
                entry.pop(key, None)
            else:
                entry[key] = checked[key]
        return old_name, name

    def _key_in_file(self, kind: str, name: str) -> str:
        """A name as the file spells it."""
        return next((key for key in self.data.get(kind) or () if values.name(key) == name), name)

    def _entry(self, kind: str, name: str) -> dict[str, Any]:
        return section(section(self.data, kind), self._key_in_file(kind, name))

    def _rename(self, kind: str, old_name: str, name: str) -> None:
        key = self._key_in_file(kind, old_name)
        self.data[kind][name] = self.data[kind].pop(key)
        self.renamed[kind, key] = name

    def _hosts_with(self, key: str, value: str) -> list[str]:
        return [name for name, host in self.file.hosts.items() if host.get(key) == value]

    def _jumping_through(self, host: str) -> dict[tuple[str, str], list[str]]:
        """The hops of each group and host that has this host as one, by section and name."""
        return {
            (kind, name): hops
            for kind, entries in self.file.sections.items()
            for name, fields in entries.items()
            if host in map(self.file.hop_host, hops := split_jump(fields.get("jump")))
        }

    def _redirect_jumps(self, old_name: str, name: str) -> None:
        def redirected(hop: str) -> str:
            if hop == old_name:
                return name
            if self.file.hop_host(hop) != old_name:
                return hop
            return str(parse_target(hop)._replace(address=name))

        for (kind, entry_name), hops in self._jumping_through(old_name).items():
            self._entry(kind, entry_name)["jump"] = ", ".join(map(redirected, hops))

    def _tunnels(self, host: str) -> tuple[list[object], list[str]]:
        """The host's tunnels as a list to change in place, and their names."""
        self._require("hosts", host)
        entry = self._entry("hosts", host)
        if not isinstance(entry.get("tunnels"), list):
            entry["tunnels"] = [] if entry.get("tunnels") is None else [entry["tunnels"]]
        names = [fields["name"] for fields in self.file.hosts.get(host, {}).get("tunnels", ())]
        return entry["tunnels"], names


def _index_of(tunnel: str, names: list[str], host: str) -> int:
    if tunnel not in names:
        raise ConfigError(f"{host} has no tunnel named {values.describe(tunnel)} in hosts.yaml.")
    return names.index(tunnel)
