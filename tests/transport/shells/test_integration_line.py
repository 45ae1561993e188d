import re
import subprocess

import pytest

from tests.support.programs import require
from tests.support.shells import render
from tests.support.sshd import Sshd
from vaulterm.transport.shells.startup import typer as opening
from vaulterm.transport.shells.startup.commands import LINE_FINISHED, integration_line
from vaulterm.transport.shells.startup.prompt import OutputTail

FISH_CONFIG = ".config/fish/config.fish"


def write_start_up(home, file, text):
    (home / ".local/share/fish/generated_completions").mkdir(parents=True, exist_ok=True)
    (home / file).parent.mkdir(parents=True, exist_ok=True)
    (home / file).write_text(f"set fish_greeting; {text}\n")


def take_bash_for_old(monkeypatch):
    line = integration_line().replace("> 5.1", "> 9.1").replace("[99]=_Vp", "[99]=")
    assert "9.1" in line
    monkeypatch.setattr(opening, "integration_line", lambda _: line)


def commands(shell):
    return re.findall(rb"633;E;(.*?)\x07", bytes(shell.output))


@pytest.mark.parametrize("shell", [None, "fish"])
def test_it_is_one_short_line_that_begins_with_a_space(shell):
    line = integration_line(shell)
    assert line.startswith(" ")
    assert line.isascii()
    assert line.isprintable()
    assert len(line) + 1 < 1024


@pytest.mark.parametrize("shell", ["fish", "dash", "tcsh", "busybox sh"])
def test_other_shells_say_nothing(shell):
    name, *arguments = shell.split()
    ran = subprocess.run(
        [require(name), *arguments], input=f"{integration_line()}\n".encode(), capture_output=True
    )
    assert (ran.stdout, ran.stderr, ran.returncode) == (LINE_FINISHED, b"", 0)


async def test_a_read_only_prompt_command_leaves_the_shell_working(shells, tmp_path):
    with Sshd(tmp_path) as sshd:
        (sshd.home / ".profile").write_text("readonly PROMPT_COMMAND='history -a'\n")
        shell = await shells.open(sshd.host(shell_integration=True))
        assert await shell.ask("${PS0-none}") == "none"


@pytest.mark.parametrize("sessions", [10, 1], ids=["probe", "no probe"])
@pytest.mark.parametrize(
    ("name", "rc_file", "setting"),
    [
        ("bash", ".profile", r"PS1='top\n\$ '"),
        ("zsh", ".zshrc", "PS1=$'top\\n%(!.#.$) '; setopt nounset"),
        ("fish", FISH_CONFIG, "function fish_prompt; echo top; echo '> '; end"),
    ],
)
async def test_no_echo_and_one_prompt(shells, tmp_path, sessions, name, rc_file, setting):
    with Sshd(tmp_path, shell=name, options={"MaxSessions": sessions}) as sshd:
        write_start_up(sshd.home, rc_file, f"echo welcome; {setting}")
        shell = await shells.open(sshd.host(shell_integration=True))
        assert re.fullmatch(r"welcome\ntop\n[$#>]", render(shell.output).text)
        known = name != "fish" or sessions > 1
        assert (b"133;A" in shell.output, not shell.notes) == (known, known)


@pytest.mark.parametrize("name", ["bash", "zsh"])
async def test_a_command_written_at_once_gets_text_code_and_folder(shells, tmp_path, name):
    with Sshd(tmp_path, shell=name) as sshd:
        (sshd.home / ".profile").write_text("sleep .3\n")
        shell = shells.start(sshd.host(shell_integration=True, startup="cd /usr"))
        await shell.becomes("connected")
        shell.type(r"echo 'a\b'; (exit 3)")
        await shell.until(lambda: shell.exit_codes == [0, 3])
        shell.type("")
        await shell.ask("x")
        assert commands(shell)[:2] == [b"cd /usr", rb"echo 'a\\b'\x3b (exit 3)"]
        assert shell.exit_codes[:3] in ([0, 3], [0, 3, 0])
        assert b"1337;CurrentDir=/usr\x07" in shell.output


