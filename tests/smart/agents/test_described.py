"""Agents that could not be run. Every screen here is written from a description."""

import pytest

from tests.smart.playing import Play, osc

DOWN = b"\x1b[B"

# Its sign of work, its dialog, its screen at rest, and the keys for the last choice.
DESCRIBED = {
    "goose": (
        "◒  Thinking...  (Ctrl+C to interrupt)",
        "─── shell | developer ───\ncommand: make\n\n◆  Do you allow this tool call?\n"
        "│  ● Allow\n│  ○ Always Allow\n│  ○ Deny\n│  ○ Cancel\n└",
        "Done.\n( O)> ",
        DOWN * 3 + b"\r",
    ),
    "droid": (
        " ⠋ Thinking... (Press ESC to stop)",
        "EXECUTE (make, impact: medium)\n╭──────────╮\n│ > Yes, allow │\n"
        "│   Yes, and always allow medium impact commands │\n│   No, cancel │\n╰──────────╯\n"
        " Use ↑↓ to navigate, Enter to select, Esc to cancel",
        "Done.\n> ",
        DOWN * 2 + b"\r",
    ),
    "amp": (
        " ≈ Running tools...  Esc to cancel",
        "Run this command?\n$ make\n\n▸ Approve\n  Allow for This Session\n  Deny with feedback",
        "Done.\n> ",
        DOWN * 2 + b"\r",
    ),
    "cursor-agent": (
        " Generating   ctrl+c to stop",
        "$ make\nRun this command?\n → Run (once) (y)\n   Skip (esc or n)",
        "Done.\n→ Add a follow-up",
        DOWN + b"\r",
    ),
    "kiro-cli": (
        " Kiro is working",
        "shell requires approval\n❯ Yes, single permission\n  Trust, always allow\n  No\n"
        "ESC to close",
        "Done.\n> ",
        DOWN * 2 + b"\r",
    ),
}


@pytest.mark.parametrize("command", DESCRIBED)
def test_a_turn_with_a_question(command):
    working, dialog, resting, keys = DESCRIBED[command]
    play = Play().runs(command).shows(resting).types().shows(working).expect(state="running")
    play.at(5).shows(dialog).expect(reason="question")
    assert play.status.questions[0].choices[-1].keys == keys
    play.at(9).types().shows(working).at(12).shows(resting).at(15).expect(reason="finished")


def test_goose_works_on_while_a_tool_hides_its_spinner():
    play = Play().runs("goose session").shows("( O)> ").types().shows(DESCRIBED["goose"][0])
    play.at(1).shows("─── shell | developer ───\ncommand: make").at(30).expect(state="running")


@pytest.mark.parametrize("line", ["goose -dir db up", "copilot svc deploy"])
def test_another_tool_of_the_same_name_is_no_agent(line):
    Play().runs(line).expect(agent=None)


def test_an_agent_with_no_rules_is_followed_by_its_reports_and_its_dialogs_shape():
    play = Play().runs("robo").prints(osc("7501;state=idle:app=robo")).types()
    play.prints(osc("7501;state=working")).expect(program="robo", state="running")
    play.prints(osc("7501;state=blocked")).shows("Darf ich?\n❯ 1. Ja\n  2. Nein")
    assert [choice.label for choice in play.status.questions[0].choices] == ["Ja", "Nein"]
    play.types().shows("").prints(osc("7501;state=error")).expect(reason="finished")
    assert play.notices == ["robo needs you", "robo failed"]
