"""An X server of our own with a window manager, real terminals on it, and its pixels."""

import contextlib
import os
import subprocess

from PIL import ImageChops, ImageGrab

from tests.support.programs import require
from tests.support.waiting import wait_for

FONT = "DejaVu Sans Mono"
# Each takes the command to run after these words. All have a black background.
TERMINALS = {
    "kitty": [
        *("kitty", "--config", "NONE", "-o", f"font_family={FONT}", "-o", "font_size=11"),
        *("-o", "remember_window_size=no", "-o", "confirm_os_window_close=0"),
        *("-o", "initial_window_width=110c", "-o", "initial_window_height=34c"),
        *("-o", "cursor_blink_interval=0", "-o", "update_check_interval=0"),
    ],
    "xterm": [
        *("xterm", "-fa", FONT, "-fs", "11", "-geometry", "110x34"),
        *("-bg", "black", "-fg", "white", "-tn", "xterm-256color", "-e"),
    ],
    "vte": [
        *("xfce4-terminal", "--disable-server", "--hide-menubar", "--hide-scrollbar"),
        *("--geometry=110x34", f"--font={FONT} 11", "-x"),
    ],
}
# Keys by their place on the keyboard, whatever the layout makes of them.
CTRL, ALT_GR, RIGHT_BRACKET, NINE, C = 37, 108, 35, 18, 54
SLOW_START_SECONDS = 60


class Desktop(contextlib.ExitStack):
    def __enter__(self):
        command = [require("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
        self._env = dict(os.environ)
        server = self._start([*command, "-screen", "0", "1100x720x24"], stdout=subprocess.PIPE)
        self.display = f":{int(server.stdout.readline())}"
        self._env |= {"DISPLAY": self.display, "LIBGL_ALWAYS_SOFTWARE": "1", "NO_AT_BRIDGE": "1"}
        self._env["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"  # or GTK starts a bus and leaves it
        manager = self._start(
            [require("openbox"), "--startup", "echo ready"], stdout=subprocess.PIPE
        )
        assert b"ready\n" in manager.stdout
        return self

    def open(self, terminal, *command):
        program, *options = TERMINALS[terminal]
        self._start([require(program), *options, *command])
        wait_for(lambda: self._run("xdotool", "getactivewindow"), timeout=SLOW_START_SECONDS)

    def set_layout(self, layout):
        """As on most desktops, a layout without Latin letters has the US one behind it."""
        self.press("shift")  # the server copies the layout to its test keyboard at the first key
        self._run("setxkbmap", "ru,us" if layout == "ru" else layout)

    def press(self, *keys):
        """Together. A number is a key's code, and a word its name."""
        down = [word for key in keys for word in ("keydown", key)]
        self._run("xdotool", *down, *(word for key in keys[::-1] for word in ("keyup", key)))

    def command(self, key):
        self.press(CTRL, RIGHT_BRACKET)
        self.press(key)

    def enter(self, text):
        self._run("xdotool", "type", f"{text}\r")

    def click(self, x, y, button=1, times=1, held=None):
        """At that pixel of the screen, with a key `held` down."""
        click = ("click", "--repeat", times, "--delay", 50, button)
        words = ("keydown", held, *click, "keyup", held) if held else click
        self._run("xdotool", "mousemove", x, y, *words)

    def resize(self, width, height):
        self._run("xdotool", "getactivewindow", "windowsize", "--sync", width, height)

    def screenshot(self):
        return ImageGrab.grab(xdisplay=self.display).convert("RGB")

    def _run(self, program, *words):
        command = [require(program), *map(str, words)]
        return subprocess.run(command, env=self._env, capture_output=True).stdout

    def _start(self, command, **options):
        process = self.enter_context(subprocess.Popen(command, env=self._env, **options))
        self.callback(process.terminate)
        return process


def area_of(screenshot, colour, tolerance=0):
    """The box round the pixels of that colour, and their count."""
    flat = screenshot.copy()
    flat.paste(colour, (0, 0, *flat.size))
    red, green, blue = ImageChops.difference(screenshot, flat).split()
    furthest = ImageChops.lighter(ImageChops.lighter(red, green), blue)
    mask = furthest.point(lambda distance: 255 * (distance <= tolerance))
    return mask.getbbox(), mask.histogram()[255]
