"""Where each key and paste goes: a command, a page or dialog, the scrollback, or the panes."""

import contextlib
from time import monotonic
from typing import TYPE_CHECKING

from vaulterm.features.files.pasting import keys_held, may_be_drop, paste_or_drop
from vaulterm.terminal.input.encode import encode_key
from vaulterm.terminal.input.events import Key, Paste, parse_key
from vaulterm.ui.input.keymap import Binding, chord_label
from vaulterm.ui.window import TYPING_PAUSE_SECONDS, TerminalWindow
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import Pane

if TYPE_CHECKING:
    from vaulterm.ui.widgets.view import View

REPEAT_SECONDS = 0.7
WORD_SECONDS = 2.0
SCROLL_KEYS = {"shift+page_up": -1, "shift+page_down": 1}
DISMISSING_KEYS = ("escape", "enter", "q")
SUBMITTING_KEYS = ("enter", "ctrl+s")
LINE_CUT = "The {} closed while you were typing, so the rest of that line was not sent."


class _RestOfWord:
    """Drops the rest of "yes" and its Enter, once `y` has answered. Other words are replayed."""

    def __init__(self, letters: str) -> None:
        self.held: list[Key] = []
        self._letters = letters
        self._until = monotonic() + WORD_SECONDS

    def absorbs(self, key: Key) -> bool:
        if monotonic() > self._until:
            return False
        if key.chord == "enter" and len(self.held) in (0, len(self._letters)):
            self.held.clear()
            self._until = 0.0
            return True
        if continues := key.chord == self._letters[len(self.held) : len(self.held) + 1]:
            self.held.append(key)
        return continues


def _can_retry(pane: Pane) -> bool:
    """Whether Enter reconnects the pane, which it must not while a login is asking there."""
    return pane.state.connection in ("closed", "reconnecting") and pane.state.question is None


def _closes_ended_popup(window: TerminalWindow, pane: Pane, chord: str) -> bool:
    """Whether the key closes a pop-up. Enter retries a failed connection, but never a program."""
    retries = chord == "enter" and pane.state.problem
    return pane.ended and not retries and window.workspace.is_popup(pane)


def _handle_file_drop(window: TerminalWindow, pane: Pane, data: bytes) -> bool:
    """Take over a paste that may name local files, to upload them. False for any other."""
    if pane.host and not data:  # how some terminals paste an image
        window.run("pane.paste", pane.id)
        return True
    if not (pane.host and pane.connected and may_be_drop(data)):
        return False
    held = contextlib.ExitStack()
    write = held.enter_context(keys_held(pane))  # now, before the next key is handled

    async def paste() -> None:
        with held:
            write(await paste_or_drop(window.context, pane, data))

    window.scrollback.leave(pane)
    window.start(paste())
    return True