@pytest.mark.parametrize(
    ("name", "rc_file", "setting"),
    [
        ("bash", ".profile", "PROMPT_COMMAND='mine;'; set -u"),
        ("bash", ".profile", "PROMPT_COMMAND=(mine true)"),
        ("bash", ".profile", "PROMPT_COMMAND=(true mine)"),
        ("bash", ".profile", "PROMPT_COMMAND=mine; trap 'LAST=$BASH_COMMAND' DEBUG"),
        ("zsh", ".zshrc", "precmd_functions=(mine)"),
    ],
)
async def test_the_users_hooks_still_run_and_see_the_code(shells, tmp_path, name, rc_file, setting):
    with Sshd(tmp_path, shell=name) as sshd:
        (sshd.home / rc_file).write_text(f'mine() {{ echo "mine saw $?"; }}; {setting}\n')
        shell = await shells.open(sshd.host(shell_integration=True))
        shell.type("sh -c 'exit 5' word")
        await shell.shows("mine saw 5")
        assert await shell.ask("$?") == "5"
        assert shell.exit_codes[0] == 5
        if "DEBUG" in setting:
            assert "echo" in await shell.ask('"${LAST:0:4}"')


@pytest.mark.parametrize(
    ("name", "rc_file", "setting"),
    [
        ("bash", ".profile", "PROMPT_COMMAND='echo \"saw $? ${PIPESTATUS[*]}\" # mine'"),
        ("bash", ".profile", "PS1='saw $? ${PIPESTATUS[*]}\\n\\$ '"),
        ("old bash", ".profile", "PROMPT_COMMAND='echo \"saw $? ${PIPESTATUS[*]}\";'"),
        ("zsh", ".zshrc", 'mine() { echo "saw $? $pipestatus" }; precmd_functions=(mine)'),
        (
            "fish",
            FISH_CONFIG,
            'function fish_prompt; echo "saw $status $pipestatus"; echo "> "; end',
        ),
    ],
)
async def test_the_users_prompt_sees_each_code_of_a_pipeline(
    shells, tmp_path, monkeypatch, name, rc_file, setting
):
    if name == "old bash":
        take_bash_for_old(monkeypatch)
    with Sshd(tmp_path, shell=name.split()[-1]) as sshd:
        write_start_up(sshd.home, rc_file, setting)
        shell = await shells.open(sshd.host(shell_integration=True))
        shell.type("sh -c 'exit 3' | true")
        await shell.shows("saw 0 3 0")
        shell.type("true | sh -c 'exit 4'")
        await shell.shows("saw 4 0 4")
        await shell.until(lambda: shell.exit_codes == [0, 4])


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("bash", 'PROMPT_COMMAND="history -a; $PROMPT_COMMAND"'),
        ("bash", 'PROMPT_COMMAND="${PROMPT_COMMAND:+$PROMPT_COMMAND; }history -a"'),
        ("bash", "PROMPT_COMMAND=true"),
        ("bash", 'PROMPT_COMMAND=(true "${PROMPT_COMMAND[@]}")'),
        ("bash", "PROMPT_COMMAND+=(true)"),
        ("bash", "set -u; PROMPT_COMMAND=(true true true)"),
        ("bash", "unset PROMPT_COMMAND"),
        ("old bash", 'PROMPT_COMMAND="history -a; $PROMPT_COMMAND"'),
        ("zsh", "precmd() { true }"),
        ("zsh", "mine() { true }; precmd_functions=(mine $precmd_functions)"),
        ("zsh", "mine() { true }; precmd_functions=(mine) preexec_functions=(mine)"),
        ("zsh", "setopt nounset; unset precmd_functions"),
    ],
)
async def test_codes_are_right_after_a_start_up_file_is_sourced_again(
    shells, tmp_path, monkeypatch, name, setting
):
    if name == "old bash":
        take_bash_for_old(monkeypatch)
    rc_file = ".zshrc" if name == "zsh" else ".profile"
    with Sshd(tmp_path, shell=name.split()[-1]) as sshd:
        (sshd.home / rc_file).write_text(f"{setting}\n")
        shell = await shells.open(sshd.host(shell_integration=True))
        for code in (7, 8):
            shell.type(f". ~/{rc_file}")
            shell.type(f"(exit {code})")
            await shell.until(lambda code=code: shell.exit_codes[-1:] == [code])
        assert [code for code in shell.exit_codes if code] == [7, 8]


