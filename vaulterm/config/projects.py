"""projects/NAME.yaml: tabs and splits, each pane with a host, a folder and a command."""

import contextlib
import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from vaulterm.base.text import UNSAFE
from vaulterm.config import values
from vaulterm.config.files import read_file, update_file, write_atomically
from vaulterm.config.hosts.targets import parse_container_target, parse_target
from vaulterm.config.models import ConfigError, Host
from vaulterm.config.paths import Paths
from vaulterm.config.values import BadValue, KeyPath
from vaulterm.config.yaml.file import YamlFile

MAX_PANES = 100
MAX_NAME_LENGTH = 60
LOCAL = "local"
UNSAVED = "ssh://"  # marks a one-word address, which would otherwise be a mistyped saved host


class ProjectNode(Struct, frozen=True, omit_defaults=True):
    """A tab, a split or a pane. One without `panes` is a pane."""

    name: str | None = None  # of a tab
    host: str | None = None
    folder: str | None = None
    run: str | None = None
    size: int | None = None  # in percent of the split that it is in
    split: Literal["right", "down"] | None = None
    panes: tuple["ProjectNode", ...] = ()
    folder_optional: bool = False  # the folder was written for another host

    def leaves(self) -> Iterator["ProjectNode"]:
        if not self.panes:
            yield self
        for node in self.panes:
            yield from node.leaves()

    def inheriting(self, outer: "ProjectNode") -> "ProjectNode":
        """A copy in which a missing host or folder, here or in its panes, comes from `outer`."""
        host = self.host or outer.host
        folder = self.folder or outer.folder
        optional = outer.folder_optional or outer.host not in (None, host)
        if self.folder:
            if not self.folder.startswith(("/", "~")):
                folder = posixpath.join(outer.folder or "~", self.folder)
            optional = False
        filled = replace(self, host=host, folder=folder, folder_optional=optional and bool(folder))
        return replace(filled, panes=tuple(each.inheriting(filled) for each in self.panes))


class Project(Struct, frozen=True):
    name: str
    tabs: tuple[ProjectNode, ...]
    mistakes: list[str]  # about what was left out

    @property
    def panes(self) -> list[ProjectNode]:
        return [pane for tab in self.tabs for pane in tab.leaves()]


def _check_folder(value: object) -> str:
    folder = values.line(value)
    return f"~{folder[5:]}" if folder.partition("/")[0] == "$HOME" else folder


def _is_one_word(host: str) -> bool:
    return bool(re.fullmatch(r"[\w-]+", host)) and host != "localhost"


def host_entry(host: Host | None) -> str:
    """The host's name in a project's file."""
    if host is None:
        return LOCAL
    return UNSAVED + host.name if not host.saved and _is_one_word(host.name) else host.name


def _check_host(saved: Collection[str] | None, value: object) -> str:
    name = values.name(value)
    if saved is None or name in saved or name == LOCAL or parse_container_target(name):
        return name
    if _is_one_word(name):
        advice = values.suggestion(name, [*saved, LOCAL])
        advice += f" If it is an address, write {UNSAVED}{name}."
        raise BadValue(f'there is no saved host "{name}".{advice}')
    parse_target(name)
    return name


def target_of_entry(entry: str) -> str:
    """The reverse of `host_entry`, for any host but this computer."""
    name = entry.removeprefix(UNSAVED)
    return name if _is_one_word(name) else entry


def _refuse_empty_host(entries: object) -> None:
    """An empty `host:` would count as absent, and its commands would run on another machine."""
    if isinstance(entries, dict) and entries.get("host", LOCAL) is None:
        raise BadValue(f"expected a host, or {LOCAL} for this computer.", "host")


def _check_node(place: dict[str, values.Validator], value: object) -> ProjectNode:
    """Check a tab or pane. Text alone is a command, and an empty entry is a shell."""
    checks: dict[str, values.Validator] = {
        "name": values.line,
        **place,
        "run": lambda text: values.text(text).strip(),
        "size": lambda text: values.whole_number(1, 99)(str(text).removesuffix("%")),
        "split": values.one_of("right", "down"),
        "panes": lambda nodes: tuple(values.list_of(partial(_check_node, place))(nodes)),
    }
    if isinstance(value, str):
        return ProjectNode(run=checks["run"](value))
    _refuse_empty_host(value)
    node = ProjectNode(**values.record(checks)(value))
    if node.run and node.panes:
        raise BadValue('"run" belongs to one pane. Move it into "panes".', "run")
    return node


