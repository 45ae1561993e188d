"""Keeps open panes in step with hosts.yaml and settings.yaml, whoever edits them."""

import asyncio
import contextlib

from vaulterm.base.timer import seconds_until_tick
from vaulterm.config.hosts.targets import container_target, parse_container_target
from vaulterm.config.models import ConfigError, Host
from vaulterm.workspace.windows.manager import WindowManager
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Notice, Workspace

POLL_SECONDS = 1.0


class ConfigWatcher:
    """Applies each change of the files to the open panes, and shows their errors."""

    def __init__(self, workspace: Workspace, windows: WindowManager) -> None:
        self._windows = windows
        self._workspace = workspace
        self._stores = workspace.stores
        self._problem_notices: dict[str, Notice] = {}
        self._applied_version = self._version()
        windows.window_attached.connect(self._show_problems)

    async def watch(self) -> None:
        while True:
            self._update_problem_notices()
            await asyncio.sleep(seconds_until_tick(POLL_SECONDS))
            await self.apply_file_changes()

    async def apply_file_changes(self) -> None:
        """Apply any edit of the files now, without waiting for the next poll."""
        await asyncio.to_thread(self._stores.reload_changed)
        if self._applied_version != self._version():
            await self.hosts_changed()

    async def set(self, key: tuple[str, ...], value: object) -> None:
        await self._stores.settings.save(key, value)
        self._workspace.apply_configuration()

    async def transfer_to_saved_host(self, old_name: str, name: str) -> Host:
        """Move a connection and its panes to the saved host `name`, without reconnecting."""
        host = await self._stores.hosts.resolve(name)
        self._workspace.machines.rename(old_name, host)
        if name != old_name:  # a quick connection can be saved under its address
            self._workspace.host_renamed.emit(old_name, name)
        self._set_host_of_panes(old_name, host)
        for each in self._containers_on(old_name):
            await self.transfer_to_saved_host(
                each.name, container_target(each.container or "", each.runtime, name)
            )
        return host

    async def hosts_changed(self) -> None:
        """Give every open pane of a saved host, or of a container on one, its host's new values."""
        self._applied_version = self._version()
        self._workspace.apply_configuration()
        is_saved = self._stores.hosts.is_saved
        hosts = self._workspace.open_hosts().values()
        names = [host.name for host in hosts if host.saved and is_saved(host.name)]
        for via in filter(is_saved, {host.via.name for host in hosts if host.via}):
            names += [container.name for container in self._containers_on(via)]
        for name in names:
            await self._resolve_again(name)
        self._workspace.apply_configuration()

    async def refresh(self, host: Host) -> None:
        """Resolve a host again, saved or not, because a retry often follows an edit."""
        await asyncio.to_thread(self._stores.reload_changed)
        # The name of a removed host would be taken for an address.
        if not host.saved or self._stores.hosts.is_saved(host.name):
            await self._resolve_again(host.name)

    async def _resolve_again(self, name: str) -> None:
        # A host that no longer resolves keeps its old values; the file's error is shown.
        with contextlib.suppress(ConfigError):
            host = await self._stores.hosts.resolve(name)
            self._workspace.machines.remote(host)
            self._set_host_of_panes(name, host)

    def _containers_on(self, name: str) -> list[Host]:
        """The open containers of that host which are not saved, and so have its name in theirs."""
        hosts = self._workspace.open_hosts().values()
        unsaved = (host for host in hosts if host.via and not host.saved)
        return [host for host in unsaved if parse_container_target(host.name).get("via") == name]

    def _set_host_of_panes(self, name: str, host: Host) -> None:
        for pane in self._workspace.panes():
            if pane.host and pane.host.name == name:
                pane.set_host(host)

    def _version(self) -> object:
        return self._stores.hosts.revision, self._stores.settings.current, self._stores.problems

    def _update_problem_notices(self) -> None:
        problems, notices = self._stores.problems, self._problem_notices
        for solved in notices.keys() - problems:
            self._workspace.withdraw(notices.pop(solved))
        for problem in problems:
            if problem not in notices:
                notices[problem] = Notice(problem, "error")
                for window in self._windows:
                    window.announce(notices[problem])

    def _show_problems(self, window: Window) -> None:
        for notice in self._problem_notices.values():
            window.announce(notice)
