"""Seeded random output, and floods."""

import random
import re

import psutil
import pytest

from tests.support.engines import both_engines, last_output, terminal
from vaulterm.terminal.emulator import Point
from vaulterm.terminal.engines.shared import MAX_CLIPBOARD_BYTES, MAX_REPEAT, MAX_REPLY_BYTES
from vaulterm.terminal.rows.cells import MAX_CLUSTER, plain, row_width

SAFE_ROW = re.compile(r"(?:[^\x00-\x1f\x7f-\x9f]|\x1b\[[\d;:]*m|\x1b\]8;;[!-~]*\x1b\\)*")
MEGABYTE = 1024 * 1024

EVERYDAY = [
    *("a", "word ", "a longer run of text", "中", "e\u0301", "\r\n", "\r", "\n", "\b", "\t"),
    *("\x1b[m", "\x1b[1;31m", "\x1b[44m", "\x1b[4:3m", "\x1b7", "\x1b8", "\x1bM", "\x1bE"),
    *("\x1b[H", "\x1b[3;7H", "\x1b[2;4r", "\x1b[r", "\x1b[K", "\x1b[1K", "\x1b[J", "\x1b[1J"),
    *(f"\x1b[{count}{final}" for final in "@ABCDEFGLMPSTXd" for count in ("", "3")),
]
UNUSUAL = [
    *("👩", "\u200d", "\ufe0f", "❤", "🇫", "🏽", "क", "\u094d", "\u093f", "\u0301", "\x7f", "\x9b"),
    *("\x1b", "\x1b[", "\x1b]", "\x1bP", "\x1b_", "\x1b\\", "\a", "\x18", "\0", ";", ":", "?", "9"),
    *(f"\x1b[?{mode}{end}" for mode in (6, 7, 45, 47, 69, 1002, 1049, 2026, 2027) for end in "hl"),
    *("\x1b[4h", "\x1b[4l", "\x1b[!p", "\x1bc", "\x1b#8", "\x1b(0", "\x1b(B", "\x1b[3J", "\x1b[2J"),
    *("\x1b[6n", "\x1b[>1u", "\x1b[<u", "\x1b[>4;2m", "\x1b[4 q", "\x1b[9999b", "\x1b[2;3C", "m"),
    *("\x1b]8;;http://a\a", "\x1b]8;;\a", "\x1b]11;?\a", "\x1b]52;c;aGk=\a", "\x1b[g", "\x1b[2'}"),
    *(f"\x1b]133;{kind}\a" for kind in "ABCD"),
]


def random_output(chance, length):
    pieces = [piece.encode() for piece in chance.choices(EVERYDAY + UNUSUAL, k=length)]
    return b"".join(chance.randbytes(2) if chance.random() < 0.03 else p for p in pieces)


def outcome(engine, reads):
    emulator = terminal(engine, rows=5)
    feedback = [emulator.feed(data) for data in reads]
    return (
        list(emulator.rows_at(0, 10**6)),
        (emulator.cursor, emulator.modes, emulator.synchronizing),
        (emulator.prompt_lines(0, 20_000), last_output(emulator)),
        b"".join(each.replies for each in feedback),
        any(each.bell for each in feedback),
    )


