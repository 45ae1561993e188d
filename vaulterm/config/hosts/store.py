"""The saved hosts, from hosts.yaml and ~/.ssh/config."""

import asyncio
import copy
import unicodedata
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec

from vaulterm.config.hosts.editor import HostsEditor
from vaulterm.config.hosts.resolver import HostResolver
from vaulterm.config.hosts.schema import HostsFile, check_hosts_file, parse_tunnels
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
from vaulterm.config.yaml.file import KeyRenames, YamlFile

P = ParamSpec("P")


def _as_store_method(
    edit: Callable[Concatenate[HostsEditor, P], None],
) -> Callable[Concatenate["HostStore", P], Coroutine[Any, Any, None]]:
    """A method of HostStore that makes this edit to the file."""

    async def save(store: "HostStore", /, *args: P.args, **kwargs: P.kwargs) -> None:
        async with store._saving:
            await asyncio.to_thread(store._edit, lambda editor: edit(editor, *args, **kwargs))

    return save


class HostStore:
    """The saved hosts, as read at creation or by `load`. Edits work on the file as it is now."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._file = YamlFile(paths.hosts_file, paths.state_dir, check_hosts_file)
        self._file.load()
        self._resolver = HostResolver(paths, self._file.current, read_ssh_config(paths))
        self._saving = asyncio.Lock()
        self.revision = 0  # grows with each reading of the files, whoever caused it

    @property
    def error(self) -> ConfigError | None:
        return self._file.error or self._resolver.ssh_config.error

    def load(self) -> None:
        """Read the files again. Thread-safe, and never raises: a broken one keeps its content."""
        self._file.load()
        self._refresh()

    def changed_on_disk(self) -> bool:
        return (
            self._file.changed_on_disk()
            or self._resolver.file is not self._file.current  # another thread is halfway through
            or self._resolver.ssh_config.changed_on_disk()
        )

    def summaries(self) -> list[HostSummary]:
        """List the hosts without running ssh, so without `Match exec` or canonicalised names."""
        return list(self._resolver.summaries)

    async def exact_summaries(self) -> list[HostSummary]:
        """List the hosts, asking `ssh -G` if the ssh config has lines that only ssh can judge."""
        return list(await self._resolver.exact_summaries())

    def is_saved(self, name: str) -> bool:
        return self._resolver.source(name) != "quick"

    async def resolve(self, name_or_target: str, *, reuse: bool = False) -> Host:
        """Resolve a name to a Host. `reuse` allows a cached `ssh -G`, so is not for a login."""
        if self.changed_on_disk():
            await asyncio.to_thread(self.load)
        text = name_or_target
        if not self.is_saved(text):
            text = unicodedata.normalize("NFC", text.strip())
        is_bare_name = not (self.is_saved(text) or set(text) & set(".:@"))
        if is_bare_name and self._file.was_never_readable:  # probably a host of the broken file
            raise ConfigError(str(self._file.error))
        return await self._resolver.resolve(text, reuse=reuse)

    def tunnels(self, name: str) -> tuple[TunnelSpec, ...]:
        return parse_tunnels(self._resolver.file.hosts.get(name, {}))

    def mcp_access(self, name: str) -> McpAccess:
        if self._file.was_never_readable:
            return "none"  # the file may hide this host
        fields = self._resolver.file.values_of(name)
        is_on_hidden_host = "via" in fields and self.mcp_access(fields["via"]) == "none"
        access: McpAccess = fields.get("allow_mcp", "none" if is_on_hidden_host else "read")
        return access

    def groups(self) -> list[str]:
        return list(self._resolver.file.groups)

    def host_values(self, name: str) -> dict[str, object]:
        return copy.deepcopy(self._resolver.file.hosts.get(name, {}))

    def group_values(self, name: str) -> dict[str, object]:
        return copy.deepcopy(self._resolver.file.groups.get(name, {}))

    async def inherited(self, name: str, group: str | None) -> dict[str, InheritedValue]:
        """What each key would be, in that group, if the host did not set it."""
        return await self._resolver.inherited(name, group)

    def snippets(self) -> dict[str, str]:
        return dict(self._resolver.file.snippets)

    save_host = _as_store_method(HostsEditor.save_host)
    delete_host = _as_store_method(HostsEditor.delete_host)
    save_group = _as_store_method(HostsEditor.save_group)
    delete_group = _as_store_method(HostsEditor.delete_group)
    save_tunnel = _as_store_method(HostsEditor.save_tunnel)
    delete_tunnel = _as_store_method(HostsEditor.delete_tunnel)
    save_snippet = _as_store_method(HostsEditor.save_snippet)

    def _refresh(self) -> None:
        ssh_config = self._resolver.ssh_config
        if ssh_config.changed_on_disk():
            ssh_config = read_ssh_config(self._paths)
        self._resolver = HostResolver(self._paths, self._file.current, ssh_config)
        self.revision += 1

    def _edit(self, change: Callable[[HostsEditor], None]) -> None:
        self._refresh()
        aliases = self._resolver.ssh_config.aliases

        def edit(data: dict[str, Any], file: HostsFile) -> KeyRenames:
            editor = HostsEditor(data, file, aliases)
            change(editor)
            return editor.renamed

        try:
            self._file.update(edit)
        finally:
            self._refresh()


def load_hosts() -> HostStore:
    """The user's hosts, for a command that runs without a hub. Raises if a file is broken."""
    store = HostStore(Paths.from_environment())
    if store.error:
        raise store.error
    return store
