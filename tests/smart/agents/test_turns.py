"""Screens here are written from descriptions. test_replays.py has those of the real programs."""

import base64
import random

import pytest
from msgspec.structs import replace

from tests.smart.playing import CATALOG, Play, chain, osc
from vaulterm.smart.agents.dialogs import locate_subject, read_dialog
from vaulterm.smart.events import HookReported, SessionStarted, TmuxPane
from vaulterm.smart.status import Choice, QueryReply

WORKING, RESTING = osc("0;◐ Fix it"), osc("0;✳ Fix it")
REMINDER = "Claude is waiting for your input"
ASKING = """\
╭────────────────────────────╮
│ Bash command               │
│   rm -r build              │
│ Do you want to proceed?    │
│ ❯ 1. No                    │
│   2. Yes, and do not ask   │
│      again                 │
╰────────────────────────────╯
  Esc to cancel"""


def working(command="claude"):
    return Play().runs(command).at(1).prints(WORKING).at(5)


def asking():
    return working().prints(RESTING).at(5.25).shows(ASKING)


def report(state, message="", more=""):
    return osc(f"7501;state={state}:msg={base64.b64encode(message.encode()).decode()}{more}")


def test_an_agent_is_idle_before_its_first_task():
    play = Play().runs("claude").prints(RESTING).at(60).expect(state="idle", mark=None)
    assert play.effects == []


def test_a_finished_turn_needs_you_until_you_type():
    play = working().prints(RESTING).at(8).expect(reason="finished", mark="done")
    assert play.notices == ["Claude Code finished"]
    play.looks().expect(reason="finished", mark=None).types(0).expect(state="idle")


def test_a_pause_between_tool_calls_does_not_flicker():
    play = working()
    for second in range(5, 25, 2):
        play.at(second).prints(RESTING).at(second + 1.2).prints(WORKING)
    assert (play.history, play.notices) == (["idle", "running"], [])


def test_completions_below_a_prompt_are_not_work():
    play = Play().runs("aider").shows("> ").at(5).types(0).shows("> /\n  /add\n  /ask").at(20)
    assert play.types(0).shows("> ").at(30).history == ["idle"]


def test_a_question_has_its_choices_and_outlasts_a_look_a_key_and_a_repaint():
    play = asking().expect(reason="question", mark="waiting", note="Do you want to proceed?")
    (question,) = play.status.questions
    assert question.context == ("Bash command", "rm -r build")
    assert question.choices == (Choice("No", b"1"), Choice("Yes, and do not ask again", b"2"))
    play.looks().looks(False).at(6).shows("").at(6.25).shows(ASKING)
    play.at(30).types(0).shows(ASKING).at(60).expect(reason="question", mark=None)
    assert play.history == ["idle", "running", "question"]


def test_a_question_answered_unseen_gives_way_to_the_finish():
    play = asking().at(9).types(0).shows("● Done").expect(state="running", mark=None)
    assert play.at(12).notices == ["Claude Code needs you", "Claude Code finished"]


@pytest.mark.parametrize(
    "screen",
    [
        ASKING + "\n● Removed it.",
        ASKING + "\n✻ Thinking… (esc to interrupt)",
        "Which one?\n1. This\n2. That",
        "Which one?\n1. This\n2. That\n────\n❯ 1\n────\n? for shortcuts",
        "Which one?\n────\n❯ 1. This\n  2. That\n────\nctrl+g to edit",
        "Which one?\n› 1. This\n  2. That\n\n  tab to queue message",
        "Why?\n❯ first line\n  second line",
    ],
)
def test_old_questions_and_lists_in_a_reply_are_not_questions(screen):
    assert "question" not in working().shows(screen).at(9).history


def test_going_back_to_work_ends_a_question_that_is_still_drawn():
    asking().at(6).prints(WORKING).shows(ASKING).expect(state="running", mark=None)


