"""The editors for a host and for a group."""

import shlex
from collections.abc import Sequence
from typing import Any, Literal

from vaulterm.config.models import ConfigError, Inherited
from vaulterm.transport.shells.startup.integration import integration_line
from vaulterm.ui.dialogs.form import Choice, Entry, Form, Input, Link
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Line, Span, wrap
from vaulterm.ui.pages.hosts import HostsPage
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.text import Reader
from vaulterm.ui.widgets.view import View
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace import completion

UNSET = "Default"
NO_GROUP = "None"
SWITCH: dict[str, object] = {"On": True, "Off": False}
LABELS = {
    "address": "Address",
    "user": "User",
    "port": "Port",
    "identity_file": "Identity file",
    "group": "Group",
    "jump": "Jump host",
    "shell_integration": "Shell integration",
    "startup": "Startup snippet",
    "keep_session": "Keep session",
    "forward_agent": "Forward agent",
    "auto_forward": "Auto-forward ports",
    "login": "Log in with",
    "allow_mcp": "MCP access",
    "scheme": "Color scheme",
    "env": "Environment",
    "tags": "Tags",
}
BASIC = ("address", "user", "port", "identity_file", "group")
EXAMPLES = {
    "identity_file": "e.g. ~/.ssh/id_ed25519",
    "jump": "e.g. bastion, or user@host:port",
    "startup": "e.g. cd ~/app",
    "env": "e.g. LC_TEAM=web",
    "tags": "e.g. eu, staging",
}
ABOUT = {
    "address": "A DNS name, an IP address, or an alias from ~/.ssh/config.",
    "identity_file": "A private key. Without one, your agent and usual keys are tried.",
    "group": "The host takes from its group whatever it does not set itself.",
    "jump": "The connection goes through this host. Commas chain several.",
    "shell_integration": "Lets Vaulterm see each command and its exit code.",
    "startup": "Typed into each new shell.",
    "keep_session": "Shells survive a lost connection. The server needs tmux.",
    "forward_agent": "Programs on the server can use the keys in your SSH agent.",
    "auto_forward": "Forward the ports of dev servers as they appear.",
    "login": "Auto uses OpenSSH only where the built-in login would not work.",
    "allow_mcp": "What coding agents may do in its panes, through `vaulterm mcp`.",
    "env": "Sent to each shell, if the server's AcceptEnv allows it.",
    "tags": "Words that find it in a search.",
}


class IntegrationLine(View):
    """Shows the shell-integration line byte for byte."""

    title = "The shell-integration command"
    width = 200

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__()
        self.window = window
        self.body = self.scroller = Reader(self._lines)

    def actions(self) -> Sequence[Action]:
        return [Action("c", "Copy", lambda: self.window.copy(integration_line()))]

    def _lines(self, width: int) -> list[Line]:
        line = integration_line().rstrip("\r\n")
        # Cut by length, not at spaces, so that every byte is there to see.
        cut = [[Span(line[at : at + width], "field")] for at in range(0, len(line), width)]
        about = f"Vaulterm types this line of {len(line)} bytes, which begins with a space."
        return [*wrap(about, width, "dim"), [], *cut]


