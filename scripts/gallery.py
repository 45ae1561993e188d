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


def draw_scene(name: str, paths: dict[tuple[int, int], Path], light: bool = False) -> None:
    """One picture for each size."""

    async def draw() -> None:
        async with crowded_ui() as ui:
            ui.terminal.colours = terminal_colours(light)
            ui.window.apply_outer_colours()
            await SCENES[name](ui)
            for size, path in paths.items():
                await ui.resize(*size)
                render(ui.ansi(), *size, path, light)

    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"HOME": home, "VAULTERM_HOME": home}
        asyncio.run(draw())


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
            stem = name.replace("/", "-") + "-light" * options.light
            paths = {(x, y): options.folder / f"{stem}-{x}x{y}.png" for x, y in sizes}
            draw_scene(name, paths, options.light)


if __name__ == "__main__":
    main()
