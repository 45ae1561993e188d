"""A process inside a container, seen through its runtime's `exec` on the host."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from vaulterm.config.models import Host
from vaulterm.transport.containers.descriptions import Description
from vaulterm.transport.errors import MachineError
from vaulterm.transport.machines.command import PipeListener, Pipes, run_script
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.scripts import sh_command

MAX_COMPLAINT_BYTES = 4096


class Enterable(Protocol):
    """What a container's ports and files need of its machine."""

    host: Host
    outside: Machine

    @property
    def label(self) -> str: ...

    async def look(self, *, log_in: bool = True) -> Description: ...

    def start_process(
        self, script: str, listener: PipeListener
    ) -> AbstractAsyncContextManager[None]: ...

    async def why_ended(self) -> MachineError | None: ...


class ExecProcess:
    """Passes on what a script inside prints, and keeps what the runtime said if it never began."""

    def __init__(self, enter: Sequence[str], script: str, listener: PipeListener) -> None:
        token = secrets.token_hex(8)
        line = f"echo {token}; {sh_command(script)}"  # in ASCII, since runtimes pass it on as JSON
        self.script = run_script([*enter, "sh", "-c", line], None, None)
        self.started = False
        self.settled = asyncio.Event()  # it has started, or ended
        self.ended = False
        self.error: MachineError | None = None
        self.complaint = b""
        self._greeting = f"{token}\n".encode()
        self._noise = b""
        self._listener = listener
        self._pipes: Pipes | None = None

    def close(self) -> None:
        if self._pipes:
            self._pipes.close()

    def pipes_opened(self, pipes: Pipes) -> None:
        self._pipes = pipes

    def stdout_received(self, data: bytes) -> None:
        if not self.started:
            self._noise, greeting, data = (self._noise + data).partition(self._greeting)
            self._noise = self._noise[-MAX_COMPLAINT_BYTES:]
            if not (greeting and self._pipes):
                return
            self.started = True
            self._listener.pipes_opened(self._pipes)
            self.settled.set()
        if data:
            self._listener.stdout_received(data)

    def stderr_received(self, data: bytes) -> None:
        if not self.started:
            self.complaint = (self.complaint + data)[-MAX_COMPLAINT_BYTES:]
        self._listener.stderr_received(data)

    def pipes_closed(self, error: MachineError | None) -> None:
        self.ended, self.error = True, error
        self.complaint += self._noise  # docker complains on stdout
        if self.started:
            self._listener.pipes_closed(error)
        self.settled.set()
