"""The kitty graphics protocol in front of each engine."""

import asyncio
import contextlib
import itertools
import random
import zlib
from functools import partial

import pytest
from PIL import Image

from tests.support.graphics import command, encoded, quarters
from vaulterm.terminal.engines.loading import create_emulator
from vaulterm.terminal.images import commands, graphics, store
from vaulterm.terminal.images.graphics import PaneGraphics
from vaulterm.terminal.images.placeholders import mark_numbers
from vaulterm.terminal.rows.cells import PLACEHOLDER
from vaulterm.transport.session import Redraw
from vaulterm.workspace.pane.redraws import ScreenRedrawer

PNG = encoded(quarters(40, 60))  # 4 columns and 3 rows
MARKS = list(mark_numbers())


class Screen:
    def __init__(self, engine):
        self.emulator = create_emulator(engine, 20, 8, 100)
        self.emulator.cell_pixels = (10, 20)
        self.replies, self.told, self._holds = bytearray(), [], 0
        self.graphics = PaneGraphics(
            self.emulator,
            self._write,
            self.replies.extend,
            self.told.append,
            self._held,
            lambda: None,
        )

    def _write(self, data):
        self.replies += self.emulator.feed(data).replies

    @contextlib.contextmanager
    def _held(self):
        self._holds += 1
        yield
        self._holds -= 1

    async def feed(self, *reads):
        """Gives the replies."""
        self.replies.clear()
        for data in reads:
            self.graphics.feed(data)
            while self._holds:
                await asyncio.sleep(0.001)
        return bytes(self.replies)

    def placements(self, back=0):
        top = self.emulator.history_size - back
        return self.graphics.placements(self.emulator.rows_at(top, 8), top)

    def cells(self, back=0):
        return [each.cells for each in self.placements(back)]

    def text(self):
        return "\n".join(self.emulator.screen_text()).strip()


@pytest.fixture(params=["ghostty", "pyte"])
def screen(request):
    screen = Screen(request.param)
    yield screen
    screen.graphics.close()


def show(keys="", data=PNG):
    return command(f"a=T,f=100,{keys}", data)


@pytest.mark.parametrize(
    ("keys", "cells", "cursor"),
    [
        ("", (2, 0, 6, 3), (6, 2)),
        ("C=1", (2, 0, 6, 3), (2, 0)),
        ("c=8", (2, 0, 10, 6), (10, 5)),
        ("r=1", (2, 0, 4, 1), (4, 0)),
        ("c=18,r=2", (2, 0, 20, 2), (0, 2)),
        ("x=20,y=30,h=999", (2, 0, 4, 2), (4, 1)),
        ("X=5,Y=5", (2, 0, 7, 4), (7, 3)),
        ("r=10,c=1", (2, -2, 3, 8), (3, 7)),
    ],
)
async def test_a_picture_takes_its_cells_and_the_cursor_passes_it(screen, keys, cells, cursor):
    await screen.feed(b"ab" + show(keys))
    assert (screen.cells(), screen.emulator.cursor[:2]) == ([cells], cursor)


@pytest.mark.parametrize("keys", ["f=24,s=64,v=64", "s=64,v=48", "f=24,s=64,v=64,o=z", "f=100"])
async def test_pixels_and_text_arrive_whole_wherever_the_reads_divide(screen, keys):
    choose = random.Random(1)
    pixels = choose.randbytes(64 * 64 * 3)
    data = encoded(Image.frombytes("RGB", (64, 64), pixels)) if keys == "f=100" else pixels
    data = zlib.compress(data) if "o=z" in keys else data
    output = b"a_\x1b[1mb" + command(f"a=T,i=7,C=1,{keys}", data) + b"c\x1b[5n"
    for size in (1, 2, 3, 1000, len(output)):
        reads = (output[start : start + size] for start in range(0, len(output), size))
        assert await screen.feed(b"\x1bc", *reads) == b"\x1b_Gi=7;OK\x1b\\\x1b[0n"
        assert screen.placements()[0].picture.image.tobytes() == pixels
        assert screen.text() == "a_bc"


