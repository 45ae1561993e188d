"""Our keys, spelled for prompt_toolkit, and a view's actions as its key bindings."""

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

from prompt_toolkit.application import get_app
from prompt_toolkit.filters import Condition
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import ALL_KEYS, KEY_ALIASES, Keys

from vaulterm.terminal.input.events import Key
from vaulterm.ui.kit.action import Action
from vaulterm.ui.kit.text import Click

Spelling: TypeAlias = tuple[Keys | str, ...]

# Alt is Escape and then the key. Any other Alt chord would close the dialog and then be typed.
SPECIAL: dict[str, Spelling] = {
    "space": (" ",),
    "alt+enter": (Keys.ControlJ,),
    "shift+enter": (Keys.ControlJ,),
    "alt+backspace": (Keys.Escape, Keys.ControlH),
    **{f"alt+{letter}": (Keys.Escape, letter) for letter in "bdf"},
}
# By default these begin a search, a macro, a quotation or a longer sequence, or mean Enter.
UNWANTED = [f"c-{key}" for key in "cgjloqrsxz]@"]

# We decode keys ourselves and feed them whole, so no binding need wait for more to come.
is_whole_key = Condition(lambda: not get_app().key_processor.input_queue)


def spell(chord: str) -> Spelling:
    """Empty for a chord that prompt_toolkit has no name for."""
    if len(chord) == 1:
        return (chord,)
    name = chord.replace("ctrl+", "c-").replace("shift+", "s-").replace("page_", "page")
    name = KEY_ALIASES.get(name, name)
    return SPECIAL.get(chord, (Keys(name),) if name in ALL_KEYS else ())


def presses(key: Key) -> list[KeyPress]:
    text = key.text or key.character
    if text and text.isprintable() and not (key.ctrl or key.alt or key.meta):
        return [KeyPress(text) if len(text) == 1 else KeyPress(Keys.BracketedPaste, text)]
    # With no data, a key that nothing is bound to types nothing.
    return [KeyPress(each, "") for each in spell(key.chord)]


def unwanted_defaults() -> KeyBindings:
    bindings = KeyBindings()
    for key in UNWANTED:
        bindings.add(key, eager=True)(lambda event: None)
    return bindings


class ActionBindings(KeyBindings):
    """Key bindings that follow a changing list of actions."""

    def __init__(self) -> None:
        super().__init__()
        self._bound: set[Spelling] = set()
        self._offered: dict[Spelling, Click] = {}

    def offer(self, actions: Sequence[Action]) -> None:
        """Of two actions on one key, the first wins."""
        self._offered = {spell(action.chord): action.run for action in reversed(actions)}
        for keys in filter(None, self._offered.keys() - self._bound):
            self._bound.add(keys)
            offered = Condition(partial(self._is_offered, keys))
            self.add(*keys, filter=offered, eager=is_whole_key)(partial(self._run, keys))

    def _is_offered(self, keys: Spelling) -> bool:
        return keys in self._offered

    def _run(self, keys: Spelling, event: KeyPressEvent) -> None:
        self._offered[keys]()
