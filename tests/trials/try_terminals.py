"""The real app over SSH in kitty, xterm and a VTE terminal, judged by the pixels of the screen.

The suite does not run these. They need Debian's xvfb, openbox, xdotool, x11-xkb-utils, kitty,
libgl1-mesa-dri, xterm, xfce4-terminal, gcc, vim, fonts-dejavu-core and fonts-noto-color-emoji. PATH
needs `yazi`, `kitten` (of kitty 0.28 or later) and a `python3` with matplotlib. A trial that lacks
a program is skipped. Screenshots are left in the folder that is named:

    pytest tests/trials/try_terminals.py --basetemp /tmp/terminals
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ImageChops

from tests.support.app import ROOT, save_host
from tests.support.graphics import BLUE, GREEN, RED, YELLOW, command, encoded, quarters
from tests.support.hubs import hubs
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd
from tests.support.waiting import wait_for
from tests.trials.desktop import ALT_GR, CTRL, NINE, RIGHT_BRACKET, TERMINALS, C, Desktop, area_of

pytestmark = pytest.mark.timeout(300)
VAULTERM = [sys.executable, "-m", "vaulterm"]
SIZE = (360, 216)
COLOURS = (RED, GREEN, BLUE, YELLOW)
TOLERANCES = {"kitty": 4, "vte": 4, "xterm": 40}  # of 255. yazi goes by JPEG; xterm has 256 colours
DIALOG_BORDER = (0x82, 0xAE, 0xFF)
PLOT = f"""
from matplotlib import pyplot
pyplot.bar(list("abcd"), [3, 5, 2, 4], color=[[n / 255 for n in each] for each in {COLOURS}])
pyplot.savefig("plot.png")
print("Wrote plot.png")
"""


class Trial:
    """The app in a terminal, at the prompt of a host. A local shell follows it."""

    def __init__(self, desktop, terminal, folder, home, link):
        self.link = link
        self.desktop, self.terminal, self.home, self._folder = desktop, terminal, home, folder
        script = f"{shlex.join(VAULTERM)} connect web; PS1='local$ ' exec bash --norc"
        desktop.open(terminal, "env", f"PYTHONPATH={ROOT}", "bash", "-c", script)
        self.wait_text("remote$")

    def cli(self, *words):
        done = subprocess.run([*VAULTERM, *words], capture_output=True, text=True, cwd=ROOT)
        return done.stdout

    def wait_text(self, text):
        wait_for(lambda: text in self.cli("read", "p1"), lambda: self.cli("read", "p1"), 60)

    def reconnect(self):
        self.link.cut()
        for state in ("reconnecting", "connected"):
            wait_for(lambda s=state: json.loads(self.cli("panes", "--json"))[0]["connection"] == s)

    def see(self, name, condition):
        """Wait until the screen meets the condition, and keep that screenshot."""
        shots = []

        def met():
            shots[:] = [self.desktop.screenshot()]
            return condition(shots[0])

        try:
            wait_for(met, lambda: f"{name}: {[self.area(shots[0], each) for each in COLOURS]}")
        finally:
            shots[0].save(self._folder / f"{name}.png")
        return shots[0]

    def mark(self, command):
        """Run it with a coloured background on its first word. Gives that word's middle."""
        paint = r"\x1b[48;2;{};{};{}m&\x1b[m".format(*GREEN)
        self.desktop.enter(f"clear; {command} | sed '1s/[^ ]*/{paint}/'")
        shot = self.see("marked", lambda shot: self.area(shot, GREEN)[1] > 300)
        left, top, right, bottom = self.area(shot, GREEN)[0]
        return (left + right) // 2, (top + bottom) // 2

    def area(self, shot, colour):
        return area_of(shot, colour, TOLERANCES[self.terminal])

    def shares(self, shot):
        """How much of each quarter of the picture shows."""
        return [self.area(shot, each)[1] / (SIZE[0] * SIZE[1] / 4) for each in COLOURS]

    def is_whole(self, shot):
        """In kitty, every pixel as in the file. Elsewhere, each quarter at about its size."""
        if self.terminal != "kitty":
            return all(0.75 < share < 1.25 for share in self.shares(shot))
        x, y = (self.area(shot, RED)[0] or (0, 0))[:2]
        shown = shot.crop((x, y, x + SIZE[0], y + SIZE[1]))
        return not ImageChops.difference(shown, picture()).getbbox()

    def is_gone(self, shot):
        return max(self.shares(shot)) < 0.03


