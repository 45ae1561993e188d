"""settings.yaml."""

import asyncio
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, Literal

from vaulterm.config import values
from vaulterm.config.models import ConfigError, McpAccess
from vaulterm.config.paths import Paths
from vaulterm.config.values import BadValue
from vaulterm.config.yaml.file import YamlFile, section

MAX_SCROLLBACK = 1_000_000


@dataclass(frozen=True, slots=True)
class SmartPanes:
    detect: bool = True
    notify: bool = True


@dataclass(frozen=True, slots=True)
class Notifications:
    waiting: bool = True
    finished: bool = True
    failed: bool = True
    title_badge: bool = True
    route: Literal["auto", "terminal", "desktop", "bell"] = "auto"
    command: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Settings:
    prefix: str = "ctrl+]"
    smart_panes: SmartPanes = SmartPanes()
    notifications: Notifications = Notifications()
    scheme: str = "Default"
    sidebar: bool = False
    agent_schemes: Mapping[str, str] = field(default_factory=dict)
    engine: Literal["auto", "ghostty", "pyte"] = "auto"
    scrollback: int = 10_000
    keys: Mapping[str, str] = field(default_factory=dict)
    term_program: str = "ghostty"
    pull_requests: bool = False
    clipboard_write: bool = True
    local_mcp: McpAccess = "read"
    background: bool = True
    predict_echo: Literal["auto", "on", "off"] = "auto"


_DESCRIPTIONS = {
    "prefix": "The key that comes before every Vaulterm key.",
    "smart_panes.detect": "Detect running programs.",
    "smart_panes.notify": "Notify when a long command finishes or an agent needs input.",
    "notifications.waiting": "Notify when something waits for you.",
    "notifications.finished": "Notify when a long command or an agent's turn finishes.",
    "notifications.failed": "Notify when a long command fails.",
    "notifications.title_badge": "Count the panes with news in the terminal's title.",
    "notifications.route": "How notifications travel: auto, terminal, desktop or bell.",
    "notifications.command": "A program and its arguments, run with each notification as JSON.",
    "scheme": "The color scheme of panes that get none from their agent, tab or host.",
    "sidebar": "Show a column that lists every pane by host, with its state.",
    "agent_schemes": "A color scheme for each agent, such as {codex: Dracula}.",
    "engine": "The terminal engine: auto, ghostty or pyte.",
    "scrollback": f"Lines of history in each pane, up to {MAX_SCROLLBACK:,}.",
    "keys": "A key after the prefix for each command, such as {tab.new: T}; none unbinds it.",
    "term_program": 'What TERM_PROGRAM says in a pane; "" leaves it unset.',
    "pull_requests": "Show each branch's pull request in the Agent Overview, through gh.",
    "clipboard_write": "Let programs write the clipboard. They can never read it.",
    "local_mcp": "What MCP may do in local shells and quick connections: none, read or write.",
    "background": "Keep programs and tunnels running after the last window closes.",
    "predict_echo": "Show typing before the server echoes it: auto (on slow links), on or off.",
}


def _default_text(dotted_key: str) -> str:
    default: object = reduce(getattr, dotted_key.split("."), Settings())
    return default if isinstance(default, str) else json.dumps(default)


SETTINGS_REFERENCE = [(key, _default_text(key), text) for key, text in _DESCRIPTIONS.items()]


def _command(value: object) -> tuple[str, ...]:
    if isinstance(value, str) and " " in value.strip():
        raise BadValue("no shell runs this, so give a list, such as [curl, -d, '@-', URL].")
    return tuple(values.list_of(values.text)(value))


def _check_settings(parse_chord: Callable[[str], object], data: object) -> Settings:
    def chord(value: object) -> str:
        text = values.name(value)
        try:
            parse_chord(text)
        except ValueError as error:
            raise BadValue(str(error)) from None
        return text

    def binding(value: object) -> str:
        return "none" if value is None or str(value).lower() == "none" else chord(value)

    smart_panes = values.record({"detect": values.switch, "notify": values.switch})
    notifications = values.record(
        {
            **dict.fromkeys(("waiting", "finished", "failed", "title_badge"), values.switch),
            "route": values.one_of("auto", "terminal", "desktop", "bell"),
            "command": _command,
        }
    )
    given = values.document(
        {
            "prefix": chord,
            "smart_panes": lambda value: SmartPanes(**smart_panes(value)),
            "notifications": lambda value: Notifications(**notifications(value)),
            "scheme": values.name,
            "sidebar": values.switch,
            "agent_schemes": values.named(values.name),
            "engine": values.one_of("auto", "ghostty", "pyte"),
            "scrollback": values.whole_number(0, MAX_SCROLLBACK),
            "keys": values.named(binding),
            "term_program": values.line,
            "pull_requests": values.switch,
            "clipboard_write": values.switch,
            "local_mcp": values.mcp_access,
            "background": values.switch,
            "predict_echo": values.one_of("auto", "on", "off"),
        }
    )(data)
    given.pop("version", None)
    return Settings(**given)


class SettingsStore:
    """The settings in force, and saving them one key at a time."""

    def __init__(self, paths: Paths, parse_chord: Callable[[str], object] = str) -> None:
        """`parse_chord` raises ValueError for a key that does not exist, which names its line."""
        self._check = partial(_check_settings, parse_chord)
        self._file = YamlFile(paths.settings_file, paths.state_dir, self._check)
        self._saving = asyncio.Lock()

    @property
    def current(self) -> Settings:
        return self._file.content

    @property
    def error(self) -> ConfigError | None:
        return self._file.error

    def load(self) -> None:
        self._file.load()

    def changed_on_disk(self) -> bool:
        return self._file.changed_on_disk()

    async def save(self, key_parts: tuple[str, ...], value: object) -> None:
        """Set one key, such as `("keys", "tab.new")`. None puts its default back."""
        *parents, key = key_parts

        def edit(data: dict[str, Any], _settings: Settings) -> None:
            if value is not None:
                reduce(section, parents, data)[key] = self._typed(key_parts, value)
                return
            reduce(section, parents, data).pop(key, None)
            if parents and not data[parents[0]]:
                del data[parents[0]]

        async with self._saving:
            await asyncio.to_thread(self._file.update, edit)

    def _typed(self, key_parts: tuple[str, ...], value: object) -> object:
        """What a form's text means, so that the file gets `500` and not `"500"`."""
        found: Any = self._check(reduce(lambda inner, key: {key: inner}, key_parts[::-1], value))
        for key in key_parts:
            found = found.get(key) if isinstance(found, dict) else getattr(found, key, None)
        return found if isinstance(found, str | int | dict) else value
