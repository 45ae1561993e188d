"""The editor for a snippet."""

from collections.abc import Sequence

from vaulterm.config.models import ConfigError
from vaulterm.ui.dialogs.form import Entry, Form, Input
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.window import TerminalWindow


class SnippetEditor(Form):
    """Adds a snippet, or changes or renames one."""

    def __init__(self, window: TerminalWindow, name: str | None) -> None:
        super().__init__(window, f"{'Edit' if name else 'New'} snippet")
        self._hosts, self._old_name = window.hub.stores.hosts, name
        text = self._hosts.snippets().get(name or "", "")
        self._name = Input("Name", Field(name or "", placeholder="e.g. Tail the logs"))
        self._text = Input(
            "Commands", Field(text, placeholder="e.g. journalctl -fu app", multiline=True)
        )

    def entries(self) -> Sequence[Entry]:
        return [self._name, self._text]

    async def save(self) -> None:
        name = self._name.value
        if not name or not self._text.value:
            raise ConfigError("A snippet needs a name and a command.")
        if name != self._old_name and name in self._hosts.snippets():
            raise ConfigError(f"There is a snippet called {name!r} already.")
        await self._hosts.save_snippet(name, self._text.value)
        if self._old_name and name != self._old_name:
            await self._hosts.save_snippet(self._old_name, None)
