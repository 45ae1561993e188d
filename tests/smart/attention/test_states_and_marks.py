import json
import random

import pytest

from tests.smart.playing import LINES, PROMPT, RAW, SHELL, Play, chain, ended, osc, started
from vaulterm.smart import events
from vaulterm.smart.status import News, Progress, SuggestIntegration


@pytest.mark.parametrize(
    ("command", "state"),
    [
        *((command, "running") for command in ("sleep 99", "make", "npm start", "tail -f x")),
        *((command, "idle") for command in ("vim", "python3", "psql", "claude", "less x", "zsh")),
    ],
)
def test_quiet_is_idle_only_for_interactive_programs(command, state):
    Play().runs(command).at(60).runs(command).expect(state=state)


def test_a_repl_runs_while_it_prints_or_computes_but_not_while_it_echoes():
    play = Play().runs("python3", tty_mode=RAW)
    for step in range(1, 20):
        play.at(step / 5).types(0).prints("x")
    assert play.history == ["idle"]
    for step in range(25, 35):
        play.at(step / 5).prints("tick\r\n")
    play.expect(state="running").at(10).expect(state="idle")
    play.runs("python3", tty_mode=LINES).expect(state="running")


@pytest.mark.parametrize("command", ["psql", "ssh db"])
def test_a_quiet_query_or_remote_command_runs_until_its_prompt_returns(command):
    play = Play().runs(command).shows("").at(5).expect(state="idle")
    play.types().shows("> slow\n").at(60).expect(state="running")
    play.shows("> slow\n> ").expect(state="idle")


def test_an_idle_pane_asks_for_nothing_and_keeps_its_status_object():
    play = Play().runs().prints(PROMPT).at(30)
    status = play.status
    assert play.runs().prints("x").status is status
    assert (play.watcher.deadline, play.watcher.wants_screen) == (None, False)


def test_a_long_build_that_fails_unseen_is_marked_until_you_look():
    play = Play().prints(started("cargo build")).at(45).prints(ended(101))
    play.expect(state="idle", mark="failed", exit_code=101, marked_at=45)
    assert play.effects == [
        News("failed", "cargo build", exit_code=101, cause="exited"),
    ]
    play.looks().expect(mark=None)


@pytest.mark.parametrize(
    ("seconds", "looking", "mark"), [(10, False, "done"), (9.9, False, None), (60, True, None)]
)
def test_only_long_commands_that_end_unseen_are_news(seconds, looking, mark):
    Play().looks(looking).prints(started("make")).at(seconds).prints(ended(0)).expect(mark=mark)


def test_an_unknown_exit_code_is_neutral_and_offers_integration_once():
    play = Play().runs().at(1).types().at(1.9).runs("make").at(11.1).runs()
    play.expect(mark="done", neutral=True, note="Finished (exit code unknown)", exit_code=None)
    play.at(20).runs("make").at(40).runs()
    assert play.effects.count(SuggestIntegration()) == 1
    assert play.notices == ["make finished"]


def test_a_report_that_overtakes_the_end_mark_does_not_lose_the_code():
    play = Play().runs().prints(started("make")).at(1).runs("make").at(20).runs(tty_mode=RAW)
    play.at(20.1).prints(ended(2)).expect(mark="failed")
    assert play.notices == ["make failed"]


@pytest.mark.parametrize("mode", [LINES, None])
def test_a_builtin_keeps_running_with_the_shell_in_front(mode):
    play = Play().runs().prints(started("wait"))
    for second in range(1, 9):
        play.at(second).runs(tty_mode=mode).expect(program="wait", state="running")


def test_an_end_mark_that_never_comes_is_given_up_on():
    play = Play().runs().prints(started("source .bashrc")).at(0.3).shows("me@web:~$ ")
    for second in range(1, 5):
        play.at(second).runs()
    play.expect(program="bash", state="idle").types().at(5).runs("make").expect(state="running")
    play = Play().runs().prints(started("exec zsh"))
    for second in range(1, 4):
        play.at(second).runs(shell=SHELL._replace(argv=("zsh",)))
    play.expect(program="zsh", state="idle", mark=None)


