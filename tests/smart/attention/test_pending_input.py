"""`send --enter` followed by `wait --state idle` must never see the moment before the command."""

import pytest

from tests.smart.playing import LINES, PROMPT, RAW, Play, ended, osc, started


def at_marked_prompt():
    return Play().runs().prints(PROMPT + started("true") + ended(0)).at(5).expect(settled=True)


def test_unsettled_until_the_first_evidence():
    Play().at(0.5).expect(settled=False).runs().expect(settled=True)


def test_with_marks_idle_and_settled_carries_the_new_code():
    play = at_marked_prompt().types().expect(settled=False)
    play.at(5.1).runs().expect(settled=False)
    play.prints(started("false") + ended(1)).expect(state="idle", settled=True, exit_code=1)


def test_a_stalled_link_does_not_settle_on_the_old_code():
    at_marked_prompt().types().at(12).runs(asked=4.9).expect(settled=False)


def test_a_line_typed_before_the_first_prompt():
    play = Play().types().at(1).runs(tty_mode=LINES).expect(settled=False)
    play.at(2).runs("sleep 1").at(3).prints(PROMPT).expect(state="idle", settled=False)
    play.prints(started("false") + ended(1)).at(3.5).expect(settled=True, exit_code=1)


def test_a_line_typed_behind_a_startup_snippet():
    play = Play().runs().prints(PROMPT).types().prints(started("cd app") + ended(0))
    play.expect(settled=False).prints(started("false") + ended(1))
    play.expect(settled=True, exit_code=1)


def test_a_line_typed_behind_a_running_command():
    play = at_marked_prompt().types().prints(started("sleep 3")).at(6).types()
    play.at(8).expect(state="running", settled=True)
    play.prints(ended(0)).expect(state="idle", settled=False).runs().expect(settled=False)
    play.prints(started("false") + ended(1)).expect(settled=True, exit_code=1)


def test_two_integrations_do_not_count_one_line_twice():
    play = at_marked_prompt().types(2).prints(started("a") + osc("133;C") + ended(0) + PROMPT)
    play.expect(settled=False)


def test_a_line_that_the_program_read_or_an_empty_one_settles_by_a_later_report():
    play = at_marked_prompt().types().prints(started("head -1")).types().prints(ended(0))
    play.at(6).runs().expect(settled=True, exit_code=0)
    play.types().prints(PROMPT).expect(settled=False).at(7).runs().expect(settled=True, exit_code=0)


def test_without_marks_only_a_report_asked_safely_after_the_line_counts():
    play = Play().runs().at(5).types().at(5.9).runs(asked=5.05).expect(settled=False)
    play.at(6).runs("make").expect(state="running", settled=True)
    play.at(7).runs(tty_mode=RAW).expect(state="idle", settled=True, exit_code=None)


def test_with_no_source_at_all_it_still_settles():
    Play().at(3).expect(settled=True).types().expect(settled=False).at(6).expect(settled=True)


def test_an_agent_settles_when_it_reacts_or_after_a_wait():
    play = Play().runs("claude").prints(osc("0;✳ a")).at(9).types().expect(settled=False)
    play.at(10).expect(settled=False).prints(osc("0;◐ a")).expect(state="running", settled=True)
    Play().runs("claude").at(9).types().at(13).expect(state="idle", settled=True)


def test_keys_without_enter_change_nothing():
    at_marked_prompt().types(0).expect(settled=True)


@pytest.mark.parametrize(("prompt", "taken"), [("\x1b[?2004h$ ", "\x1b[?2004l"), ("$\x1b[m ", "")])
def test_without_marks_a_line_runs_from_enter_though_no_report_has_come(prompt, taken):
    play = Play().prints(prompt).runs(tty_mode=RAW).at(5).types().prints(f"make\r\n{taken}")
    play.expect(state="running", settled=False).at(60).expect(state="running")
    play.prints(prompt).expect(state="idle")


def test_a_line_waits_for_the_first_report_of_a_probe_that_is_slow_to_start():
    play = Play().prints("ready: ").at(1).types().prints("make\r\n").at(6).expect(settled=False)
    play.runs("make").expect(state="running", settled=True)
