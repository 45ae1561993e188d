import pytest

from tests.smart.playing import HIDDEN, LINES, RAW, Play, chain
from vaulterm.smart.events import ListeningSocket, TmuxPane, TtyMode, TtyReading

PORT = (ListeningSocket("127.0.0.1", 3000),)


def examined(play, commands, reader, mode, only_reads=False, **fields):
    reading = TtyReading(reader, mode, play.now, only_reads=only_reads)
    return play.runs(*commands.split(" > "), reading=reading, tty_mode=mode, **fields)


def verdict(commands, screen, reader, mode, **facts):
    play = examined(Play().runs().at(1), commands, "none", LINES)
    examined(play, commands, reader, mode, **facts).prints("x").shows(screen, "┌" in screen)
    return examined(play.at(2), commands, reader, mode, **facts).at(9).status.reason


@pytest.mark.parametrize(
    ("commands", "screen", "reader", "mode", "facts"),
    [
        ("./setup", "Wie heissen Sie\n", "blocked", LINES, {}),
        ("./setup", "Linking: ", "blocked", LINES, {}),
        ("./setup", "Done. Press Enter to exit\n", "blocked", LINES, {"only_reads": True}),
        ("./setup", "Branch: main", "blocked", RAW, {"only_reads": True}),
        ("./setup", "Name: ", "listening", RAW, {}),
        ("npm run dev", "Pick another port\n", "blocked", LINES, {"only_reads": True}),
        ("npm run dev", "Use another port? [Y/n] ", "listening", RAW, {"listeners": PORT}),
        ("sudo vim", "Mot de passe : ", "blocked", HIDDEN, {}),
        ("sudo ./setup", "Domain name: ", "unknown", None, {}),
        ("lua setup.lua", "Quanti giocatori\n", "blocked", LINES, {}),
        ("gpg -c a", "┌──────────┐\n│ Passphrase │\n└──────────┘\n <OK> <Cancel>", "none", RAW, {}),
        (
            "vim a",
            "[O]pen Read-Only, (E)dit anyway, (Q)uit: ",
            "blocked",
            RAW,
            {"only_reads": True},
        ),
        ("python3", "Name: ", "blocked", RAW, {"only_reads": True}),
    ],
)
def test_waiting(commands, screen, reader, mode, facts):
    assert verdict(commands, screen, reader, mode, **facts) == "prompt"


@pytest.mark.parametrize(
    ("commands", "screen", "reader", "mode", "facts"),
    [
        ("./setup", "Continue? [y/n] ", "none", LINES, {}),
        ("./setup", "Password: ", "polling", LINES, {}),
        ("./setup", "? Stage\n❯ dev\n  prod\n", "none", LINES, {}),
        ("./train", "Epoch done\n", "listening", LINES, {}),
        ("./train", "Press Enter to stop\n", "blocked", LINES, {}),
        ("./watch", "Press q to quit\n", "blocked", RAW, {"only_reads": True}),
        ("./watch", "Shortcuts:\n", "listening", RAW, {}),
        ("./build", "Installing: ", "listening", RAW, {}),
        ("./serve", "Started\n", "blocked", LINES, {"listeners": PORT}),
        ("redis-cli", "not connected> ", "blocked", RAW, {"only_reads": True}),
        ("R", "Seed: ", "listening", LINES, {"only_reads": True}),
        ("ktutil", "ktutil:  ", "blocked", RAW, {"only_reads": True}),
        ("./tool", "shop> ", "blocked", LINES, {"only_reads": True}),
        ("make shell > zsh", "app on main ", "blocked", RAW, {"only_reads": True}),
        ("make help > less", "Continue? [y/n] ", "blocked", RAW, {"only_reads": True}),
        ("sudo make", "Linking: ", "unknown", None, {}),
        ("sudo ./setup > sleep 9", "Continue? [y/n] ", "unknown", None, {}),
        ("ssh db", "a line of output\n", "listening", RAW, {}),
    ],
)
def test_not_waiting(commands, screen, reader, mode, facts):
    assert verdict(commands, screen, reader, mode, **facts) is None


def test_evidence_older_than_the_screen_proves_nothing_and_more_is_asked_for():
    play = examined(Play(), "./setup", "blocked", LINES).at(1).prints("x").shows("Name: ")
    assert not play.watcher.wants_evidence
    assert play.at(5).expect(state="running").watcher.wants_evidence
    examined(play, "./setup", "blocked", LINES).expect(reason="prompt")
    assert not play.watcher.wants_evidence


def test_a_question_ends_when_nothing_reads_though_its_words_stay():
    play = examined(Play(), "./setup", "none", LINES).prints("x").shows("Name: ")
    examined(play.at(1), "./setup", "blocked", LINES).expect(mark="waiting")
    examined(play.at(2), "./setup", "none", LINES).expect(state="running", mark=None)


def test_the_screen_that_was_read_serves_a_window_that_is_listed_later():
    play = Play().runs("screen").prints("x").shows("Deploy? [y/N] ").at(1)
    reading = TtyReading("blocked", LINES, 1)
    window = TmuxPane("%0", "0", True, "", "/", chain("./deploy", first=30), reading=reading)
    play.runs("screen", tmux=(window,)).at(2).expect(reason="prompt")


