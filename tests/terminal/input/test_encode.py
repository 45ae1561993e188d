import random

import pytest

from tests.support.decoding import decode
from vaulterm.terminal.emulator import Modes
from vaulterm.terminal.input.encode import encode_focus, encode_key, encode_mouse, encode_paste
from vaulterm.terminal.input.events import Key, Mouse
from vaulterm.terminal.input.key_codes import ALL_KEYS, KEY_NAMES, PASTE_END, PASTE_START

LEGACY = Modes()
APPLICATION = Modes(application_cursor=True, application_keypad=True)
OTHER_KEYS_1, OTHER_KEYS_2 = Modes(modify_other_keys=1), Modes(modify_other_keys=2)


def kitty(flags):
    return Modes(kitty_flags=flags)


def relay(data, modes):
    return b"".join(encode_key(key, modes) for key in decode(data))


def test_legacy_keys_reach_a_legacy_pane_unchanged():
    single = [bytes([byte]) for byte in range(256)] + [c.encode() for c in "éÉßİ日😀\ue00e\x85"]
    modified = [
        b"\x1b[%b;%d%b" % (number, held, final)
        for held in range(2, 17)
        for number, final in [(b"1", b"A"), (b"1", b"H"), (b"1", b"R"), (b"3", b"~"), (b"24", b"~")]
    ]
    named = [b"\x1b[A", b"\x1b[F", b"\x1bOP", b"\x1b[5~", b"\x1b[Z", b"\x1b[25~", b"\x1b\x1b[A"]
    for data in [*single, *(b"\x1b" + key for key in single), *modified, *named]:
        assert relay(data, LEGACY) == data


@pytest.mark.parametrize(
    ("typed", "modes", "received"),
    [
        ("\x1b[A", APPLICATION, "\x1bOA"),
        ("\x1b[1;2A", APPLICATION, "\x1b[1;2A"),
        ("\x1bOH", LEGACY, "\x1b[H"),
        ("\x1bOq", APPLICATION, "\x1bOq"),
        ("\x1bOq", LEGACY, "1"),
        ("\x1bOM", LEGACY, "\r"),
        ("\x1b[57400;129u", APPLICATION, "1"),
        ("\r", Modes(newline=True), "\r\n"),
        ("\x1b[27u", LEGACY, "\x1b"),
        ("\x1b[13;2u", LEGACY, "\r"),
        ("\x1b[99;5u", LEGACY, "\x03"),
        ("\x1b[1089::99;5u", LEGACY, "\x03"),
        ("\x1b[27;5;1089~", LEGACY, "\x03"),
        ("\x1b[1089::99;5u", OTHER_KEYS_2, "\x1b[27;5;99~"),
        ("\x1b[27;5;1089~", OTHER_KEYS_2, "\x1b[27;5;99~"),
        ("\x1b[1089::99;5u", kitty(1), "\x1b[99;5u"),
        ("сС\x1bс", OTHER_KEYS_1, "сС\x1bс"),
        ("\x1b[108;3;64u", kitty(31), "\x1b[108;3;64u"),
        ("\x1b[108;3;64u", kitty(17), "@"),
        ("\x1b[108;3;64u", OTHER_KEYS_2, "@"),
        ("\x1b[108;3u", kitty(31), "\x1b[108;3u"),
        ("\x1b[47;5u", LEGACY, "\x1f"),
        ("\x1b[127;5u", LEGACY, "\b"),
        ("\x1b[46:62;4u", LEGACY, "\x1b>"),
        ("\x1b[57376u", LEGACY, "\x1b[1;2P"),
        ("\x1b[99;9u", LEGACY, ""),
        ("\x1b[97;1:3u", LEGACY, ""),
        ("\x1b[57441;2u", LEGACY, ""),
        ("\x1b[0;;26085u", LEGACY, "日"),
        ("\x01", OTHER_KEYS_1, "\x01"),
        ("\x1b[49;5u", OTHER_KEYS_1, "\x1b[27;5;49~"),
        ("\x1b[13;2u", OTHER_KEYS_1, "\x1b[27;2;13~"),
        ("\x1b[97;5u", OTHER_KEYS_2, "\x1b[27;5;97~"),
        ("\x1b[97:65;6u", OTHER_KEYS_2, "\x1b[27;6;65~"),
        ("A\x1b[Z", OTHER_KEYS_2, "A\x1b[Z"),
        ("\x1b[13;2u", kitty(1), "\x1b[13;2u"),
        ("\x1b[27;2;13~", kitty(1), "\x1b[13;2u"),
        ("\x1b", kitty(1), "\x1b[27u"),
        ("aA| \r\t\x7f", kitty(1), "aA| \r\t\x7f"),
        ("\x03", kitty(1), "\x1b[99;5u"),
        ("\x1bb", kitty(1), "\x1b[98;3u"),
        ("\x1b[Z", kitty(1), "\x1b[9;2u"),
        ("\x1bOA\x1bOP\x1bOR", kitty(1), "\x1b[A\x1b[P\x1b[13~"),
        ("\x1bOM", kitty(1), "\x1b[57414u"),
        ("\x1b[97:65;6u", kitty(1), "\x1b[97;6u"),
        ("\x1b[97:65;6u", kitty(5), "\x1b[97:65;6u"),
        ("\x1b[1089::99;5u", kitty(5), "\x1b[1089::99;5u"),
        ("\x1b[97;1:3u", kitty(1), ""),
        ("\x1b[97;1:3u", kitty(3), "\x1b[97;1:3u"),
        ("\x1b[13;1:3u", kitty(3), ""),
        ("\x1b[1;1:2A", kitty(3), "\x1b[1;1:2A"),
        ("\x1b[57441;2u", kitty(1), ""),
        ("\x1b[57441;2u", kitty(8), "\x1b[57441;2u"),
        ("a\r", kitty(8), "\x1b[97u\x1b[13u"),
        ("aA", kitty(31), "\x1b[97;;97u\x1b[97:65;2;65u"),
        ("\x1b[0;;26085u", kitty(31), "\x1b[0;;26085u"),
    ],
)
def test_keys_are_spelt_as_the_pane_asked(typed, modes, received):
    assert relay(typed.encode(), modes).decode() == received


