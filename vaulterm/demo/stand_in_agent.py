"""A scripted stand-in for a coding agent. It is copied to ~/bin/demo-agent and calls no model."""

import argparse
import base64
import contextlib
import os
import re
import sys
import termios
import time
import tty
from collections.abc import Iterator
from pathlib import Path

STEPS = ("Pretending to read index.html", "Pretending to think", "Pretending to draft a note")
QUESTION = "Do you want to create NOTES.md?"
CHOICES = ("Yes", "Yes, and show it to me", "No")
NOTE = "# Notes\n\nWritten by the demo's stand-in agent, because you said yes.\n"
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
KEY = re.compile(rb"\x1b[\[O][0-9;]*[A-Za-z~]|.", re.DOTALL)
MOVES = {b"\x1b[A": -1, b"\x1bOA": -1, b"\x1b[B": 1, b"\x1bOB": 1}


def show(text: str) -> None:
    print(text, end="", flush=True)


def report(state: str, message: str = "") -> None:
    fields = [f"state={state}", "app=demo-agent"]
    if state == "blocked":
        fields.append("kind=permission")
    if message:
        fields.append(f"msg={base64.b64encode(message.encode()).decode()}")
    show(f"\033]7501;{':'.join(fields)}\033\\")


def work(step: str, seconds: float) -> None:
    report("working")
    for frame in range(round(seconds * 10)):
        show(f"\r  \033[35m{SPINNER[frame % len(SPINNER)]}\033[0m {step}…")
        time.sleep(0.1)
    show(f"\r\033[K  \033[32m✓\033[0m {step}\n")


def keys() -> Iterator[bytes]:
    while data := os.read(sys.stdin.fileno(), 1024):
        yield from KEY.findall(data)
    raise EOFError


def draw_choices(current: int) -> None:
    for index, choice in enumerate(CHOICES):
        pointer = "\033[36m❯" if index == current else " "
        show(f"\033[K  {pointer} {index + 1}. {choice}\033[0m\n")


def ask() -> int:
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # keys typed earlier are not an answer
    current = 0
    show(f"\n  \033[1m{QUESTION}\033[0m\n")
    draw_choices(current)
    report("blocked", QUESTION)
    for key in keys():
        if key.isdigit() and 1 <= int(key) <= len(CHOICES):
            current = int(key) - 1
            break
        if key in (b"\r", b"\n"):
            break
        if key in MOVES:
            current = (current + MOVES[key]) % len(CHOICES)
            show(f"\033[{len(CHOICES)}A")
            draw_choices(current)
    show(f"\033[{len(CHOICES) + 1}A\033[J  You chose: {CHOICES[current]}\n\n")
    return current


def act(seconds: float) -> None:
    show("\n  \033[1mdemo-agent\033[0m  \033[7m STAND-IN \033[0m  A script, not a real agent.\n")
    show("  \033[2mIt shows how Vaulterm treats one that needs you.\033[0m\n\n")
    for step in STEPS:
        work(step, seconds / len(STEPS))
    choice = CHOICES[ask()]
    if choice == "No":
        work("Leaving the folder as it is", seconds / 4)
        result = "Done. Nothing was changed."
    else:
        work("Writing NOTES.md", seconds / 4)
        Path("NOTES.md").write_text(NOTE)
        if "show" in choice:
            show("\n" + "".join(f"  │ {line}\n" for line in NOTE.splitlines()))
        result = "Done. NOTES.md was created."
    termios.tcflush(sys.stdin, termios.TCIFLUSH)
    show(f"\n  {result} \033[2mEnter leaves the stand-in.\033[0m\n")
    report("done", result)


def show_pastes() -> None:
    """Show pasted text until Enter or q, as a real agent's box would show review comments."""
    show("\033[?2004h")
    pasted: bytes | None = None
    for key in keys():
        if key == b"\x1b[200~":
            pasted = b""
        elif pasted is None:
            if key in (b"\r", b"\n", b"q"):
                return
        elif key == b"\x1b[201~":
            lines = pasted.decode(errors="replace").splitlines()
            show("\n" + "".join(f"  │ {line}\n" for line in lines))
            show("\n  \033[2mEnter would send this to a real agent.\033[0m\n")
            pasted = None
        else:
            pasted += key


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=8.0, help="how long it works at first")
    seconds = parser.parse_args().seconds
    if not sys.stdin.isatty():
        parser.error("it needs a terminal")
    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        show("\033[?25l")
        with contextlib.suppress(KeyboardInterrupt, EOFError):
            act(seconds)
            show_pastes()
    finally:
        report("clear")
        show("\033[?2004l\033[?25h\n")
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


if __name__ == "__main__":
    main()
