#!/usr/bin/env python3
"""Draws the scenes of the snapshot tests as pictures: python -m scripts.gallery FOLDER [NAME…]"""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path

from scripts.picture import render, terminal_colours
from tests.support.crowd import crowded_ui
from tests.ui.snapshots.scenes import SCENES


async def draw(name: str, sizes: list[tuple[int, ...]], folder: Path, light: bool) -> None:
    async with crowded_ui() as ui:
        ui.terminal.colours = terminal_colours(light)
        ui.window.adopt_colours()
        await SCENES[name](ui)
        for columns, rows in sizes:
            await ui.resize(columns, rows)
            path = folder / f"{name.replace('/', '-')}-{columns}x{rows}{'-light' * light}.png"
            render(ui.ansi(), columns, rows, path, light)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.gallery", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the start of a scene's name")
    parser.add_argument("--sizes", default="80x24", help="with commas between them (80x24)")
    parser.add_argument("--light", action="store_true", help="as on a light terminal")
    options = parser.parse_args()
    sizes = [tuple(map(int, size.split("x"))) for size in options.sizes.split(",")]
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in SCENES:
        if name.startswith(tuple(options.names or [""])):
            with tempfile.TemporaryDirectory() as home:
                os.environ |= {"HOME": home, "VAULTERM_HOME": home}
                asyncio.run(draw(name, sizes, options.folder, options.light))


if __name__ == "__main__":
    main()
