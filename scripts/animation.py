#!/usr/bin/env python3
"""Records the README's animation from the demo, in tmux: python -m scripts.animation"""

import os
import tempfile
import time
from pathlib import Path

from PIL import Image

from scripts.picture import render
from tests.support.app import ROOT, App

COLUMNS, ROWS = 100, 19
GIF = ROOT / "docs" / "pictures" / "demo.gif"
# Long enough for the dev server's part to end first, on a busy machine too.
AGENT_SECONDS = 30


class Recording:
    """Screens of the app, each with a caption under it and a time for which it stays."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._frames: list[tuple[str, float]] = []

    def add(self, text: str, seconds: float, caption: str, keys: str = "") -> None:
        """Waits for the text, and keeps the screen."""
        self._app.wait_text(text, timeout=2 * AGENT_SECONDS)
        pressed = f"\x1b[1;7;33m {keys} \x1b[0m  " if keys else ""
        indent = " " * ((COLUMNS - len(caption) - (len(keys) + 4 if keys else 0)) // 2)
        screen = f"{self._app.ansi()}\x1b[0m\n{indent}{pressed}\x1b[1;33m{caption}"
        self._frames.append((screen, seconds))
        time.sleep(seconds)  # the Inbox takes no answer from someone who had no time to read

    def save(self, folder: Path) -> None:
        images = []
        for screen, _ in self._frames:
            render(screen, COLUMNS, ROWS + 2, folder / "frame.png")
            images.append(Image.open(folder / "frame.png").convert("RGB"))
        # With one palette for all frames, each stores only what has changed.
        width, height = images[0].size
        sheet = Image.new("RGB", (width, height * len(images)))
        for index, image in enumerate(images):
            sheet.paste(image, (0, index * height))
        sheet = sheet.quantize(255, Image.Quantize.MAXCOVERAGE)
        first, *rest = (
            sheet.crop((0, y, width, y + height)) for y in range(0, sheet.height, height)
        )
        durations = [round(seconds * 1000) for _, seconds in self._frames]
        first.save(GIF, save_all=True, append_images=rest, duration=durations, loop=0)


def restart_the_agent(app: App) -> None:
    app.at_prompt()
    app.command("2")
    app.wait_text("STAND-IN")
    app.keys("C-c")
    app.at_prompt(1)
    app.enter(f"clear; demo-agent --seconds {AGENT_SECONDS}")
    app.wait_pane(1, state="running")
    app.command("1")
    app.enter("clear")
    app.wait_gone("STAND-IN")
    app.wait_gone("Welcome")
    app.wait_gone("clear")


def record(app: App) -> Recording:
    recording, typed = Recording(app), "$ "
    caption = "Start a dev server on the remote host"
    recording.add("web $", 1.2, caption)
    for key in "./dev":
        app.type(key)
        typed += key
        recording.add(typed, 0.15, caption)
    app.keys("Enter")
    recording.add("o Forward and open", 2.5, "Vaulterm sees its address")
    app.command("o")
    recording.add("GET /", 3, "forwards the port and opens your browser", "Ctrl-] o")
    recording.add("Go there", 3, "An agent in another tab needs you")
    app.command("i")
    recording.add("Pretending to draft", 3, "shows its question in the Inbox", "Ctrl-] i")
    app.type("1")
    app.wait_gone("Yes, and show it")
    recording.add("", 1.8, "answers yes", "1")
    app.keys("Escape")
    recording.add("DEV SERVER", 2.5, "returns to your work", "Esc")
    return recording


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "VAULTERM_HOME": folder}
        with App(Path(folder), "demo", size=(COLUMNS, ROWS)) as app:
            restart_the_agent(app)
            recording = record(app)
        recording.save(Path(folder))


if __name__ == "__main__":
    main()
