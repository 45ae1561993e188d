"""Key bindings: the actions of a view, and the command that each of the window's keys runs."""

import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from vaulterm.config.settings import KeyEntry, Settings
from vaulterm.config.values import BadValue
from vaulterm.terminal.emulator import Modes
from vaulterm.terminal.input.decode import character_key
from vaulterm.terminal.input.events import Key, parse_chord
from vaulterm.ui.render.spans import Callback
from vaulterm.workspace.commands.context import SCRIPT, Context
from vaulterm.workspace.commands.registry import Registry
from vaulterm.workspace.errors import CommandError, UsageError
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane

# Most terminals send these two as one byte, and Ctrl-5 is within reach on every layout.
SAME_BYTE_CHORDS = {"ctrl+]", "ctrl+5"}
GERMAN_PREFIX = "ctrl+9"  # Ctrl-] is Ctrl-AltGr-9 there, and Ghostty leaves AltGr out
KEY_LABELS = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "escape": "Esc",
    "delete": "Del",
    "page_up": "PgUp",
    "page_down": "PgDn",
}
# What `keymap: tmux` changes. A command keeps its default key too, if that stays free.
TMUX_KEYS = {
    "split.right": "%",
    "split.down": '"',
    "split.even": "E",
    "tab.last": "l",
    "tab.close": "&",
    "pane.next": "o",
    "pane.swap": "}",
    "pane.swap-back": "{",
    "pane.move new": "!",
    "pane.switch": "f q",
    "pane.paste": "]",
    "page.sessions": "s",
    "window.detach": "d",
    "command-center": ":",
    "scroll.enter": "[ page_up",
    "news.jump": "j alt+n",
    **{f"resize.{side}": f"ctrl+{side} alt+{side}" for side in ("left", "right", "up", "down")},
    # The commands whose default key tmux uses for something else.
    "tab.local": "ctrl+l",
    "address.open": "ctrl+o",
    "ports.forward": "ctrl+f",
    "file.fetch": "ctrl+d",
    "page.settings": "ctrl+s",
    "page.tasks": "ctrl+e",
    "app.quit": "Q",
    "pane.move": ".",
    "scroll.previous-prompt": "(",
    "scroll.next-prompt": ")",
}


class Action(NamedTuple):
    """A key of a page, a dialog or the scrollback. With a label, it shows in the hint line."""

    chord: str
    label: str
    run: Callback
    also: str = ""  # other chords that do the same, with spaces between
    button: str = ""  # the label of a button beside a page's title that does the same

    @property
    def chords(self) -> list[str]:
        return [self.chord, *self.also.split()]


def chord_label(chord: str) -> str:
    """A chord as people write it: `Ctrl-]` for `ctrl+]`."""
    *held, name = [*chord[:-1].split("+")[:-1], "+"] if chord.endswith("+") else chord.split("+")
    if len(name) > 1 or held:
        name = KEY_LABELS.get(name, name.capitalize())
    return "-".join([*map(str.capitalize, held), name])


def step_actions(steps: Mapping[str, int], move: Callable[[int], object]) -> list[Action]:
    """For each chord, an unlabelled action that calls `move` with that chord's step."""
    return [Action(chord, "", partial(move, by)) for chord, by in steps.items()]


def moving_actions(
    step: Callable[[int], object], scroll: Callable[[int], object], page: int
) -> list[Action]:
    """The keys that move through every list and text: by a step, by `page` lines, or to an end."""
    steps = {"up": -1, "down": 1, "k": -1, "j": 1, "ctrl+p": -1, "ctrl+n": 1}
    steps |= {"home": -sys.maxsize, "end": sys.maxsize}
    return step_actions(steps, step) + step_actions({"page_up": -page, "page_down": page}, scroll)


def typing_conflict(chord: str) -> str | None:
    """A sentence that refuses the chord as the prefix or a direct key, if typing needs it."""
    types = len(chord) == 1 or chord in ("enter", "space", "tab", "backspace", "escape")
    advice = "Try a key with Ctrl or Alt."
    return f"{chord_label(chord)} is needed for typing. {advice}" if types else None


class Binding(NamedTuple):
    """The command that a key runs, with its arguments. The keymap holds the key."""

    line: str  # as the settings spell it: "tab.new web"
    command: str
    words: tuple[str, ...]
    title: str


def parse_binding(registry: Registry, line: str) -> Binding:
    """Parse a command and its arguments. Raises CommandError if they do not fit."""
    try:
        name, *words = shlex.split(line) or [""]
    except ValueError:
        raise UsageError("A quotation mark is not closed.") from None
    command = registry[name]
    if len(words) > len(command.arguments):
        raise UsageError(f"Too many arguments. Usage: {command.usage}")
    for argument, word in zip(command.arguments, words, strict=False):
        if argument.kind not in (Pane, Tab):  # a pane or tab may exist only later
            argument.parse(Context(registry.app, registry.app.windows.script, SCRIPT), word)
    title = f"{command.title}: {' '.join(words)}" if words else command.title
    return Binding(line, name, tuple(words), title)