async def test_a_picture_scrolls_with_its_text_and_goes_when_that_is_cleared(screen):
    await screen.feed(show(), b"\r\n" * 7)
    assert screen.cells() == [(0, -2, 4, 1)]
    await screen.feed(b"\r\n" * 5, show("C=1"))
    assert screen.cells() == [(0, 7, 4, 10)] and screen.cells(back=7) == [(0, 0, 4, 3)]
    await screen.feed(b"\x1b[?1049h\x1b[H", show("c=1,r=1"))
    assert screen.cells() == [(0, 0, 1, 1)]
    await screen.feed(b"\x1b[?1049l")
    assert screen.cells() == [(0, 7, 4, 10)]
    await screen.feed(b"\x1b[?1049h")
    assert screen.cells() == []
    await screen.feed(b"\x1b[?1049l\x1b[H\x1b[", b"2", b"J")
    assert screen.cells() == [] and screen.cells(back=screen.emulator.history_size)
    await screen.feed(b"\x1b[3J")
    assert screen.cells() == [] and not screen.graphics._store._bytes


@pytest.mark.parametrize(
    ("keys", "left", "kept"),
    [
        ("", [], True),
        ("d=A", [], False),
        ("d=i,i=1", [10], True),
        ("d=I,i=1", [10], False),
        ("d=I,i=1,p=2", [0, 10], True),
        ("d=n,I=9", [0, 5], True),
        ("d=R,x=1,y=1", [10], False),
        ("d=p,x=6,y=3", [0, 10], True),
        ("d=x,x=4", [5, 10], True),
        ("d=y,y=4", [0, 5, 10], True),
        ("d=z,z=-1", [0, 5], True),
        ("d=c", [0, 5], True),
    ],
)
async def test_deleting(screen, keys, left, kept):
    replies = await screen.feed(
        show("i=1,p=1,C=1,q=1") + b"\x1b[5C" + command("a=p,i=1,p=2,C=1,q=1") + b"\x1b[5C",
        show("I=9,z=-1,C=1") + command(f"a=d,{keys}"),
    )
    assert replies == b"\x1b_Gi=2,I=9;OK\x1b\\"
    assert sorted(cells[0] for cells in screen.cells()) == left
    assert (b";OK" if kept else b";ENOENT") in await screen.feed(command("a=p,i=1"))


@pytest.mark.parametrize(
    ("picture_id", "colour", "top_byte"),
    [(42, "38;5;42", ""), (0x010203, "38;2;1;2;3", ""), (0x02000003, "38:2::0:0:3", MARKS[2])],
)
async def test_placeholders_show_the_cells_that_they_name(screen, picture_id, colour, top_byte):
    assert len(MARKS) == 297
    rows = (f"字\x1b[{colour}m{PLACEHOLDER}{MARKS[y]}{MARKS[1]}{top_byte}" for y in (1, 2))
    text = "".join(f"{row}{PLACEHOLDER * 2}\x1b[mx{PLACEHOLDER}\r\n" for row in rows)
    await screen.feed(show(f"i={picture_id},U=1,c=8,r=3"), text.encode())
    [placement] = screen.placements()
    assert placement[2:7] == (3, -1, 4, 3, (2, 0, 5, 2))  # in proportion, in the middle of 8
    await screen.feed(b"\x1b[H\x1b[K")
    assert screen.cells() == [(2, 1, 5, 2)]


async def test_a_picture_that_is_wrapped_for_tmux_is_shown(screen):
    output = b"\x1bPtmux;" + show().replace(b"\x1b", b"\x1b\x1b") + b"\x1b\\ok"
    await screen.feed(*(bytes([byte]) for byte in output))
    assert (screen.cells(), screen.text()) == ([(0, 0, 4, 3)], "ok")


def blank_png(width, height):
    return encoded(Image.new("1", (width, height)))


REFUSED = {
    "cut short": (lambda: show("i=1", PNG[:70]), "EBADPNG"),
    "not a PNG": (lambda: show("i=1", encoded(quarters(4, 4), "GIF")), "EBADPNG"),
    "not base64": (lambda: b"\x1b_Ga=T,f=100,i=1;rm -rf ~\n!\x1b\\", "EINVAL"),
    "bad keys": (lambda: b"\x1b_Gi=1,a=T\recho x;AAAA\x1b\\", "EINVAL"),
    "huge PNG": (lambda: show("i=1", blank_png(5000, 5000)), "EFBIG"),
    "huge size": (lambda: command("a=T,i=1,s=99999,v=99999", b"abcd"), "EFBIG"),
    "huge place": (lambda: show("i=1,c=4000000000,r=4000000000"), "EFBIG"),
    "too few": (lambda: command("a=T,i=1,s=9,v=9", b"abcd"), "ENODATA"),
    "bomb": (lambda: command("a=T,i=1,s=9,v=9,o=z", zlib.compress(bytes(9**7))), "EFBIG"),
    "endless": (lambda: show("i=1", bytes(200_000)), "EFBIG"),
    **{
        f"medium {medium}": (lambda m=medium: show(f"i=1,t={m}", __file__.encode()), "EPERM")
        for medium in "fts"
    },
}


