"""A shell on this computer."""

import os
import shlex
import shutil
from contextlib import AbstractAsyncContextManager

from vaulterm.base.text import clean
from vaulterm.system import environment
from vaulterm.transport.machines.local import LocalMachine, LocalTerminal
from vaulterm.transport.machines.machine import ShellExit
from vaulterm.transport.session import Session, SessionListener, SessionRequest
from vaulterm.transport.shells.startup.commands import local_argv, pane_variables, run_first_script


class LocalSession(Session):
    """The user's own shell, in the environment of the window that asked for it."""

    machine: LocalMachine

    def __init__(
        self, machine: LocalMachine, request: SessionRequest, listener: SessionListener
    ) -> None:
        super().__init__(request, listener)
        self.machine = machine

    async def _run(self) -> ShellExit:
        async with self._open_terminal() as terminal:
            try:
                self._attach(terminal, self.machine.supervisor)
                self._probed.pid, self._probed.read_tty_mode = terminal.pid, terminal.mode
                self.machine.supervisor.add(self._probed)
                return await terminal.wait()
            finally:
                self._detach()

    def _open_terminal(self) -> AbstractAsyncContextManager[LocalTerminal]:
        shell = environment.variables().get("SHELL") or "/bin/sh"
        if not shutil.which(shell):
            self._listener.show_notice(
                f"$SHELL is {shell}, which cannot be run, so this is /bin/sh."
            )
            shell = "/bin/sh"
        argv, variables = local_argv(shell, with_hooks=self._smart), pane_variables(self._request)
        wanted = cwd = None
        if self._folder:
            wanted = os.path.abspath(os.path.expanduser(self._folder))
            cwd = variables["PWD"] = _first_usable_folder(wanted, os.path.expanduser("~"))
        if self._command:
            script = run_first_script(self._request, self._command, wanted, shlex.join(argv))
            argv = ["/bin/sh", "-c", script]
        elif wanted and cwd != wanted:
            self._listener.show_notice(
                f"{clean(wanted)} cannot be entered, so this shell is in {cwd}."
            )
        return self.machine.open_terminal(
            argv,
            self._size,
            self._output_received,
            folder=cwd or environment.folder(),
            variables=variables | {"SHELL": shell},
        )

    def _output_received(self, data: bytes) -> None:
        self._probed.output_received(data)
        self._listener.output_received(data)


def _first_usable_folder(*folders: str) -> str:
    usable = (each for each in folders if os.path.isdir(each) and os.access(each, os.X_OK))
    return os.path.abspath(next(usable, "/"))