@pytest.mark.parametrize("sessions", [10, 1], ids=["probe", "no probe"])
@pytest.mark.parametrize(
    ("forced", "asking"),
    [
        (True, "printf 'Opt> '; read answer"),
        (True, "read -e -p 'gateway> ' answer"),
        (True, "printf 'switch# '; read answer"),
        (False, "read -e -p 'Opt> ' answer"),
        (False, "echo '1) web'; echo '2) db'; read -e -p '> ' answer"),
    ],
)
async def test_a_menu_gets_only_the_users_answer(
    shells, tmp_path, monkeypatch, sessions, forced, asking
):
    monkeypatch.setattr(opening, "GIVE_UP_SECONDS", 0.3)
    monkeypatch.setattr(opening, "PROMPT_SECONDS", 20 if forced else 0.6)
    menu = tmp_path / "menu"
    menu.write_text(f'{asking} || exit; echo "got <$answer>"; sleep 60\n')
    options = {"MaxSessions": sessions} | ({"ForceCommand": f"bash {menu}"} if forced else {})
    with Sshd(tmp_path, options=options) as sshd:
        (sshd.home / ".profile").write_text(f". {menu}\n")
        shell = await shells.open(sshd.host(shell_integration=True, startup="cd /usr"))
        shell.type("2")
        assert (await shell.shows("got <(.*)>"))[1] == b"2"
        assert "were skipped" in shell.notes[0]


@pytest.mark.parametrize("where", ["here", "login shell", "exec"])
async def test_fish_reports_text_code_and_folder(shells, tmp_path, home, monkeypatch, where):
    with Sshd(tmp_path, shell="bash" if where == "exec" else "fish") as sshd:
        for folder in (home, sshd.home):
            write_start_up(folder, FISH_CONFIG, "")
        (sshd.home / ".profile").write_text("exec fish -C 'set x 1'\n")
        monkeypatch.setenv("SHELL", require("fish"))
        shell = await shells.open(None if where == "here" else sshd.host(shell_integration=True))
        await shell.shows("Shell=fish")
        shell.type(r"cd /usr; echo 'a\b'; sh -c 'exit 3'")
        await shell.shows("1337;CurrentDir=/usr\x07")
        assert commands(shell) == [rb"cd /usr\x3b echo 'a\\b'\x3b sh -c 'exit 3'"]
        assert (shell.exit_codes, shell.notes) == ([3], [])


async def test_bash_history_is_left_clean_and_never_misquoted(shells, sshd):
    shell = await shells.open(sshd.host(shell_integration=True))
    lines = ["HISTCONTROL=ignoredups", "true", "true", "HISTCONTROL=ignoreboth", " false"]
    for line in lines:
        shell.type(line)
    assert await shell.ask("$(history | grep -c 'SH_VERSIO[N]')") == "0"
    assert commands(shell)[:5] == [*(line.encode() for line in lines[:4]), b""]


async def test_a_folders_name_cannot_end_the_sequence(shells, sshd):
    (sshd.home / "a\x07\x1b]9;b").mkdir()
    shell = await shells.open(sshd.host(shell_integration=True))
    shell.type("PS1='$ '; cd a*")
    await shell.shows("/a  \\]9;b\x07")


@pytest.mark.parametrize("sessions", [10, 1], ids=["probe", "no probe"])
@pytest.mark.parametrize(
    ("question", "keys"),
    [
        ("read -p 'Update now? [Y/n] ' answer", b"n\r"),
        ("read -s -p 'New password: ' answer", b"n\r"),
        ("read -s -n 1 -p 'Press any key' answer", b"n"),
        ("read -e -p 'Your name: ' answer", b"n\r"),
        ("echo 'Go on?'; read answer", b"n\r"),
    ],
)
async def test_a_start_up_question_is_the_users_to_answer(
    shells, tmp_path, sessions, question, keys
):
    with Sshd(tmp_path, options={"MaxSessions": sessions}) as sshd:
        (sshd.home / ".profile").write_text(f"{question}\n")
        shell = shells.start(sshd.host(shell_integration=True))
        await shell.shows(re.escape(question.split("'")[1]))
        await shell.until(lambda: shell.reports)
        shell.session.write(keys)
        await shell.ready()
        assert await shell.ask("$answer") == "n"
        await shell.until(lambda: shell.exit_codes == [0])


@pytest.mark.parametrize("question", ["read -p 'name> ' answer", "sh -c 'printf \"$ \"; head -1'"])
async def test_with_no_prompt_it_is_skipped_and_says_why(shells, sshd, monkeypatch, question):
    monkeypatch.setattr(opening, "PROMPT_SECONDS", 0.6)
    (sshd.home / ".profile").write_text(f"{question}\n")
    shell = await shells.open(sshd.host(shell_integration=True, startup="echo typed"))
    assert shell.notes == [
        "Shell integration and the startup snippet were skipped: "
        "no shell prompt came within 0.6 seconds."
    ]
    assert b"typed" not in shell.output
    assert b"_Vp" not in shell.output


