"""Asking docker, podman and kubectl about containers, and the command lines that enter one."""

import asyncio
import typing
from collections.abc import Sequence
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.config.models import ContainerRuntime
from vaulterm.smart.programs.container_lines import LOCAL_ENGINE
from vaulterm.transport.containers import descriptions
from vaulterm.transport.containers.descriptions import ContainerInfo, ListedContainer
from vaulterm.transport.errors import CommandTimeout, MachineError
from vaulterm.transport.machines.machine import Machine
from vaulterm.transport.scripts import script_argv

RUNTIMES: tuple[ContainerRuntime, ...] = typing.get_args(ContainerRuntime)
ANSWER_SECONDS = 15.0
MAX_ANSWER_BYTES = 32 << 20
NOT_FOUND = 127
SHORT_ID_CHARACTERS = 12

_NO_SUCH = regex(r"(?i)no such (?:container|object)|\(NotFound\)")
_NO_RIGHT = regex(r"(?i)permission denied|forbidden|unauthorized|must be logged in")
_NO_ENGINE = regex(r"(?i)(?:cannot|unable to|failed to) connect|connection.{0,300} refused")
# By default Ctrl-P is held back, in case Ctrl-Q follows. docker cannot turn that off.
_DETACH_KEYS = {"docker": "ctrl-^,ctrl-^,ctrl-^,ctrl-^,ctrl-q", "podman": ""}


class ContainerError(MachineError):
    """A container cannot be used. `fix` is longer advice."""

    def __init__(self, sentence: str, fix: str = "") -> None:
        super().__init__(sentence)
        self.fix = fix


class NoRuntime(ContainerError):
    pass


class NoSuchContainer(ContainerError):
    pass


class ContainerListing(NamedTuple):
    containers: list[ListedContainer]
    problems: list[str]  # of the runtimes that are there and did not answer


async def list_containers(host: Machine) -> ContainerListing:
    """The running containers of every runtime. Raises MachineError if none of them answers."""

    async def ask(runtime: ContainerRuntime) -> list[ListedContainer] | ContainerError:
        try:
            if runtime == "kubectl":
                _, text = await _ask_runtime(host, runtime, ("get", "pods", "-o", "json"))
                return descriptions.read_pods(text)
            _, text = await _ask_runtime(host, runtime, ("ps", "--format", descriptions.PS_FORMAT))
            return descriptions.read_ps(runtime, text)
        except ContainerError as error:
            return error

    answers = await asyncio.gather(*map(ask, RUNTIMES))
    errors = [each for each in answers if isinstance(each, ContainerError)]
    if len(errors) == len(answers):
        raise _combined_error(host, errors)
    # `docker` may be another name for podman.
    by_id = {row.id: row for rows in answers[::-1] if isinstance(rows, list) for row in rows}
    problems = [str(error) for error in errors if not isinstance(error, NoRuntime)]
    return ContainerListing(
        sorted(by_id.values(), key=lambda row: (row.runtime, row.name)), problems
    )


async def find_container(
    host: Machine, name: str, runtime: ContainerRuntime | None, *, log_in: bool = True
) -> ContainerInfo:
    """Find a container, even stopped, in `runtime` or else in any. Raises MachineError."""
    if runtime:
        return await _describe_with(host, name, runtime, log_in)
    errors = []
    for candidate in ("kubectl",) if "/" in name else RUNTIMES:
        try:
            return await _describe_with(host, name, candidate, log_in)
        except ContainerError as error:
            errors.append(error)
    raise _combined_error(host, errors)


async def still_running(
    host: Machine, before: ContainerInfo, *, log_in: bool
) -> ContainerInfo | None:
    """The same container if it still runs, whatever its name or kubectl's context is now."""
    name = before.name if before.runtime == "kubectl" else before.id
    try:
        now = await _describe_with(host, name, before.runtime, log_in, before.context)
    except NoSuchContainer:
        return None
    return now if now.running and now.id == before.id else None


def context_option(context: str) -> list[str]:
    return [f"--context={context}"] if context else []


