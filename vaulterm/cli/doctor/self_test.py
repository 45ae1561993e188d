"""`vaulterm doctor --self-test`: the main job, done on the demo's server with no window."""

import asyncio
import contextlib
import platform
import secrets
from collections.abc import AsyncIterator, Callable

from vaulterm import __version__
from vaulterm.demo.home import PROJECT
from vaulterm.demo.setup import HOST_NAME, DemoSetup, demo_setup
from vaulterm.hub.commands import headless_sections
from vaulterm.hub.hub import Hub
from vaulterm.system.environment import Environment
from vaulterm.terminal.engines.loading import load_engine
from vaulterm.transport.doctor import CheckResult
from vaulterm.transport.files.contents import has_contents, read_checksum
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.errors import explain_error
from vaulterm.workspace.pane.pane import Pane, PaneStart

WAIT_SECONDS = 20.0
STEP_SECONDS = 60.0
POLL_SECONDS = 0.05


class StepFailed(Exception):
    """The message says what did not happen."""


async def _until(pane: Pane, condition: Callable[[], object], failure: str) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(WAIT_SECONDS):
            while not (condition() or pane.ended):  # noqa: ASYNC110 (no one signal says so)
                await asyncio.sleep(POLL_SECONDS)
    if not condition():
        raise StepFailed(pane.state.problem or failure)


def _shows(pane: Pane, text: str) -> bool:
    return any(text in line for line in pane.emulator.screen_text())


class SelfTest:
    """The self-test's steps, which each return a sentence. All but the last share one pane."""

    _pane: Pane

    def __init__(self, hub: Hub, setup: DemoSetup) -> None:
        self._hub = hub
        self._setup = setup
        self._registry = Registry(hub, headless_sections())
        self.steps = {
            "Login": self._log_in,
            "Programs": self._name_a_program,
            "Exit codes": self._read_an_exit_code,
            "Questions": self._answer_a_question,
            "Tunnel": self._forward_a_server,
            "Files": self._fetch_a_file,
            "Reconnection": self._reconnect,
            "Local pane": self._run_here,
        }

    async def _enter_line(self, line: str) -> Pane:
        """Type a line at a fresh prompt, after ending what the step before left running."""
        pane = self._pane
        word = secrets.token_hex(4)
        if pane.busy:
            pane.write(b"\x03")
            await _until(pane, lambda: not pane.busy, "Ctrl-C did not end the program.")
        pane.write(f"echo {word}''-seen\r".encode())
        await _until(pane, lambda: _shows(pane, f"{word}-seen"), "The shell did not answer.")
        pane.write(f"{line}\r".encode())
        return pane

    async def _log_in(self) -> str:
        host = await self._hub.stores.hosts.resolve(HOST_NAME)
        pane = self._pane = self._hub.windows.unattended.open_tab(host).focused
        await _until(pane, lambda: pane.connected and pane.session.ready, "No shell started.")
        await self._enter_line("")
        return "A shell on the embedded server answered, over SSH."

    async def _name_a_program(self) -> str:
        pane = await self._enter_line("sleep 60")
        await _until(pane, lambda: pane.report and pane.report.foreground, "The probe saw nothing.")
        await _until(pane, lambda: pane.status.program == "sleep", "`sleep` was not named.")
        return "The probe saw `sleep` running."

    async def _read_an_exit_code(self) -> str:
        pane = await self._enter_line("sh -c 'exit 7'")
        failure = "No exit code came. They need bash 4.4 or later, zsh or fish."
        await _until(pane, lambda: pane.status.exit_code == 7, failure)
        return "Shell integration reported a command's failure."

    async def _answer_a_question(self) -> str:
        pane = await self._enter_line("""python3 -c 'print("got", input("Go on? [y/N] "))'""")
        await _until(pane, lambda: pane.status.state == "needs_you", "It was not noticed.")
        pane.write(b"y\r")
        await _until(pane, lambda: _shows(pane, "got y"), "The answer did not arrive.")
        return "A program that waited was noticed, and answered."

    async def _forward_a_server(self) -> str:
        pane = await self._enter_line("./dev")
        await _until(pane, lambda: pane.status.addresses, "A dev server's address was not seen.")
        await _until(pane, lambda: pane.status.listeners, "A dev server's port was not seen.")
        forwarded = await self._registry.run("ports.forward", pane=pane.id)
        assert isinstance(forwarded, dict)
        reader, writer = await asyncio.open_connection("localhost", *forwarded.values())
        with contextlib.closing(writer):
            writer.write(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
            if b" 200 " not in await reader.readline():
                raise StepFailed("The page did not come through the tunnel.")
        return "A dev server was found, and its page fetched through a tunnel."

    async def _fetch_a_file(self) -> str:
        page = self._setup.home / PROJECT / "index.html"
        async with self._pane.machine.open_disk() as disk:
            fetched = await read_checksum(disk, str(page), page.stat().st_size)
        async with self._hub.workspace.machines.local.open_disk() as disk:
            if not await has_contents(disk, str(page), fetched):
                raise StepFailed("A file changed on its way.")
        return "A file came whole over SFTP."

    async def _reconnect(self) -> str:
        pane = await self._enter_line("")
        link = self._hub.workspace.links.link(await self._hub.stores.hosts.resolve(HOST_NAME))
        (await link.connection()).abort()
        await _until(pane, lambda: not pane.connected, "The loss was not noticed.")
        await _until(pane, lambda: pane.connected and pane.session.ready, "No shell came back.")
        await self._enter_line("")
        return "After the connection was cut, a new shell answered."

    async def _run_here(self) -> str:
        start = PaneStart(command=("sleep", "60"), transient=True)
        pane = self._hub.windows.unattended.open_tab(None, start).focused
        await _until(pane, lambda: pane.status.program == "sleep", "`sleep` was not named.")
        return "A program on this computer ran in a pane, and was named."


async def self_test() -> AsyncIterator[CheckResult]:
    """Run the steps, with none of the user's files. The last finding is a line for bug reports."""
    failed = []
    async with demo_setup() as setup:
        with setup.paths.settings_file.open("a") as settings:
            settings.write("smart_panes: {notify: false}\n")
        hub = Hub(setup.load_stores(), Environment.of_this_process(), shared=False)
        try:
            for name, step in SelfTest(hub, setup).steps.items():
                if "Login" in failed and name != "Local pane":
                    continue
                try:
                    async with asyncio.timeout(STEP_SECONDS):
                        finding = CheckResult(name, "ok", await step())
                except Exception as error:
                    failed.append(name)
                    cause = str(error) if isinstance(error, StepFailed) else explain_error(error)
                    finding = CheckResult(name, "fail", cause)
                yield finding
        finally:
            await hub.close()
    system = f"{platform.platform()}, Python {platform.python_version()}, {load_engine('auto')}"
    outcome = f"failed: {', '.join(failed)}" if failed else "all passed"
    yield CheckResult(
        "Self-test", "fail" if failed else "ok", f"{__version__} on {system}: {outcome}."
    )