async def test_a_full_screen_program_gets_its_keys(shells, sshd):
    (sshd.home / ".profile").write_text("printf '\\033[?1049h'; exec cat\n")
    shell = await shells.open(sshd.host(shell_integration=True))
    shell.type("keys")
    await shell.shows("keys\r\nkeys")
    assert "full-screen" in shell.notes[0]


async def test_a_half_typed_line_is_not_mixed_with_it(shells, sshd):
    (sshd.home / ".profile").write_text("printf Loading; until [ -e go ]; do sleep .02; done\n")
    shell = shells.start(sshd.host(shell_integration=True))
    await shell.shows("Loading")
    shell.session.write(b"echo half")
    await shell.shows("half")
    (sshd.home / "go").touch()
    await shell.ready()
    shell.type("$?")
    await shell.shows("half0")
    assert shell.notes == ["Shell integration was skipped: you had begun to type."]


async def test_smart_off_sends_the_startup_snippet_only(shells, sshd):
    host = sshd.host(shell_integration=True, startup="A=1\nB=2\n")
    shell = await shells.open(host, smart=False)
    assert await shell.ask("$A$B") == "12"
    assert b"133;" not in shell.output


@pytest.mark.parametrize(
    ("output", "prompt"),
    [
        (b"user@host:~$ ", True),
        (b"\x1b]0;title: x\x07\x1b[1mhost\x1b[m% ", True),
        ("\x1b[?2004h➜  app git:(main) ✗ ".encode(), True),
        (b"Current password: ", False),
        (b"\x1b[?2004hOverwrite? ", False),
        (b"Continue (yes/no)> ", False),
        (b"Downloading 40%", False),
        (b"\x1b[?2004hSelect a host > ", False),
        (b"[1] web\r\n[2] db\r\ngo> ", False),
        (b"1. Be nice\r\n2. No mining\r\nme@host ~> ", True),
        (b"[root@host opt]# ", True),
        (b"$ \x1b[?2004h\x1b[?2004l\r\n", False),
        (b"", False),
    ],
)
def test_what_looks_like_a_prompt(output, prompt):
    tail = OutputTail()
    tail.add(output)
    assert tail.seems_prompt == prompt


@pytest.mark.parametrize(
    ("name", "rc_file", "job"),
    [
        ("bash", ".profile", "sleep 300 &"),
        ("bash", ".profile", "(while sleep .1; do :; done) &"),
        ("bash", ".profile", "exec 2> >(tee log)"),
        ("dash", ".profile", "sleep 300 &"),
        ("zsh", ".zshrc", "exec 7< <(sleep 300); unsetopt monitor; sleep 300 &; setopt monitor"),
        ("fish", FISH_CONFIG, "status is-interactive; or exit; sleep 300 &"),
    ],
)
async def test_a_start_up_files_job_is_not_in_front(shells, tmp_path, name, rc_file, job):
    with Sshd(tmp_path, shell=name) as sshd:
        (sshd.home / ".local/share/fish/generated_completions").mkdir(parents=True)
        (sshd.home / rc_file).parent.mkdir(parents=True, exist_ok=True)
        (sshd.home / rc_file).write_text(f"{job}\n")
        shell = await shells.open(sshd.host(shell_integration=True, startup="touch typed"))
        await shell.until((sshd.home / "typed").exists)
        assert not shell.notes
        await shell.report(lambda report: report.background and not report.foreground)
        shell.type("sleep 77")
        assert len((await shell.running("sleep", "77")).foreground) == 1


@pytest.mark.parametrize(
    ("name", "rc_file", "guard"),
    [
        ("bash", ".profile", ""),
        ("fish", FISH_CONFIG, "status is-interactive; or exit;"),
    ],
)
async def test_a_start_up_files_command_is_in_front_even_with_a_line_editor(
    shells, tmp_path, name, rc_file, guard
):
    with Sshd(tmp_path, shell=name) as sshd:
        (sshd.home / ".local/share/fish/generated_completions").mkdir(parents=True)
        (sshd.home / rc_file).parent.mkdir(parents=True, exist_ok=True)
        (sshd.home / rc_file).write_text(f"{guard}sleep 300 &\nbash -c 'read -ep \"name> \"'\n")
        shell = shells.start(sshd.host(shell_integration=True))
        await shell.shows("name> ")
        for _ in range(3):
            report = await shell.report()
        assert [process.argv[:2] for process in report.foreground] == [("bash", "-c")]
        assert b"_Vp" not in shell.output
