"""A shell on this computer."""

import os
import shutil

from vaulterm.smart.events import TtyMode
from vaulterm.system import environment
from vaulterm.system.pty import Pty
from vaulterm.transport.probe.monitor import Monitor
from vaulterm.transport.session import SessionError, SessionListener, SessionRequest
from vaulterm.transport.shells.backend import Ending
from vaulterm.transport.shells.base import ShellSession
from vaulterm.transport.shells.startup.commands import local_argv, local_environment


class PtyBackend(Pty):
    """A local terminal as a pane's backend."""

    reply = Pty.write

    def mode(self) -> TtyMode | None:
        flags = self.line_mode_and_echo()
        return TtyMode(*flags) if flags else None

    async def wait(self) -> Ending:
        return Ending(await self.exit_code())


class LocalSession(ShellSession):
    """The user's own shell, in the environment of the window that asked for it."""

    def __init__(
        self, monitor: Monitor, request: SessionRequest, listener: SessionListener
    ) -> None:
        super().__init__(request, listener)
        self._local_monitor = monitor

    async def _run(self) -> Ending:
        pty = self._open_pty()
        try:
            self._attach(pty, self._local_monitor)
            self._watch.pid, self._watch.read_tty_mode = pty.pid, pty.mode
            self._local_monitor.add(self._watch)
            return await pty.wait()
        finally:
            self._detach()
            await pty.close()

    def _open_pty(self) -> PtyBackend:
        shell = environment.variables().get("SHELL") or "/bin/sh"
        if not shutil.which(shell):
            self._listener.noted(f"$SHELL is {shell}, which cannot be run, so this is /bin/sh.")
            shell = "/bin/sh"
        argv = local_argv(shell, self._command, with_hooks=self._smart)
        variables = local_environment(self._request) | {"SHELL": shell}
        if cwd := self._starting_folder():
            variables["PWD"] = cwd
        try:
            return PtyBackend(argv, variables, cwd, self._size, self._output_received)
        except (OSError, ValueError) as error:
            raise SessionError(f"Could not start {shell}: {error}.") from None

    def _output_received(self, data: bytes) -> None:
        self._watch.output_received(data)
        self._listener.output_received(data)

    def _starting_folder(self) -> str | None:
        if not self._folder:
            return None
        wanted = (os.path.abspath(os.path.expanduser(each)) for each in (self._folder, "~"))
        usable = (each for each in wanted if os.path.isdir(each) and os.access(each, os.X_OK))
        return next(usable, "/")
