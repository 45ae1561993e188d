"""Agents with several tasks. The reports and hooks are written from descriptions."""

import pytest

from tests.smart.agents.test_turns import REMINDER, RESTING, report, working
from tests.smart.playing import Play, osc
from vaulterm.smart.agents.claims import MAX_TASKS
from vaulterm.smart.events import HookReported


def tasks(*steps):
    """Each step is a state, and after a colon a task's id."""
    parts = (step.partition(":") for step in steps)
    return "".join(report(state, more=f":id={name}" * bool(name)) for state, _, name in parts)


@pytest.mark.parametrize(
    "steps",
    [
        "error:eu done:us",
        "working:eu working:us error:eu done:us",
        "working working:eu error:eu done",
        "idle working error:eu idle",
        "working:us error:eu clear:us",
    ],
)
def test_one_tasks_failure_shows_when_the_others_end_well(steps):
    play = Play().runs("deploy").prints(tasks(*steps.split())).at(9)
    play.expect(state="needs_you", mark="failed", note="eu failed")


@pytest.mark.parametrize(
    "end", [lambda play: play.runs(), lambda play: play.prints(tasks("clear"))]
)
def test_a_failure_shows_if_the_program_leaves_with_tasks_at_work(end):
    play = Play().runs("deploy").prints(tasks("working:us", "error:eu")).at(1)
    end(play.expect(state="running")).expect(mark="failed")


@pytest.mark.parametrize("then", ["working:eu done:eu", "clear:eu"])
def test_a_failure_that_is_put_right_does_not_show(then):
    steps = ["working:us", "error:eu", *then.split(), "done:us"]
    Play().runs("deploy").prints(tasks(*steps)).expect(mark="done")


def test_a_failure_that_was_seen_is_no_part_of_the_next_turn():
    play = Play().runs("claude").prints(tasks("error:eu")).looks().types().looks(False)
    play.prints(tasks("working", "done")).expect(mark="done")


@pytest.mark.parametrize("failing", [0, MAX_TASKS * 2])
def test_a_failure_shows_among_more_tasks_than_are_kept(failing):
    states = ["done"] * MAX_TASKS * 3
    states[failing] = "error"
    many = tasks(*(f"{state}:t{number}" for number, state in enumerate(states)))
    play = Play().runs("deploy").prints(tasks("working")).prints(many + tasks("done")).at(9)
    play.expect(mark="failed", note=f"t{failing} failed")


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("on_host", [False, True])
def test_claude_code_runs_until_a_stop_with_no_background_task(exact, on_host):
    play = working().prints(tasks("idle", "working") * exact)
    if on_host:
        play.prints(osc("9;4;4") + osc("9;4;3"))
    else:
        play.tell(HookReported("working", None, "background_tasks"))
    play.prints(RESTING + osc("9;4;0") + tasks("done") * exact).at(40)
    play.expect(state="running", mark=None)
    if on_host:
        play.prints(osc("9;4;0") + osc(f"777;notify;Claude Code;{REMINDER}"))
    else:
        play.tell(HookReported("done"))
    assert play.at(45).expect(reason="finished").notices == ["Claude Code finished"]


@pytest.mark.parametrize("exact", [False, True])
def test_the_bar_of_the_hook_on_a_host_goes_after_an_interrupt(exact):
    play = working().prints(tasks("idle", "working") * exact + osc("9;4;3")).types(0)
    play.prints(RESTING + tasks("idle") * exact).at(9).expect(progress=None)