@pytest.mark.parametrize("flags", [1, 5, 15, 31])
def test_every_key_survives_the_kitty_protocol(flags):
    for name in [*sorted(KEY_NAMES), *"az1]é"]:
        for held in range(16):
            key = Key(name, *(bool(held >> bit & 1) for bit in range(4)))
            as_text = key.chord == "shift+space" and not flags & ALL_KEYS
            arrived = [k.chord for k in decode(encode_key(key, kitty(flags)))]
            assert arrived == ["space" if as_text else key.chord]


PRESS = Mouse("press", "left", 2, 3, ctrl=True)
RELEASE = Mouse("release", "right", 2, 3)
DRAG, HOVER = Mouse("move", "left", 2, 3), Mouse("move", "none", 2, 3)


@pytest.mark.parametrize(
    ("mouse", "mode", "spelling", "report"),
    [
        (PRESS, "off", "sgr", b""),
        (PRESS, "x10", "x10", b"\x1b[M #$"),
        (RELEASE, "x10", "x10", b""),
        (PRESS, "click", "x10", b"\x1b[M0#$"),
        (RELEASE, "click", "x10", b"\x1b[M##$"),
        (PRESS, "click", "sgr", b"\x1b[<16;3;4M"),
        (RELEASE, "click", "sgr", b"\x1b[<2;3;4m"),
        (RELEASE, "click", "urxvt", b"\x1b[35;3;4M"),
        (DRAG, "click", "sgr", b""),
        (DRAG, "drag", "sgr", b"\x1b[<32;3;4M"),
        (HOVER, "drag", "sgr", b""),
        (HOVER, "motion", "sgr", b"\x1b[<35;3;4M"),
        (Mouse("press", "wheel_up", 0, 0), "click", "sgr", b"\x1b[<64;1;1M"),
        (Mouse("move", "left", -4, -1), "drag", "sgr", b"\x1b[<32;1;1M"),
        (Mouse("press", "left", 300, 0), "click", "x10", b""),
        (Mouse("release", "left", 300, 0), "click", "x10", b"\x1b[M#\xff!"),
        (Mouse("press", "left", 300, 0), "click", "utf8", "\x1b[M ō!".encode()),
    ],
)
def test_mouse(mouse, mode, spelling, report):
    assert encode_mouse(mouse, Modes(mouse=mode, mouse_format=spelling)) == report


def test_focus_is_reported_only_on_request():
    asked = Modes(focus_reports=True)
    assert encode_focus(True, asked) + encode_focus(False, asked) == b"\x1b[I\x1b[O"
    assert encode_focus(True, LEGACY) == b""


def test_a_large_paste_is_whole_inside_one_pair_of_brackets():
    text = "Û201~ \x1b[1m line\n".encode() * 100_000
    assert encode_paste(text, Modes(bracketed_paste=True)) == PASTE_START + text + PASTE_END


def test_without_brackets_lines_end_as_if_typed():
    assert encode_paste(b"a\r\nb\nc\r", LEGACY) == b"a\rb\rc\r"


def test_no_end_marker_survives_in_a_paste_however_it_is_nested():
    chance = random.Random(3)
    pastes = [b"\x1b[20" * 100_000 + b"1~" * 100_000]
    for _ in range(500):
        data = b""
        for marker in chance.choices([PASTE_END, PASTE_START, b"\xc2\x9b201~", b"\x1b"], k=5):
            cut = chance.randrange(len(marker))
            data = marker[:cut] + data + marker[cut:]
        pastes.append(data)
    for data in pastes:
        sent = encode_paste(b"a" + data + b"z", Modes(bracketed_paste=True))
        assert sent.startswith(PASTE_START + b"a") and sent.endswith(b"z" + PASTE_END)
        assert sent.count(PASTE_END) == 1 and b"\xc2\x9b201~" not in sent
