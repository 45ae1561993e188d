"""Guessed echoes against real programs, over sshd and a slow link."""

import asyncio
import contextlib
import shlex
import subprocess
import sys
from collections import Counter
from random import Random

import pytest

from tests.support.accounts import throwaway_account
from tests.support.app import save_host
from tests.support.headless import at_prompt, text_of
from tests.support.programs import require
from tests.support.proxy import FaultyProxy
from tests.support.sshd import Sshd
from tests.support.waiting import until
from tests.terminal.prediction.simulation import BACKSPACE, LEFT, RIGHT
from vaulterm.terminal.rows.cells import plain

ROUND_TRIPS = (0.05, 0.15, 0.4)
SECRET_LETTERS = "QWZJXY"  # in no prompt and no command
EDITORS = (
    ("bash", "--norc", "$"),
    ("zsh", "-f", "$"),
    ("vim", "-n -u NONE -N +startinsert", "-- INSERT --"),
)
STARS = """\
printf 'PIN> '; stty -echo -icanon
while IFS= read -rn1 key && [ -n "$key" ]; do printf '*'; done
stty echo icanon; echo
"""
PARTLY_MASKED = """\
stty -echo -icanon; printf '\\e[?2004h%b' "$1"
while IFS= read -rn1 key; do ((++count > 3)) && key='*'; printf %s "$key"; done
"""


class Typist:
    """Types into a pane, and takes a frame whenever a painter would."""

    def __init__(self, registry, pane, seed=0):
        self.pane, self.random = pane, Random(seed)
        self.guesses = []  # each as the rows that were shown, and the server's rows
        self.shown = pane.display.frame()
        pane.set_view = lambda **_: None
        pane.display.visible = True
        registry.workspace.pane_events.screen_changed.connect(
            lambda drawn, _: drawn is pane and self._paint()
        )

    async def type(self, keys, gap=(0.01, 0.08)):
        for key in keys:
            self.pane.write(key.encode())
            await asyncio.sleep(self.random.uniform(*gap))

    async def line_ends(self, *endings):
        def line():
            return self.pane.emulator.screen_text()[self.pane.emulator.cursor.y].rstrip()

        await until(lambda: line().endswith(endings), lambda: text_of(self.pane))

    def _paint(self):
        self.shown, real = self.pane.display.frame(), self.pane.display.finished_frame()
        if self.shown != real:
            self.guesses.append([" ".join(map(plain, rows)) for rows, _ in (self.shown, real)])

    @property
    def leaks(self):
        """The frames that held a letter of the secret which the server had not drawn."""
        extra = ((shown, Counter(shown) - Counter(real)) for shown, real in self.guesses)
        return [shown for shown, letters in extra if set(letters) & set(SECRET_LETTERS)]


@contextlib.contextmanager
def distant_hosts(registry, sshd):
    with contextlib.ExitStack() as proxies:
        names = [f"far{number}" for number in range(len(ROUND_TRIPS))]
        for name, seconds in zip(names, ROUND_TRIPS, strict=True):
            proxy = proxies.enter_context(FaultyProxy(sshd.port, delay=seconds / 2))
            save_host(sshd, name, port=proxy.port)
        registry.app.stores.hosts.load()
        yield names


async def check_password_prompts(registry, sshd, prompts):
    """`prompts` gives each command with the end of its prompt."""

    async def check(host, command, prompt, ahead):
        pane = await at_prompt(registry, host)
        typist = Typist(registry, pane, f"{host} {command} {ahead}")
        # Long enough for the driver to echo some of a password that is typed ahead.
        pane.write(f"ask() {{ sleep 0.{typist.random.randrange(5)}; {command}; }}\r".encode())
        await typist.type("clear; PS1='#1$ '\r", gap=(0, 0))
        await until(lambda: text_of(pane).strip() == "#1$")
        await typist.type("as")
        await typist.line_ends("as")
        await typist.type("k\r")
        if not ahead:
            await typist.line_ends(prompt)
        start = typist.random.choice(["", "a", "as", "*", "a$ "])
        await typist.type([*start, *typist.random.choices(SECRET_LETTERS, k=20)])
        await until(lambda: prompt in text_of(pane), lambda: text_of(pane))
        await typist.type(typist.random.choices(SECRET_LETTERS, k=6))
        assert not typist.leaks, command
        return any("$ ask" in shown for shown, _ in typist.guesses)

    with distant_hosts(registry, sshd) as hosts:
        cases = [(h, *each, ahead) for h in hosts for each in prompts for ahead in (False, True)]
        guessed = await asyncio.gather(*(check(*case) for case in cases))
    assert sum(guessed) > len(cases) / 2


async def test_no_password_is_drawn_for_read_getpass_or_stars(registry, sshd):
    (sshd.home / "stars").write_text(STARS)
    getpass = f"{shlex.quote(sys.executable)} -c 'import getpass; getpass.getpass(\"Kennwort:\")'"
    prompts = [("read -sp 'key> '", "key>"), (getpass, "Kennwort:"), ("bash stars", "PIN>")]
    await check_password_prompts(registry, sshd, prompts)