def picture():
    """With lines one pixel wide, which any scaling would blur."""
    image = quarters(*SIZE)
    for x in range(10, 20, 2):
        image.paste((255, 255, 255), (x, 10, x + 1, 30))
    return image


@pytest.fixture(params=TERMINALS)
def terminal(request):
    return request.param


@pytest.fixture
def kept():
    return False


@pytest.fixture
def xclip():
    return True


@pytest.fixture
def trial(tmp_path, terminal, kept, xclip, monkeypatch):
    if not xclip:
        (tmp_path / "bin").mkdir()
        for program in Path("/usr/bin").iterdir():
            if program.name not in ("xclip", "xsel"):
                (tmp_path / "bin" / program.name).symlink_to(program)
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/sbin")
    with Sshd(tmp_path) as sshd, FaultyProxy(sshd.port) as link, Desktop() as desktop:
        save_host(sshd, port=link.port, keep_session=kept, shell_integration=False)
        (sshd.home / ".bash_profile").write_text(
            f"PS1='remote$ '; export EDITOR=vim LANG=C.UTF-8 PATH={os.environ['PATH']}\n"
        )
        (sshd.home / "photos").mkdir()
        picture().save(sshd.home / "photos/a.png")
        (sshd.home / "sent").write_bytes(command("a=T,f=100", encoded(picture())) + b"\n")
        yield Trial(desktop, terminal, tmp_path, sshd.home, link)


@pytest.mark.parametrize("kept", [False, True], ids=["plain", "kept"])
def test_icat_and_yazi(trial, kept):
    require("kitten"), require("yazi")
    # tmux answers the question that ends icat's test for the protocol before we can.
    trial.desktop.enter(f"kitten icat {'--transfer-mode=stream ' * kept}photos/a.png")
    trial.see("icat", trial.is_whole)
    if kept:
        trial.reconnect()
        trial.see("reconnected", trial.is_whole)
    trial.desktop.enter("clear")
    trial.see("cleared", trial.is_gone)
    trial.desktop.enter("yazi photos")
    trial.see("yazi", lambda shot: min(trial.shares(shot)) > 0.6)
    if kept:
        trial.reconnect()
        trial.see("yazi-reconnected", lambda shot: min(trial.shares(shot)) > 0.6)
    trial.desktop.press("q")
    trial.see("after-yazi", trial.is_gone)


def test_a_picture_scrolls_clips_and_comes_back(trial):
    desktop = trial.desktop
    desktop.enter("cat sent")
    trial.see("shown", trial.is_whole)
    desktop.command("space")
    trial.see("under-a-dialog", lambda shot: 0.02 < trial.shares(shot)[1] < 0.7)
    desktop.press("Escape")
    trial.see("uncovered", trial.is_whole)
    desktop.command("c")
    trial.see("other-tab", trial.is_gone)
    desktop.command("1")
    trial.see("first-tab", trial.is_whole)
    for _ in range(2):
        trial.cli("do", "split.right", "web", "p1")
    trial.cli("do", "pane.focus", "p1")
    trial.see("split", lambda shot: trial.shares(shot)[0] > 0.75 > trial.shares(shot)[1] > 0.1)
    desktop.command("z")
    desktop.enter("seq 24")
    trial.see("scrolled", lambda shot: trial.shares(shot)[0] < 0.03 < trial.shares(shot)[2])
    desktop.command("bracketleft")
    desktop.press("Prior")
    trial.see("scrollback", trial.is_whole)


def test_a_plot_that_was_written_to_a_file_opens_in_the_viewer(trial):
    if subprocess.run(["python3", "-c", "import matplotlib"]).returncode:
        pytest.skip("python3 has no matplotlib")
    (trial.home / "plot.py").write_text(PLOT)
    trial.desktop.enter("python3 plot.py")
    trial.wait_text("Wrote plot.png")
    trial.desktop.command("F")
    trial.see("paths", lambda shot: area_of(shot, DIALOG_BORDER, 40)[1] > 1000)
    trial.desktop.press("Return")
    trial.see("plot", lambda shot: min(trial.shares(shot)) > 0.2)
    trial.desktop.press("q")
    trial.see("closed", trial.is_gone)


