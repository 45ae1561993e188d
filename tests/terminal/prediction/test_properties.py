from collections import Counter
from random import Random

import pytest

from tests.support.engines import both_engines
from tests.terminal.prediction.simulation import BACKSPACE, COLUMNS, LEFT, RIGHT, Link
from vaulterm.base.width import text_width

ROUND_TRIPS = pytest.mark.parametrize("round_trip", [0.03, 0.15, 0.6])
SHELLS = {
    "bash": {},
    "old bash": {"bracketed": False},
    "dash": {"bracketed": False, "cooked": True, "prompt": "$ "},
}
SECRET_LETTERS = "QWZJKV"  # in no prompt and no command


def type_text(link, keys, gap=(0.01, 0.2)):
    for key in keys:
        link.press(key)
        link.wait(link.random.uniform(*gap))


def edits(random, count):
    letters = [*"abcdeffgilmnoprttu  -/", "é", "日"]
    return random.choices([*letters, *[BACKSPACE, LEFT] * 2, RIGHT], k=count)


@ROUND_TRIPS
@pytest.mark.parametrize("shell", SHELLS)
def test_no_character_of_a_password_is_drawn(round_trip, shell):
    hidden = guesses = 0
    for seed in range(60):
        random = Random(seed)
        link = Link(random, round_trip, stalls=seed % 2, **SHELLS[shell])
        for _ in range(random.randrange(3)):
            type_text(link, random.choice(["ls -l\r", "sleep 1\r", "\r"]))
        command = random.choice(["sudo make install", "stars please"])
        type_text(link, command + "\r")
        link.wait(random.choice([0, 0, 0.3, 5]))
        start = random.choice(["", "", "*", "**", " ", "a$ ", "> ", command[:1], command[:4]])
        type_text(link, start + "".join(random.choices(SECRET_LETTERS, k=12)) + "\r")
        link.wait(10)
        if not link.shell.hidden_keys or len(link.shell.hidden_keys) > len(start) + 12:
            continue
        hidden, guesses = hidden + 1, guesses + len(link.drawn)
        for guessed, _, real in link.drawn:
            assert not set(Counter(guessed) - Counter(real)) & set(SECRET_LETTERS), seed
    assert hidden > 20 and guesses > 20


@both_engines
@ROUND_TRIPS
def test_a_guess_is_what_the_server_goes_on_to_draw(engine, round_trip):
    shown = 0
    for seed in range(15):
        link, line, at = Link(Random(seed), round_trip, engine=engine), "", 0
        for key in ["l", *edits(link.random, 28)]:
            if key == BACKSPACE:
                line, at = line[: max(at - 1, 0)] + line[at:], max(at - 1, 0)
            elif key in (LEFT, RIGHT):
                at = max(0, at - 1) if key == LEFT else min(len(line), at + 1)
            else:
                line, at = line[:at] + key + line[at:], at + 1
            earlier = link.paint()
            if (guess := link.press(key)) and guess != earlier:
                shown += 1
                assert guess == (f"web$ {line}".rstrip(), text_width(f"web$ {line[:at]}")), seed
            link.wait(link.random.uniform(0.01, 0.3))
    assert shown > 15 * 29 * 0.6


@ROUND_TRIPS
@pytest.mark.parametrize("shell", SHELLS)
def test_nothing_is_guessed_once_the_link_is_quiet(round_trip, shell):
    for seed in range(20):
        link = Link(Random(seed), round_trip, stalls=True, **SHELLS[shell])
        for _ in range(3):
            ending = link.random.choice(["\r", "\rsudo\r", "\t", ""])
            type_text(link, [*edits(link.random, 8), *ending])
            link.wait(link.random.choice([0, 10]))
        link.wait(10)
        assert link.paint() is None, seed


@pytest.mark.parametrize("shell", SHELLS)
def test_only_the_first_round_trip_of_each_line_waits(shell):
    link = Link(Random(1), 0.15, **SHELLS[shell])
    for _ in range(3):
        shown = []
        for key in "git commit --all":
            shown.append(bool(link.press(key)))
            link.wait(0.1)
        assert shown == [False] * 2 + [True] * 14
        link.press("\r")
        link.wait(1)


@both_engines
def test_a_guess_fits_its_row_whatever_the_server_draws(engine):
    texts = ["a", "$ ", "  ", "│", "日", "é", "\u0301", "👩‍💻", "❤️", "🇫🇷", "\t", "\b", "\r", "\n"]
    texts += ["\x1b]8;;http://x\x1b\\", "\x1b]8;;\x1b\\"]
    sequences = ["7m", "m", "90m", "44m", "?25l", "?25h", "K", "2P", "3@", "D", "C", "58G", "60G"]
    pieces = [*texts, *(f"\x1b[{each}" for each in sequences)]
    guesses = 0
    for seed in range(20):
        link = Link(Random(seed), 0.1, engine=engine)
        link.shell.receive = lambda key, _, link=link: link.print(key.replace(BACKSPACE, "\b"))
        for key in edits(link.random, 60):
            link.press(key)
            if link.random.random() < 0.3:
                link.print("".join(link.random.choices(pieces, k=link.random.randrange(12))))
            link.wait(link.random.uniform(0, 0.2))
        assert all(text_width(row) <= COLUMNS > x >= 0 for row, x, _ in link.drawn), seed
        guesses += len(link.drawn)
    assert guesses > 100
