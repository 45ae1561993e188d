"""Printed text, real files and the real script that looks for them.

The messages were written from memory of each tool's form.
"""

import os

import pytest

from vaulterm.base.width import text_width
from vaulterm.features.paths.files import find_all, read_file
from vaulterm.features.paths.printed import candidates_at, newest_candidates, typed_candidates
from vaulterm.terminal.emulator import Point
from vaulterm.terminal.engines.loading import create_emulator
from vaulterm.transport.machines.local import LocalMachine
from vaulterm.workspace.errors import CommandError

COLUMNS = 60
LONG = "src/" + "very-long-name/" * 6 + "deep.rs"
FILES = [
    "src/app.c",
    "app.c",
    "my notes/to do.txt",
    "Makefile",
    "文档/说明.txt",
    "lib/only.c",
    LONG,
]
FILES += ["app/(shop)/[id]/page.tsx", "it's $(touch planted).txt", "-rf", "odd:12", "c++/a+b@2.h"]
FILES += ["lib/app.c", ".env"]
CASES = [  # what is printed, where the click is, and what opens
    ("src/app.c:4:3: error: expected ‘;’", "app", "src/app.c:4:3"),
    ("src/app.c:4:3: error", "3:", "src/app.c:4:3"),
    ("  --> ./src/app.c:41:13", "src", "src/app.c:41:13"),
    ("src/app.c:7:int x = 12;", "app", "src/app.c:7"),
    ("src/app.c(12,5): error TS2304", "app", "src/app.c:12:5"),
    ("[ERROR] src/app.c:[3,9] no", "app", "src/app.c:3:9"),
    ('  File "ROOT/my notes/to do.txt", line 12, in f', "notes", "my notes/to do.txt:12"),
    ("died at src/app.c line 8.", "app", "src/app.c:8"),
    ("src/app.c: line 5: oops", "app", "src/app.c:5"),
    ("    at run (ROOT/src/app.c:3:14)", "app.c", "src/app.c:3:14"),
    ("at file://ROOT/my%20notes/to%20do.txt:2:1", "notes", "my notes/to do.txt:2:1"),
    ("FAILED src/app.c::test_one - no", "app", "src/app.c"),
    ("I changed src/app.c.", "app", "src/app.c"),
    ("See `src/app.c`, then stop", "app", "src/app.c"),
    ("● Update(src/app.c)", "app", "src/app.c"),
    ("[the code](src/app.c#L9)!", "app", "src/app.c:9"),
    ("│**@src/app.c**│", "app", "src/app.c"),
    ("+++ b/src/app.c", "app", "src/app.c"),
    ("--out=src/app.c;", "app", "src/app.c"),
    ("Saved to my notes/to do.txt for you", "my", "my notes/to do.txt"),
    (r"cat my\ notes/to\ do.txt", "notes", "my notes/to do.txt"),
    ("make: *** [Makefile:12: all] Error 1", "Makefile", "Makefile:12"),
    ("错误：文档/说明.txt:2，请看", "说明", "文档/说明.txt:2"),
    ("⨯ app/(shop)/[id]/page.tsx:5:1", "shop", "app/(shop)/[id]/page.tsx:5:1"),
    ("it's $(touch planted).txt", "touch", "it's $(touch planted).txt"),
    ("c++/a+b@2.h:1", "a+b", "c++/a+b@2.h:1"),
    ("-rf:3", "rf", "-rf:3"),
    ("read .env first", "env", ".env"),
    ("~/src/app.c:2", "app", "src/app.c:2"),
    (f"error in {LONG}:10:2 here", "deep", f"{LONG}:10:2"),
    (f"error in {LONG}:10:2 here", "src", f"{LONG}:10:2"),
    (f"  ⎿ {LONG[:56]}\n    {LONG[56:]}:3", "src", f"{LONG}:3"),
    (f"  ⎿ {LONG[:56]}\n    {LONG[56:]}:3", "deep", f"{LONG}:3"),
    (f"{'.' * 50} src/app.c\nand more", "app", "src/app.c"),
    (f"{'x' * 60}\nsrc/app.c:6", "app", "src/app.c:6"),
    ("make[1]: Entering directory 'ROOT/lib'\napp.c:1:2: no", "app.c", "lib/app.c:1:2"),
    (
        "make: Entering directory 'ROOT/lib'\nmake: Leaving directory 'ROOT/lib'\napp.c:1",
        "app.c",
        "app.c:1",
    ),
    ("missing/app.c:4", "app", None),
    ("https://example.org/src/app.c", "app", None),
    ("src/app.c and so on", "and", None),
    ("pipe.txt /dev/zero", "pipe", None),
    ("pipe.txt /dev/zero", "zero", None),
]


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "r"
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text\n")
    os.mkfifo(root / "pipe.txt")
    monkeypatch.setenv("HOME", str(root))
    return root


def screen(text, engine="auto"):
    emulator = create_emulator(engine, COLUMNS, 10, 5000)
    emulator.feed(text.replace("\n", "\r\n").encode())
    return emulator


async def found_in(root, candidates, folder=None, only_first=True):
    folder = str(folder or root)
    found = await find_all(LocalMachine(), [*candidates], folder, [], only_first=only_first)
    return [str(each.location).removeprefix(f"{root}/") for each in found]


@pytest.mark.parametrize("engine", ["ghostty", "pyte"])
async def test_a_click_finds_the_file_and_its_line(root, engine):
    for printed, under_pointer, expected in CASES:
        emulator = screen(printed.replace("ROOT", str(root)), engine)
        rows = emulator.screen_text()
        at = "".join(row.ljust(COLUMNS - text_width(row) + len(row)) for row in rows)
        cell = text_width(at[: at.rindex(under_pointer)])
        candidates = candidates_at(emulator, Point(*divmod(cell, COLUMNS)))
        assert await found_in(root, candidates) == [expected] * bool(expected), printed
        if expected:
            listed = await found_in(root, newest_candidates(emulator), only_first=False)
            assert listed[0] == expected, printed
    assert not list(root.parent.rglob("planted"))


async def test_the_list_is_newest_first_and_reaches_into_the_scrollback(root):
    filler = "some words, self.value and no/such/file.c:3\n" * 300
    emulator = screen(f"Makefile:1\n{filler}src/app.c:2 lib/only.c\n.env")
    listed = await found_in(root, newest_candidates(emulator), only_first=False)
    assert listed == [".env", "lib/only.c", "src/app.c:2", "Makefile:1"]


async def test_a_path_may_start_at_the_top_of_the_checkout(root):
    candidates = typed_candidates("lib/only.c:3")
    assert await found_in(root, candidates, root / "src") == []
    (root / ".git").mkdir()
    assert await found_in(root, candidates, root / "src") == ["lib/only.c:3"]
    assert await found_in(root, typed_candidates("app.c"), root / "src") == ["src/app.c"]


async def test_a_name_that_ends_like_a_line_number_is_taken_whole(root):
    (found,) = await find_all(
        LocalMachine(), typed_candidates("odd:12"), str(root), [], only_first=True
    )
    assert found.location == (f"{root}/odd:12", 0, 0)


async def test_reading_is_bounded_and_never_waits_on_a_pipe(root):
    assert await read_file(LocalMachine(), f"{root}/app.c", 2) == b"tex"
    for path, reason in ((root / "pipe.txt", "not a file"), (root / "gone", "no such file")):
        with pytest.raises(CommandError, match=reason):
            await read_file(LocalMachine(), str(path), 100)