def test_a_question_is_read_afresh_before_it_is_answered():
    play = asking()
    (question,) = play.status.questions
    read = play.watcher.read_question
    assert read(question, ASKING.split("\n")) == question
    assert read(question, ASKING.replace("build", "/home").split("\n")) is None
    assert read(question, ASKING.replace("1. No ", "1. Yes").split("\n")) is None
    assert read(question, [*ASKING.split("\n"), "● Removed it."]) is None


def test_arrow_keys_follow_the_pointer():
    screen = "Run this command?\n  Run (y)\n→ Skip (n)\n  Always"
    (question,) = Play().runs("cursor-agent").shows(screen).status.questions
    assert [choice.keys for choice in question.choices] == [b"\x1b[A\r", b"\r", b"\x1b[B\r"]


@pytest.mark.parametrize(
    "signal", ["\a", osc("9;I fixed the permission question"), osc(f"777;notify;Claude;{REMINDER}")]
)
def test_an_agents_end_of_turn_signal_means_finished(signal):
    play = working().prints(RESTING + signal).at(8).expect(reason="finished", mark="done")
    assert play.notices == ["Claude Code finished"]


def test_a_bell_for_a_question_is_not_a_finish():
    play = working().prints(RESTING + "\a").at(5.25).shows(ASKING).at(20)
    assert play.notices == ["Claude Code needs you"]


def test_seven_reminders_raise_nothing_and_the_eighth_agent_waits():
    plays = [working().prints(RESTING).at(9).looks().looks(False) for _ in range(7)]
    for play in plays:
        play.at(69).prints(osc(f"9;{REMINDER}")).tell(HookReported("waiting", "x", "idle_prompt"))
        play.prints(report("blocked", REMINDER))
    plays.append(working().prints(osc("9;Claude needs your permission to use Bash")))
    assert [play.at(80).status.mark for play in plays] == [None] * 7 + ["waiting"]


def test_a_reminder_counts_as_finished_if_the_turn_was_missed():
    play = Play().runs("qwen").prints(osc("9;Qwen Code is waiting for your input"))
    play.expect(reason="finished", mark="done")


def test_a_hooks_type_wins_over_its_text():
    working().tell(HookReported("waiting", REMINDER, "permission_prompt")).expect(reason="question")


def test_hooks_alone_follow_a_turn():
    play = Play().runs("claude").tell(HookReported("working")).at(30).expect(state="running")
    play.tell(HookReported("waiting", "May I?")).expect(reason="question", note="May I?")
    play.at(40).types().at(50).expect(state="running", mark=None)
    play.tell(HookReported("done")).expect(reason="finished", mark="done")


def test_the_servers_hook_speaks_in_progress_and_notifications():
    def hook(text):
        return osc("9;4;0") + osc(f"777;notify;Claude Code;{text}")

    play = Play().runs("claude").prints(osc("9;4;3")).at(9).prints(hook("Claude needs your answer"))
    play.at(20).types().at(30).prints(hook(REMINDER)).at(90).prints(hook(REMINDER))
    assert play.history == ["idle", "running", "question", "running", "finished"]
    assert play.notices == ["Claude Code needs you", "Claude Code finished"]


def test_a_turn_after_an_interrupted_one_is_seen_through_the_same_progress():
    play = working().prints(osc("9;4;3") + RESTING).at(9).expect(reason="finished", progress=None)
    play.types().prints(osc("9;4;3")).expect(state="running")


def test_a_late_hook_does_not_contradict_an_agent_that_reports_for_itself():
    play = Play().runs("claude").prints(report("idle") + report("working"))
    play.tell(HookReported("waiting", "May I?", "permission_prompt")).expect(state="running")


def test_a_report_left_by_a_command_too_short_to_see_does_not_stick():
    Play().runs().prints(report("working")).at(1).runs().expect(state="idle")


def test_an_agent_behind_ssh_keeps_the_name_that_its_reports_gave():
    play = Play().runs("ssh db").prints(report("idle", more=":app=codex") + osc("0;app"))
    play.expect(agent="codex").prints(osc("0;me@db: ~")).expect(program="ssh db")


