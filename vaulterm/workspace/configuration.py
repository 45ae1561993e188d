"""Keeps open panes in step with hosts.yaml and settings.yaml, whoever edits them."""

import asyncio
import contextlib

from vaulterm.config.hosts.targets import container_target, parse_container_target
from vaulterm.config.models import ConfigError, Host
from vaulterm.workspace.windows.manager import WindowManager
from vaulterm.workspace.windows.window import Window
from vaulterm.workspace.workspace import Notice, Workspace

POLL_SECONDS = 1.0


class Configuration:
    """Applies each change of the files to the open panes, and tells what is wrong in them."""

    def __init__(self, workspace: Workspace, windows: WindowManager) -> None:
        self._windows = windows
        self._workspace = workspace
        self._stores = workspace.stores
        self._told: dict[str, Notice] = {}
        self._applied = self._version()
        windows.arrived.connect(self._tell_standing_problems)

    async def watch(self) -> None:
        while True:
            self._tell_new_problems()
            await asyncio.sleep(POLL_SECONDS)
            await self.catch_up()

    async def catch_up(self) -> None:
        await asyncio.to_thread(self._stores.reload_changed)
        if self._applied != self._version():
            await self.hosts_changed()

    async def set(self, key: tuple[str, ...], value: object) -> None:
        await self._stores.settings.save(key, value)
        self._workspace.apply_configuration()

    async def adopt(self, old_name: str, name: str) -> Host:
        """Hand a connection and its panes to a saved host, without reconnecting."""
        host = await self._stores.hosts.resolve(name)
        self._workspace.machines.rename(old_name, host)
        self._workspace.host_renamed.emit(old_name, name)
        self._hand_panes_over(old_name, host)
        for each in self._containers_on(old_name):
            await self.adopt(each.name, container_target(each.container or "", each.runtime, name))
        return host

    async def hosts_changed(self) -> None:
        workspace, self._applied = self._workspace, self._version()
        workspace.apply_configuration()
        names = {pane.host.name for pane in workspace.panes() if pane.host and pane.host.saved}
        for name in filter(self._stores.hosts.is_saved, names):
            await self._take_values(name)
        vias = {pane.host.via.name for pane in workspace.panes() if pane.host and pane.host.via}
        for name in filter(self._stores.hosts.is_saved, vias):
            for container in self._containers_on(name):
                await self._take_values(container.name)
        workspace.apply_configuration()

    async def refresh(self, host: Host) -> None:
        """For a retry, which often comes straight after an edit. Covers unsaved hosts too."""
        await asyncio.to_thread(self._stores.reload_changed)
        # The name of a removed host would be taken for an address.
        if not host.saved or self._stores.hosts.is_saved(host.name):
            await self._take_values(host.name)

    async def _take_values(self, name: str) -> None:
        # A host that no longer resolves keeps its old values; the file's error is shown.
        with contextlib.suppress(ConfigError):
            host = await self._stores.hosts.resolve(name)
            self._workspace.machines.remote(host)
            self._hand_panes_over(name, host)

    def _containers_on(self, name: str) -> list[Host]:
        """The open containers of that host which are not saved, and so have its name in theirs."""
        hosts = {pane.host.name: pane.host for pane in self._workspace.panes() if pane.host}
        unsaved = (host for host in hosts.values() if host.via and not host.saved)
        return [host for host in unsaved if parse_container_target(host.name).get("via") == name]

    def _hand_panes_over(self, name: str, host: Host) -> None:
        for pane in self._workspace.panes():
            if pane.host and pane.host.name == name:
                pane.set_host(host)

    def _version(self) -> object:
        return self._stores.hosts.revision, self._stores.settings.current, self._stores.problems

    def _tell_new_problems(self) -> None:
        problems = self._stores.problems
        for problem in self._told.keys() ^ problems:
            if problem in problems:
                notice = self._told[problem] = Notice(problem, "error")
            else:
                notice = self._told.pop(problem)
                notice.text = ""
            for window in self._windows:
                window.announce(notice)

    def _tell_standing_problems(self, window: Window) -> None:
        for notice in self._told.values():
            window.announce(notice)
