"""Real programs in hidden tabs, which wait for the user or only look as if they did."""

import asyncio
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from time import monotonic

import pytest

from tests.support.accounts import throwaway_account
from tests.support.app import save_host
from tests.support.headless import at_prompt, text_of
from tests.support.programs import require
from tests.support.sshd import Sshd
from tests.support.waiting import until
from vaulterm.features.inbox.answers import AnswerSender
from vaulterm.features.inbox.entries import list_entries
from vaulterm.features.inbox.excerpts import read_excerpt
from vaulterm.smart.waiting.detector import QUIET_SECONDS

PYTHON = shlex.quote(sys.executable)
GIT = "git -c user.name=a -c user.email=a@example.org"
# Written from create-vite 8's and vite 8's screens. benchmarks/waiting runs the real ones.
VITE_MENU = (
    "process.stdin.setRawMode(true).resume();"
    r'console.log("│\n◆  Select a framework:\n│  ● Vanilla\n│  ○ Vue\n│  ○ React\n└")'
)
VITE = (
    "s = require('net').createServer().listen(0, '127.0.0.1');"
    "require('readline').createInterface({input: process.stdin});"
    r"console.log('  ➜  Local:   http://localhost:1/\n  ➜  press h + enter to show help')"
)


@pytest.fixture
async def host(registry, sshd):
    save_host(sshd)
    registry.window.set_covered(True)
    return "web"


@pytest.fixture
async def sudoer(registry, tmp_path):
    with throwaway_account(sudo=True) as account, Sshd(tmp_path, account=account) as sshd:
        save_host(sshd)
        registry.window.set_covered(True)
        yield "web"


def describe(pane):
    return lambda: f"{pane.status}\n{pane.report}\n{text_of(pane)}"


async def start(registry, host, line):
    """The line is read from a file, so that its echo shows none of its words."""
    pane = await at_prompt(registry, host)
    folder = Path(tempfile.mkdtemp(dir=Path.home()))
    (folder / "run").write_text(line + "\n")
    pane.write(f"cd {folder}; . ./run\r".encode())
    return pane


async def asked(pane, text):
    await until(lambda: pane.status.questions and text in pane.status.note, describe(pane))
    assert (pane.status.reason, pane.status.mark) == ("prompt", "waiting")
    return pane.status.questions[0]


async def stays_quiet(pane, text, state):
    """Until a fresh examination has been weighed against the text, with time to spare."""
    await until(lambda: text in text_of(pane), describe(pane))
    shown_at = monotonic()

    def examined():
        pane.session.refresh()
        return pane.report and pane.report.reading.at > shown_at + 2 * QUIET_SECONDS

    await until(lambda: examined() and pane.status.state == state, describe(pane))
    assert not pane.status.mark and not pane.status.questions, describe(pane)()


async def all_ask(registry, host, cases):
    async def one(line, text):
        return await asked(await start(registry, host, line), text)

    return await asyncio.gather(*(one(*case) for case in cases))


@pytest.mark.parametrize("where", ["web", "local"])
async def test_a_program_that_reads_a_line_needs_you(registry, host, where):
    cases = [
        (f"""{PYTHON} -c 'input("Name: ")'""", "Name:"),
        ("echo url=https://forge.example | git credential fill", "Username for"),
        ("""bash -c 'read -p "Fortfahren? [J/n] " x'""", "Fortfahren? [J/n]"),
        ("sh -c 'echo Wie heissen Sie; read x'", "Wie heissen Sie"),
        ("echo 'printf Ziel; read x </dev/tty' | bash", "Ziel"),
    ]
    questions = await all_ask(registry, where, cases)
    assert [choice.keys for choice in questions[2].choices] == [b"J\r", b"n\r"]


async def test_a_program_that_listens_for_keys_needs_you_by_its_screen(registry, host):
    node, vim = require("node"), require("vim")
    test = "import unittest\nclass T(unittest.TestCase):\n  def test(self): breakpoint()"
    hook = "git init -q; echo 'sleep 1' >.git/hooks/pre-commit; chmod +x .git/hooks/*; git add ."
    cases = [
        (f"{require('whiptail')} --yesno 'Restart services?' 10 50", "Restart services?"),
        (f"{node} -e '{VITE_MENU}'", "Select a framework:"),
        (f"PATH={Path(node).parent}:$PATH {require('npm')} init --offline", "package name:"),
        (f"echo '{test}' >test_a.py; {PYTHON} -m unittest", "(Pdb)"),
        (f"{hook}; GIT_EDITOR={vim} {GIT} commit", "git has opened vim"),
    ]
    box, menu, *_ = await all_ask(registry, host, cases)
    assert [choice.label for choice in box.choices] == ["Yes", "No"]
    assert [choice.label for choice in menu.choices] == ["Vanilla", "Vue", "React"]


async def test_what_nothing_reads_and_what_rests_never_needs_you(registry, host):
    async def one(line, text, state):
        await stays_quiet(await start(registry, host, line), text, state)

    makefile = r"printf 'a:\n\t@printf \"Linking: \"; sleep 99\n' >Makefile"
    cases = [
        ("""yes | sh -c 'printf "Go on? [y/n] "; read x; sleep 99'""", "Go on?", "running"),
        ("printf 'Password: ' >a.log; tail -f a.log", "Password:", "running"),
        (f"{makefile}; {require('make')}", "Linking:", "running"),
        (f'{require("node")} -e "{VITE}"', "show help", "running"),
        (PYTHON, ">>>", "idle"),
        (f"echo 'Continue? [y/n]' >a; {require('less')} a", "Continue?", "idle"),
    ]
    await asyncio.gather(*(one(*case) for case in cases))