class HostEditor(Form):
    """Edits a host or a group, and shows what each unset value would inherit."""

    def __init__(
        self, window: TerminalWindow, kind: Literal["host", "group"], name: str | None
    ) -> None:
        super().__init__(window, f"Edit {kind} {name}" if name else f"New {kind}")
        self._kind, self._old_name = kind, name
        self._hosts = hosts = window.hub.stores.hosts
        read = hosts.host_values if kind == "host" else hosts.group_values
        own: dict[str, Any] = read(name) if name else {}
        self._choices: dict[str, dict[str, object]] = {
            "group": {group: group for group in hosts.groups()},
            **dict.fromkeys(("shell_integration", "keep_session"), SWITCH),
            **dict.fromkeys(("forward_agent", "auto_forward"), SWITCH),
            "login": {"Auto": "auto", "Built-in": "builtin", "OpenSSH": "openssh"},
            "allow_mcp": {"None": "none", "Read": "read", "Write": "write"},
            "scheme": {each: each for each in window.hub.stores.schemes if each != UNSET},
        }
        keys = [key for key in LABELS if kind == "host" or key not in ("address", "group")]
        self._name = Input("Name", Field(name or "", on_change=self._look_up_inherited))
        self._inputs = {key: self._input(key, own.get(key)) for key in keys}
        self._opened_with = {key: entry.value for key, entry in self._inputs.items()}
        self._more = Link("▸ More options", self._toggle_more)
        self._view = Link("View the command", lambda: window.overlays.open(IntegrationLine(window)))
        self._expanded = False
        self._look_up_inherited()

    def entries(self) -> Sequence[Entry]:
        entries: list[Entry] = [self._name]
        entries += [entry for key, entry in self._inputs.items() if key in BASIC]
        entries.append(self._more)
        for key, entry in self._inputs.items():
            if self._expanded and key not in BASIC:
                entries += [entry, self._view] if key == "shell_integration" else [entry]
        return entries

    def about(self, entry: Entry | None) -> str:
        return next((ABOUT.get(key, "") for key, each in self._inputs.items() if each is entry), "")

    async def save(self) -> None:
        # Only what was changed here is written, so an edit made meanwhile elsewhere survives.
        changes = {
            key: self._value(key)
            for key, entry in self._inputs.items()
            if entry.value != self._opened_with[key]
        }
        name = self._name.value
        if not name:
            raise ConfigError(f"Give the {self._kind} a name.")
        save = self._hosts.save_host if self._kind == "host" else self._hosts.save_group
        renamed = self._old_name if self._old_name != name else None
        await save(name, changes, rename_from=renamed, create=self._old_name is None)
        configuration = self.window.hub.configuration
        if renamed and self._kind == "host":
            await configuration.adopt(renamed, name)
        await configuration.hosts_changed()
        if self._kind == "host" and isinstance(page := self.window.overlays.page, HostsPage):
            page.select(name)

    def _input(self, key: str, value: Any) -> Input | Choice:
        if key not in self._choices:
            hosts = completion.names(lambda: (host.name for host in self._hosts.summaries()))
            one = {"identity_file": completion.local_paths, "jump": hosts}.get(key)
            complete = one and completion.last_of_list(one)
            field = Field(_as_text(key, value), multiline=key == "startup", complete=complete)
            field.placeholder = EXAMPLES.get(key, "")
            return Input(LABELS[key], field)
        options = self._choices[key]
        if value is not None and value not in options.values():
            options[str(value)] = value
        unset = NO_GROUP if key == "group" else UNSET
        current = next((label for label, each in options.items() if each == value), unset)
        changed = self._look_up_inherited if key == "group" else None
        return Choice(LABELS[key], [*options, unset], current, on_change=changed)

    def _value(self, key: str) -> object:
        text = self._inputs[key].value
        if key in self._choices:
            return self._choices[key].get(text)
        if key == "env":
            return _parse_env(text) or None
        if key == "identity_file" and ", " in text:
            return text.split(", ")
        return text or None

    def _toggle_more(self) -> None:
        self._expanded = not self._expanded
        self._more.text = f"{'▾' if self._expanded else '▸'} More options"

    def _look_up_inherited(self) -> None:
        if self._kind == "host":
            self.window.start(self._show_inherited(self._name.value, self._value("group")))

    async def _show_inherited(self, name: str, group: object) -> None:
        inherited = await self._hosts.inherited(name, group if isinstance(group, str) else None)
        if (name, group) != (self._name.value, self._value("group")):
            return
        if not name:
            inherited["address"] = Inherited("same as the name", "default")
        for key, entry in self._inputs.items():
            value, origin = inherited.get(key, Inherited("", "default"))
            labels = {
                str(each).lower(): label for label, each in self._choices.get(key, {}).items()
            }
            value = labels.get(value, value)
            said = f"{value} ({origin if origin == 'default' else f'from {origin}'})" * bool(value)
            if isinstance(entry, Input):
                entry.field.placeholder = said.replace("\n", "; ") or EXAMPLES.get(key, "")
            elif key == "shell_integration" and origin == "default":
                entry.note = "Default: from group, or off"
            elif key != "group":
                meaning = value if origin == "default" else said
                entry.note = f"Default: {meaning}" if value else ""
        self.redraw()


def _as_text(key: str, value: Any) -> str:
    if key == "env" and value:
        return " ".join(f"{name}={shlex.quote(text)}" for name, text in value.items())
    return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)


def _parse_env(text: str) -> dict[str, str]:
    try:
        words = shlex.split(text)
    except ValueError:
        raise ConfigError("Environment: a quotation mark is not closed.") from None
    for word in words:
        if "=" not in word:
            raise ConfigError(f"Environment: write {word!r} as NAME=value.")
    return {name: value for name, _, value in (word.partition("=") for word in words)}
