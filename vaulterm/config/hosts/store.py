"""The saved hosts: those in hosts.yaml, and the aliases of ~/.ssh/config."""

import asyncio
import copy
import unicodedata
from collections.abc import Callable, Mapping

from vaulterm.config.hosts.edits import HostsEditor
from vaulterm.config.hosts.resolver import Resolver
from vaulterm.config.hosts.schema import check_hosts_file
from vaulterm.config.hosts.tunnels import parse_tunnel
from vaulterm.config.models import ConfigError, Host, HostSummary, Inherited, McpAccess, TunnelSpec
from vaulterm.config.openssh.query import read_ssh_config
from vaulterm.config.paths import Paths
from vaulterm.config.yaml.file import Renames, YamlFile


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
            or self._view.file is not self._file.content  # another thread is halfway through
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

    async def resolve(self, name_or_target: str) -> Host:
        if self.changed_on_disk():
            await asyncio.to_thread(self.load)
        text = name_or_target
        if not self.is_saved(text):
            text = unicodedata.normalize("NFC", text.strip())
        if self._unreadable and not self.is_saved(text) and not set(text) & set(".:@"):
            # Probably a host of the broken file, and not a name for DNS.
            raise ConfigError(str(self._file.error))
        return await self._view.resolve(text)

    def tunnels(self, name: str) -> tuple[TunnelSpec, ...]:
        return tuple(map(parse_tunnel, self._view.file.hosts.get(name, {}).get("tunnels", ())))

    def mcp_access(self, name: str) -> McpAccess:
        if self._unreadable:
            return "none"  # the file may hide this host
        access: McpAccess = self._view.file.settled(name).get("allow_mcp", "read")
        return access

    def groups(self) -> list[str]:
        return list(self._view.file.groups)

    def host_values(self, name: str) -> dict[str, object]:
        return copy.deepcopy(self._view.file.hosts.get(name, {}))

    def group_values(self, name: str) -> dict[str, object]:
        return copy.deepcopy(self._view.file.groups.get(name, {}))

    async def inherited(self, name: str, group: str | None) -> dict[str, Inherited]:
        """What each key would be, in that group, if the host did not set it."""
        return await self._view.inherited(name, group)

    def snippets(self) -> dict[str, str]:
        return dict(self._view.file.snippets)

    async def save_host(
        self,
        name: str,
        changes: Mapping[str, object],
        *,
        rename_from: str | None = None,
        create: bool = False,
    ) -> None:
        """Set the keys given. None, or an empty field, removes one."""
        await self._edit(lambda editor: editor.save_host(name, changes, rename_from, create))

    async def delete_host(self, name: str) -> None:
        await self._edit(lambda editor: editor.delete_host(name))

    async def save_group(
        self,
        name: str,
        changes: Mapping[str, object],
        *,
        rename_from: str | None = None,
        create: bool = False,
    ) -> None:
        await self._edit(lambda editor: editor.save_group(name, changes, rename_from, create))

    async def delete_group(self, name: str) -> None:
        await self._edit(lambda editor: editor.delete_group(name))

    async def save_tunnel(
        self, host: str, spec: TunnelSpec, *, replacing: str | None = None
    ) -> None:
        await self._edit(lambda editor: editor.save_tunnel(host, spec, replacing))

    async def delete_tunnel(self, host: str, name: str) -> None:
        await self._edit(lambda editor: editor.delete_tunnel(host, name))

    async def save_snippet(self, name: str, text: str | None) -> None:
        await self._edit(lambda editor: editor.save_snippet(name, text))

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
        self._loaded = Resolver(self._paths, self._file.content, ssh_config)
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
