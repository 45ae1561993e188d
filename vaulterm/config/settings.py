"""settings.yaml: its keys and defaults, their checks, and saving one of them."""

import asyncio
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from msgspec import Struct, field

from vaulterm.config import values
from vaulterm.config.models import McpAccess
from vaulterm.config.paths import Paths
from vaulterm.config.user_commands import USER_COMMAND_PREFIX, UserCommand, user_commands
from vaulterm.config.values import BadValue, KeyPath
from vaulterm.config.yaml.file import YamlFile, section

MAX_SCROLLBACK = 1_000_000
TMUX_PREFIX = "ctrl+b"


class SmartPanes(Struct, frozen=True):
    detect: bool = True
    notify: bool = True


class Notifications(Struct, frozen=True):
    waiting: bool = True
    finished: bool = True
    failed: bool = True
    title_badge: bool = True
    route: Literal["auto", "terminal", "desktop", "bell"] = "auto"
    command: tuple[str, ...] = ()


class KeyEntry(NamedTuple):
    """The keys that one place in the file gives to a command."""

    path: KeyPath
    command: str  # its name, and any arguments after it
    keys: Sequence[str]
    direct: bool  # the keys work without the prefix


class Settings(Struct, frozen=True):
    keymap: Literal["default", "tmux"] = "default"
    prefix: str = "ctrl+]"
    smart_panes: SmartPanes = SmartPanes()
    notifications: Notifications = Notifications()
    scheme: str = "Default"
    sidebar: bool = False
    agent_schemes: Mapping[str, str] = field(default_factory=dict)
    engine: Literal["auto", "ghostty", "pyte"] = "auto"
    scrollback: int = 10_000
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    direct_keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    pass_keys_to: tuple[str, ...] = ()
    commands: Mapping[str, UserCommand] = field(default_factory=dict)
    term_program: str = "ghostty"
    pull_requests: bool = False
    clipboard_write: bool = True
    local_mcp: McpAccess = "read"
    background: bool = True
    keep_session: bool | None = None  # None: each host with tmux gets the offer
    predict_echo: Literal["auto", "on", "off"] = "auto"

    def key_entries(self) -> Iterator[KeyEntry]:
        """Every key that the user has bound. Of two entries for one command, the later counts."""
        for name, user_command in self.commands.items():
            path, command = ("commands", name), USER_COMMAND_PREFIX + name
            if user_command.do:  # an entry with no keys, so that the command line gets checked
                yield KeyEntry((*path, "do"), shlex.join(user_command.do), (), direct=True)
            if user_command.key:
                yield KeyEntry((*path, "key"), command, user_command.key, direct=False)
            if user_command.direct_key:
                yield KeyEntry((*path, "direct_key"), command, user_command.direct_key, direct=True)
        for command, keys in self.keys.items():
            yield KeyEntry(("keys", command), command, keys, direct=False)
        for command, keys in self.direct_keys.items():
            yield KeyEntry(("direct_keys", command), command, keys, direct=True)


def _notification_command(value: object) -> tuple[str, ...]:
    if isinstance(value, str) and " " in value.strip():
        raise BadValue("no shell runs this, so give a list, such as [curl, -d, '@-', URL].")
    return tuple(values.list_of(values.text)(value))


def _part_to_skip(path: KeyPath) -> KeyPath | None:
    """A mistaken key or command is left out alone, so that the rest of the file still works."""
    if path[:1] == ("commands",):
        return path if path[2:3] in (("key",), ("direct_key",)) else path[:2]
    about_keys = path and path[0] in ("keymap", "prefix", "keys", "direct_keys", "pass_keys_to")
    return path if about_keys else None


def _check_settings(
    parse_chord: Callable[[str], object], kinds: Sequence[str], data: object
) -> Settings:
    def chord(value: object) -> str:
        text = values.name(value)
        try:
            parse_chord(text)
        except ValueError as error:
            raise BadValue(str(error)) from None
        return text

    def key_or_none(value: object) -> str | None:
        return None if value is None or str(value).lower() == "none" else chord(value)

    def key_list(value: object) -> tuple[str, ...]:
        if not isinstance(value, list | tuple):  # so that its message has no `[1]`
            return tuple(filter(None, [key_or_none(value)]))
        return tuple(filter(None, values.list_of(key_or_none)(value)))

    def kind_list(value: object) -> tuple[str, ...]:
        kind = values.one_of(*kinds) if kinds else values.name
        return tuple(filter(None, values.list_of(values.optional(kind))(value)))

    checks = _checks_of(
        Settings,
        prefix=chord,
        agent_schemes=values.named(values.name),
        scrollback=values.whole_number(0, MAX_SCROLLBACK),
        keys=values.named(key_list),
        direct_keys=values.named(key_list),
        pass_keys_to=kind_list,
        commands=user_commands(key_list),
        scheme=values.name,
        term_program=values.line,
        command=_notification_command,
    )
    given = values.document(checks)(data)
    given.pop("version", None)
    if given.get("keymap") == "tmux":
        given.setdefault("prefix", TMUX_PREFIX)
    return Settings(**given)


def _checks_of(kind: type, **special: values.Validator) -> dict[str, values.Validator]:
    """A check for each field: the `special` one of its name, or else the one of its type."""

    def check_of(hint: Any) -> values.Validator:
        if get_origin(hint) is Literal:
            return values.one_of(*get_args(hint))
        if hint in (bool, bool | None):
            return values.switch
        check = values.record(_checks_of(hint, **special))
        return lambda value: hint(**check(value))

    return {key: special.get(key) or check_of(hint) for key, hint in get_type_hints(kind).items()}


class SettingsStore(YamlFile[Settings]):
    """The settings in force, and saving them one key at a time."""

    def __init__(
        self, paths: Paths, parse_chord: Callable[[str], object] = str, kinds: Sequence[str] = ()
    ) -> None:
        """`parse_chord` raises ValueError for a bad key. `kinds` are the kinds of program."""
        check = partial(_check_settings, parse_chord, kinds)
        super().__init__(paths.settings_file, paths.state_dir, check, _part_to_skip)
        self.current = Settings(local_mcp="none")  # in case the file says so but never loads
        self._saving = asyncio.Lock()

    async def save(self, key_parts: tuple[str, ...], value: object) -> None:
        """Set one key, such as `("keys", "tab.new")`. None puts its default back."""
        *parents, key = key_parts

        def edit(data: dict[str, Any], _settings: Settings) -> None:
            if value is not None:
                reduce(section, parents, data)[key] = self._typed_value(key_parts, value)
                return
            reduce(section, parents, data).pop(key, None)
            if parents and not data[parents[0]]:
                del data[parents[0]]

        async with self._saving:
            await asyncio.to_thread(self.update, edit)

    def _typed_value(self, key_parts: tuple[str, ...], value: object) -> object:
        """What a form's text means, so that the file gets `500` and not `"500"`."""
        found: Any = self._check(reduce(lambda inner, key: {key: inner}, key_parts[::-1], value))
        for key in key_parts:
            found = found.get(key) if isinstance(found, dict) else getattr(found, key, None)
        return found if isinstance(found, str | int | dict) else value