@pytest.mark.parametrize(("looking", "reason"), [(False, "prompt"), (True, None)])
@pytest.mark.parametrize("commands", ["git commit > vim MSG", "make tag > git tag > editor MSG"])
def test_an_editor_that_opens_unseen_waits_until_you_type(commands, looking, reason):
    play = examined(Play().looks(looking), commands.split(" > ")[0], "none", LINES).at(5)
    examined(play, commands, "blocked", RAW).expect(reason=reason)
    play.looks().types(0).expect(reason=None)


@pytest.mark.parametrize(("looking", "reason"), [(False, "prompt"), (True, None)])
def test_a_debugger_waits_only_if_it_stopped_unseen(looking, reason):
    play = examined(Play().looks(looking), "pytest", "none", LINES).prints("x").shows("(Pdb) ")
    examined(play.at(1), "pytest", "blocked", RAW).looks(False).at(9).expect(reason=reason)


def test_a_program_that_is_caught_on_its_way_to_the_read_is_examined_again():
    play = examined(Play(), "./setup", "none", LINES).at(1).prints("x").shows("Name: ").at(1.4)
    play.runs("./setup", reading=TtyReading("none", None, 1.4, computing=True))
    assert not play.watcher.wants_evidence and play.at(1.8).watcher.wants_evidence


@pytest.mark.parametrize(
    ("first", "typed", "reason"),
    [("Worker started\n", False, None), ("Go on? ", False, "prompt"), ("Name\n", True, "prompt")],
)
def test_a_program_that_goes_on_printing_while_it_reads_is_at_work(first, typed, reason):
    play = examined(Play(), "./worker", "none", LINES).prints("x").shows(first)
    examined(play.at(2), "./worker", "blocked", LINES).expect(reason="prompt").at(6)
    if typed:
        play.types()
    play.prints("x").shows(f"{first}batch done\n")
    examined(play.at(7), "./worker", "blocked", LINES).at(9).expect(reason=reason)


def test_a_loop_of_builtins_that_reads_single_keys_is_running():
    play = Play().runs(tty_mode=RAW).at(1).types().at(2)
    play.runs(tty_mode=TtyMode(canonical=False, echo=True)).expect(state="running")


@pytest.mark.parametrize("in_tmux", [False, True])
def test_a_shells_read_of_one_key_waits_though_it_has_no_prompt(in_tmux):
    play = Play().runs().prints("ready: ").at(1).types().prints("read -n1\r\n")
    for now in (2, 3, 4):
        reading = TtyReading("blocked", TtyMode(canonical=False, echo=True), now, only_reads=True)
        if in_tmux:
            screen = {"screen": ("ready: read -n1",), "cursor": (1, 0), "reading": reading}
            play.at(now).runs("tmux", tmux=(TmuxPane("%0", "0", True, "", "/", (), **screen),))
        else:
            play.at(now).runs(reading=reading).shows("ready: read -n1\n")
        assert play.status.state != "idle"
    play.expect(reason="prompt")


def test_a_prompt_that_ends_in_a_line_break_is_no_question():
    play = Play().prints("\x1b[?2004hme@web\r\n")
    for now in (1, 2, 3):
        play.at(now).runs(reading=TtyReading("blocked", RAW, now, only_reads=True)).shows(
            "me@web\n"
        )
    play.expect(state="idle")


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Reboot in 10s? [y/n] ", "Reboot in  9s? [y/n] ", True),
        ("Reboot? (2 seconds left) [y/n] ", "Reboot? (1 second left) [y/n] ", True),
        ("Weiter in 9 Sekunden? [J/n] ", "Weiter in 8 Sekunden? [J/n] ", True),
        ("[1:00] Keep disk 3? [y/n] ", "[0:59] Keep disk 3? [y/n] ", True),
        ("Closing in 9\nStay? [y/n] ", "Closing in 8\nStay? [y/n] ", True),
        ("Erase disk 3? [y/n] ", "Erase disk 2? [y/n] ", False),
        ("Erase disk 3 in 9s? [y/n] ", "Erase disk 2 in 8s? [y/n] ", False),
        ("Erase the log of 12:45? [y/n] ", "Erase the log of 12:30? [y/n] ", False),
        ("Reboot in 1s? [y/n] ", "Reboot in 9s? [y/n] ", False),
    ],
)
def test_a_countdown_is_one_asking_and_another_number_is_not(first, second, same):
    play = examined(Play(), "./setup", "none", LINES).prints("x").shows(first)
    (asked,) = examined(play.at(1), "./setup", "blocked", LINES).status.questions
    lines = [line.rstrip() for line in second.split("\n")]
    assert bool(play.watcher.read_question(asked, lines)) is same
    (later,) = play.at(2).prints("x").shows(second).status.questions
    assert later.since == asked.since and later.text == lines[-1]
    assert ((later.first_text or later.text) == asked.text) is same