def test_an_interrupt_ends_a_turn_that_no_hook_ends():
    play = working().tell(HookReported("working")).at(6).prints(RESTING)
    play.at(9).expect(reason="finished")


def test_a_spinner_that_lags_the_stop_hook_does_not_flicker():
    play = working().tell(HookReported("done")).at(5.2).prints(osc("0;◑ Fix it")).prints(RESTING)
    assert play.at(20).history == ["idle", "running", "finished"]


def test_the_support_query_is_answered_with_its_own_bytes_once_a_read():
    for query in (b"\x1b]7501;?\a", b"\x1b]7501;?\x1b\\"):
        assert Play().prints(query * 1000).effects == [QueryReply(query)]


def test_status_reports_name_the_agent_and_outrank_its_title():
    play = Play().prints(report("idle", more=":app=claude-code")).expect(agent="claude")
    play.prints(report("working") + WORKING + RESTING).at(30).expect(state="running")
    play.prints(report("blocked", "Run ls?")).expect(reason="question", note="Run ls?")
    play.prints(report("working") + report("error", "Overloaded"))
    play.expect(reason="finished", mark="failed", note="Overloaded")
    play.prints(report("clear")).expect(agent=None, state="idle")


def test_a_blocked_task_blocks_its_program_until_it_is_cleared():
    play = Play().runs("terraform").prints(report("working") + report("blocked", "?", ":id=a/b"))
    play.prints(report("working")).expect(reason="question", agent=None)
    play.prints(report("clear", more=":id=a")).expect(state="running")


def test_what_an_agent_said_before_the_probe_named_it_counts():
    Play().runs().at(0.5).prints(WORKING).at(1).runs("claude").expect(state="running")


def test_everything_clears_when_the_agent_exits():
    asking().at(6).runs().expect(agent=None, state="idle", questions=(), mark=None)


def test_an_agent_that_finished_while_the_link_was_down():
    play = working().tell(SessionStarted(resumed=True)).runs("claude").shows("● Done")
    play.at(9).expect(reason="finished", mark="done")


def test_agents_in_every_window_of_tmux_are_watched():
    def window(number, command, title="", screen=""):
        tree = chain(command, first=number * 10)
        return TmuxPane(
            f"%{number}", f"w{number}", False, title, "/a", tree, (*screen.split("\n"),)
        )

    shell, busy = window(2, "-bash"), window(3, "claude", "◐ x")
    blocked = [window(number, "claude", "✳ x", ASKING) for number in (4, 5)]
    play = Play().runs("tmux", tmux=(shell, replace(busy, active=True)))
    play.expect(program="Claude Code", state="running")
    shell = replace(shell, active=True)
    play.at(20).runs("tmux", tmux=(shell, busy)).expect(program="bash", state="idle", mark=None)
    play.at(21).runs("tmux", tmux=(shell, busy, *blocked)).expect(reason="question")
    assert [(q.tmux_pane, q.tmux_window) for q in play.status.questions] == [
        ("%4", "w4"),
        ("%5", "w5"),
    ]
    play.at(22).runs("tmux", tmux=(shell, replace(busy, title="✳ x"))).prints("\a").at(25)
    assert play.expect(mark="done").notices == ["Claude Code needs you", "Claude Code finished"]


def test_explain_gives_each_piece_of_evidence_its_age_and_weight():
    evidence = {item.source: item for item in asking().watcher.explain(6.25)}
    assert evidence["screen"] == ("screen", "asking: Do you want to proceed?", 1, True)
    assert evidence["title"] == ("title", "resting: ✳ Fix it", 1.25, False)
    assert "Claude Code" in evidence["process"].detail