@pytest.mark.parametrize("case", REFUSED)
async def test_a_bad_picture_is_refused_and_the_pane_goes_on(screen, case, monkeypatch):
    monkeypatch.setattr(commands, "MAX_ENCODED_BYTES", 100_000)
    output, code = REFUSED[case]
    reply = await screen.feed(output() + b"next")
    assert reply.startswith(b"\x1b_Gi=1;%b:" % code.encode()) and reply[3:-2].decode().isprintable()
    assert (screen.text(), screen.cells(), len(screen.told)) == ("next", [], 1)
    assert commands.KittyCommand.arriving_bytes == 0


async def test_a_program_that_is_cut_off_takes_nothing_with_it(screen, monkeypatch):
    noise = Image.frombytes("L", (100, 100), random.Random(1).randbytes(10_000))
    first_chunk = show("", encoded(noise)).partition(b"\x1b\\")[0]
    await screen.feed(first_chunk + b"\x1b\\a", first_chunk + b"\x1b[mb", first_chunk + b"\x18c")
    await screen.feed(first_chunk)
    monkeypatch.setattr(commands, "STALL_SECONDS", -1)
    await screen.feed(b"^C$ ", first_chunk + b"\x1b\\", show())
    assert (screen.text(), screen.cells()) == ("abc^C$", [(7, 0, 11, 3)])


async def test_the_oldest_pictures_give_way_in_a_pane_and_in_the_fullest_pane(screen, monkeypatch):
    size = 40 * 60 * 4 + len(PNG)
    monkeypatch.setattr(store, "MAX_PANE_BYTES", 3 * size)
    monkeypatch.setattr(store, "MAX_HUB_BYTES", 4 * size)
    await screen.feed(show("c=1,r=1") * 5)
    assert [cells[0] for cells in screen.cells()] == [2, 3, 4]
    other = Screen("pyte")
    await other.feed(show("c=1,r=1") * 2)
    assert (len(screen.cells()), len(other.cells())) == (2, 2)
    other.graphics.close()


async def test_a_picture_is_freed_when_it_leaves_the_scrollback(screen):
    await screen.feed(show(), b"line\r\n" * 30_000)
    assert screen.cells() == [] and not screen.graphics._store._bytes


@pytest.mark.parametrize("each", [command("a=d,d=z,z=5"), b"\x1b[?47l"])
async def test_a_flood_of_commands_leaves_the_event_loop_its_turns(screen, each, monkeypatch):
    await screen.feed(show())
    monkeypatch.setattr(graphics, "perf_counter", partial(next, itertools.count(0, 0.001)))
    screen.graphics.feed(each * 50 + b"end")
    assert screen.text() == ""
    await screen.feed(b"!")
    assert screen.text() == "end!"


async def test_size_queries_give_the_true_pixels(screen):
    assert await screen.feed(b"\x1b[14t\x1b[16t") == b"\x1b[4;160;200t\x1b[6;20;10t"


@pytest.mark.parametrize(
    ("redrawn", "is_back"),
    [
        (
            b"4\r\n5\r\n6\r\n7\r\n8\r\n$ show\r\n\r\n$ ",
            True,
        ),  # as tmux has it: no rows for a picture
        (b"5\r\n6\r\n7\r\n8\r\n$ show\r\n\r\nnews\r\n$ ", False),
        (b"$ ", False),  # cleared meanwhile
        (b"\x1b[?1049h6\r\n7\r\n8\r\n$ show\r\n\r\n$ ", False),
    ],
)
async def test_pictures_outlive_a_redraw_that_brings_no_news(screen, redrawn, is_back):
    lines = b"".join(b"%d\r\n" % n for n in range(9))
    await screen.feed(lines + b"$ show\r\n" + command("a=T,f=100", PNG) + b"\r\n$ ")
    before = screen.text(), screen.cells(), screen.emulator.cursor
    redraws = ScreenRedrawer(screen.emulator, screen.graphics, lambda: None)
    for redraw in (Redraw(redrawn, ask_scrollback=lambda _: None), Redraw(redrawn)):
        begin, data, end = redraws.steps(redraw)
        begin()
        assert not screen.cells()
        await screen.feed(data)
        end()
    after = screen.text(), screen.cells(), screen.emulator.cursor
    assert after == before if is_back else not screen.cells()
