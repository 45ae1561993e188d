#!/usr/bin/env python3
"""Makes the README's picture from the real demo in tmux: python -m scripts.screenshot"""

import os
import tempfile
from pathlib import Path

from scripts.picture import render
from tests.support.app import ROOT, App

SIZE = (100, 16)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "VAULTERM_HOME": folder}
        with App(Path(folder), "demo", size=SIZE) as app:
            app.at_prompt()
            app.enter("clear\r./dev")
            app.wait_text("Forward and open")
            app.wait_text("Go there")
            render(app.ansi().removesuffix("\n"), *SIZE, ROOT / "docs" / "screenshot.png")


if __name__ == "__main__":
    main()
