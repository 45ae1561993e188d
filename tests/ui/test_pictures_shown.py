"""Pictures in the real interface, on terminals with and without the protocol."""

import asyncio
import random

import pytest
from PIL import Image

from tests.support.graphics import BLUE, GREEN, RED, YELLOW, Graphics, command, encoded, quarters
from tests.support.screens import open_ui
from tests.support.waiting import until
from vaulterm.terminal.images.picture import PictureError, open_picture
from vaulterm.terminal.rows.cells import PLACEHOLDER, clip
from vaulterm.ui.widgets.application import PictureBox
from vaulterm.ui.widgets.view import View

CELL = (8, 16)


def give_graphics(ui):
    """Gives a function for the pictures that the terminal has now."""
    output, terminal = bytearray(), ui.terminal
    terminal.has_graphics, terminal.drained = True, lambda: asyncio.sleep(0)
    terminal.write = lambda data: (output.extend(data), terminal.emulator.feed(data))
    return lambda: Graphics(bytes(output), CELL)


def is_block(ui, x, y, colour):
    cell = clip(ui.terminal.emulator.screen_rows()[y], x, x + 1)
    return cell.endswith("38;2;{};{};{};48;2;{};{};{}m▀".format(*colour, *colour))


async def open_page(ui, image, kind="PNG"):
    view = View()
    view.place, view.width = "page", 1000
    view.body = PictureBox(ui.window, await open_picture(encoded(image, kind)))
    ui.window.overlays.open(view)


async def test_a_page_shows_a_picture_in_its_middle_as_half_blocks():
    async with open_ui() as ui:
        await ui.add_tab()
        await open_page(ui, quarters(160, 80), "GIF")
        await ui.wait_text("▀" * 20)
        assert ui.find("▀") == (30, 10) and (ui.text().count("▀"), ui.text().count("▄")) == (80, 20)
        corners = {(30, 10): RED, (49, 10): GREEN, (30, 14): BLUE, (49, 14): YELLOW}
        assert all(is_block(ui, *at, colour) for at, colour in corners.items())


async def test_a_page_shrinks_a_real_picture_to_fit_and_takes_it_away_on_closing():
    async with open_ui() as ui:
        await ui.add_tab()
        graphics = give_graphics(ui)
        await open_page(ui, quarters(1000, 1000))
        await until(lambda: graphics().placed)
        assert graphics().screen().getbbox() == (152, 32, 488, 368) and "▀" not in ui.text()
        await ui.keys("escape")
        assert not graphics().placed


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lambda: encoded(quarters(300, 300))[:200], "damaged"),
        (lambda: encoded(quarters(4, 4), "EPS"), "is not PNG, JPEG"),
        (lambda: encoded(Image.new("1", (9000, 9000))), "9000 by 9000 pixels is over"),
    ],
)
async def test_a_file_that_is_no_fit_picture_is_refused(data, words):
    with pytest.raises(PictureError, match=words):
        await open_picture(data())


@pytest.mark.parametrize(
    ("exif", "size"),
    [(b"damaged!", (6, 4)), (b"II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\6" + bytes(7), (4, 6))],
)
async def test_exif_data_turns_a_picture_unless_it_is_damaged(exif, size):
    assert (await open_picture(encoded(quarters(6, 4), exif=exif))).size == size


async def print_picture(ui, pane, image, keys=""):
    pane.output_received(command(f"a=T,f=100,{keys}", encoded(image)))
    await until(lambda: pane.display.pictures)
    await ui.settle()


async def test_a_real_picture_is_sent_once_and_cut_by_scrolling_dialogs_and_splits():
    image = Image.frombytes("RGB", (500, 150), random.Random(1).randbytes(225_000))

    def shows(source, top=32):
        expected = Image.new("RGB", (2000, 1000))
        expected.paste(image.crop(source), (0, top))
        return graphics().screen() == expected

    async with open_ui() as ui:
        pane, graphics = await ui.add_tab(), give_graphics(ui)
        await print_picture(ui, pane, image)
        await until(lambda: shows((0, 0, 500, 150)))
        await ui.command(" ")
        x, y = ui.find("╭")
        covered = graphics().screen()
        assert not covered.crop((8 * x, 16 * y, 2000, 1000)).getbbox()
        assert covered.crop((0, 32, 8 * x, 182)) == image.crop((0, 0, 8 * x, 150))
        await ui.keys("escape")
        await ui.add_tab()
        assert not graphics().placed
        await ui.command("1")
        assert shows((0, 0, 500, 150))
        pane.output_received(b"\n" * 13)
        await ui.settle()
        assert shows((0, 32, 500, 150))
        await ui.wheel(5, 5, "up")
        assert shows((0, 0, 500, 150))
        await ui.command("|")
        assert graphics().screen().getbbox()[2] == 8 * pane.emulator.size[0] < 500
        assert graphics().uploads == 1
        pane.output_received(b"\x1bc")
        await until(lambda: not graphics().stored)


async def test_half_blocks_keep_the_text_around_them_and_over_them():
    async with open_ui() as ui:
        pane = await ui.add_tab(output="left 字字字 right\nsome text here\x1b[1;7H")
        await print_picture(ui, pane, Image.new("RGB", (24, 16), RED), "C=1")
        await print_picture(ui, pane, Image.new("RGBA", (999, 99)), "C=1")
        pane.output_received(b"\x1b[2;3H")
        await print_picture(ui, pane, Image.new("RGB", (1, 1), BLUE), "c=9,r=1,z=-1")
        await ui.wait_text("some▀text▀here")
        assert ui.lines()[2] == "left  ▀▀▀字 right"
        assert is_block(ui, 6, 2, RED) and is_block(ui, 4, 3, BLUE)


async def test_placeholders_never_reach_the_terminal_and_a_film_never_goes_blank():
    async with open_ui() as ui:
        pane, graphics = await ui.add_tab(), give_graphics(ui)
        pane.output_received(f"\x1b[38;5;9m{PLACEHOLDER}\u0305{PLACEHOLDER}\x1b[m!".encode())
        await ui.wait_text("  !")
        for colour in (RED, GREEN, BLUE):
            await print_picture(ui, pane, Image.new("RGB", (16, 16), colour), "i=9,U=1")
            assert colour == RED or graphics().placed
            await until(lambda c=colour: graphics().screen().getpixel((15, 47)) == c)
        await until(lambda: len(graphics().stored) == 1)
