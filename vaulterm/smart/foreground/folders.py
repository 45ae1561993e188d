"""A pane's folder, from its processes and from folder reports, which any program may print."""

import math
from dataclasses import dataclass

from vaulterm.base.text import clean
from vaulterm.smart.scan.signals import MAX_PATH, Folder


@dataclass(slots=True)
class _Claim:
    """A reported folder that no look at the processes has yet shown to be the shell's."""

    path: str
    at: float
    from_shell: bool
    owner: int | None = None


class Folders:
    """Believes a reported folder for as long as the program that reported it is in front."""

    def __init__(self) -> None:
        self._real: str | None = None
        self._moved_at = -math.inf
        self._name: str | None = None  # the shell's name for the real one, such as a link's
        self._claim: _Claim | None = None
        self._own_host: str | None = None

    @property
    def cwd(self) -> str | None:
        return self._claim.path if self._claim else self._name or self._real

    def reported(self, folder: Folder, from_shell: bool, now: float) -> None:
        """`from_shell`: no command can have printed it."""
        if folder.host and from_shell:
            self._own_host = folder.host
        if not folder.host or self._own_host in (None, folder.host):
            self._claim = _Claim(folder.path, now, from_shell)

    def outdated_report_seen(self, path: str | None) -> None:
        self._real = self._real or _checked(path)

    def report_seen(
        self, path: str | None, front: int | None, asked_at: float, entered_at: float
    ) -> None:
        """`front` is the program in front, or None for a shell at its prompt."""
        if not (path := _checked(path)):
            return
        if path != self._real:
            self._real, self._name, self._moved_at = path, None, asked_at
        claim = self._claim
        if claim is None or asked_at < claim.at:
            return
        if claim.owner is not None:
            if claim.owner != front or self._moved_at == asked_at:
                self._claim = None
        elif front is None:
            # A shell that reports no prompts is known by the `cd` that comes with its folder.
            if claim.from_shell or self._moved_at >= entered_at:
                self._name = claim.path
            self._claim = None
        elif claim.from_shell and self._moved_at == asked_at:
            self._claim = None
        elif claim.from_shell:
            self._name, self._claim = claim.path, None
        else:
            claim.owner = front


def _checked(path: str | None) -> str | None:
    return clean(path, MAX_PATH) if path and path.startswith("/") else None
