"""The editors for a host, a group, a tunnel and a snippet."""

import shlex
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from vaulterm.config.hosts.schema import GROUP_KEYS, LOGIN_KEYS, parse_tunnel
from vaulterm.config.models import ConfigError, InheritedValue, TunnelSpec
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.transport.shells.startup.commands import integration_line
from vaulterm.ui.dialogs.form import ChoiceInput, Form, FormItem, FormLink, TextInput
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.pages.hosts import HostsPage
from vaulterm.ui.render.spans import Line, Span, wrap
from vaulterm.ui.widgets.field import Field
from vaulterm.ui.widgets.page import WindowView
from vaulterm.ui.widgets.text import ScrollingText
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.completion import complete_from, last_of_list, local_paths

UNSET = "Default"
NO_GROUP = "None"
SWITCH: dict[str, object] = {"On": True, "Off": False}
LABELS = {
    "address": "Address",
    "container": "Container",
    "via": "On host",
    "runtime": "Runtime",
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
    "smart_panes": "Smart panes",
    "probe": "Probe",
}
CONTAINER_KEYS = ("container", "via", "runtime")
BASIC_KEYS = ("address", *CONTAINER_KEYS, "user", "port", "identity_file", "group")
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
    "smart_panes": "Off makes this host's panes plain terminals, with no status.",
    "probe": "A script on a second channel, which sees what each pane runs.",
    "login": "Auto uses OpenSSH only where the built-in login would not work.",
    "allow_mcp": "What coding agents may do in its panes, through `vaulterm mcp`.",
    "env": "Sent to each shell, if the server's AcceptEnv allows it.",
    "tags": "Words that find it in a search.",
}
TUNNEL_TYPES = {"Local": "local", "Remote": "remote", "SOCKS": "dynamic"}
TUNNEL_TYPE_NOTES = {
    "Local": "A port on this computer leads to one on the server",
    "Remote": "A port on the server leads to one on this computer",
    "SOCKS": "A SOCKS proxy on this computer, through the server",
}


class IntegrationLineDialog(WindowView):
    title = "The shell-integration command"
    width = 200

    def __init__(self, window: TerminalWindow) -> None:
        super().__init__(window)
        self._line = integration_line()
        self.body = self.scroller = ScrollingText(self._lines)

    def actions(self) -> Sequence[Action]:
        return [Action("c", "Copy", partial(self.window.copy, self._line, "Copied the line."))]

    def _lines(self, width: int) -> list[Line]:
        line = self._line.rstrip("\r\n")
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
        self._hosts = hosts = window.app.stores.hosts
        read = hosts.host_values if kind == "host" else hosts.group_values
        saved: dict[str, Any] = read(name) if name else {}
        self._choices: dict[str, dict[str, object]] = {
            "group": {group: group for group in hosts.groups()},
            **dict.fromkeys(("shell_integration", "keep_session"), SWITCH),
            **dict.fromkeys(("forward_agent", "auto_forward", "smart_panes", "probe"), SWITCH),
            "runtime": {each: each for each in ("docker", "podman", "kubectl")},
            "login": {"Auto": "auto", "Built-in": "builtin", "OpenSSH": "openssh"},
            "allow_mcp": {"None": "none", "Read": "read", "Write": "write"},
            "scheme": {each: each for each in window.app.stores.schemes if each != UNSET},
        }
        unused = LOGIN_KEYS if "container" in saved else CONTAINER_KEYS
        allowed = LABELS if kind == "host" else GROUP_KEYS
        keys = [key for key in LABELS if key in allowed and key not in unused]
        self._name = TextInput("Name", Field(name or "", on_change=self._look_up_inherited))
        self._inputs = {key: self._make_input(key, saved.get(key)) for key in keys}
        self._opened_with = {key: entry.value for key, entry in self._inputs.items()}
        self._more = FormLink("▸ More options", self._toggle_more)
        self._view_command = FormLink(
            "View the command", lambda: window.overlays.open(IntegrationLineDialog(window))
        )
        self._expanded = False
        self._look_up_inherited()

    def entries(self) -> Sequence[FormItem]:
        entries: list[FormItem] = [self._name]
        entries += [entry for key, entry in self._inputs.items() if key in BASIC_KEYS]
        entries.append(self._more)
        for key, entry in self._inputs.items():
            if self._expanded and key not in BASIC_KEYS:
                entries += [entry, self._view_command] if key == "shell_integration" else [entry]
        return entries

    def about(self, entry: FormItem | None) -> str:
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
        configuration = self.window.app.configuration
        if renamed and self._kind == "host":
            await configuration.transfer_to_saved_host(renamed, name)
        await configuration.hosts_changed()
        if self._kind == "host" and isinstance(page := self.window.overlays.page, HostsPage):
            page.select(name)

    def _make_input(self, key: str, value: Any) -> TextInput | ChoiceInput:
        if key not in self._choices:
            hosts = complete_from(lambda: (host.name for host in self._hosts.summaries()))
            complete_one = {"identity_file": local_paths, "jump": hosts, "via": hosts}.get(key)
            complete = complete_one and last_of_list(complete_one)
            field = Field(_as_text(key, value), multiline=key == "startup", complete=complete)
            field.placeholder = EXAMPLES.get(key, "")
            return TextInput(LABELS[key], field)
        options = self._choices[key]
        if value is not None and value not in options.values():
            options[str(value)] = value
        unset = NO_GROUP if key == "group" else UNSET
        current = next((label for label, each in options.items() if each == value), unset)
        changed = self._look_up_inherited if key == "group" else None
        return ChoiceInput(LABELS[key], [*options, unset], current, on_change=changed)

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
        keeping = inherited.get("keep_session")
        if keeping and keeping.origin == "default" and self.window.workspace.settings.keep_session:
            inherited["keep_session"] = InheritedValue("true", "settings.yaml")
        if (name, group) != (self._name.value, self._value("group")):
            return
        if not name:
            inherited["address"] = InheritedValue("same as the name", "default")
        for key, entry in self._inputs.items():
            value, origin = inherited.get(key, InheritedValue("", "default"))
            options = self._choices.get(key, {})
            value = {str(each).lower(): label for label, each in options.items()}.get(value, value)
            source = origin if origin == "default" else f"from {origin}"
            described = f"{value} ({source})" if value else ""
            if isinstance(entry, TextInput):
                entry.field.placeholder = described.replace("\n", "; ") or EXAMPLES.get(key, "")
            elif key == "shell_integration" and origin == "default":
                entry.note = "Default: from group, or off"
            elif key != "group":
                meaning = value if origin == "default" else described
                entry.note = f"Default: {meaning}" if value else ""
        self.redraw()