def exec_argv(container: ContainerInfo, user: str, *, terminal: bool = False) -> list[str]:
    """The words before a command that is to run inside."""
    flags = ["-i", "-t"] if terminal else ["-i"]
    if container.runtime == "kubectl":
        namespace, pod, name = container.name.split("/")
        kubectl = ["kubectl", *context_option(container.context)]
        return [*kubectl, "exec", *flags, "-n", namespace, pod, "-c", name, "--"]
    # Also without a terminal, or the runtime would look for its default keys in a file's bytes.
    flags.append(f"--detach-keys={_DETACH_KEYS[container.runtime]}")
    if user := user or container.user:
        flags.append(f"--user={user}")
    return [container.runtime, "exec", *flags, container.id]


def error_line(output: bytes) -> str:
    """The line of a runtime's output that says what went wrong, fit to end a sentence."""
    lines = output.decode(errors="replace").strip().splitlines() or ["nothing"]
    line = next((each for each in reversed(lines) if "rror" in each), lines[-1])
    return clean(line.removeprefix("Error: "), 300).rstrip(".")


async def _describe_with(
    host: Machine, name: str, runtime: ContainerRuntime, log_in: bool, context: str = ""
) -> ContainerInfo:
    try:
        if runtime == "kubectl":
            namespace, pod, container = _pod_parts(name)
            where = ("-n", namespace) if namespace else ()
            arguments = (*context_option(context), "get", "pod", *where, pod, "-o", "json")
            context, text = await _ask_runtime(host, runtime, arguments, log_in)
            if found := descriptions.read_pod(text, container):
                found = found._replace(context=context)
        else:
            engine, text = await _ask_runtime(host, runtime, ("container", "inspect", name), log_in)
            found = descriptions.read_inspection(runtime, text)
            if found and found.name != name and len(name) < SHORT_ID_CHARACTERS:
                found = None  # the runtime took a name such as `db` for the start of an id
            if found and not LOCAL_ENGINE.fullmatch(engine):
                found = found._replace(published={})  # its ports are on the engine's machine
    except NoSuchContainer:
        found = None
    if found is None:
        raise NoSuchContainer(
            f"There is no container called {name} on {host.name}.",
            "`vaulterm containers` lists those that run.",
        )
    return found


def _pod_parts(name: str) -> list[str]:
    """Namespace, pod and container, from POD, NAMESPACE/POD or NAMESPACE/POD/CONTAINER."""
    parts = name.split("/") if "/" in name else ["", name]
    return [*parts, ""][:3]


async def _ask_runtime(
    host: Machine, runtime: ContainerRuntime, arguments: Sequence[str], log_in: bool = True
) -> tuple[str, str]:
    """The engine's address (for kubectl, the context), and its answer."""
    where = f"{runtime} on {host.name}"
    try:
        result = await host.run(
            script_argv("container-engine.sh", runtime, *arguments),
            max_bytes=MAX_ANSWER_BYTES,
            seconds=ANSWER_SECONDS,
            log_in=log_in,
        )
    except CommandTimeout:
        raise ContainerError(f"{where} did not answer in {ANSWER_SECONDS:g} seconds.") from None
    if result.ok:
        engine, _, text = result.stdout.decode(errors="replace").partition("\n")
        return engine, text
    error_output = result.stderr.decode(errors="replace")
    cause = error_line(result.stderr)
    if result.status == NOT_FOUND:
        or_no_cluster = ", or has no cluster," if runtime == "kubectl" else ""
        fix = "Install it, or add its folder to the PATH that a command over SSH gets."
        raise NoRuntime(f"{runtime} is not installed{or_no_cluster} on {host.name}.", fix)
    if _NO_SUCH.search(error_output):
        raise NoSuchContainer(cause)
    if _NO_RIGHT.search(error_output):
        fix = "Add it to the `docker` group, and log in again." if runtime == "docker" else ""
        raise ContainerError(f"Your account has no right to use {where}: {cause}.", fix)
    if _NO_ENGINE.search(error_output):
        raise ContainerError(f"{where} cannot reach its engine: {cause}.", "Start the engine.")
    raise ContainerError(f"{where} failed: {cause if result.status else 'it said too much'}.")


def _combined_error(host: Machine, errors: list[ContainerError]) -> ContainerError:
    """One error with every runtime's failure, since any that failed may have the container."""
    if not (present := [each for each in errors if not isinstance(each, NoRuntime)]):
        lack = "neither docker, nor podman, nor a kubectl with a cluster"
        return NoRuntime(f"There is {lack} on {host.name}.", errors[0].fix)
    present.sort(key=lambda error: not isinstance(error, NoSuchContainer))
    return type(present[0])(" ".join(dict.fromkeys(map(str, present))), present[-1].fix)