class KeyRouter:
    """Tracks the prefix, and gives each key or paste to a command, a view or the panes."""

    def __init__(self, window: TerminalWindow) -> None:
        self._window = window
        self._repeat_until = 0.0  # zero unless the last command repeats without the prefix
        self._repeat_family = ""  # "resize" after resize.left
        self._rest_of_word: _RestOfWord | None = None
        self._keys_down: set[str] = set()  # pressed in a pane, which gets their release too
        self._typed_pane_id: str | None = None  # while a line is begun in that pane
        self._moves_when_typed = 0  # `window.focus_moves` at that line's last key

    def press(self, key: Key) -> bool:
        """Route a key. True if it may have started a command, which runs before the next key."""
        if key.event == "release" or key.is_modifier:
            self._send_release_or_modifier(key)
            return False
        if word := self._rest_of_word:
            if word.absorbs(key):
                return False
            self._rest_of_word = None
            for held in word.held:
                self.press(held)
        window = self._window
        top, pane = window.overlays.top, window.focused
        is_prefix = window.keymap.is_prefix(key, pane.emulator.modes if pane else None)
        if window.prefix_pressed:
            self._set_prefix(False)
            if is_prefix:  # pressed twice, the prefix is typed
                prefix = window.keymap.prefix
                key = key if key.chord == prefix else parse_key(prefix)
            elif window.keymap.find_after_prefix(key) or not window.keymap.find_direct(key):
                return self._run_after_prefix(key)
            return self._type_key(key, top, pane)  # after the prefix, a direct key is typed too
        if is_prefix and not (top and top.capture):
            self._set_prefix(True)
            return False
        if self._repeat_until and self._is_repeat(key):
            return self._run_after_prefix(key)
        if (binding := window.keymap.find_direct(key)) and not self._is_wanted_elsewhere(key):
            return self._run_binding(binding)
        return self._type_key(key, top, pane)

    def paste(self, paste: Paste) -> None:
        if paste.too_large:
            raise CommandError("That paste is too large, so none of it was sent.")
        self._set_prefix(False)
        window = self._window
        tab, pane = window.active, window.focused
        if self._is_line_cut(pane):
            return
        if top := window.overlays.top:
            window.overlays.application.paste(paste.data.decode(errors="replace"))
            window.typed_view = top if top.layout.buffer_has_focus else None
        elif tab and pane:
            broadcasts = len(tab.input_targets(pane)) > 1
            if broadcasts or not _handle_file_drop(window, pane, paste.data):
                self._send_to_panes(pane, paste)

    def end_line(self) -> None:
        """Forget the line being typed, so that the next key goes to whatever has the focus."""
        self._typed_pane_id = self._window.typed_view = self._window.cut_line = None

    def _type_key(self, key: Key, top: "View | None", pane: Pane | None) -> bool:
        """Give a key that is no command to the top view, or else to the focused pane."""
        self._repeat_until = 0.0
        if self._is_line_cut(pane):
            if key.chord == "enter":
                self.end_line()
            return False
        self._window.mid_line = bool(key.text) or key.chord == "backspace"
        if top:
            self._press_in_view(top, key)
            return True
        return pane is not None and self._press_in_pane(pane, key)

    def _is_line_cut(self, focused: Pane | None) -> bool:
        """Whether the line being typed has lost its pane or view. If so, notify the user."""
        window = self._window
        if self._typed_pane_id and not (focused and focused.id == self._typed_pane_id):
            self._typed_pane_id = None
            if self._moves_when_typed == window.focus_moves:
                window.cut_line = "pane", window.typed_at
        if not window.cut_line:
            return False
        target, since = window.cut_line
        if monotonic() >= since + TYPING_PAUSE_SECONDS:
            window.cut_line = None
            return False
        window.typed_at = monotonic()
        window.cut_line = target, window.typed_at
        window.tell(LINE_CUT.format(target))
        return True

    def _set_prefix(self, pressed: bool) -> None:
        self._window.prefix_pressed = pressed
        self._window.redraw()

    def _is_repeat(self, key: Key) -> bool:
        """Whether the key runs a repeating command, with no new prefix.

        Only related commands repeat, or the `r` of a word typed after a resize would swap.
        """
        if monotonic() > self._repeat_until:
            return False
        binding = self._window.keymap.find_after_prefix(key)
        if binding is None or binding.command.partition(".")[0] != self._repeat_family:
            return False
        return self._window.registry[binding.command].repeats

    def _key_for_view(self, key: Key) -> Key:
        """Outside a field, a letter of another alphabet counts as the US key in its place."""
        application = self._window.overlays.application
        # The Russian word for no begins on the Y key, so answers are never guessed.
        if key.latin is key or key.latin.name in ("y", "n"):
            return key
        return key if application.call(lambda: application.layout.buffer_has_focus) else key.latin

    def _is_wanted_elsewhere(self, key: Key) -> bool:
        """Whether a direct key is left to a dialog, a page, the scrollback or the program."""
        window, pane = self._window, self._window.focused
        if top := window.overlays.top:
            if top is not window.overlays.page:
                return True
            actions = [*top.actions(), *(top.scroller.actions() if top.scroller else ())]
        elif pane and window.scrollback.takes_keys(pane):
            actions = [*window.scrollback.actions(pane)]
        else:
            kinds = window.workspace.settings.pass_keys_to
            return pane is not None and pane.connected and pane.status.kind in kinds
        return any(key.latin.chord in action.chords for action in actions)

    def _run_binding(self, binding: Binding, repeat_until: float = 0.0) -> bool:
        self.end_line()
        self._repeat_until = repeat_until
        self._repeat_family = binding.command.partition(".")[0]
        # Closing a menu would let a notice's key answer an offer that was out of sight.
        if not binding.command.startswith("notice."):
            self._window.overlays.close_transients()
        self._window.run(binding.command, *binding.words)
        return True

    def _run_after_prefix(self, key: Key) -> bool:
        window = self._window
        if binding := window.keymap.find_after_prefix(key):
            repeats = window.registry[binding.command].repeats
            return self._run_binding(binding, monotonic() + REPEAT_SECONDS if repeats else 0.0)
        self.end_line()
        if key.chord == "escape":
            window.notices.dismiss_all()
        else:
            keys, help_keys = chord_label(window.keymap.prefix), window.keymap.keys_of("page.help")
            advice = f" {help_keys} lists the keys." if help_keys else ""
            window.tell(f"{keys} {chord_label(key.chord)} does nothing.{advice}")
        return False

    def _press_in_view(self, view: "View", key: Key) -> None:
        window = self._window
        self.end_line()
        if key.chord in view.word_endings:
            self._rest_of_word = _RestOfWord(view.word_endings[key.chord])
        submits = key.chord in SUBMITTING_KEYS and view.layout.buffer_has_focus
        window.overlays.application.press(self._key_for_view(key))
        stays_open = window.overlays.top is view
        if stays_open and (view.text_box or (view.layout.buffer_has_focus and not submits)):
            window.typed_view = view
        # Someone in the middle of a word must not answer a question that comes up.
        window.typed_at = monotonic() if window.mid_line and stays_open else 0.0
        window.workspace.typed_at = monotonic()

    def _press_in_pane(self, pane: Pane, key: Key) -> bool:
        window, chord = self._window, key.latin.chord
        if window.scrollback.takes_keys(pane):
            for action in window.scrollback.actions(pane):
                if chord in action.chords:
                    action.run()
            self._window.redraw()
        elif chord in SCROLL_KEYS and not pane.emulator.modes.alternate_screen:
            window.scrollback.scroll(pane, SCROLL_KEYS[chord] * (pane.emulator.size[1] - 1))
        elif chord in DISMISSING_KEYS and _closes_ended_popup(window, pane, chord):
            window.run("pane.close")
        elif chord == "enter" and _can_retry(pane):
            window.run("pane.reconnect")
        elif chord == "ctrl+d" and pane.ended:
            window.run("pane.close")
        else:
            self._send_to_panes(pane, key)
            self._keys_down.add(key.name)
            self._typed_pane_id = pane.id if window.mid_line else None
            self._moves_when_typed = window.focus_moves
            return False
        return True

    def _send_release_or_modifier(self, key: Key) -> None:
        """Pass on a release or a lone modifier, if the pane's program asked for them."""
        pane = self._window.focused
        was_pressed = key.is_modifier or key.name in self._keys_down
        self._keys_down.discard(key.name)
        is_for_pane = was_pressed and not self._window.overlays.top
        if not (pane and pane.connected and is_for_pane):
            return
        if data := encode_key(key, pane.emulator.modes):
            pane.session.reply(data)

    def _send_to_panes(self, focused: Pane, typed: Key | Paste) -> None:
        """Send a key or paste to the focused pane, or to all of a tab that broadcasts."""
        tab = self._window.active
        for pane in tab.input_targets(focused) if tab else [focused]:
            if isinstance(typed, Key):
                pane.write(encode_key(typed, pane.emulator.modes))
            else:
                pane.write(pane.encode_paste(typed.data))
            self._window.scrollback.leave(pane)
        if focused.connected:
            self._window.workspace.typed_at = self._window.typed_at = monotonic()
