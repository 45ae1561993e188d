"""Runs users' commands in the background, and says how they ended."""

from collections.abc import Mapping, Sequence

from vaulterm.base.text import clean
from vaulterm.transport.machines.machine import Machine
from vaulterm.workspace.app import Feature, RunningWork
from vaulterm.workspace.errors import CommandError

MAX_RUNNING = 20
TAIL_BYTES = 4096


class UserCommandsFeature(Feature):
    def start(self) -> None:
        self._running: list[RunningWork] = []

    def running_work(self) -> list[RunningWork]:
        return self._running

    def run_in_background(
        self,
        title: str,
        machine: Machine,
        argv: Sequence[str],
        folder: str | None,
        variables: Mapping[str, str],
    ) -> None:
        async def run() -> None:
            tail = b""
            async with machine.stream(
                argv, folder=folder, variables=variables, seconds=None
            ) as command:
                async for data in command:
                    tail = (tail + data)[-TAIL_BYTES:]
            if command.status:
                detail = _last_line(command.stderr) or _last_line(tail)
                raise CommandError(f"{title} failed with exit code {command.status}{detail or '.'}")
            self.app.workspace.tell(f"{title} finished{_last_line(tail) or '.'}")

        if len(self._running) >= MAX_RUNNING:
            raise CommandError(f"{MAX_RUNNING} commands run in the background, which is the limit.")
        self._running.append(work := RunningWork(f"your command {title}"))
        task = self.app.workspace.background.start(run())
        task.add_done_callback(lambda _: self._running.remove(work))


def _last_line(output: bytes) -> str:
    """The last line after a colon, to end a message with. Empty if there is none."""
    line = clean(output.decode(errors="replace").rstrip().rpartition("\n")[2])
    return line and f": {line}"
