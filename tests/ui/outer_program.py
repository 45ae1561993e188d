"""A small app on OuterTerminal for the tests to run: it prints events, and keys make it act."""

import asyncio
import os
import signal
import sys
import warnings
from contextlib import closing, suppress
from pathlib import Path

from vaulterm.system.stderr import DivertedStderr
from vaulterm.terminal.emulator import Modes
from vaulterm.terminal.input.events import Key, Paste
from vaulterm.ui.outer_terminal import OuterTerminal

GREEDY_PANE = Modes(mouse="motion", kitty_flags=31, application_keypad=True)


async def main(folder):
    ended = asyncio.get_running_loop().create_future()

    def say(text):
        outer.write(f"{text}\r\n".encode())

    def on_input(events):
        for event in events:
            if isinstance(event, Key):
                act(event.chord)
                say(f"key {event.chord}.")
            elif isinstance(event, Paste):
                (folder / "pasted").write_bytes(event.data)
                say("pasted")
            else:
                say(event)

    def act(chord):
        match chord:
            case "q":
                ended.set_result(None)
            case "!":
                ended.set_exception(RuntimeError("a crash"))
            case "m":
                outer.forward_modes(GREEDY_PANE)
                outer.set_title("busy")
            case "c":
                outer.copy("copied é")
            case "w":
                os.write(2, b"noise from a C library\n")
                warnings.warn("noise from Python", stacklevel=1)

    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, ended.cancel)
    outer = OuterTerminal(
        on_input, lambda: say(f"size {outer.size}"), lambda: None, ended.cancel, lambda: None
    )
    asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, outer.resized)
    with suppress(asyncio.CancelledError), closing(DivertedStderr()):
        async with outer:
            (folder / "pid").write_text(str(os.getpid()))
            say("ready")
            await ended


asyncio.run(main(Path(sys.argv[1])))
