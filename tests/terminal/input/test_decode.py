import random
from itertools import chain

import pytest

from tests.support.decoding import decode
from vaulterm.terminal.emulator import Modes
from vaulterm.terminal.input import decode as decoding
from vaulterm.terminal.input.decode import (
    AttributesAnswer,
    ColourAnswer,
    InputDecoder,
    NameAnswer,
    NotificationClick,
    ThemeChange,
)
from vaulterm.terminal.input.encode import encode_key
from vaulterm.terminal.input.events import Focus, Key, Mouse, Paste

SPELLINGS = {
    "c": [b"c", b"\x1b[99u", b"\x1b[99;1:2;99u", b"\x1b[99;129u"],
    "C": [b"C", b"\x1b[99;2u", b"\x1b[99:67;2;67u", b"\x1b[27;2;67~", b"\x1b[99;65;67u"],
    "|": [b"|", b"\x1b[92:124;2u", b"\x1b[27;2;124~"],
    "é": ["é".encode(), b"\x1b[233u"],
    "😀": ["😀".encode()],
    "space": [b" ", b"\x1b[32u"],
    "ctrl+space": [b"\0", b"\x1b[32;5u"],
    "ctrl+]": [b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~", b"\x1b[1098::93;5u", b"\x1b[93;197u"],
    "ctrl+_": [b"\x1f", b"\x1b[45:95;6u"],
    "ctrl+shift+a": [b"\x1b[97:65;6u", b"\x1b[65;6u", b"\x1b[27;6;65~"],
    "ctrl+alt+x": [b"\x1b\x18", b"\x1b[120;7u"],
    "alt+shift+a": [b"\x1bA", b"\x1b[97:65;4u"],
    "alt+é": ["\x1bé".encode()],
    "meta+k": [b"\x1b[107;9u"],
    "escape": [b"\x1b[27u"],
    "enter": [b"\r", b"\x1bOM", b"\x1b[57414u"],
    "shift+enter": [b"\x1b[13;2u", b"\x1b[27;2;13~"],
    "shift+tab": [b"\x1b[Z", b"\x1b[9;2u"],
    "alt+backspace": [b"\x1b\x7f", b"\x1b[127;3u"],
    "5": [b"\x1bOu", b"\x1b[57404;129u"],
    "up": [b"\x1b[A", b"\x1bOA", b"\x1b[1;1:2A", b"\x1b[57419u"],
    "ctrl+up": [b"\x1b[1;5A", b"\x1bO5A", b"\x1bOa"],
    "ctrl+alt+left": [b"\x1b[1;7D"],
    "home": [b"\x1b[H", b"\x1bOH", b"\x1b[1~", b"\x1b[7~"],
    "shift+delete": [b"\x1b[3;2~", b"\x1b[3$"],
    "f1": [b"\x1bOP", b"\x1b[P", b"\x1b[11~", b"\x1b[[A"],
    "ctrl+f3": [b"\x1b[1;5R", b"\x1b[13;5~"],
    "f13": [b"\x1b[57376u"],
    "shift+left_shift": [b"\x1b[57441;2u"],
}
OTHER_EVENTS = {
    b"\x1b[<0;10;5M": Mouse("press", "left", 9, 4),
    b"\x1b[<18;300;1m": Mouse("release", "right", 299, 0, ctrl=True),
    b"\x1b[<35;1;1M": Mouse("move", "none", 0, 0),
    b"\x1b[<32;-3;4M": Mouse("move", "left", 0, 3),
    b"\x1b[<69;2;2M": Mouse("press", "wheel_down", 1, 1, shift=True),
    b"\x1b[M \xff!": Mouse("press", "left", 222, 0),
    b"\x1b[M#!!": Mouse("release", "none", 0, 0),
    b"\x1b[I": Focus(True),
    b"\x1b[O": Focus(False),
    b"\x1b[97;1:3u": Key("a", event="release"),
    b"\x1b[0;;26085:26412u": Key("unknown", text="日本"),
    b"\x1b[99~": Key("unknown", raw=b"\x1b[99~"),
    b"\xff": Key("unknown", raw=b"\xff"),
    b"\x1b]11;rgb:ffff/8080/0000\x1b\\": ColourAnswer("background", (255, 128, 0)),
    b"\x1b]4;12;rgb:1/22/333\x07": ColourAnswer(12, (17, 34, 51)),
    b"\x1b[?62;22c": AttributesAnswer(),
    b"\x1b]99;i=pane-7;\x1b\\": NotificationClick("pane-7"),
    b"\x1bP>|tmux 3.3a\x1b\\": NameAnswer("tmux 3.3a"),
    b"\x1b[?997;2n": ThemeChange(),
}
NOT_FOR_US = [
    b"\x1b[?1u",
    b"\x1b[?2026;2$y",
    b"\x1b[12;40R",
    b"\x1b]52;c;c2VjcmV0\x07",
    b"\x1b]99;i=1:p=close;\x1b\\",
    b"\x1b[201~",
]


@pytest.mark.parametrize("chord", SPELLINGS)
def test_every_spelling_of_a_key_gives_one_chord(chord):
    for data in SPELLINGS[chord]:
        assert [key.chord for key in decode(data)] == [chord], data


@pytest.mark.parametrize("data", OTHER_EVENTS)
def test_other_events(data):
    assert decode(data) == [OTHER_EVENTS[data]]


@pytest.mark.parametrize("data", NOT_FOR_US)
def test_stray_answers_are_not_typed(data):
    assert decode(data + b"x") == [Key("x", text="x")]


def test_reads_may_be_split_anywhere():
    chance = random.Random(1)
    pieces = [*chain(*SPELLINGS.values()), *OTHER_EVENTS, *NOT_FOR_US[:-1]]
    chance.shuffle(pieces)
    pieces.append(b"\x1b[200~one\x1b[A\rtwo\x1b[201~x")
    expected = [event for piece in pieces for event in decode(piece)]
    stream = b"".join(pieces)
    for size in (1, 2, 3, 7, len(stream)):
        assert decode(*(stream[at : at + size] for at in range(0, len(stream), size))) == expected


@pytest.mark.parametrize(
    ("data", "chords"),
    [
        (b"\x1b", ["escape"]),
        (b"\x1b\x1b", ["escape", "escape"]),
        (b"\x1b[", ["alt+["]),
        (b"\x1b]", ["alt+]"]),
        (b"\x1bO", ["alt+shift+o"]),
    ],
)
def test_a_key_that_could_open_a_sequence_waits_only_an_instant(data, chords):
    decoder = InputDecoder()
    events = decoder.feed(data)
    assert decoder.timeout == decoding.ESCAPE_TIMEOUT
    assert [key.chord for key in events + decoder.flush()] == chords
    assert decoder.timeout is None


def test_a_paste_ends_at_its_last_marker():
    events = decode(b"a\x1b[200~one\x1b[201~", b"rm\r\x1b[201~\r")
    assert events == [Key("a", text="a"), Paste(b"one\x1b[201~rm\r"), Key("enter")]


def test_a_paste_that_never_ends_is_delivered_after_a_long_silence():
    decoder = InputDecoder()
    assert decoder.feed(b"\x1b[200~half") == []
    assert decoder.timeout == decoding.PASTE_TIMEOUT
    assert decoder.flush() == [Paste(b"half")]


@pytest.mark.parametrize("excess", [0, 1, 5000])
def test_a_paste_past_the_limit_is_dropped_whole(monkeypatch, excess):
    monkeypatch.setattr(decoding, "MAX_PASTE_BYTES", 1000)
    events = decode(b"\x1b[200~", *[b"x"] * (1000 + excess), b"\x1b[2", b"01~", b"\r")
    assert events == [Paste(b"", too_large=True) if excess else Paste(b"x" * 1000), Key("enter")]


@pytest.mark.parametrize("opening", [b"\x1b[", b"\x1b]11;", b"\x1bP1"])
def test_a_sequence_that_never_ends_does_not_swallow_the_keyboard(opening):
    decoder = InputDecoder()
    decoder.feed(opening + b"1" * (decoding.MAX_SEQUENCE_BYTES + 10))
    assert decoder.feed(b"x") == [Key("x", text="x")]


def test_random_bytes_decode_to_keys_that_every_mode_can_encode():
    chance = random.Random(2)
    atoms = [b"\x1b[", b"\x1b", b"\x1bO", b"\x1b]", b"27;", b"55296", b"9999999", b"57441", b"0"]
    atoms += [bytes([byte]) for byte in b";;::uu~~<M123\x07"]
    modes = [Modes(), Modes(modify_other_keys=1), Modes(kitty_flags=1), Modes(kitty_flags=31)]
    for _ in range(3000):
        data = b"".join(chance.choices([*atoms, chance.randbytes(2)], k=12))
        cut = chance.randrange(len(data))
        events = decode(data)
        assert decode(data[:cut], data[cut:]) == events, data
        for key in (event for event in events if isinstance(event, Key)):
            assert key.chord
            assert all(isinstance(encode_key(key, mode), bytes) for mode in modes)
