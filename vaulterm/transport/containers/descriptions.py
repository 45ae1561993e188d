"""Reading what a runtime says of its containers. All of it is untrusted."""

import posixpath
from collections.abc import Iterator
from typing import Any, NamedTuple

from vaulterm.base.parsing import parse_json_or_none, value_at
from vaulterm.base.patterns import regex
from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import CONTAINER_NAME
from vaulterm.config.models import ContainerRuntime

MAX_LISTED = 2000
MAX_TEXT_CHARACTERS = 200
PS_FORMAT = "{{.ID}}\t{{.Names}}\t{{.Image}}\t{{.Status}}\t{{.Ports}}"

_USER = regex(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}(?::[A-Za-z0-9_.-]{1,64})?")
_SHELL = regex(r"(?:ba|z|fi|a|da)?sh")
_PORT = regex(r"([0-9]{1,5})/tcp")
_HOST_PORT = regex(r"[0-9]{1,5}")
_HOST_ADDRESS = regex(r"[0-9a-fA-F:.]{2,45}")
_FOLDER = regex(r"/[^\0-\x1f\x7f$\ud800-\udfff]{0,1024}")  # `$` begins a variable of VS Code's
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class ListedContainer(NamedTuple):
    """A running container. The text is safe to show."""

    name: str
    image: str
    runtime: ContainerRuntime
    status: str
    ports: str
    id: str


class ContainerInfo(NamedTuple):
    """One container, as it was when its runtime was asked."""

    runtime: ContainerRuntime
    name: str
    id: str
    state: str
    started: str
    image: str
    published: dict[int, tuple[str, int]]  # by its own port: where its host reaches that
    exposed: frozenset[int] = frozenset()
    read_only: bool = False
    context: str = ""  # kubectl's, since another cluster may have a pod of the same name
    # A dev container's own choices. Empty ones are left to the runtime.
    user: str = ""
    folder: str = ""
    shell: str = ""

    @property
    def running(self) -> bool:
        return self.state == "running"

    def is_same_run(self, other: "ContainerInfo") -> bool:
        return self[:5] == other[:5]  # the fields up to `started`


def read_ps(runtime: ContainerRuntime, text: str) -> list[ListedContainer]:
    found = []
    for row in text.split("\n")[:MAX_LISTED]:
        match row.split("\t"):
            case [identifier, names, image, status, ports]:
                name = next((each for each in names.split(",") if "/" not in each), "")
                if CONTAINER_NAME.fullmatch(name):
                    texts = _clean_text(status), _clean_text(ports), identifier[:12]
                    found.append(ListedContainer(name, _clean_text(image), runtime, *texts))
    return found


def read_pods(text: str) -> list[ListedContainer]:
    """One row for each running container of each pod."""
    found = []
    for pod in value_at(parse_json_or_none(text), list, "items")[:MAX_LISTED]:
        for status in value_at(pod, list, "status", "containerStatuses"):
            info = _pod_container(pod, status)
            if info.running and CONTAINER_NAME.fullmatch(info.name):
                row = ListedContainer(info.name, info.image, "kubectl", "Running", "", info.name)
                found.append(row)
    return found


def read_pod(text: str, container: str) -> ContainerInfo | None:
    """Parse the named container from a pod's JSON, or else the one that kubectl would choose."""
    pod = parse_json_or_none(text)
    annotations = value_at(pod, dict, "metadata", "annotations")
    default = value_at(annotations, str, "kubectl.kubernetes.io/default-container")
    names = [value_at(each, str, "name") for each in value_at(pod, list, "spec", "containers")]
    wanted = container or default or next(iter(names), "")
    statuses = value_at(pod, list, "status", "containerStatuses")
    named = (each for each in statuses if value_at(each, str, "name") == wanted)
    found = _pod_container(pod, next(named, {"name": wanted}))
    return found if wanted in names and CONTAINER_NAME.fullmatch(found.name) else None


