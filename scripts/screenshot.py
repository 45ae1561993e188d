#!/usr/bin/env python3
"""Makes the pictures in the README and the docs: python -m scripts.screenshot"""

import os
import tempfile
from pathlib import Path

from scripts.gallery import draw_scene
from scripts.picture import render
from tests.support.app import ROOT, App

DOCS = ROOT / "docs"
PICTURES = DOCS / "pictures"
# These need more hosts than the demo has.
SCENES = {
    "pages/hosts": ("hosts.png", (100, 21)),
    "finders/switcher": ("switcher.png", (100, 20)),
    "chrome/sidebar": ("sidebar.png", (100, 24)),
}


def photograph(app: App, size: tuple[int, int], path: Path) -> None:
    render(app.ansi().removesuffix("\n"), *size, path)


def photograph_the_demo() -> None:
    """The real app, in tmux."""
    short, tall = (100, 16), (100, 24)
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "VAULTERM_HOME": folder}
        with App(Path(folder), "demo", size=short) as app:
            app.at_prompt()
            app.enter("clear\r./dev")
            app.wait_text("Forward and open")
            app.wait_text("Go there")
            photograph(app, short, DOCS / "screenshot.png")
            app.resize(*tall)
            app.command("i")
            app.wait_text("Pretending to draft")
            photograph(app, tall, PICTURES / "inbox.png")


def main() -> None:
    PICTURES.mkdir(exist_ok=True)
    photograph_the_demo()
    for scene, (name, size) in SCENES.items():
        draw_scene(scene, {size: PICTURES / name})


if __name__ == "__main__":
    main()