def test_marks_from_behind_ssh_time_its_commands_and_leave_its_name():
    play = Play().runs().prints(started("ssh db")).at(1).runs("ssh db").prints(PROMPT)
    play.at(2).prints(started("make")).expect(program="ssh db", state="running")
    play.at(20).prints(ended(2)).expect(program="ssh db", state="idle", exit_code=2)
    assert play.notices == ["make failed"]


@pytest.mark.parametrize(
    ("output", "note"),
    [("\a", None), (osc("9;Hi"), "Hi"), (osc("99;;Hi"), "Hi"), (osc("777;notify;T;Hi"), "Hi")],
)
def test_a_bell_or_notification_needs_you_until_you_type(output, note):
    play = Play().runs("make").prints(output * 10_000)
    play.expect(state="needs_you", reason="bell", mark="waiting", note=note)
    assert play.notices == ["make needs you"]
    play.looks().expect(reason="bell", mark=None).types(0).expect(state="running")


def test_a_bell_clears_when_its_program_ends_or_goes_back_to_work():
    Play().runs("make").prints("\a").at(1).runs().expect(state="idle", mark="waiting")
    play = Play().runs("make").prints("\a")
    for step in range(1, 8):
        play.at(step / 2).prints("cc a.c\r\n")
    play.expect(state="running", mark="waiting")


@pytest.mark.parametrize("delay", [0.01, 1.5])
def test_a_bell_that_answers_a_key_is_nothing(delay):
    Play().runs().at(5).types(0).at(5 + delay).prints("\a").expect(state="idle", mark=None)


def test_a_command_may_ring_straight_after_enter():
    Play().runs().types().at(0.01).prints("\r\n\a").at(1).runs("sleep 9").expect(reason="bell")


def test_progress_and_folder_are_not_notifications():
    play = Play().runs("make").prints(osc("9;4;1;40") + osc("9;9;/srv"))
    play.expect(state="running", mark=None, progress=Progress("value", 40), cwd="/srv")


def test_progress_clears_a_waiting_mark_and_its_end_is_news():
    play = Play().runs("make").prints("\a" + osc("9;4;3")).expect(state="running", mark=None)
    play.prints(osc("9;4;0")).expect(mark="done", progress=None)
    Play().runs("make").prints(osc("9;4;2;9") + osc("9;4;0")).expect(mark="failed")
    Play().runs("make").prints(osc("9;4;0")).expect(mark=None)
    Play().runs("make").prints(osc("9;4;1;5")).at(1).runs().expect(progress=None)


def test_a_mark_keeps_the_most_urgent_value_and_notifies_only_as_it_rises():
    play = Play()
    for start, code, mark in [(0, 0, "done"), (20, 1, "failed"), (40, 0, "failed")]:
        play.at(start).prints(started("make")).at(start + 15).prints(ended(code)).expect(mark=mark)
    play.prints("\a").prints(started("make")).at(99).prints(ended(1)).expect(mark="waiting")
    assert [effect.mark for effect in play.effects] == ["done", "failed", "waiting"]


def test_a_folder_behind_a_link_keeps_one_name():
    play = Play().runs(cwd="/real")
    for second in (1, 2):
        play.at(second).prints(osc("7;file:///link")).runs(cwd="/real").expect(cwd="/link")


def test_an_ended_session_shows_its_code_and_a_new_one_starts_afresh():
    play = Play().runs("vite").prints("http://localhost:1/\n").tell(events.SessionEnded(3))
    play.runs("vite").prints("\a").expect(state="ended", exit_code=3, addresses=(), settled=True)
    play.tell(events.SessionStarted()).expect(state="idle", exit_code=None, settled=False)


