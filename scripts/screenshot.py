#!/usr/bin/env python3
"""Makes the pictures in the README and the docs: python -m scripts.screenshot"""

import os
import subprocess
import sys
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
    "pages/tunnels": ("tunnels.png", (100, 18)),
    "pages/files": ("files.png", (100, 18)),
    "pages/tasks": ("tasks.png", (100, 16)),
    "pages/review": ("review.png", (120, 19)),
    "dialogs/markdown": ("viewer.png", (100, 27)),
    "pages/containers": ("containers.png", (100, 13)),
    "pages/sessions": ("sessions.png", (100, 14)),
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


def photograph_a_script() -> None:
    size = (120, 12)
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "VAULTERM_HOME": folder}
        Path(folder, ".bashrc").write_text(
            f"PS1='$ '; PATH={Path(sys.executable).parent}:$PATH; cd"
        )
        Path(folder, "Makefile").write_text("test:\n\t@echo 12 tests passed\n")
        with App(Path(folder), "local", size=size) as app:
            app.at_prompt()
            for command, result in [
                ("vaulterm do split.right", "p2"),
                ("vaulterm send p2 'make test' --enter", "12 tests passed"),
                ("vaulterm wait p2 --state idle --exit-code", "\n0 "),
            ]:
                app.enter(command)
                app.wait_text(result)
                app.wait_pane(state="idle")
            photograph(app, size, PICTURES / "scripting.png")


def photograph_a_popup() -> None:
    size = (110, 26)
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "VAULTERM_HOME": folder}
        Path(folder, ".bashrc").write_text("PS1='$ '; cd ~/app/shop")
        Path(folder, "settings.yaml").write_text("commands: {git: {run: tig, key: G}}")
        Path(folder, ".tigrc").write_text("color cursor black blue\ncolor title-focus black blue\n")
        (shop := Path(folder, "app/shop")).mkdir(parents=True)
        git = ["git", "-C", str(shop), "-c", "user.name=dev", "-c", "user.email=dev@example.org"]
        subprocess.run([*git, "init", "-qb", "main"], check=True)
        for subject in ("List the products", "Add a basket", "Round the total to whole cents"):
            subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", subject], check=True)
        with App(Path(folder), "local", size=size) as app:
            app.at_prompt()
            app.command("|")
            app.at_prompt(1)
            app.command("G")
            app.wait_text("Add a basket")
            app.wait_pane(2, program="tig", state="idle")
            photograph(app, size, PICTURES / "popup.png")


def main() -> None:
    PICTURES.mkdir(exist_ok=True)
    photograph_the_demo()
    photograph_a_script()
    photograph_a_popup()
    for scene, (name, size) in SCENES.items():
        draw_scene(scene, {size: PICTURES / name})


if __name__ == "__main__":
    main()
