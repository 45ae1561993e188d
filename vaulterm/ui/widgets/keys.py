"""Our keys, spelled for prompt_toolkit, and a view's actions as its key bindings."""

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

from prompt_toolkit.application import get_app
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import ALL_KEYS, KEY_ALIASES, Keys

from vaulterm.terminal.input.events import Key
from vaulterm.ui.input.keymap import Action
from vaulterm.ui.render.spans import Callback

ToolkitKeys: TypeAlias = tuple[Keys | str, ...]

# Alt is Escape and then the key. Any other Alt chord would close the dialog and then be typed.
SPECIAL_KEYS: dict[str, ToolkitKeys] = {
    "space": (" ",),
    "alt+enter": (Keys.ControlJ,),
    "shift+enter": (Keys.ControlJ,),
    "alt+backspace": (Keys.Escape, Keys.ControlH),
    **{f"alt+{letter}": (Keys.Escape, letter) for letter in "bdf"},
}
# prompt_toolkit binds these to a search, a macro, a quoted key, a longer sequence or Enter.
DISABLED_KEYS = [f"c-{key}" for key in "cgjloqrsxz]@"]

# We decode keys ourselves and feed them whole, so no binding need wait for more to come.
is_whole_key = Condition(lambda: not get_app().key_processor.input_queue)


def toolkit_keys(chord: str) -> ToolkitKeys:
    """prompt_toolkit's keys for a chord. Empty if it has no name for it."""
    if len(chord) == 1:
        return (chord,)
    name = chord.replace("ctrl+", "c-").replace("shift+", "s-").replace("page_", "page")
    name = KEY_ALIASES.get(name, name)
    return SPECIAL_KEYS.get(chord, (Keys(name),) if name in ALL_KEYS else ())


def key_presses(key: Key) -> list[KeyPress]:
    text = key.text or key.character
    is_chord = (key.ctrl or key.alt or key.meta) and not key.types_with_option
    if text and text.isprintable() and not is_chord:
        return [KeyPress(text) if len(text) == 1 else KeyPress(Keys.BracketedPaste, text)]
    # With no data, a key that nothing is bound to types nothing.
    return [KeyPress(each, "") for each in toolkit_keys(key.chord)]


def disabled_defaults() -> KeyBindings:
    bindings = KeyBindings()
    for key in DISABLED_KEYS:
        bindings.add(key, eager=True)(lambda event: None)
    return bindings


class ActionBindings(KeyBindings):
    """Key bindings that follow a changing list of actions."""

    def __init__(self) -> None:
        super().__init__()
        self._bound: set[ToolkitKeys] = set()
        self._offered: dict[ToolkitKeys, Callback] = {}

    def offer(self, actions: Sequence[Action]) -> None:
        """Bind exactly these actions. Of two on one key, the first wins."""
        self._offered = {
            toolkit_keys(chord): action.run for action in actions[::-1] for chord in action.chords
        }
        for keys in filter(None, self._offered.keys() - self._bound):
            self._bound.add(keys)
            offered = Condition(partial(self._is_offered, keys))
            self.add(*keys, filter=offered, eager=is_whole_key)(partial(self._run, keys))

    def _is_offered(self, keys: ToolkitKeys) -> bool:
        return keys in self._offered

    def _run(self, keys: ToolkitKeys, event: KeyPressEvent) -> None:
        self._offered[keys]()
