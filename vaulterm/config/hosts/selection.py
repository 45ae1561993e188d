"""Choosing several hosts at once: by name, pattern, `@group` and `tag:name`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from vaulterm.config.models import ConfigError, HostSummary
from vaulterm.config.values import describe, suggestion


def select_hosts(text: str, saved: Sequence[HostSummary]) -> list[str]:
    """The hosts of a comma list, in order and each once. A term that finds none is an error."""
    if any(host.name == text for host in saved):
        return [text]
    terms = [term.strip() for term in text.split(",") if term.strip()]
    if not terms:
        raise ConfigError("No host is given. Give names, patterns, @group or tag:name.")
    return list(dict.fromkeys(name for term in terms for name in _matching_names(term, saved)))


def _matching_names(term: str, saved: Sequence[HostSummary]) -> list[str]:
    if any(host.name == term for host in saved):
        return [term]
    if term.startswith("@"):
        group = term[1:]
        found = [host.name for host in saved if host.group == group]
        groups = {host.group for host in saved if host.group}
        condition = f"is in the group {describe(group)}.{suggestion(group, groups)}"
    elif term.startswith("tag:"):
        tag = term.removeprefix("tag:")
        found = [host.name for host in saved if tag in host.tags]
        tags = {name for host in saved for name in host.tags}
        condition = f"has the tag {describe(tag)}.{suggestion(tag, tags)}"
    elif set(term) & set("*?") or ("[" in term and ":" not in term):  # not [::1]:22
        found = [host.name for host in saved if fnmatchcase(host.name, term)]
        condition = f"matches {describe(term)}."
    else:
        return [term]  # an address, as for `connect`
    if not found:
        raise ConfigError(f"No saved host {condition}")
    return found
