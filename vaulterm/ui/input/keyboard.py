"""Where each key and paste goes: a command, a page or dialog, the scrollback, or the panes."""

from collections.abc import Callable
from time import monotonic

from vaulterm.terminal.emulator import Modes
from vaulterm.terminal.input.encode import encode_key, encode_paste
from vaulterm.terminal.input.events import Key, Paste
from vaulterm.ui.input.keymap import pretty
from vaulterm.ui.input.links_and_drops import take_drop
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

REPEAT_SECONDS = 0.7
WORD_SECONDS = 2.0
SCROLL_KEYS = {"shift+page_up": -1, "shift+page_down": 1}


class _WordEnding:
    """Drops the rest of "yes" and its Enter, once `y` has answered. Other keys are given back."""

    def __init__(self, letters: str) -> None:
        self.held: list[Key] = []
        self._letters = letters
        self._until = monotonic() + WORD_SECONDS

    def absorbs(self, key: Key) -> bool:
        if monotonic() > self._until:
            return False
        if key.chord == "enter" and len(self.held) in (0, len(self._letters)):
            self.held, self._until = [], 0.0
            return True
        if continues := key.chord == self._letters[len(self.held) : len(self.held) + 1]:
            self.held.append(key)
        return continues


def _can_retry(pane: Pane) -> bool:
    """Unless a login is asking something in the pane, which Enter must answer."""
    return pane.state.connection in ("closed", "reconnecting") and pane.state.question is None


class Keyboard:
    """Knows the prefix, and who gets every other key."""

    def __init__(self, window: TerminalWindow, on_typed: Callable[[], None]) -> None:
        self._window = window
        self._on_typed = on_typed
        self._repeat_until = 0.0
        self._ending: _WordEnding | None = None
        self._held: set[str] = set()  # pressed in a pane, which is owed their release

    def press(self, key: Key) -> bool:
        """True if it started a command, which should get its turn before the next key."""
        window, top = self._window, self._window.overlays.top
        if key.event == "release" or key.is_modifier:
            self._pass_quietly(key)
            return False
        if self._ending and self._ending.absorbs(key):
            return False
        held, self._ending = self._ending.held if self._ending else [], None
        for earlier in held:
            self.press(earlier)
        chord = key.chord
        if window.prefix_pressed:
            self._set_prefix(False)
            if chord != window.keymap.prefix:
                return self._run_bound(chord)
        elif chord == window.keymap.prefix and not (top and top.capture):
            self._set_prefix(True)
            return False
        elif self._repeats(chord):
            return self._run_bound(chord)
        self._repeat_until = 0.0
        if top:
            if chord in top.word_endings:
                self._ending = _WordEnding(top.word_endings[chord])
            window.overlays.application.press(key)
            # Someone in the middle of a word must not answer a question that comes up.
            window.typed_at = monotonic() if key.text and window.overlays.top is top else 0.0
            window.workspace.typed_at = monotonic()
            return True
        return bool(self._window.focused) and self._press_in_pane(key)

    def paste(self, paste: Paste) -> None:
        if paste.too_large:
            raise CommandError("That paste is too large, so none of it was sent.")
        self._set_prefix(False)
        if self._window.overlays.top:
            self._window.overlays.application.paste(paste.data.decode(errors="replace"))
            return
        tab, pane = self._window.active, self._window.focused
        if tab and pane and (tab.broadcast or not take_drop(self._window, pane, paste.data)):
            self._type(lambda modes: encode_paste(paste.data, modes))

    def _set_prefix(self, pressed: bool) -> None:
        self._window.prefix_pressed = pressed
        self._window.redraw()

    def _repeats(self, chord: str) -> bool:
        if monotonic() > self._repeat_until:
            return False
        name = self._window.keymap.command_for(chord)
        return name is not None and self._window.registry[name].repeats

    def _run_bound(self, chord: str) -> bool:
        window = self._window
        name = window.keymap.command_for(chord)
        if name:
            if not name.startswith("notice."):  # or it would answer an offer that was out of sight
                window.overlays.close_transients()
            self._repeat_until = monotonic() + REPEAT_SECONDS * window.registry[name].repeats
            window.run(name)
        elif chord == "escape":
            window.notices.dismiss_all()
        else:
            keys, help_keys = pretty(window.keymap.prefix), window.keymap.keys_of("page.help")
            advice = f" {help_keys} lists the keys." if help_keys else ""
            self._window.tell(f"{keys} {pretty(chord)} does nothing.{advice}")
        return name is not None

    def _press_in_pane(self, key: Key) -> bool:
        window, pane, chord = self._window, self._window.focused, key.chord
        assert pane is not None
        if window.scrollback.has_keys(pane):
            for action in window.scrollback.actions(pane):
                if action.chord == chord:
                    action.run()
            self._window.redraw()
        elif chord in SCROLL_KEYS and not pane.emulator.modes.alternate_screen:
            window.scrollback.scroll(pane, SCROLL_KEYS[chord] * (pane.emulator.size[1] - 1))
        elif chord == "enter" and _can_retry(pane):
            window.run("pane.reconnect")
        elif chord == "ctrl+d" and pane.ended:
            window.run("pane.close")
        else:
            self._held.add(key.name)
            self._type(lambda modes: encode_key(key, modes))
            return False
        return True

    def _pass_quietly(self, key: Key) -> None:
        """Releases and lone modifiers, for programs that asked to hear of them."""
        pane = self._window.focused
        owed = key.is_modifier or key.name in self._held
        self._held.discard(key.name)
        heard = owed and not self._window.overlays.top
        if pane and heard and pane.connected and (data := encode_key(key, pane.emulator.modes)):
            pane.session.reply(data)

    def _type(self, encode: Callable[[Modes], bytes]) -> None:
        tab, focused = self._window.active, self._window.focused
        if tab is None or focused is None:
            return
        panes: list[Pane] = list(tab) if tab.broadcast else [focused]
        for pane in panes:
            pane.write(encode(pane.emulator.modes))
            self._window.scrollback.leave(pane)
        if focused.connected:
            self._on_typed()
