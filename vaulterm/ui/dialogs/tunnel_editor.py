"""The editor for a tunnel."""

from collections.abc import Sequence

from vaulterm.config.hosts.tunnels import parse_tunnel
from vaulterm.config.models import TunnelSpec
from vaulterm.ui.dialogs.form import Choice, Entry, Form, Input
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.window import TerminalWindow

TYPES = {"Local": "local", "Remote": "remote", "SOCKS": "dynamic"}
MEANINGS = {
    "Local": "A port on this computer leads to one on the server",
    "Remote": "A port on the server leads to one on this computer",
    "SOCKS": "A SOCKS proxy on this computer, through the server",
}


class TunnelEditor(Form):
    """Adds a tunnel to a saved host, or changes one."""

    def __init__(self, window: TerminalWindow, host: str, spec: TunnelSpec | None) -> None:
        super().__init__(window, f"{'Edit' if spec else 'New'} tunnel on {host}")
        self._host, self._old = host, spec
        kind = next((label for label, each in TYPES.items() if spec and spec.type == each), "Local")
        self._type = Choice("Type", list(TYPES), kind)
        self._autostart = Choice(
            "Autostart", ["On", "Off"], "On" if spec and spec.autostart else "Off"
        )
        self._autostart.note = "Start it when a tab on this host connects"
        self._follow = Choice("Follow", ["On", "Off"], "On" if spec and spec.follow else "Off")
        self._follow.note = "Run only while the server's port is open"
        self._texts = {
            key: Input(label, Field(str(getattr(spec, key, None) or ""), placeholder=example))
            for key, label, example in (
                ("name", "Name", "e.g. Postgres"),
                ("listen", "Listen on port", "e.g. 15432"),
                ("to", "Forward to", "e.g. localhost:5432"),
                ("bind", "Listen on address", "loopback only"),
            )
        }

    def entries(self) -> Sequence[Entry]:
        self._type.note = MEANINGS[self._type.value]
        name, *rest = self._used().values()
        follow = [self._follow] if self._type.value == "Local" else []
        return [name, self._type, *rest, self._autostart, *follow]

    def _used(self) -> dict[str, Input]:
        socks = self._type.value == "SOCKS"
        return {key: text for key, text in self._texts.items() if not (socks and key == "to")}

    async def save(self) -> None:
        values = {key: text.value for key, text in self._used().items()}
        values |= {"type": TYPES[self._type.value], "autostart": self._autostart.value}
        if self._type.value == "Local":
            values["follow"] = self._follow.value
        await self.window.hub.forwarding.save(self._host, parse_tunnel(values), self._old)