class Keymap:
    """The default keys, then tmux's if they are chosen, then the user's. A later one wins."""

    def __init__(self, registry: Registry, settings: Settings) -> None:
        self.prefix = parse_chord(settings.prefix)
        self.prefixes = SAME_BYTE_CHORDS if self.prefix in SAME_BYTE_CHORDS else {self.prefix}
        self.after_prefix: dict[str, Binding] = {}
        self.direct: dict[str, Binding] = {}
        self.mistakes: list[BadValue] = []
        entries = {(each.command, each.direct): each for each in settings.key_entries()}
        for entry in entries.values():
            self._bind_entry(registry, entry)
        overridden: list[tuple[str, Binding]] = []
        for chord, line in _preset_keys(registry, settings).items():
            if (line, False) in entries or chord in self.prefixes:
                continue
            if chord in self.after_prefix:
                overridden.append((chord, parse_binding(registry, line)))
            else:
                self.after_prefix[chord] = parse_binding(registry, line)
        # A sentence for each default key that the user has given to another command.
        self.lost_keys = [self.describe_loss(chord, loser) for chord, loser in overridden]

    def _bind_entry(self, registry: Registry, entry: KeyEntry) -> None:
        try:
            binding = parse_binding(registry, entry.command)
        except CommandError as error:
            self.mistakes.append(BadValue(str(error), *entry.path))
            return
        bindings = self.bindings(direct=entry.direct)
        for chord in dict.fromkeys(map(parse_chord, entry.keys)):
            problem = self.refusal_reason(chord, direct=entry.direct)
            if not problem:
                if holder := bindings.pop(chord, None):
                    problem = f"{chord_label(chord)} is given to {holder.line} too, which loses it."
                bindings[chord] = binding
            if problem:
                self.mistakes.append(BadValue(problem, *entry.path))

    def refusal_reason(self, chord: str, *, direct: bool) -> str | None:
        """Why no command can have this key, or None if one can."""
        if chord in self.prefixes:
            return f"{chord_label(chord)} is the prefix. Pick another key."
        return typing_conflict(chord) if direct else None

    def describe_loss(self, chord: str, loser: Binding, *, direct: bool = False) -> str:
        """Say that a key has passed from `loser` to the command that has it now."""
        keys = chord_label(chord) if direct else self._with_prefix(chord)
        left = self.keys_of(loser.line)
        outcome = f"keeps {left}" if left else "now has no key"
        return f"{keys} runs {self.bindings(direct=direct)[chord].title}. {loser.title} {outcome}."

    def bindings(self, *, direct: bool) -> dict[str, Binding]:
        return self.direct if direct else self.after_prefix

    def bindings_with_arguments(self) -> list[Binding]:
        bound = (*self.after_prefix.values(), *self.direct.values())
        return list(dict.fromkeys(each for each in bound if each.line != each.command))

    def is_prefix(self, key: Key, modes: Modes | None) -> bool:
        """Whether the key is the prefix. A pane whose `modes` report Ctrl-9 keeps that key."""
        if modes and key.chord == GERMAN_PREFIX and self.prefix == "ctrl+]":
            return not (modes.kitty_flags or modes.modify_other_keys or self.find_direct(key))
        return not self.prefixes.isdisjoint(key.shortcuts)

    def find_direct(self, key: Key) -> Binding | None:
        return _first_binding(self.direct, key.shortcuts)

    def find_after_prefix(self, key: Key) -> Binding | None:
        """The command of the key's character, or else of the US key in its place."""
        if key.name == "unknown" and len(key.text) == 1:  # from a dead key or an input method
            key = character_key(key.text)
        return _first_binding(self.after_prefix, (key.chord, key.on_us_layout.chord))

    def chords_of(self, line: str, *, direct: bool = False) -> list[str]:
        return [chord for chord, each in self.bindings(direct=direct).items() if each.line == line]

    def key_of(self, command: str) -> str:
        """The command's first key as it is shown, without the prefix. Empty if it has none."""
        chords = self.chords_of(command) or self.chords_of(command, direct=True)
        return chord_label(chords[0]) if chords else ""

    def keys_of(self, command: str) -> str:
        """The shortest way to press the command, as it is shown. Empty if it has no key."""
        if direct := self.chords_of(command, direct=True):
            return chord_label(direct[0])
        return self._with_prefix(chords[0]) if (chords := self.chords_of(command)) else ""

    def _with_prefix(self, chord: str) -> str:
        return f"{chord_label(self.prefix)} {chord_label(chord)}"


def _preset_keys(registry: Registry, settings: Settings) -> dict[str, str]:
    """The command line of each key, before the user's own keys."""
    defaults = {command.key: command.name for command in registry if command.key}
    if settings.keymap != "tmux":
        return defaults
    tmux = {chord: line for line, chords in TMUX_KEYS.items() for chord in chords.split()}
    return tmux | {chord: name for chord, name in defaults.items() if chord not in tmux}


def _first_binding(bindings: Mapping[str, Binding], chords: Iterable[str]) -> Binding | None:
    for chord in chords:
        if chord in bindings:
            return bindings[chord]
    return None
