"""This computer's processes, read without the probe's script wherever that is possible."""

import asyncio
from collections.abc import Collection, Mapping, Sequence

from vaulterm.smart.events import ListeningSocket
from vaulterm.system.processes import procfs
from vaulterm.system.tty.device import has_line_editor
from vaulterm.transport.probe.script_client import ProbeRecords, ProbeScript
from vaulterm.transport.probe.sources import parsing
from vaulterm.transport.probe.sources.parsing import ProcessDetails, ProcessEntry
from vaulterm.transport.probe.sources.via_script import (
    ProcessSource,
    PsSource,
    ShellSummary,
    Summaries,
)


def _children(pid: int) -> list[ProcessEntry]:
    found = procfs.children(pid, parsing.MAX_DESCENDANTS)
    return [ProcessEntry(child, pid, name) for child, name in found]


def _summarize(pid: int) -> ShellSummary | None:
    if not (found := procfs.name_and_foreground(pid)):
        return None
    descendants = parsing.descendants(_children, pid)
    name, foreground = found
    front = foreground if descendants else pid
    front_cwd = parsing.folder(procfs.folder(front)) if front != pid else None
    return ShellSummary(name, front, parsing.folder(procfs.folder(pid)), front_cwd, descendants)


class ProcfsSource(ProcessSource):
    """Reads Linux's /proc directly, so that a scan need not wake the script."""

    async def summarize(
        self, shells: Collection[int], had_input: bool, silent: Summaries
    ) -> Summaries:
        self.socket_count = procfs.socket_count()
        return {pid: summary for pid in shells if (summary := _summarize(pid))}

    async def wait_channels(self, pids: Collection[int]) -> dict[int, str]:
        return {pid: wchan for pid in pids if (wchan := procfs.wait_channel(pid))}

    async def run_times(self, pids: Sequence[int]) -> list[str]:
        return list(map(procfs.run_time, pids))


class PsutilSource(PsSource):
    """No /proc. psutil does not tell which group is in front, so that is still asked of ps."""

    def __init__(self, script: ProbeScript, greeting: ProbeRecords) -> None:
        from vaulterm.system.processes import table  # psutil is slow to import

        super().__init__(script, greeting)
        self._table = table

    async def _read_table(self) -> list[ProcessEntry]:
        return [ProcessEntry(*row) for row in await asyncio.to_thread(self._table.all_processes)]

    async def _summarize_shells(self, shells: Collection[int]) -> Summaries:
        summaries = await super()._summarize_shells(shells)
        self._folders = await self.folders(self._folder_pids)
        return summaries

    async def folders(self, pids: Collection[int]) -> dict[int, str]:
        return await asyncio.to_thread(self._table.folders, pids)

    async def describe(self, pids: Collection[int]) -> dict[int, ProcessDetails]:
        described = await super().describe(pids)
        for pid, argv in (await asyncio.to_thread(self._table.arguments, list(described))).items():
            if argv and described[pid].argv:
                described[pid] = described[pid]._replace(argv=tuple(argv[: parsing.MAX_ARGUMENTS]))
        return described

    async def listeners_of(self, pids: Collection[int]) -> list[tuple[int, ListeningSocket]]:
        found = await asyncio.to_thread(self._table.listening, pids or None)
        return [(pid, ListeningSocket(address, port)) for pid, address, port in found]


class DarwinSource(PsutilSource):
    """macOS, whose kernel tells which group is in front, so that a scan starts no process."""

    async def _names_and_fronts(self, shells: Collection[int]) -> Summaries:
        from vaulterm.system.darwin import name_and_foreground

        return {pid: ShellSummary(*found) for pid in shells if (found := name_and_foreground(pid))}

    async def reading_shells(self, ttys: Mapping[int, str]) -> set[int]:
        return {pid for pid, path in ttys.items() if has_line_editor(path)}