def test_random_screens_never_yield_unsafe_text_or_keys():
    rng, found = random.Random(5), 0
    rows = [
        *ASKING.split("\n"),
        "❯ Yes\x1b",
        "  No\u202e",
        "Go? (Y)es/(\x1b)o [Yes]:",
        "",
        "│" * 900,
    ]
    for _ in range(3000):
        screen = [row for row in rows if rng.random() < 0.6]
        rule = CATALOG.agent_rule(rng.choice(list(CATALOG.agents)))
        if question := read_dialog(rule, "x", screen, expected=rng.random() < 0.5):
            found += 1
            labels = [choice.label for choice in question.choices]
            assert "".join([question.text, *question.context, *labels]).isprintable()
            assert all(len(choice.keys) <= 12 for choice in question.choices)
    assert found > 50


# Recorded from Codex 0.177.3.
CODEX_TRUST = """\
  Folder access
  /home/dev/app

  Trust this folder? Codex can read, edit, and run files
  here, subject to your permission settings. Folder
  settings can run code automatically, even without a
  model request. Continue only if you trust these files.
  Your trust decision will be saved.

› 1. Trust and continue
  2. Back to Agent Command Center

  enter continue · esc back · ^c quit"""


def test_codex_folder_trust_is_answered_by_arrows_and_enter():
    (question,) = Play().runs("codex").shows(CODEX_TRUST).at(5).status.questions
    assert question.text == "Trust this folder?"
    assert question.context[1:3] == ("/home/dev/app", "Codex can read, edit, and run files")
    assert [choice.keys for choice in question.choices] == [b"\r", b"\x1b[B\r"]


def test_a_question_in_unknown_words_is_taken_from_inside_its_paragraph():
    rows = CODEX_TRUST.replace("Trust this", "Use this").split("\n")
    question = read_dialog(CATALOG.agent_rule("codex"), "Codex", rows, expected=True)
    assert question.text == "Use this folder?"


def test_an_erased_spinner_does_not_make_the_entered_task_a_prompt():
    play = Play().runs("aider").shows("> ").types(0).shows("> make a file").types()
    play.shows("> make a file\n░ Waiting").at(1).shows("> make a file\n").at(9)
    play.expect(state="running").shows("> make a file\nDone.\n> ").at(12).expect(mark="done")


def test_an_error_that_comes_before_any_sign_of_work_fails_the_turn_once():
    box, error = "\n────────\n❯ \n────────", "\n\n● API Error: 401"
    play = Play().runs("claude").shows(f"\n\n{box}").at(1).types().shows(f"❯ one{error}{box}")
    play.expect(mark="failed", note="API Error: 401").looks().at(2).looks(False)
    play.types().shows(f"❯ one{error}{box}").at(9).expect(mark=None)  # Enter, and no prompt


@pytest.mark.parametrize(("hints", "count"), [("Enter to select · Esc to cancel", 2), ("> ", 0)])
def test_a_list_with_no_pointer_is_a_menu_only_over_key_hints(hints, count):
    play = Play().runs("vibe").prints(report("blocked", "Running command"))
    play.shows(f"May it run?\n  1. Allow\n  2. Deny\n\n{hints}")
    assert len(play.status.questions[0].choices) == count


@pytest.mark.parametrize("program", ["claude", "cargo"])
def test_a_status_reports_progress_shows_while_the_work_goes_on(program):
    play = Play().runs(program)
    for state, more, shown in [
        ("working", ":progress=40", ("value", 40)),
        ("working", ":id=a:progress=10", ("value", 40)),
        ("working", "", ("value", 10)),
        ("working", ":id=b:progress=30", ("value", 20)),
        ("clear", "", None),
        ("working", ":progress=101", None),
        ("blocked", ":progress=0", ("paused", 0)),
        ("working", ":progress=100", ("value", 100)),
        ("done", ":progress=100", None),
    ]:
        play.prints(report(state, more=more)).expect(progress=shown)


def test_a_list_that_claude_code_shortened_counts_as_cut():
    rows = ["─" * 40, "  Which checks?", "  ❯ 1. [ ] Lint", "       Next", "  +3 more options"]
    subject = locate_subject(
        CATALOG.agent_rule("claude"), [*rows, "  space to toggle · esc to cancel"]
    )
    assert (subject.cut, subject.missing) == (True, 3)
