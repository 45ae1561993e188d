"""A shell on this computer."""

import os
import shlex
import shutil
from contextlib import AbstractAsyncContextManager

from vaulterm.base.text import clean
from vaulterm.system import environment
from vaulterm.transport.machines.local import LocalMachine, LocalTerminal
from vaulterm.transport.machines.machine import ShellExit
from vaulterm.transport.session import ProbeTarget, Session, SessionListener, SessionRequest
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
                self.attach(terminal, ProbeTarget(self.machine.supervisor, terminal.pid))
                self._probed.read_tty_mode = terminal.mode
                return await terminal.wait()
            finally:
                self.detach()

    def _open_terminal(self) -> AbstractAsyncContextManager[LocalTerminal]:
        plan, show_notice = self.plan, self.listener.show_notice
        shell = environment.variables().get("SHELL") or "/bin/sh"
        if not shutil.which(shell):
            show_notice(f"$SHELL is {shell}, which cannot be run, so this is /bin/sh.")
            shell = "/bin/sh"
        argv = local_argv(shell, with_hooks=plan.smart)
        variables = pane_variables(plan.request) | {"SHELL": shell}
        requested = cwd = None
        if plan.folder:
            requested = os.path.abspath(os.path.expanduser(plan.folder))
            cwd = variables["PWD"] = _first_usable_folder(requested, os.path.expanduser("~"))
        if plan.command:
            argv = ["/bin/sh", "-c", run_first_script(plan, requested, shlex.join(argv))]
        elif requested and cwd != requested:
            show_notice(f"{clean(requested)} cannot be entered, so this shell is in {cwd}.")
        folder = cwd or environment.folder()
        return self.machine.open_terminal(
            argv, plan.size, self._output_received, folder=folder, variables=variables
        )

    def _output_received(self, data: bytes) -> None:
        self._probed.output_received(data)
        self.listener.output_received(data)


def _first_usable_folder(*folders: str) -> str:
    usable = (each for each in folders if os.path.isdir(each) and os.access(each, os.X_OK))
    return os.path.abspath(next(usable, "/"))
