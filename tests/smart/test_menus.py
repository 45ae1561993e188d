import pytest

from tests.smart.playing import CATALOG, LINES, Play
from vaulterm.smart.agents.dialogs import read_dialog
from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.programs.catalog import Catalog
from vaulterm.smart.waiting.detector import shape_of


@pytest.mark.parametrize(
    "menu",
    [
        "❯ Yes\n  No\n  Skip",
        "● Yes\n○ No\n○ Skip",
        "❯ Yes\n    and go on\n  No\n  Skip",
        "❯ Yes\n  No, do it with arrow functions\n  Skip",
    ],
)
def test_an_agent_and_any_other_program_have_their_menu_read_alike(menu):
    lines = ("Do you want to proceed?", *menu.split("\n"))
    of_agent = read_dialog(CATALOG.agent_rule(None), "Agent", lines, expected=True).choices
    assert of_agent == shape_of(ScreenSeen(lines, len(lines), 0, False), CATALOG.prompts).choices
    assert [choice.keys for choice in of_agent] == [b"\r", b"\x1b[B\r", b"\x1b[B\x1b[B\r"]


def test_users_say_which_prompts_take_yes_or_no(tmp_path):
    file = tmp_path / "programs.toml"
    file.write_text("[prompts.deploy]\nyes_no = '^deploy: .*\\?$'\n")
    for catalog, labels in ((CATALOG, []), (Catalog(file), ["Yes", "No"])):
        play = Play(catalog).runs("./deploy", tty_mode=LINES).prints("x").shows("deploy: go? ")
        (question,) = play.at(5).status.questions
        assert [choice.label for choice in question.choices] == labels
