from typing import get_args

import pytest

from tests.smart.playing import PROMPT, RAW, Play, ended, osc, started
from vaulterm.smart.events import LineEchoed, OtherUserShell
from vaulterm.smart.foreground.phases import TRANSITIONS, ShellEvent, ShellPhase, transition


def test_a_command_is_begun_on_leaving_the_prompt_and_ended_on_returning():
    assert TRANSITIONS.keys() == set(get_args(ShellPhase))
    for phase in get_args(ShellPhase):
        for event in get_args(ShellEvent):
            after, step = transition(phase, event)
            if phase == "prompt" and after != phase:
                assert step == "begin"
            returns = after == "prompt" and after != phase
            assert returns == (step in ("end", "abandon"))


@pytest.mark.parametrize("phase", get_args(ShellPhase))
def test_the_probe_alone_leads_back_to_the_prompt(phase):
    for event in ("shell_idle", "shell_long_idle"):
        phase, _ = transition(phase, event)
    assert phase == "prompt"


@pytest.mark.parametrize(
    ("line", "subject"),
    [
        ("npm run build && ls /nope", "npm run build && ls /nope"),
        ("npm run build | grep x", "npm run build | grep x"),
        ("sh -c 'npm run build || false'", "sh -c 'npm run build || false'"),
        ("CI=1 npm run build 2>&1", "npm run build"),
        ("npm run build -- 'a;b'", "npm run build"),
    ],
)
def test_news_of_a_line_names_the_line(line, subject):
    play = Play().prints(PROMPT + started(line)).at(1).runs("npm run build")
    assert play.at(20).prints(ended(2)).notices == [f"{subject} failed"]


def test_with_no_shell_reports_the_line_is_read_from_the_screen():
    play = Play().runs().at(1).types().at(1.2).runs("npm run build")
    play.tell(LineEchoed("dev@web:~$ npm run build && ls /nope"))
    assert play.at(20).runs().notices == ["npm run build && ls /nope finished"]


def test_with_no_line_at_all_the_parts_are_listed():
    play = Play().runs("make").at(9).runs("pytest", first=20)
    assert play.at(20).runs().notices == ["make, then pytest finished"]


@pytest.mark.parametrize("cwd", [None, "/var/log"])
def test_after_sudo_the_header_names_root_and_never_the_old_folder(cwd):
    play = (
        Play()
        .runs(cwd="/srv")
        .runs("sudo -i", "-bash", cwd="/srv", other_user=OtherUserShell("root", cwd))
    )
    play.expect(user="root", cwd=cwd, folder_unknown=cwd is None)
    play.at(1).runs(cwd="/srv").expect(user=None, cwd="/srv", folder_unknown=False)


def test_behind_a_second_ssh_the_prompt_says_who_and_where():
    play = Play().runs("ssh db", cwd="/srv", tty_mode=RAW).expect(cwd=None, folder_unknown=True)
    play.prints("x").shows("deploy@db-1:~$ ").expect(user="deploy@db-1")
    play.prints("x").shows("root@db-1:~# ").expect(user="root@db-1")


def test_with_no_probe_a_title_tells_of_another_user():
    play = Play().prints(osc("0;dev@web: ~")).at(1).types().prints(osc("0;root@web: ~"))
    play.expect(user="root", folder_unknown=True)