@both_engines
def test_result_does_not_depend_on_how_bytes_are_split(engine):
    for seed in range(300):
        chance = random.Random(seed)
        data = random_output(chance, 60)
        cuts = sorted(chance.sample(range(len(data)), chance.choice([1, 10, len(data)])))
        reads = [data[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
        assert outcome(engine, reads) == outcome(engine, [data]), (seed, data)


def test_engines_agree_on_everyday_output():
    for seed in range(300):
        output = "".join(random.Random(seed).choices(EVERYDAY, k=30))
        first, second = (terminal(engine, output, 30, 5) for engine in ("ghostty", "pyte"))
        assert (first.screen_text(), first.cursor) == (second.screen_text(), second.cursor), output


@both_engines
def test_random_bytes_and_resizes_leave_safe_rows_that_fit(engine, capfd):
    for seed in range(40):
        chance, emulator = random.Random(seed), terminal(engine, scrollback=30)
        for _ in range(25):
            emulator.feed(chance.randbytes(300) if seed % 4 == 0 else random_output(chance, 40))
            if chance.random() < 0.3:
                emulator.resize(chance.randint(1, 30), chance.randint(1, 8))
            (columns, rows), cursor = emulator.size, emulator.cursor
            assert 0 <= cursor.x < columns and 0 <= cursor.y < rows
            assert len(emulator.screen_rows()) == len(emulator.screen_text()) == rows
            for row in emulator.rows_at(emulator.history_size - 5, rows + 5):
                assert SAFE_ROW.fullmatch(row) and row_width(row) <= columns, (seed, row)
            text = emulator.text_between(Point(0, 0), Point(99, 99)) + (last_output(emulator) or "")
            assert SAFE_ROW.fullmatch(plain(text).replace("\n", "")), seed
    assert capfd.readouterr() == ("", "")


@both_engines
@pytest.mark.parametrize(
    "query",
    [
        "\x1b]2;ECHO\a\x1b[21t\x1b[20t",
        "\x1bP+qECHO\x1b\\\x1bP+q4543484F\x1b\\",
        "\x1bP$qECHO\x1b\\",
        "\x1b]21;ECHO=?;foreground=?\x1b\\",
        "\x1b]22;?ECHO\x1b\\",
        "\x1b]4;ECHO;?\a\x1b]50;ECHO\a\x1b]50;?\a",
        "\x1b]52;c;RUNITw==\a\x1b]52;c;?\a",
        "\x1b]5522;type=read:id=ECHO;Lg==\x1b\\\x1b]5522;type=write:id=ECHO\a\x1b]5522;type=wdata\a",
        "\x1b]99;i=ECHO:p=?;\x1b\\\x1b]7501;?ECHO\a",
        "\x1b_Gi=31,a=q,t=f;RUNITw==\x1b\\\x1b_25a1;q;cp=ECHO\x1b\\",
        "\x05",
    ],
)
def test_no_reply_repeats_the_programs_text(engine, query):
    replies = terminal(engine).feed(query.encode() + b"\x1b[5n").replies
    assert replies in (b"\x1b[0n", b"\x1bP0$r\x1b\\\x1b[0n", b"\x1b]52;c;\a\x1b[0n")


def resident():
    return psutil.Process().memory_info().rss


@both_engines
@pytest.mark.parametrize(
    "opening", [b"", b"\x1b]0;", b"\x1b]52;c;", b"\x1b]8;;", b"\x1bP", b"\x1b_G", b"\x1b["]
)
def test_a_line_or_sequence_of_100_megabytes_is_not_kept(engine, opening):
    emulator, read = terminal(engine, columns=1000, scrollback=100), b"1234" * (MEGABYTE // 16)
    emulator.feed(opening + read)
    before = resident()
    for _ in range(400):
        emulator.feed(read)
    assert resident() - before < 40 * MEGABYTE
    assert emulator.feed(b"\x1b\\\r\nalive").clipboard is None
    assert emulator.screen_rows()[emulator.cursor.y] == "alive"


@both_engines
def test_clipboard_limit(engine):
    def copied(triples):
        return terminal(engine).feed(b"\x1b]52;c;" + b"QUFB" * triples + b"\a").clipboard

    assert copied(MAX_CLIPBOARD_BYTES // 3) == "AAA" * (MAX_CLIPBOARD_BYTES // 3)
    assert copied(MAX_CLIPBOARD_BYTES // 3 + 1) is None


@both_engines
@pytest.mark.parametrize("count", ["65535", "9" * 40, "65\x00535", "0065535;1"])
def test_repeat_count_is_limited(engine, count):
    emulator = terminal(engine, f"x\x1b[{count}b")
    assert len(emulator.text_between(Point(0, 0), Point(10**6, 9))) == 1 + MAX_REPEAT


@both_engines
def test_huge_counts_act_like_large_ones(engine):
    for final in "@ABCDEFGILMPSTXZ`ade":
        huge, large = (terminal(engine, f"ab\r\ncd\x1b[{n}{final}x") for n in (10**30, 99))
        assert huge.screen_text() == large.screen_text(), final


@both_engines
def test_flood_of_combining_marks(engine):
    row = terminal(engine, "e" + "\u0301" * 100_000 + "!").screen_rows()[0]
    assert row == "e" + "\u0301" * (MAX_CLUSTER - 1) + "!"


@both_engines
def test_flood_of_queries_gets_whole_answers_up_to_a_limit(engine):
    assert terminal(engine).feed(b"\x1b[5n" * 20_000).replies == b"\x1b[0n" * (MAX_REPLY_BYTES // 4)


@both_engines
def test_flood_of_links_is_not_kept(engine):
    emulator, before = terminal(engine, columns=80, scrollback=2000), resident()
    for read in range(800):
        links = (b"\x1b]8;;http://a/%d/%d/%b\ax" % (read, n, b"a" * 1900) for n in range(80))
        emulator.feed(b"".join(links))
    assert resident() - before < 80 * MEGABYTE
