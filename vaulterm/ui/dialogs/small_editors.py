"""The editors for a tunnel and for a snippet."""

from collections.abc import Sequence

from vaulterm.config.hosts.tunnels import parse_tunnel
from vaulterm.config.models import ConfigError, TunnelSpec
from vaulterm.ui.dialogs.form import Choice, Entry, Form, Input
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.window import TerminalWindow

TYPES = {"Local": "local", "Remote": "remote", "SOCKS": "dynamic"}
MEANINGS = {
    "Local": "here to the server",
    "Remote": "the server to here",
    "SOCKS": "a proxy here",
}


class TunnelEditor(Form):
    def __init__(self, window: TerminalWindow, host: str, spec: TunnelSpec | None) -> None:
        super().__init__(window, f"{'Edit' if spec else 'New'} tunnel of {host}")
        self._host, self._old = host, spec
        kind = next((label for label, each in TYPES.items() if spec and spec.type == each), "Local")
        self._type = Choice("Type", list(TYPES), kind)
        self._autostart = Choice(
            "Autostart", ["On", "Off"], "On" if spec and spec.autostart else "Off"
        )
        self._autostart.note = "when a tab on the host connects"
        self._texts = {
            key: Input(label, Field(str(getattr(spec, key, None) or ""), placeholder=example))
            for key, label, example in (
                ("name", "Name", "Postgres"),
                ("listen", "Listen on port", "15432"),
                ("to", "Forward to", "localhost:5432"),
                ("bind", "Listen on address", "loopback only"),
            )
        }

    def entries(self) -> Sequence[Entry]:
        self._type.note = MEANINGS[self._type.value]
        name, *rest = self._used().values()
        return [name, self._type, *rest, self._autostart]

    def _used(self) -> dict[str, Input]:
        socks = self._type.value == "SOCKS"
        return {key: text for key, text in self._texts.items() if not (socks and key == "to")}

    async def save(self) -> None:
        values = {key: text.value for key, text in self._used().items()}
        values |= {"type": TYPES[self._type.value], "autostart": self._autostart.value}
        await self.window.hub.forwarding.save(self._host, parse_tunnel(values), self._old)


class SnippetEditor(Form):
    def __init__(self, window: TerminalWindow, name: str | None) -> None:
        super().__init__(window, f"{'Edit' if name else 'New'} snippet")
        self._hosts, self._old_name = window.hub.stores.hosts, name
        text = self._hosts.snippets().get(name or "", "")
        self._name = Input("Name", Field(name or "", placeholder="Tail the logs"))
        self._text = Input(
            "Commands", Field(text, placeholder="journalctl -fu app", multiline=True)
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
