"""Without shell integration, a command's line is the row on which Enter was pressed."""

import pytest

from tests.smart.playing import Play
from vaulterm.smart.events import LineEchoed

LINE = "tail -f log | cat"


def entered(line, play=None, at=10):
    play = play or Play().prints("$ ").runs()
    return play.at(at).types().tell(LineEchoed(f"$ {line}", line))


@pytest.mark.parametrize("asked", [9.9, 10.1, 15], ids=["before Enter", "at once", "late"])
def test_the_line_is_known_whenever_the_probe_first_sees_it(asked):
    entered(LINE).at(15).runs("tail -f log", asked=asked).expect(command_line=LINE)


def test_a_line_that_was_seen_to_be_over_does_not_belong_to_a_later_program():
    play = entered("tail log").prints("$ ").at(14).runs()
    play.at(15).runs("tail -f other").expect(command_line=None)


def test_a_second_line_replaces_the_first_though_no_report_saw_the_prompt():
    play = entered("sleep 0.5").at(10.1).runs("sleep 0.5").at(10.5).prints("$ ")
    entered(LINE, play, at=10.8).at(10.9).runs("tail -f log", first=20).expect(command_line=LINE)


def test_a_line_entered_into_the_running_program_is_not_its_own():
    play = entered("ssh tail").at(10.1).runs("ssh tail")
    entered(LINE, play, at=12).at(12.1).runs("ssh tail").expect(command_line="ssh tail")
