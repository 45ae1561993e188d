"""A pane whose server refuses the probe's channel."""

import pytest

from tests.smart.playing import PROMPT, Play, osc
from vaulterm.smart.events import ProcessesUnknown, SessionStarted

ON, OFF = "\x1b[?2004h", "\x1b[?2004l"


def refused():
    return Play().tell(ProcessesUnknown("refused"))


@pytest.mark.parametrize(
    ("prompt", "taken"),
    [(ON, OFF), (osc("0;me@web: ~"), ""), ("", "")],
    ids=["mode", "title", "sign"],
)
def test_a_command_runs_from_enter_until_the_prompt_returns(prompt, taken):
    play = refused().prints(f"{prompt}$ ").shows("$ ").at(1).types().prints(f"vite\r\n{taken}")
    play.prints("http://localhost:5173/\r\nReady").shows("$ vite\nReady").at(60)
    assert play.expect(state="running").ports == [5173]
    play.types(0).prints("^C\r\n")
    for character in f"{prompt}$ ":
        play.prints(character)
    play.shows("^C\n$ ").expect(state="idle", addresses=(), mark="done", neutral=True)


def rejoined(restarted=False):
    """A script ran when the link was cut. The kept session repeats the prompt's old title."""
    play = refused().prints("$ ").shows("$ ").at(1).types().prints("sh job\r\n").at(2)
    if restarted:
        saved, play = play.watcher.snapshot(), Play().at(2)
        play.watcher.restore(saved)
    play.tell(SessionStarted(resumed=True)).prints(osc("0;me@web: ~"))
    return play.tell(ProcessesUnknown("refused"))


@pytest.mark.parametrize("restarted", [False, True])
def test_a_kept_command_runs_until_the_prompt_returns(restarted):
    play = rejoined(restarted).shows("$ sh job\n").at(60).expect(state="running", note=None)
    play.prints("$ ").shows("$ sh job\n$ ").expect(state="idle", neutral=True)
    assert play.notices == ["A command finished"] and "away" not in play.status.note


def test_a_command_begun_after_one_cut_is_still_running_after_the_next():
    play = (
        refused().tell(SessionStarted(resumed=True)).tell(ProcessesUnknown("refused")).shows("$ ")
    )
    play.at(1).types().prints("sh job\r\n").at(2).tell(SessionStarted(resumed=True))
    play.tell(ProcessesUnknown("refused")).shows("$ sh job\n").at(9).expect(state="running")


def test_a_kept_command_that_ended_or_may_have_ended_says_so():
    rejoined().shows("$ ").expect(state="idle", note="A command finished while you were away")
    play = rejoined().shows("web: ").expect(note="It may have ended while you were away")
    play.prints(ON).expect(state="idle")


def test_a_repl_or_a_full_screen_program_is_idle():
    play = refused().prints(ON).types().prints(OFF).shows(">>> ").at(5).expect(state="idle")
    play.types().prints("\r\n").expect(state="running")
    play.shows("text", alternate=True).expect(state="idle")


def test_enter_alone_proves_nothing_where_no_prompt_was_ever_recognised():
    refused().shows("ready: ").types().prints("\r\n").shows("ready: ").expect(state="idle")


def test_the_integration_names_its_shell():
    play = refused().prints(PROMPT + osc("633;P;Shell=zsh"))
    play.expect(program="zsh", kind="shell", source="shell")


def test_a_suspended_command_has_not_finished():
    play = refused().prints(ON).types().prints(OFF).at(20).types(0).prints("^Z\r\n").prints(ON)
    play.expect(state="idle", mark=None)


def test_a_question_that_follows_a_pager_is_not_the_echo_of_its_last_key():
    play = refused().prints("$ ").shows("$ ").types().prints("1\r\n:").shows("1\n:", alternate=True)
    play.at(5).types(0).prints("Go? [y/N] ").shows("Go? [y/N] ").at(9).expect(state="needs_you")
