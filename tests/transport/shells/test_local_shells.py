import hashlib
import os

import psutil
import pytest

from tests.support.programs import require
from tests.support.waiting import until
from vaulterm.smart.events import TtyMode
from vaulterm.transport import session
from vaulterm.transport.shells.startup import commands


@pytest.fixture(autouse=True)
def _bash(monkeypatch, home):
    monkeypatch.setenv("SHELL", require("bash"))
    monkeypatch.chdir(home)


async def test_environment_describes_the_pane_not_the_outer_terminal(shells, monkeypatch):
    for name in ("TMUX", "KITTY_WINDOW_ID", "TERM_PROGRAM_VERSION", "WEZTERM_PANE"):
        monkeypatch.setenv(name, "outer")
    shell = await shells.open(term_program="ghostty")
    answer = await shell.ask("$TERM $COLORTERM $TERM_PROGRAM $LC_VAULTERM_PANE")
    assert answer == f"xterm-256color truecolor ghostty {shell.marker}"
    assert await shell.ask("$(env | grep -c -e =outer$ -e ^VAULTERM_HOOKS)") == "0"


@pytest.mark.parametrize(("name", "rc_file"), [("bash", ".bashrc"), ("zsh", ".zshrc")])
@pytest.mark.parametrize("command", [(), ("true",)])
async def test_hooks_come_at_launch_beside_the_users_files(
    shells, home, monkeypatch, name, rc_file, command
):
    monkeypatch.setenv("SHELL", require(name))
    (home / rc_file).write_text("MINE=read\n")
    shell = await shells.open(command=command)
    await shell.shows("133;A")
    shell.type("(exit 3)")
    assert await shell.ask("$? $MINE ${ZDOTDIR-unset}") == "3 read unset"
    assert shell.exit_codes[0] == 3
    assert b"_vt" not in shell.output


async def test_zsh_keeps_the_users_zdotdir(shells, home, monkeypatch):
    (home / "z").mkdir()
    (home / "z/.zshenv").write_text("A=env\n")
    (home / "z/.zshrc").write_text("B=rc\n")
    monkeypatch.setenv("SHELL", require("zsh"))
    monkeypatch.setenv("ZDOTDIR", str(home / "z"))
    assert await (await shells.open()).ask("$A $B $ZDOTDIR") == f"env rc {home}/z"


async def test_smart_off_means_no_hooks_and_no_reports(shells):
    shell = await shells.open(smart=False)
    await shell.ask("x")
    assert b"133;" not in shell.output
    assert not shell.reports
    shell.session.set_smart(True)
    await shell.report()


async def test_size_and_resize(shells):
    shell = await shells.open(columns=101, rows=31)
    assert await shell.ask("$(stty size)") == "31 101"
    shell.session.resize(70, 20)
    assert await shell.ask("$(stty size)") == "20 70"


@pytest.mark.parametrize(("line", "code"), [("exit 4", 4), ("kill -KILL $$", 137)])
async def test_exit_code_follows_the_last_output_and_it_starts_again(shells, line, code):
    shell = await shells.open()
    shell.type("cd /usr")
    await shell.report(lambda report: report.cwd == "/usr")
    shell.type(f"seq 5000; {line}")
    assert (await shell.becomes("closed")).exit_code == code
    assert b"4999\r\n5000" in shell.output
    shell.session.start()
    await shell.ready()
    assert await shell.ask("$PWD") == "/usr"


async def test_missing_shell_and_folder_fall_back(shells, home, monkeypatch):
    monkeypatch.setenv("SHELL", "/no/such/shell")
    shell = await shells.open(cwd="/no/such/folder")
    assert await shell.ask("$PWD") == str(home)
    assert "/no/such/shell" in shell.notes[0]


async def test_a_paste_of_megabytes_arrives_whole(shells):
    data = bytes(range(256)) * 12_000
    shell = await shells.open()
    shell.type(f"stty raw -echo; echo go$?; head -c {len(data)} | sha256sum")
    await shell.shows("go0")
    shell.session.write(data)
    await shell.shows(hashlib.sha256(data).hexdigest())


async def test_input_past_the_limit_is_refused_whole(shells, monkeypatch):
    monkeypatch.setattr(session, "MAX_QUEUED_INPUT_BYTES", 1000)
    shell = await shells.open()
    shell.session.write(b"Q" * 1001)
    await shell.ask("x")
    assert b"QQ" not in shell.output
    assert "not sent" in shell.notes[0]


async def test_paused_reading_holds_output_back(shells, home):
    shell = await shells.open()
    shell.session.set_reading(False)
    shell.type("echo held$?; touch printed")
    await until((home / "printed").exists)
    assert b"held0" not in shell.output
    shell.session.set_reading(True)
    await shell.shows("held0")


async def test_tty_mode_is_always_reported(shells):
    shell = await shells.open()
    shell.type("read -s")
    await shell.report(lambda report: report.tty_mode == TtyMode(canonical=True, echo=False))


async def test_closing_leaves_no_process_or_descriptor(shells):
    before = set(psutil.Process().children()), len(os.listdir("/dev/fd"))
    shell = await shells.open()
    shell.type("sleep 100")
    sleeper = psutil.Process((await shell.running("sleep", "100")).foreground[0].pid)
    stubborn = await shells.open()
    stubborn.type("trap '' HUP; exec sleep 101")
    await stubborn.report(lambda report: report.shell.argv == ("sleep", "101"))
    await shells.sessions.close()
    await until(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)
    assert set(psutil.Process().children()) <= before[0]
    await until(lambda: len(os.listdir("/dev/fd")) <= before[1])


@pytest.mark.parametrize("smart", [True, False])
@pytest.mark.parametrize(
    ("name", "profile", "text"),
    [
        ("bash", ".bash_profile", "FROM=profile"),
        ("zsh", ".zprofile", "FROM=profile"),
        ("fish", ".config/fish/config.fish", "status is-login; and set -g FROM profile"),
    ],
)
async def test_on_macos_it_is_a_login_shell(shells, home, monkeypatch, name, profile, text, smart):
    monkeypatch.setattr(commands, "is_mac", lambda: True)
    monkeypatch.setenv("SHELL", require(name))
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    (home / ".config/fish").mkdir(parents=True)
    (home / ".zshrc").touch()
    (home / profile).write_text(text)
    shell = await shells.open(smart=smart)
    assert await shell.ask("$FROM") == "profile"
    assert (b"133;A" in shell.output) == smart


async def test_on_macos_bash_logs_out(shells, home, monkeypatch):
    monkeypatch.setattr(commands, "is_mac", lambda: True)
    monkeypatch.setenv("SHELL", require("bash"))
    (home / ".bash_logout").write_text("touch ~/left")
    shell = await shells.open(smart=True)
    shell.session.write(b"logout\r")
    await until((home / "left").exists)
