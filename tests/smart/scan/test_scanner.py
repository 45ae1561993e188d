import random
import tracemalloc

import pytest

from vaulterm.base.text import clean
from vaulterm.smart.scan import signals as s
from vaulterm.smart.scan.scanner import MAX_SEQUENCE, MAX_SIGNALS, Scanner
from vaulterm.smart.status import Progress

CASES = [
    (b"\x1b]0;notes - VIM\a", [s.Title("notes - VIM")]),
    ("\x1b]2;✳ a\u202eb\x1b\\".encode(), [s.Title("✳ ab")]),
    (b"\x1b]7;file://web/srv/my%20app\a", [s.FolderReported("/srv/my app", "web")]),
    (b"\x1b]7;kitty-shell-cwd://web/a%20\a", [s.FolderReported("/a%20", "web")]),
    (b"\x1b]7;exit:0\a", []),
    (b"\x1b]9;9;/srv\a", [s.FolderReported("/srv")]),
    (b'\x1b]9;9;"/srv"\a', [s.FolderReported("/srv")]),
    (b"\x1b]1337;CurrentDir=/a;b=c\a", [s.FolderReported("/a;b=c")]),
    (b"\x1b]633;P;Cwd=/a\\x3bb\a", [s.FolderReported("/a;b")]),
    (b"\x1b]9;4;1;40\a", [s.ProgressSet(Progress("value", 40))]),
    (b"\x1b]9;4;1;400\a", [s.ProgressSet(Progress("value", 100))]),
    (b"\x1b]9;4;2\a", [s.ProgressSet(Progress("error", None))]),
    (b"\x1b]9;4;3;0\a", [s.ProgressSet(Progress("indeterminate", None))]),
    (b"\x1b]9;4;4;7\a", [s.ProgressSet(Progress("paused", 7))]),
    (b"\x1b]9;4;0;\a", [s.ProgressSet(None)]),
    (b"\x1b]9;12\a", []),
    (b"\x1b]9;3 tests failed\a", [s.ProgramNotification("3 tests failed")]),
    (b"\x1b]777;notify;Build;a;b\a", [s.ProgramNotification("a;b")]),
    (b"\x1b]777;precmd\a", []),
    (b"\x1b]99;;Hello\x1b\\", [s.ProgramNotification("Hello")]),
    (
        b"\x1b]99;i=1:d=0;T\a\x1b]99;i=1:d=0:p=body:e=1;SGk=\a\x1b]99;i=1:a=focus;\a",
        [s.ProgramNotification("Hi")],
    ),
    (b"\x1b]99;i=1:p=?;\a", []),
    (b"\x1b]133;A\a\x1b]133;B\a\x1b]133;C\a", [s.PromptShown(), s.CommandStarted()]),
    (b"\x1b]133;A;k=s\a", []),
    (b"\x1b]133;C;cmdline_url=ls%20-l\a", [s.CommandStarted("ls -l")]),
    (b"\x1b]133;D;101;aid=4\a\x1b]633;D\a", [s.CommandEnded(101), s.CommandEnded(None)]),
    (b"\x1b]633;E;a\\x3b b\\\\x3b;nonce\a", [s.CommandLine("a; b\\x3b")]),
    (b"\x1b]7501;?\x1b\\", [s.StatusQuery(b"\x1b\\")]),
    (
        b"\x1b]7501;state=blocked:kind=permission:app=codex:msg=T0s/:new=1\a",
        [s.StatusReport("blocked", "", "codex", "OK?")],
    ),
    (b"\x1b]7501;state=dreaming\a", []),
    (b"a\ab", [s.Bell()]),
    (b"\x1b]8;;file:///a\alink\x1b]8;;\a \x1b]52;c;eA==\a", []),
    (b"\x1b]0;cut\x1b[0m\a", [s.Bell()]),
    (b"\x1b]0;cancelled\x18\a", [s.Bell()]),
    (b"\x1b]0;cut\x1b]0;whole\a", [s.Title("whole")]),
]


def scan(chunks):
    scanner = Scanner()
    items = [item for chunk in chunks for item in scanner.feed(chunk)]
    text = b"".join(item for item in items if isinstance(item, bytes))
    return [item for item in items if not isinstance(item, bytes)], text


@pytest.mark.parametrize(("data", "expected"), CASES)
def test_signals_are_read_wherever_the_reads_are_cut(data, expected):
    for cut in range(len(data)):
        assert scan([data[:cut], data[cut:]])[0] == expected
    assert scan([bytes([byte]) for byte in data])[0] == expected


def test_a_sequence_that_never_ends_takes_no_memory_and_its_end_is_no_bell():
    scanner, chunk = Scanner(), b"x" * 65536
    scanner.feed(b"\x1b]0;")
    tracemalloc.start()
    assert not any(scanner.feed(chunk) for _ in range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(chunk)
    assert scanner.feed(b"\a\x1b]0;next\a") == [s.Title("next")]


def test_an_overlong_sequence_in_one_read_is_dropped():
    assert scan([b"\x1b]0;" + b"x" * MAX_SEQUENCE + b"\aok"]) == ([], b"ok")


def test_of_a_run_of_titles_only_the_ends_are_read():
    found, _ = scan([b"".join(b"\x1b]0;%d\a" % n for n in range(10_000))])
    assert found == [s.Title("0"), s.Title("9999")]


def test_a_flood_of_signals_is_cut_short_but_hides_nothing_else():
    found, _ = scan([b"\x1b]133;D;2\a" + b"".join(b"\x1b]9;n%d\a" % n for n in range(10_000))])
    assert len(found) == MAX_SIGNALS + 1
    assert (found[0], found[-1]) == (s.CommandEnded(2), s.ProgramNotification("n9999"))


def unmerged(found):
    """Bells and titles are merged within a read, so only the last title is certain."""
    titles = [signal for signal in found if isinstance(signal, s.Title)]
    return titles[-1:], [signal for signal in found if signal not in (*titles, s.Bell())]


def test_random_streams_give_the_same_result_however_they_are_split():
    rng = random.Random(1)
    pieces = [data for data, _ in CASES] + [b"\x1b", b"]", b"\\", b";", b"\xff", b"9", b"\x1b]"]
    for _ in range(1500):
        data = b"".join(rng.choice(pieces)[: rng.randint(1, 60)] for _ in range(8)) + b"\x18"
        a, b = sorted(rng.randrange(len(data)) for _ in range(2))
        whole, split = scan([data]), scan([data[:a], data[a:b], data[b:]])
        assert unmerged(whole[0]) == unmerged(split[0])
        assert whole[1] == split[1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\r\nb\tc", "a b c"),
        ("\x1b[2J\x9b\x00x", "[2Jx"),
        ("a\u202eb\u2066c\udcff", "abc"),
        ("x" * 10_000, "x" * 199 + "…"),
    ],
    ids=["breaks", "controls", "bidi", "long"],
)
def test_clean(text, expected):
    assert clean(text) == expected
