"""What every part of the interface may reach: the workspace, its commands, and what is open."""

from collections.abc import Coroutine, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from vaulterm.ui.input.keymap import Keymap
from vaulterm.ui.input.scrollback import Scrollback
from vaulterm.ui.kit.text import Click
from vaulterm.ui.notices import Notices
from vaulterm.ui.overlays import Overlays
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import Registry, Section
from vaulterm.workspace.frontend import Notice


@dataclass(frozen=True)
class DeskContext(Context):
    """What commands get when there is a screen."""

    desk: "Desk" = field(kw_only=True)


class Desk:
    def __init__(
        self, context: Context, sections: Iterable[Section], overlays: Overlays, notices: Notices
    ) -> None:
        self.context = DeskContext(**vars(context), desk=self)
        self.workspace = context.workspace
        self.registry = Registry(self.context, sections)
        self.overlays = overlays
        self.notices = notices
        self.scrollback = Scrollback(self.workspace)
        self.prefix_pressed = False
        self.offering_tour = False
        self.keymap = Keymap(self.registry, self.workspace.settings)
        self._tell_unknown_keys([])
        self.workspace.configured.connect(self._rebind)

    def start(self, work: Coroutine[Any, Any, object]) -> None:
        """Do it in the background. A failure becomes a notice."""
        self.workspace.background.start(work)

    def run(self, command: str, *words: str, **named: str) -> None:
        self.start(self.registry.run(command, words, interactive=True, **named))

    def does(self, command: str, *words: str, **named: str) -> Click:
        return partial(self.run, command, *words, **named)

    def _rebind(self) -> None:
        told = self.keymap.unknown
        self.keymap = Keymap(self.registry, self.workspace.settings)
        self._tell_unknown_keys(told)

    def _tell_unknown_keys(self, told: list[str]) -> None:
        for name in self.keymap.unknown:
            if name not in told:
                place = self.context.stores.paths.settings_file
                self.notices.show(Notice(f"{place}: keys: {self.registry.no_such(name)}", "error"))
