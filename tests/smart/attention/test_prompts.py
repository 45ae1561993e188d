import pytest

from tests.smart.playing import HIDDEN, LINES, RAW, Play, chain
from vaulterm.smart.events import ProcessesUnknown, ScreenSeen, TmuxPane


def stuck(command, screen, mode):
    play = Play().runs().at(1).runs(command).prints(screen).at(1.25).shows(screen)
    return play.at(2).runs(command, tty_mode=mode)


@pytest.mark.parametrize(
    ("command", "screen", "mode"),
    [
        ("sudo make", "[sudo] password for dev: ", HIDDEN),
        ("ssh db", "Enter passphrase for key '/home/dev/.ssh/id': ", HIDDEN),
        ("su", "Mot de passe : ", HIDDEN),
        ("sudo mysql -p", "Enter password: ", RAW),
        ("ssh db", "dev@db:~$ sudo ls\n[sudo] password for dev: ", RAW),
        ("git push", "Password for 'https://dev@forge.example': ", None),
    ],
)
def test_a_password_prompt_needs_you(command, screen, mode):
    play = stuck(command, screen, mode).expect(reason="prompt", mark="waiting")
    (question,) = play.status.questions
    assert question.secret and question.text == screen.split("\n")[-1].strip()


@pytest.mark.parametrize(
    ("command", "screen", "mode", "keys"),
    [
        ("sudo apt upgrade", "Do you want to continue? [Y/n] ", RAW, [b"y", b"n"]),
        ("dnf up", "Is this ok [y/N]: ", LINES, [b"y\r", b"n\r"]),
        ("ssh db", "connecting (yes/no/[fingerprint])? ", LINES, [b"yes\r", b"no\r"]),
        ("rm -i a", "rm: remove regular file 'a'? ", LINES, [b"y\r", b"n\r"]),
        ("git add -p", "(1/1) Stage this hunk [y,n,?]? ", LINES, [b"y\r", b"n\r", b"?\r"]),
        ("npx vite", "Ok to proceed? (y) ", RAW, [b"y", b"n"]),
        ("conda update", "Proceed ([y]/n)? ", LINES, [b"y\r", b"n\r"]),
        ("bash setup.sh", "Overwrite? (y/n) ", RAW, [b"y", b"n"]),
    ],
)
def test_a_yes_no_prompt_has_keys_for_both(command, screen, mode, keys):
    (question,) = stuck(command, screen, mode).expect(reason="prompt").status.questions
    assert [choice.keys for choice in question.choices] == keys
    assert all(choice.enter_if_needed == (mode == RAW) for choice in question.choices)


@pytest.mark.parametrize(
    ("command", "screen", "mode"),
    [
        ("make", "Continue? [Y/n] y\n", LINES),
        ("make", "Continue? [Y/n] y", LINES),
        ("make", "Password: \n", HIDDEN),
        ("make", "Checking the password: ", LINES),
        ("make", "Compiling", HIDDEN),
        ("sudo make", "Resetting password... ", RAW),
        ("sudo make", "Downloading: ", RAW),
        ("vim notes", "Continue? [y/n] ", RAW),
        ("less notes", "password:", RAW),
        ("python3", ">>> ", RAW),
    ],
)
def test_what_only_looks_like_a_prompt(command, screen, mode):
    assert "prompt" not in stuck(command, screen, mode).at(9).history


def test_a_prompt_that_scrolls_by_is_not_waiting():
    play = Play().runs("make", tty_mode=LINES).prints("x").shows("Continue? [y/n] ")
    assert play.at(0.25).prints("x").shows("done\n").at(5).history == ["idle", "running"]


def test_a_flood_that_is_always_caught_at_the_same_words_is_not_waiting():
    play = Play().runs("make", tty_mode=LINES)
    for step in range(20):
        play.at(step / 4).prints("x").shows(f"file {step}\nReplace? [y/n] ")
    assert "prompt" not in play.history


def test_words_that_the_user_types_are_not_a_prompt():
    play = Play().runs("ssh db", tty_mode=RAW).at(1).types(0).prints(":").shows("$ grep password:")
    play.at(5).expect(state="idle")


def test_a_prompt_lasts_through_a_look_and_typing_until_it_leaves_the_screen():
    play = stuck("apt upgrade", "Continue? [Y/n] ", LINES).looks().looks(False)
    play.types(0).prints("y").shows("Continue? [Y/n] y").at(9).expect(reason="prompt", mark=None)
    play.types().shows("Continue? [Y/n] y\n").expect(state="running", questions=())
    assert play.notices == ["apt needs you"]


def test_an_answer_from_elsewhere_takes_the_waiting_mark_away():
    play = stuck("apt upgrade", "3 to upgrade\nContinue? [Y/n] ", LINES)
    (question,) = play.status.questions
    read = play.watcher.read_question
    assert read(question, ["3 to upgrade", "Continue? [Y/n]", ""]) == question
    assert read(question, ["3 to remove", "Continue? [Y/n]"]) is None
    assert read(question, ["3 to upgrade", "Continue? [Y/n] y"]) is None
    play.types().shows("Continue? [Y/n] y\n").expect(mark=None)


def test_the_shells_own_read_is_a_prompt():
    play = Play().runs(tty_mode=RAW).at(1).types().at(2).runs(tty_mode=HIDDEN).shows("Token: ")
    play.at(3).runs(tty_mode=HIDDEN).expect(reason="prompt")


def test_with_no_probe_the_words_are_enough():
    Play().tell(ProcessesUnknown("refused")).shows("Password: ").at(1).expect(reason="prompt")


def test_a_prompt_in_the_active_pane_of_a_split_tmux_window():
    pane = TmuxPane("%2", "deploy", True, "", "/srv", chain("apt upgrade", first=30))
    lines = ("top - 10:00 │Continue? [Y/n]    │other", "[0] 0:deploy*")
    play = Play().runs("tmux", tmux=(pane,)).tell(ScreenSeen(lines, 0, 29, True)).at(2)
    (question,) = play.expect(program="apt", reason="prompt", cwd="/srv").status.questions
    assert play.watcher.read_question(question, ["Continue? [Y/n]"]).tmux_pane == "%2"