@pytest.mark.parametrize("restarted", [False, True])
def test_a_kept_session_says_what_finished_meanwhile(restarted):
    play = Play().runs("cargo build").at(5)
    if restarted:
        saved, play = json.dumps(play.watcher.snapshot()), Play()
        play.watcher.restore(json.loads(saved))
    play.tell(events.SessionStarted(resumed=True)).at(6).runs()
    play.expect(mark="done", note="cargo build finished while you were away")


def test_a_word_that_started_no_program_is_not_saved():
    play = Play().runs().prints(osc("133;C;cmdline_url=swordfish")).at(0.1)
    play.expect(program="swordfish")
    assert play.watcher.snapshot()["command"] not in ("swordfish", None)


def test_a_kept_session_that_remembers_the_exit_code_says_that_it_failed():
    play = Play().runs("make").at(5).tell(events.SessionStarted(resumed=True)).runs()
    play.prints(osc("133;D;2")).at(7).runs()
    play.expect(mark="failed", exit_code=2, note="make failed while you were away")


def test_a_kept_build_that_still_runs_is_no_news_nor_is_a_damaged_snapshot():
    play = Play().runs("make").tell(events.SessionStarted(resumed=True)).runs("make")
    play.expect(state="running", mark=None)
    play.watcher.restore({"command": 4, "working": [None, {}]})
    play.tell(events.SessionStarted(resumed=True)).runs().expect(mark=None)


def test_any_order_of_events_keeps_the_status_consistent():
    rng = random.Random(4)
    outputs = [PROMPT, started("claude"), started("ssh a"), ended(1), "\a", osc("9;4;3")]
    outputs += [osc("9;4;0"), osc("0;◐ x"), osc("0;✳ Claude Code"), osc("9;permission"), "\x1b]"]
    outputs += [osc(f"7501;state={s}") for s in ("idle", "working", "blocked", "done", "clear")]
    screens = ["Password: ", "Go? [y/n] ", "Go?\n❯ 1. Yes\n  2. No", "Go?\n❯ 1. A\n  2. B", ""]
    pane = events.TmuxPane(
        "%1", "w", True, "◐", None, chain("claude"), tuple(screens[2].split("\n"))
    )
    steps = [
        lambda play: play.prints(rng.choice(outputs)),
        lambda play: play.prints(rng.randbytes(20)),
        lambda play: play.shows(rng.choice(screens)),
        lambda play: play.types(rng.randint(0, 2)),
        lambda play: play.looks(rng.random() < 0.3),
        lambda play: play.runs(*rng.choice([[], ["claude"], ["make"], ["ssh a"], ["aider"]])),
        lambda play: play.runs("tmux", tmux=(pane,), asked=play.now - rng.random()),
        lambda play: play.tell(events.HookReported(rng.choice(["waiting", "done", "working"]))),
        lambda play: play.tell(events.ProcessesUnknown("no")),
    ]
    for _ in range(60):
        play = Play()
        for _ in range(120):
            status = rng.choice(steps)(play.at(play.now + rng.choice([0, 0.3, 3]))).status
            assert (status.state == "needs_you") == (status.reason is not None)
            assert bool(status.questions) == (status.reason in ("question", "prompt"))
            assert all(item.age >= 0 for item in play.watcher.explain(play.now))
        assert play.at(play.now + 60).watcher.deadline is None
        assert play.status.settled


def test_a_suspended_command_has_not_finished():
    Play().runs("make").at(20).runs(background=(10,)).expect(state="idle", mark=None)
    Play().prints(started("make")).at(20).prints(ended(148)).expect(state="idle", mark=None)


@pytest.mark.parametrize("active", [True, False])
@pytest.mark.parametrize(
    ("seconds", "background", "notices"),
    [(12, (), ["make finished"]), (5, (), []), (12, (30,), [])],
)
def test_a_long_command_in_the_users_tmux_is_news(active, seconds, background, notices):
    def panes(*commands, behind=()):
        other = events.TmuxPane("%2", "b", not active, "", None, ())
        front = chain(*commands, first=30)
        return events.TmuxPane("%1", "a", active, "", None, front, None, behind), other

    play = Play().runs("tmux", tmux=panes()).at(20).runs("tmux", tmux=panes("make"))
    play.at(20 + seconds).runs("tmux", tmux=panes(behind=background))
    assert play.notices == notices
    assert SuggestIntegration() not in play.effects


