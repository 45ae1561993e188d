import pytest

from tests.support.app import App, config_file, save_host
from tests.support.programs import require
from tests.support.waiting import wait_for

# Written from a description of Claude Code's screen and titles; recordings are in tests/smart.
FAKE_CLAUDE = r"""#!{bash}
work() {{ printf '\033]0;◐ Task\007\033[2J\033[H✻ Thinking… (esc to interrupt)\n'; }}
work
until [ -e ~/ask ]; do sleep .1; done
printf '\033]0;✳ Task\007\033[2J\033[H Bash command\n   rm -rf build\n Do you want to proceed?\n'
printf ' ❯ 1. No\n   2. Yes\n\n Esc to cancel'
read -rsn1 answer
echo "$answer" > ~/answer
work
until [ -e ~/finish ]; do sleep .1; done
printf '\033]0;✳ Task\007\033[2J\033[HAll done.\n\n❯ '
read -rs
"""


@pytest.fixture
def claude(sshd):
    program = sshd.home / "claude"
    program.write_text(FAKE_CLAUDE.format(bash=require("bash")))
    program.chmod(0o755)
    return program


@pytest.mark.parametrize("inside", ["", "tmux -L own new "])
def test_a_hidden_agent_is_answered_from_the_inbox(web, sshd, claude, inside):
    web.enter(f"{inside}{claude}")
    web.wait_pane(program="Claude Code", state="running")
    web.command("c")
    web.at_prompt(1)
    (sshd.home / "ask").touch()
    web.wait_pane(state="needs_you", reason="question", mark="waiting")
    web.wait_text("1 needs you")
    web.wait_text("Claude Code needs you on web")
    assert web.variable("pane_title").startswith("(1) ")

    web.command("j")
    web.wait_pane(state="needs_you", mark=None)
    web.wait_gone("1 needs you")
    web.command("2")
    web.wait_text("1 needs you")

    web.command("i")
    web.wait_text("rm -rf build")
    web.click_on("2  Yes")
    wait_for(
        lambda: (sshd.home / "answer").exists() and (sshd.home / "answer").read_text() == "2\n"
    )
    web.wait_pane(state="running", mark=None)
    web.wait_text("No agent is waiting")
    (sshd.home / "finish").touch()
    web.wait_pane(state="needs_you", reason="finished", mark="done")


def test_a_password_prompt_out_of_sight_notifies_through_the_outer_terminal(tmp_path, sshd):
    save_host(sshd)
    raw = tmp_path / "raw"
    with App(tmp_path, "connect", "web", env={"TERM_PROGRAM": "WezTerm", "TMUX": None}) as app:
        app.run("pipe-pane", f"cat > {raw}")
        app.at_prompt()
        app.send_bytes(b"\x1b[O")
        app.enter("""bash -c 'read -sp "Password: " p; echo "got $p"'""")
        app.wait_pane(state="needs_you", reason="prompt", mark="waiting")
        wait_for(lambda: b"\x1b]777;notify;" in raw.read_bytes())
        app.command("i")
        app.click_on("Type the password")
        app.enter("hunter2")
        app.wait_text("No agent is waiting")
        app.keys("Escape")
        app.wait_text("got hunter2")


def test_the_overview_and_peek_show_each_tab_and_go_there(web, sshd, claude):
    require("git")
    web.enter(f"git init -q -b fix-login repo; cd repo; touch a b; {claude}")
    web.wait_pane(agent="claude")
    web.command("c")
    web.at_prompt(1)
    (sshd.home / "ask").touch()
    web.wait_pane(reason="question")
    web.command("a")
    screen = web.wait_text("fix-login · 2 changed")
    assert "› 1 web" in screen
    web.keys("Enter")
    web.wait_text("❯ 1. No")
    web.command("w")
    web.wait_text("Tab Peek")
    web.wait_text("rm -rf build")
    web.keys("Right", "Enter")
    web.wait_gone("rm -rf build")


def test_an_agent_wears_the_scheme_picked_from_its_pane_menu(web, claude):
    background = "48;2;40;42;54"
    web.click(20, 5, button=2)
    web.wait_text("No coding agent detected in this pane.")
    web.keys("Escape")
    web.wait_gone("No coding agent")
    web.enter(str(claude))
    web.wait_pane(agent="claude")
    web.click(20, 3, button=2)
    web.wait_text('Color scheme for "claude"')
    web.wait_text("Use tab / default")
    web.click_on("Dracula")
    web.wait_pane(scheme="Dracula")
    wait_for(lambda: background in web.ansi())
    assert "claude: Dracula" in config_file("settings.yaml").read_text()
    web.keys("C-c")
    web.wait_pane(scheme="Default")
    wait_for(lambda: background not in web.ansi())


def test_the_tab_menu_renames_pins_groups_and_informs(web):
    web.command("c")
    web.at_prompt(1)
    web.click_on("2 web", button=2)
    web.click_on("Rename Tab")
    web.enter("logs")
    web.click_on("2 logs", button=2)
    web.click_on("Pin")
    web.wait_text("⚑1 logs")
    web.click_on("2 web", button=2)
    web.click_on("Add to Island")
    web.enter("api")
    web.click_on("▾ api")
    web.wait_text("▸ api (1)")
    web.command("m")
    web.click_on("Show Info")
    web.wait_text("Disk usage")
    web.wait_text("Memory")
