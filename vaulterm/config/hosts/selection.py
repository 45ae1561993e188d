"""Choosing several hosts at once: by name, pattern, `@group` and `tag:name`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from vaulterm.config.models import ConfigError, HostSummary
from vaulterm.config.values import describe, suggestion


def select_hosts(text: str, saved: Sequence[HostSummary]) -> list[str]:
    """The hosts of a comma list, in order and each once. A part that finds none is an error."""
    if any(host.name == text for host in saved):
        return [text]
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if not parts:
        raise ConfigError("No host is given. Give names, patterns, @group or tag:name.")
    return list(dict.fromkeys(name for part in parts for name in _matching_names(part, saved)))


def _matching_names(part: str, saved: Sequence[HostSummary]) -> list[str]:
    if any(host.name == part for host in saved):
        return [part]
    if part.startswith("@"):
        group = part[1:]
        found = [host.name for host in saved if host.group == group]
        groups = {host.group for host in saved if host.group}
        lack = f"is in the group {describe(group)}.{suggestion(group, groups)}"
    elif part.startswith("tag:"):
        tag = part.removeprefix("tag:")
        found = [host.name for host in saved if tag in host.tags]
        tags = {each for host in saved for each in host.tags}
        lack = f"has the tag {describe(tag)}.{suggestion(tag, tags)}"
    elif set(part) & set("*?") or ("[" in part and ":" not in part):  # not [::1]:22
        found = [host.name for host in saved if fnmatchcase(host.name, part)]
        lack = f"matches {describe(part)}."
    else:
        return [part]  # an address, as for `connect`
    if not found:
        raise ConfigError(f"No saved host {lack}")
    return found