@pytest.mark.parametrize("multiplexer", ["tmux", "screen"])
async def test_a_question_in_another_window_is_found_and_answered(
    registry, host, home, multiplexer
):
    (home / "ask").write_text(f'printf "Deploy? [y/N] "; read x; echo "$x" >{home}/said\n')
    wait = f"sh -c 'until [ -s {home}/said ]; do sleep 0.2; done'"
    (home / "rc").write_text(f"screen sh {home}/ask\nscreen {wait}\n")
    with tempfile.TemporaryDirectory(prefix="vt-") as sockets:
        lines = {
            "tmux": f"TMUX_TMPDIR={sockets} tmux -f /dev/null new sh {home}/ask \\; neww {wait}",
            "screen": f"SCREENDIR={sockets} screen -c {home}/rc",
        }
        require(multiplexer)
        try:
            pane = await start(registry, host, lines[multiplexer])
            assert (await asked(pane, "Deploy? [y/N]")).tmux_pane == "%0"
            await pick(pane, "Yes")
            await until(
                lambda: pane.status.kind == "shell" and not pane.status.questions, describe(pane)
            )
            assert (home / "said").read_text() == "y\n"
        finally:
            for server in Path(sockets).glob("tmux-*/*"):
                subprocess.run(["tmux", "-S", server, "kill-server"], capture_output=True)
            subprocess.run(
                ["screen", "-X", "quit"], env={"SCREENDIR": sockets}, capture_output=True
            )


async def pick(pane, label):
    (entry,) = list_entries([pane])
    (choice,) = (each for each in entry.choices if each.label == label)
    await AnswerSender(entry).pick(await read_excerpt(entry), choice)


@pytest.mark.parametrize("how", ["-n 1", "-e"])
async def test_enter_follows_a_key_only_if_the_program_wants_it(registry, host, how):
    script = f'read {how} -p "Build? [y/n] " a; read {how} -p "Got $a. Ship? [y/n] " b; echo'
    pane = await start(registry, host, f"bash -c '{script}'")
    await asked(pane, "Build?")
    await pick(pane, "Yes")
    await asked(pane, "Got y. Ship?")


async def test_a_read_of_one_key_needs_you_though_it_has_no_prompt(registry, host):
    await all_ask(registry, host, [("read -n1", "./run"), ("echo Next; read -sn1", "Next")])


async def test_a_prompt_with_a_countdown_is_answered_as_it_was_listed(registry, host):
    ask = r'printf "\rReboot in ${n}s? [y/n] "; read -t 1 -n 1 a && break'
    script = f'for n in $(seq 90 -1 10); do {ask}; done; echo; echo "Got $a."'
    pane = await start(registry, host, f"bash -c '{script}'")
    await asked(pane, "Reboot in")
    (entry,) = list_entries([pane])
    await until(lambda: pane.status.note not in (None, entry.text), describe(pane))
    await AnswerSender(entry).pick(await read_excerpt(entry), entry.choices[0])
    await until(lambda: "Got y." in text_of(pane), describe(pane))


async def test_a_line_of_several_commands_fails_as_a_whole(registry, monkeypatch):
    monkeypatch.setattr("vaulterm.smart.attention.alerts.LONG_COMMAND_SECONDS", 0.2)
    pane = await at_prompt(registry, "local")
    registry.window.set_covered(True)
    pane.write(b"npm() { command sleep 0.5; }\rnpm run build && ls /nope\r")
    await until(lambda: pane.status.mark == "failed", describe(pane))
    assert registry.window.notifications[-1][2] == "npm run build && ls /nope failed"


async def test_under_sudo_the_screen_decides_and_the_header_tells_of_root(registry, sudoer):
    async def follows_a_log():
        pane = await at_prompt(registry, sudoer)
        pane.write(b"printf 'Pass%s: ' word >a.log; sudo tail -f a.log\r")
        await stays_quiet(pane, "Password:", "running")

    async def asks():
        pane = await at_prompt(registry, sudoer)
        pane.write(b"""sudo sh -c 'printf "Go on? [Y/n] "; read x'\r""")
        await asked(pane, "Go on? [Y/n]")
        assert any("cannot be examined" in each.detail for each in pane.sensor.explain())

    async def becomes_root():
        pane = await at_prompt(registry, sudoer)
        own = pane.status.cwd
        pane.write(b"sudo -i\r")
        await until(lambda: pane.status.user == "root", describe(pane))
        pane.write(b"unset HISTFILE; cd /var/log; echo th''ere\r")  # root's home is the real one
        await until(lambda: "there" in text_of(pane), describe(pane))
        assert pane.status.cwd == "/var/log" or pane.status.folder_unknown
        assert pane.status.cwd != own
        pane.write(b"exit\r")
        await until(lambda: (pane.status.user, pane.status.cwd) == (None, own), describe(pane))

    await asyncio.gather(follows_a_log(), asks(), becomes_root())