@pytest.mark.parametrize("terminal", ["kitty", "vte"])  # xterm keeps Ctrl-click for its menu
def test_a_compilers_error_opens_in_vim_at_its_line(trial):
    require("gcc"), require("vim")
    (trial.home / "app.c").write_text("int main(void)\n{\n  int a;\n  oops;\n}\n")
    trial.desktop.click(*trial.mark("gcc app.c 2>&1 | grep error"), held=CTRL)
    wait_for(lambda: "oops" in trial.cli("read", "p2"), lambda: trial.cli("panes"))
    trial.see("vim", lambda shot: True)
    trial.desktop.enter("ddZZ")
    wait_for(lambda: (trial.home / "app.c").read_text() == "int main(void)\n{\n  int a;\n}\n")


@pytest.mark.parametrize("xclip", [True, False], ids=["xclip", "no xclip"])
def test_a_middle_click_pastes_what_was_selected(trial, xclip):
    if trial.terminal == "vte" and not xclip:
        pytest.skip("xfce4-terminal keeps the middle button, and pastes X's selection itself")
    word = trial.mark("echo chosen$((1+1))")
    trial.desktop.click(*word, times=2)
    trial.desktop.click(*word, button=2)
    trial.wait_text("remote$ chosen2")
    trial.see("pasted", lambda shot: True)


def test_nothing_is_left_after_a_detach_or_a_killed_hub(trial):
    trial.desktop.enter("cat sent")
    trial.see("shown", trial.is_whole)
    trial.desktop.command("D")
    trial.see("detached", trial.is_gone)
    trial.desktop.enter(shlex.join(VAULTERM))
    trial.see("attached", trial.is_whole)
    trial.desktop.resize(800, 500)
    trial.desktop.enter("echo resized-$((1+1))")
    trial.wait_text("resized-2")
    trial.see("resized", trial.is_whole)
    [hub] = hubs()
    hub.kill()
    trial.see("killed", trial.is_gone)


@pytest.mark.parametrize("terminal", ["kitty"])
def test_a_joined_emoji_is_whole(trial):
    """Its cells look as they do when kitty is given the emoji directly."""
    paper = (1, 2, 200)
    line = "\x1b[48;2;{};{};{}m a👩‍💻b \x1b[m\n".format(*paper)
    (trial.home / "emoji").write_text(line)

    def drawn(name):
        shot = trial.see(name, lambda shot: area_of(shot, paper)[0])
        return shot.crop(area_of(shot, paper)[0])

    trial.desktop.enter("cat emoji")
    ours = drawn("in-a-pane")
    trial.desktop.command("D")
    trial.see("detached", lambda shot: not area_of(shot, paper)[0])
    trial.desktop.enter(f"cat {trial.home}/emoji")
    assert ours.tobytes() == drawn("in-kitty").tobytes()


@pytest.mark.parametrize("layout", ["us", "de", "ru"])
def test_typing_interrupting_and_the_prefix(trial, layout):
    desktop = trial.desktop
    desktop.enter("cat; echo ended $?")
    desktop.set_layout(layout)
    desktop.press(C)
    desktop.press(RIGHT_BRACKET)
    trial.wait_text({"us": "\nc]", "de": "\nc+", "ru": "\nсъ"}[layout])
    desktop.press(CTRL, C)
    trial.wait_text("^C\n")
    prefixes = [(CTRL, ALT_GR, NINE)] if layout == "de" else []
    if layout != "de" or trial.terminal == "kitty":  # the others do not say which key it was
        prefixes.append((CTRL, RIGHT_BRACKET))
    for number, prefix in enumerate(prefixes, 2):
        desktop.press(*prefix)
        desktop.press(C)
        wait_for(lambda n=number: f"p{n}" in trial.cli("panes"), lambda: trial.cli("read", "p1"))
    trial.see(layout, lambda shot: True)