def _pod_container(pod: object, status: object) -> ContainerInfo:
    names = (value_at(pod, str, "metadata", "namespace"), value_at(pod, str, "metadata", "name"))
    state = next(iter(value_at(status, dict, "state")), "waiting")
    return ContainerInfo(
        "kubectl",
        "/".join((*names, value_at(status, str, "name"))),
        value_at(pod, str, "metadata", "uid"),
        _clean_text(state),
        value_at(status, str, "state", "running", "startedAt"),
        _clean_text(value_at(status, str, "image")),
        {},
    )


def read_inspection(runtime: ContainerRuntime, text: str) -> ContainerInfo | None:
    container = next(iter(value_at(parse_json_or_none(text), list)), None)
    name = value_at(container, str, "Name").removeprefix("/")
    identifier = value_at(container, str, "Id")
    if not (CONTAINER_NAME.fullmatch(name) and CONTAINER_NAME.fullmatch(identifier)):
        return None
    ports = value_at(container, dict, "NetworkSettings", "Ports")
    exposed = map(_PORT.fullmatch, [*ports, *value_at(container, dict, "Config", "ExposedPorts")])
    info = ContainerInfo(
        runtime,
        name,
        identifier,
        state=_clean_text(value_at(container, str, "State", "Status")),
        started=value_at(container, str, "State", "StartedAt"),
        image=_clean_text(value_at(container, str, "Config", "Image")),
        published=dict(_published_ports(ports)),
        exposed=frozenset(int(each[1]) for each in exposed if each),
        read_only=value_at(container, bool, "HostConfig", "ReadonlyRootfs"),
    )
    return _with_dev_container_choices(info, container)


def _published_ports(ports: dict[str, Any]) -> Iterator[tuple[int, tuple[str, int]]]:
    for key in ports:
        if (inner := _PORT.fullmatch(key)) and (bindings := value_at(ports, list, key)):
            address = value_at(bindings[0], str, "HostIp") or "0.0.0.0"
            port = value_at(bindings[0], str, "HostPort")
            is_port = _HOST_PORT.fullmatch(port) and int(port) < 65536
            if is_port and _HOST_ADDRESS.fullmatch(address):
                yield int(inner[1]), (_LOOPBACK_FOR.get(address, address), int(port))


def _with_dev_container_choices(info: ContainerInfo, container: object) -> ContainerInfo:
    """Add the user, folder and shell. Of the label's entries, the last that has a value wins."""
    labels = value_at(container, dict, "Config", "Labels")
    metadata = parse_json_or_none(value_at(labels, str, "devcontainer.metadata"))
    entries = (metadata if isinstance(metadata, list) else [metadata])[::-1]

    def last(*keys: str) -> str:
        return next(filter(None, (value_at(entry, str, *keys) for entry in entries)), "")

    user = last("remoteUser") or last("containerUser")
    shell = last("customizations", "vscode", "settings", "terminal.integrated.defaultProfile.linux")
    project = value_at(labels, str, "devcontainer.local_folder")
    folders = [last("workspaceFolder"), *_mounted_at(container, project)]
    return info._replace(
        user=user if _USER.fullmatch(user) else "",
        folder=next(filter(_FOLDER.fullmatch, folders), ""),
        shell=shell if _SHELL.fullmatch(shell) else "",
    )


def _mounted_at(container: object, folder: str) -> Iterator[str]:
    """Where a folder of the host shows in the container, by the closest mount first."""
    mounts = [
        (value_at(each, str, "Source"), value_at(each, str, "Destination"))
        for each in value_at(container, list, "Mounts")
    ]
    for source, destination in sorted(mounts, reverse=True):
        if source and f"{folder}/".startswith(f"{source}/"):
            yield posixpath.normpath(destination + folder.removeprefix(source))


def _clean_text(text: str) -> str:
    return clean(text, MAX_TEXT_CHARACTERS)