def _check_tabs(saved: Collection[str] | None, data: object) -> tuple[ProjectNode, ...]:
    place: dict[str, values.Validator] = {
        "host": partial(_check_host, saved),
        "folder": _check_folder,
    }
    check_tabs = values.list_of(values.optional(partial(_check_node, place)))
    given = values.document({"name": values.line, **place, "tabs": check_tabs})(data)
    _refuse_empty_host(data)
    top = ProjectNode(host=given.get("host"), folder=given.get("folder"))
    tabs = tuple(filter(None, given.get("tabs", ())))
    if sum(1 for tab in tabs for _ in tab.leaves()) > MAX_PANES:
        raise BadValue(f"a project has at most {MAX_PANES} panes.", "tabs")
    return tuple(tab.inheriting(top.inheriting(ProjectNode())) for tab in tabs)


def _part_to_skip(path: KeyPath) -> KeyPath | None:
    """Skip the whole tab or pane, since a mistyped `host` must not run its command elsewhere."""
    places = [index for index, step in enumerate(path) if isinstance(step, int)]
    if places and path[-1] in ("name", "size", "split"):
        return path
    return path[: places[-1] + 1] if places else None


def project_names(paths: Paths) -> list[str]:
    with contextlib.suppress(OSError):
        files = (paths.config_dir / "projects").glob("[!.]*.yaml")
        return sorted(unicodedata.normalize("NFC", file.stem) for file in files)
    return []


def project_file(paths: Paths, name: str) -> Path:
    """The project's path. A name is never a path, so only the user's own configuration counts."""
    is_unsafe = "/" in name or name.startswith(".") or UNSAFE.search(name)
    if is_unsafe or not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ConfigError(
            f"{values.describe(name)} is not a project's name. A name has up to {MAX_NAME_LENGTH} "
            "characters, no slash, and no dot at its start."
        )
    return paths.config_dir / "projects" / f"{name}.yaml"


def read_project(paths: Paths, name: str, saved_hosts: Collection[str] | None = None) -> Project:
    """Read a project (blocking), and check its hosts if given the saved ones. Raises if empty."""
    path = project_file(paths, name)
    if not path.exists():
        advice = values.suggestion(name, project_names(paths)) or " Save Project makes one."
        raise ConfigError(f'There is no project "{name}": {path} does not exist.{advice}')
    file = YamlFile(
        path, paths.state_dir / "projects", partial(_check_tabs, saved_hosts), _part_to_skip
    )
    file.load()
    if file.error:
        raise file.error
    if not file.current:
        raise ConfigError("\n".join(file.mistakes) or f'{path}, line 1: "tabs" lists no tab.')
    return Project(name, file.current, file.mistakes)


def write_project(paths: Paths, name: str, tabs: list[ProjectNode]) -> Path | None:
    """Write a project (blocking). Returns the backup made of an earlier, different file."""
    from vaulterm.config.yaml.patch import inline

    def lines(nodes: list[dict[str, Any]], margin: str) -> Iterator[str]:
        for node in nodes:
            entries = [f"{key}: {inline(value)}" for key, value in node.items() if key != "panes"]
            if "panes" in node:
                entries.append("panes:")
            yield f"{margin}- " + f"\n{margin}  ".join(entries)
            yield from lines(node.get("panes", ()), f"{margin}    ")

    path = project_file(paths, name)
    backup = None
    head = [f"version: {values.FILE_VERSION}", "tabs:"]
    text = "\n".join([*head, *lines(to_builtins(tabs), "  "), ""])
    if (old := read_file(path)) and old != text.encode():
        backup = path.with_name(f"{path.name}.bak")
        update_file(backup, lambda _: old)
    write_atomically(path, text)
    return backup