@pytest.mark.parametrize("call", ["\a", osc("777;notify;T;Hi"), osc("7501;state=blocked:msg=SGk=")])
def test_a_call_just_after_enter_marks_at_once_and_is_told_by_the_commands_name(call):
    play = Play().runs().at(1).types().at(1.01).prints(call).expect(mark="waiting")
    assert play.at(1.1).runs("sleep 99").notices == ["sleep needs you"]
    assert Play().runs().at(1).types().prints(call).at(1.5).notices == ["bash needs you"]


@pytest.mark.parametrize("host", ["", "other"])
@pytest.mark.parametrize("seen", [False, True])
def test_a_programs_folder_mark_leaves_with_it(host, seen):
    play = Play().runs(cwd="/real").at(1).types().prints(osc(f"7;file://{host}/x"))
    if seen:
        play.at(2).runs("tool", cwd="/real").expect(cwd="/x")
    play.at(3).runs(cwd="/real").expect(cwd="/real")


def test_a_cd_through_a_link_keeps_the_shells_name_but_another_machines_mark_is_ignored():
    play = Play().prints(osc("7;file://web/")).runs(cwd="/").at(1).types()
    play.prints(osc("7;file://web.lan/link")).at(2).runs(cwd="/real").expect(cwd="/link")
    play.at(3).types().prints(osc("7;file://db/x")).expect(cwd="/link")
    play.at(4).runs("make", cwd="/real/sub").expect(cwd="/real/sub")


@pytest.mark.parametrize("event", [events.LinkLost(), events.SessionStarted()])
@pytest.mark.parametrize("command", ["make", "vim", "claude"])
def test_a_command_that_a_lost_link_ends_has_failed(event, command):
    play = Play().runs().at(1).runs(command).prints("\a").at(2)
    name = play.status.program
    play.tell(event).expect(mark="failed", note=f"{name} was cut off when the connection was lost")
    play.tell(events.SessionStarted()).runs().expect(mark="failed", state="idle")
    assert play.notices.count(f"{name} failed") == 1


@pytest.mark.parametrize("commands", [(), ("tmux",), ("screen",), ("zsh",)])
def test_a_lost_link_is_no_news_where_it_ends_no_work(commands):
    Play().runs(*commands).at(20).tell(events.LinkLost()).expect(mark=None, program=None)


def test_a_bell_replayed_by_a_kept_session_raises_its_mark():
    play = Play().runs("make").tell(events.SessionStarted(resumed=True)).prints("\a")
    play.at(1).runs("make").expect(mark="waiting", reason="bell")


def test_jobs_are_named():
    jobs = [(chain("vim a"), True), (chain("-bash", "sleep 9"), False), (chain("-bash"), False)]
    play = Play().runs(jobs=tuple(events.JobProcesses(*job) for job in jobs))
    play.expect(jobs=(("vim", True), ("sleep", False)))


@pytest.mark.parametrize(
    ("sign", "seconds", "mark"),
    [
        ("idle", 2, "failed"),
        ("idle twice", 2, None),
        ("idle", 9, None),
        ("unknown", 30, "failed"),
        ("unknown, then output", 30, None),
    ],
)
def test_a_command_that_the_probe_lost_just_before_its_shell_was_cut_off(sign, seconds, mark):
    play = Play().runs("make").at(1)
    play.runs() if "idle" in sign else play.tell(events.ProcessesUnknown("stalled"))
    if "twice" in sign:
        play.at(2).runs()
    if "output" in sign:
        play.at(2).prints("$ ")
    play.at(1 + seconds).tell(events.LinkLost()).expect(mark=mark)
