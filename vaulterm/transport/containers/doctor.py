"""Explains how a container is reached, and what works in it."""

from collections.abc import AsyncIterator

from vaulterm.base.text import clean
from vaulterm.config.models import Host
from vaulterm.config.secrets import Secrets
from vaulterm.transport.containers.descriptions import ContainerInfo
from vaulterm.transport.containers.machine import ContainerMachine
from vaulterm.transport.containers.ports import RELAY_TOOLS
from vaulterm.transport.containers.runtimes import ContainerError, NoSuchContainer, find_container
from vaulterm.transport.doctor import CheckResult
from vaulterm.transport.doctor.features import KEEP_SESSION_TEXT, read_facts
from vaulterm.transport.errors import ConnectError, MachineError
from vaulterm.transport.files.disk import TransferError
from vaulterm.transport.machines.registry import Machines
from vaulterm.transport.ssh.link import LinkPool
from vaulterm.transport.ssh.prompts import Prompter


async def diagnose_container(
    host: Host, prompter: Prompter, secrets: Secrets
) -> AsyncIterator[CheckResult]:
    """Yield the findings. A "fail" is the last one; a "warn" is a missing feature."""
    links = LinkPool(prompter, secrets)
    machines = Machines(links)
    machine = machines.container(host)
    step = "Login"
    outside = machine.outside
    yield CheckResult(
        "Host", "ok", f"{host.name} is the container {host.container} on {outside.name}."
    )
    machine.hold()
    try:
        await machine.log_in()
        if host.via:
            yield CheckResult(step, "ok", f"Logged in to {host.via.name} as {host.via.user}.")
        step = "Runtime"
        runtime = (await find_container(outside, host.container or "", host.runtime)).runtime
        yield CheckResult(step, "ok", f"{runtime} answers.")
        step = "Container"
        container = await machine.find_running()
        yield CheckResult(step, "ok", f"It is running, from the image {container.image}.")
        step = "Shell"
        account = await machine.run(["sh", "-c", "id -un 2>/dev/null || id -u"])
        folder = container.folder or "its own working folder"
        yield CheckResult(step, "ok", f"It runs as {clean(account.text.strip())}, in {folder}.")
        async for finding in _check_features(machine, container):
            yield finding
    except ConnectError as error:
        via = host.via.name if host.via else ""
        yield CheckResult(step, "fail", str(error), f"Run `vaulterm doctor {via}`.")
    except MachineError as error:
        step = "Container" if isinstance(error, NoSuchContainer) else step
        fix = error.fix if isinstance(error, ContainerError) else ""
        yield CheckResult(step, "fail", str(error), fix)
    finally:
        await machines.close()
        await links.close()


async def _check_features(
    machine: ContainerMachine, container: ContainerInfo
) -> AsyncIterator[CheckResult]:
    if (await read_facts(machine)).get("processes"):
        yield CheckResult("Processes", "ok", "Programs are read through its own /proc.")
    else:
        yield CheckResult("Processes", "warn", "It has no /proc, so programs are not named.")
    published = ", ".join(f"{port} on {to[1]}" for port, to in sorted(container.published.items()))
    subject = f"Published: {published}. Other ports" if published else "Ports"
    if tool := await machine.ports.relay_tool():
        yield CheckResult("Ports", "ok", f"{subject} are relayed by {clean(tool)}.")
    else:
        fix = f"Publish them, or add one of {RELAY_TOOLS}."
        yield CheckResult(
            "Ports", "warn", f"{subject} cannot be reached: nothing can relay them.", fix
        )
    yield await _check_files(machine, container)
    if not machine.host.via:
        return
    if tmux := (await read_facts(machine.outside)).get("tmux"):
        keeping = KEEP_SESSION_TEXT[machine.host.keep_session]
        yield CheckResult("Kept sessions", "ok", f"{tmux} is on {machine.outside.name}; {keeping}.")
    else:
        detail = f"{machine.outside.name} has no tmux, so a shell cannot outlive its connection."
        fix = "Install tmux there. The container needs none."
        yield CheckResult("Kept sessions", "warn", detail, fix)


async def _check_files(machine: ContainerMachine, container: ContainerInfo) -> CheckResult:
    try:
        async with machine.open_disk():
            pass
    except TransferError as error:
        return CheckResult("Files", "warn", str(error), "Add BusyBox or coreutils to its image.")
    if container.read_only:
        detail = "Its file system is read-only, so files can be sent only into its volumes."
        fix = "For attachments, mount a tmpfs on its home folder."
        return CheckResult("Files", "warn", detail, fix)
    return CheckResult("Files", "ok", "Files can be sent and fetched.")
