import pytest
from PIL import Image

from scripts import picture


def test_lines_are_seamless_and_colours_are_kept(tmp_path):
    if picture.load_font("DejaVuSansMono.ttf") is None:
        pytest.skip("DejaVu Sans Mono is not installed")
    picture.render("\x1b[38;2;255;0;0m─┬─\n\x1b[7m x", 3, 2, tmp_path / "screen.png")
    with Image.open(tmp_path / "screen.png") as image:
        left, y = picture.MARGIN, picture.MARGIN + picture.CELL_HEIGHT // 2
        line = {image.getpixel((left + x, y)) for x in range(3 * picture.CELL_WIDTH)}
        assert line == {image.getpixel((left, y + picture.CELL_HEIGHT))} == {(255, 0, 0, 255)}
