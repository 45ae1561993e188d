import pytest

from vaulterm.terminal.input.events import parse_chord


@pytest.mark.parametrize(
    ("written", "chord"),
    [
        ("Ctrl-]", "ctrl+]"),
        ("Ctrl-A", "ctrl+a"),
        ("C-a", "ctrl+a"),
        ("M-h", "alt+h"),
        ("M-H", "alt+shift+h"),
        ("M-BSpace", "alt+backspace"),
        ("S-PPage", "shift+page_up"),
        ("shift+c", "C"),
        ("C", "C"),
        ("-", "-"),
        ("ctrl++", "ctrl++"),
        ("alt--", "alt+-"),
        (" ", "space"),
        ("Alt + Ctrl + Left", "ctrl+alt+left"),
        ("Shift+Ctrl+A", "ctrl+shift+a"),
        ("Shift+Return", "shift+enter"),
        ("Page Up", "page_up"),
        ("cmd+F5", "meta+f5"),
    ],
)
def test_chords_have_one_spelling(written, chord):
    assert parse_chord(written) == parse_chord(chord) == chord


@pytest.mark.parametrize("written", ["", "ctrl+", "ctrl", "hyper+x", "f99", "\x01", "shift+1"])
def test_what_is_no_key_is_refused_by_name(written):
    with pytest.raises(ValueError) as refusal:
        parse_chord(written)
    assert repr(written) in str(refusal.value)
