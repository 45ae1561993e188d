"""Which command each key after the prefix runs."""

from vaulterm.config.settings import Settings
from vaulterm.terminal.input.events import parse_chord
from vaulterm.workspace.commands.registry import Registry

KEY_NAMES = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "escape": "Esc",
    "delete": "Del",
    "page_up": "PgUp",
    "page_down": "PgDn",
}


def pretty(chord: str) -> str:
    """`ctrl+]` as people write it: `Ctrl-]`."""
    *held, name = [*chord[:-1].split("+")[:-1], "+"] if chord.endswith("+") else chord.split("+")
    if len(name) > 1 or held:
        name = KEY_NAMES.get(name, name.capitalize())
    return "-".join([*map(str.capitalize, held), name])


class Keymap:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self.prefix = parse_chord(settings.prefix)
        self.unknown = [name for name in settings.keys if name not in registry]
        self._commands = {
            command.key: command.name
            for command in registry
            if command.key and command.name not in settings.keys
        }
        for name, key in settings.keys.items():
            if key != "none" and name in registry:
                self._commands[parse_chord(key)] = name
        self._chords = {name: chord for chord, name in self._commands.items()}

    def command_for(self, chord: str) -> str | None:
        return self._commands.get(chord)

    def key_of(self, command: str) -> str:
        """As it is shown, without the prefix. Empty if it has none."""
        return pretty(self._chords[command]) if command in self._chords else ""

    def keys_of(self, command: str) -> str:
        key = self.key_of(command)
        return f"{pretty(self.prefix)} {key}" if key else ""
