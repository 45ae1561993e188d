"""Review in a real terminal, with an agent that works in another folder than its shell."""

import json

from tests.agents import stand_in
from tests.support.app import App, save_host
from tests.support.repositories import git, new_repository, write_files
from tests.support.waiting import wait_for

CODE = "".join(f"value_{n} = {n}\n" for n in range(1, 61))


def test_a_finished_turn_is_reviewed_commented_on_and_committed(tmp_path, sshd):
    save_host(sshd, keep_session=False)
    repo = new_repository(sshd.home / "app", {"main.py": CODE, ".gitignore": "said\n"})
    changed = CODE.replace("= 30\n", "= 'a\u202eb'\n")
    write_files(repo, {"main.py": changed, "new\nname": "x\n"})
    write_files(sshd.home, {"edit": 'echo "-- line ${1#+} of ${2#./}"; read _\n'})
    write_files(sshd.home, {".bash_profile": 'export VISUAL="sh $HOME/edit"\n'})
    with App(tmp_path, "connect", "web", size=(80, 24)) as app:
        app.at_prompt()
        app.command("V")
        app.wait_text("not in a git checkout")
        app.keys("Escape")
        app.wait_gone("Review")
        app.enter(f"sh -c '(cd app && exec {stand_in.install(sshd.home)}); :'")
        app.wait_text("\n❯")
        app.command("i")
        app.wait_text("No agent is waiting")
        app.cli("send", "p1", "work", "--enter")
        app.click_on("2 files changed")
        assert "new\\nname" in app.wait_text("30 + value_30 = 'a\\u202eb'")
        app.type("jcWhy a string?\r ")
        app.wait_text("✓ M main.py")
        app.keys("Left")

        write_files(repo, {"main.py": "import os\n" + changed})
        screen = app.wait_text("▌31 + value_30")
        assert "Why a string?" in screen and "✓ M" not in screen
        app.type("e")
        app.wait_text("-- line 31 of main.py")
        app.enter("")
        app.wait_text("▌31 + value_30")
        app.type("s")
        app.wait_text("Pasted 1 comment")
        assert not (repo / "said").read_text().count("Why")
        app.keys("Enter")
        wanted = "main.py:31\n> value_30 = 'a\\u202eb'\nWhy a string?\n"
        wait_for(lambda: (repo / "said").read_text().endswith(wanted), app.screen)

        listed = json.loads(app.cli("diff", "p1", "--json").stdout)
        assert [
            (each["path"], each["status"], each["added"], each["removed"]) for each in listed
        ] == [
            ("main.py", "modified", 2, 1),
            ("new\nname", "untracked", 1, 0),
        ]
        assert "+value_30 = 'a\\u202eb'\n" in app.cli("diff", "p1").stdout

        app.command("V")
        assert "Send" not in app.wait_text("import os")
        app.type("CUse a string")
        app.wait_text("Commit all changes (2 files) to main")
        write_files(repo, {"unseen.md": "a **bold** word\n"})
        app.keys("Enter")
        app.wait_text("changed since you looked")
        app.wait_text("3 files")
        app.type("\t\to")
        app.wait_text("a bold word")
        app.keys("Escape")
        app.wait_gone("a bold word")
        app.type("gcCheck this")  # on a hunk's heading, where the text must not act as keys
        assert "Comment on unseen.md:1" in app.wait_text("Check this")
        app.keys("Escape")
        app.wait_gone("Check this")
        app.type("b")
        app.wait_text("No base branch")
        app.type("C\r")
        app.wait_text("Nothing has changed")
        assert git(repo, "log", "-1", "--format=%s") == "Use a string"