def _as_text(key: str, value: Any) -> str:
    if key == "env" and value:
        return " ".join(f"{name}={shlex.quote(text)}" for name, text in value.items())
    if isinstance(value, list):
        return ", ".join(value)
    return "" if value is None else str(value)


def _parse_env(text: str) -> dict[str, str]:
    try:
        words = shlex.split(text)
    except ValueError:
        raise ConfigError("Environment: a quotation mark is not closed.") from None
    for word in words:
        if "=" not in word:
            raise ConfigError(f"Environment: write {word!r} as NAME=value.")
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def _on_off_input(label: str, on: object) -> ChoiceInput:
    return ChoiceInput(label, list(SWITCH), "On" if on else "Off")


class TunnelEditor(Form):
    def __init__(self, window: TerminalWindow, host: str, spec: TunnelSpec | None) -> None:
        super().__init__(window, f"{'Edit' if spec else 'New'} tunnel on {host}")
        self._host, self._old = host, spec
        labels = {each: label for label, each in TUNNEL_TYPES.items()}
        self._type = ChoiceInput("Type", list(TUNNEL_TYPES), labels[spec.type] if spec else "Local")
        self._autostart = _on_off_input("Autostart", spec and spec.autostart)
        self._autostart.note = "Start it when a tab on this host connects"
        self._follow = _on_off_input("Follow", spec and spec.follow)
        self._follow.note = "Run only while the server's port is open"
        self._texts = {
            key: TextInput(label, Field(str(getattr(spec, key, None) or ""), placeholder=example))
            for key, label, example in (
                ("name", "Name", "e.g. Postgres"),
                ("listen", "Listen on port", "e.g. 15432"),
                ("to", "Forward to", "e.g. localhost:5432"),
                ("bind", "Listen on address", "loopback only"),
            )
        }

    def entries(self) -> Sequence[FormItem]:
        self._type.note = TUNNEL_TYPE_NOTES[self._type.value]
        name, *rest = self._applicable_texts().values()
        follow = [self._follow] if self._type.value == "Local" else []
        return [name, self._type, *rest, self._autostart, *follow]

    def _applicable_texts(self) -> dict[str, TextInput]:
        socks = self._type.value == "SOCKS"
        return {key: text for key, text in self._texts.items() if not (socks and key == "to")}

    async def save(self) -> None:
        values = {key: text.value for key, text in self._applicable_texts().items()}
        values |= {"type": TUNNEL_TYPES[self._type.value], "autostart": self._autostart.value}
        if self._type.value == "Local":
            values["follow"] = self._follow.value
        await self.window.app[TunnelManager].save(self._host, parse_tunnel(values), self._old)


class SnippetEditor(Form):
    def __init__(self, window: TerminalWindow, name: str | None) -> None:
        super().__init__(window, f"{'Edit' if name else 'New'} snippet")
        self._hosts, self._old_name = window.app.stores.hosts, name
        text = self._hosts.snippets().get(name or "", "")
        self._name = TextInput("Name", Field(name or "", placeholder="e.g. Tail the logs"))
        commands = Field(text, placeholder="e.g. journalctl -fu app", multiline=True)
        self._text = TextInput("Commands", commands)

    def entries(self) -> Sequence[FormItem]:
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