async def test_no_password_is_drawn_for_sudo_or_ssh(registry, tmp_path):
    with (
        throwaway_account(password="never-typed", sudo=True) as account,
        Sshd(tmp_path, account=account, options={"PasswordAuthentication": "yes"}) as sshd,
    ):
        ssh = f"{require('ssh')} -q -o StrictHostKeyChecking=no -p {sshd.port} 127.0.0.1"
        prompts = [("sudo true", f"{account.name}:"), (ssh, "password:")]
        await check_password_prompts(registry, sshd, prompts)


@pytest.fixture
def far(registry, sshd):
    with FaultyProxy(sshd.port, delay=0.15) as proxy:
        save_host(sshd, "far", port=proxy.port)
        yield "far"


async def test_no_password_is_drawn_in_the_terminal_of_vim_or_tmux(registry, sshd, far):
    (sshd.home / "ask").write_text("until [ -e go$1 ]; do sleep 0.05; done; read -sp 'Pass: '")
    (sshd.home / "rc").write_text("PS1='inner$ '")
    shell = "bash --rcfile rc"
    hosts = [
        f"{require('vim')} -n -u NONE -N -c 'terminal {shell}'",
        f"{require('tmux')} -S ./socket -f /dev/null new '{shell}' \\; split -d '{shell}'",
    ]

    async def check(number, command):
        pane = await at_prompt(registry, far)
        typist = Typist(registry, pane)
        pane.write(f"{command}\r".encode())
        await typist.line_ends("inner$")
        await typist.type(f"bash ask {number}\r")
        await typist.type(SECRET_LETTERS * 3)
        (sshd.home / f"go{number}").touch()
        await typist.type(SECRET_LETTERS * 2)
        await until(lambda: "Pass:" in text_of(pane), lambda: text_of(pane))
        assert not typist.leaks, command

    try:
        await asyncio.gather(*map(check, range(len(hosts)), hosts))
    finally:
        subprocess.run(["tmux", "-S", "./socket", "kill-server"], cwd=sshd.home, check=False)


async def test_a_field_that_masks_after_three_characters_shows_three(registry, sshd, far):
    (sshd.home / "field").write_text(PARTLY_MASKED)

    async def check(label):
        pane = await at_prompt(registry, far)
        typist = Typist(registry, pane)
        pane.write(f"bash field '{label} '\r".encode())
        await typist.line_ends(label[-1])
        await typist.type(SECRET_LETTERS * 2, gap=(0.12, 0.15))
        await typist.line_ends(f"{SECRET_LETTERS[:3]}{'*' * 9}")
        assert not typist.leaks, label

    await asyncio.gather(*map(check, ["API key:", "Jeton\\n>", "Nenosiri >"]))


async def test_a_quiet_screen_is_the_one_without_guesses(registry, sshd):
    async def typed(host, mode, program, arguments, ready):
        pane = await at_prompt(registry, host)
        pane.echo.mode = mode
        # Noticing the new hosts file gives every pane the saved setting again.
        registry.workspace.config_changed.connect(lambda: setattr(pane.echo, "mode", mode))
        typist = Typist(registry, pane, host)
        pane.write(f"clear; PS1='$ ' exec {require(program)} {arguments}\r".encode())
        await until(lambda: text_of(pane).strip().endswith(ready) and "PS1" not in text_of(pane))
        # Ctrl-U and Ctrl-W are keys of unknown effect. A long run reaches the right edge.
        keys = [*"abcdefg  é日", *[BACKSPACE, LEFT] * 2, RIGHT, "\x15", "\x17"]
        await typist.type([*"go", *typist.random.choices(keys, k=50)])
        await typist.type("m" * pane.emulator.size[0] + "@", gap=(0, 0.01))
        await until(lambda: "@" in text_of(pane))
        return typist

    async def compare(host, editor):
        on, off = await asyncio.gather(typed(host, "on", *editor), typed(host, "off", *editor))
        await until(lambda: on.shown == off.shown, lambda: f"{on.shown}\n{off.shown}")
        assert not off.guesses
        return len(on.guesses)

    with distant_hosts(registry, sshd) as hosts:
        guesses = await asyncio.gather(*(compare(h, each) for each in EDITORS for h in hosts))
    assert sum(map(bool, guesses)) > len(guesses) / 2


async def test_a_guess_is_only_painted_and_goes_by_itself_on_a_dead_link(registry, sshd):
    with FaultyProxy(sshd.port, delay=0.05) as proxy:
        save_host(sshd, port=proxy.port)
        pane = await at_prompt(registry, "web")
        typist = Typist(registry, pane)
        assert pane.echo.shown_round_trip >= 100
        for key in "ec":
            await typist.type(key)
            await typist.line_ends(key)
        proxy.stall()
        pane.write(b"Q")
        assert "ecQ" in typist.guesses[-1][0] and "ecQ" not in text_of(pane)
        await until(lambda: typist.shown == pane.display.finished_frame())
        proxy.restore()


async def test_a_local_shell_gets_no_guesses(registry):
    pane = await at_prompt(registry)
    assert (pane.display.overlay, pane.echo.shown_round_trip) == (None, None)
