"""Nobody approves what they cannot see."""

import shlex
import shutil
import subprocess

import pytest

from tests.agents import tasks
from tests.support.headless import text_of
from tests.support.programs import require
from tests.support.waiting import until
from vaulterm.features.inbox import excerpts


@pytest.fixture
def tmux(inbox, tmp_path):
    """Call it to start the user's own tmux in the pane."""
    program = [require("tmux"), "-f", "/dev/null", "-S", f"{tmp_path}/t"]

    async def start():
        inbox.enter(shlex.join(program))
        await until(lambda: inbox.pane.report and inbox.pane.report.tmux, inbox.describe)

    yield start
    subprocess.run([*program, "kill-server"], check=False)


@pytest.mark.parametrize(
    ("task", "subject"),
    [
        ("long command", tasks.script(13)),
        ("huge command", tasks.script(150)),
        ("long file", tasks.numbered("print('line {}')", 120)),
        ("plan it", tasks.PLAN),
    ],
    ids=lambda value: value[:12],
)
async def test_all_that_an_agent_asks_about_is_shown_in_its_colours(inbox, task, subject):
    size = inbox.pane.emulator.size
    await inbox.give(task)
    await inbox.shows(lambda entry: entry.choices and not inbox.reading.excerpt.cut)
    assert inbox.lines[1:] == subject.splitlines()
    assert "\x1b[" in inbox.reading.excerpt.rows[-1]
    inbox.reading.close()
    assert inbox.pane.emulator.size == size


async def test_what_cannot_be_read_from_a_window_of_tmux_is_counted(inbox, tmux):
    await tmux()
    await inbox.give("huge command")
    entry = await inbox.shows(lambda entry: entry.choices)
    assert inbox.reading.excerpt.missing + len(inbox.lines) == 2 + 150  # with edge and title
    await inbox.pick(entry, "No")
    await until(lambda: inbox.said == ["huge command", "No"])


def repository_with_two_hunks(folder):
    def git(*arguments):
        who = ("-c", "user.name=A", "-c", "user.email=a@example.org")
        subprocess.run([require("git"), *who, *arguments], cwd=folder, check=True)

    old = tasks.numbered("old {}", 30)
    (folder / "notes").write_text(old)
    git("init", "-q")
    git("add", "notes")
    git("commit", "-qm", "First")
    (folder / "notes").write_text(tasks.numbered("top {}", 70) + old + "bottom\n")


@pytest.mark.parametrize("in_tmux", [False, True])
async def test_git_add_shows_each_hunk_whole_and_only_that_hunk(inbox, tmux, in_tmux):
    repository_with_two_hunks(inbox.home)
    if in_tmux:
        await tmux()
    inbox.enter("git add -p")
    entry = await inbox.shows(lambda entry: "(1/2)" in entry.text)
    assert inbox.lines[0].endswith("git add -p")
    assert set(tasks.numbered("+top {}", 70).splitlines()) <= set(inbox.lines)
    await inbox.pick(entry, "Yes")
    await inbox.shows(lambda entry: "(2/2)" in entry.text)
    assert "+bottom" in inbox.lines and "+top 70" not in inbox.lines


@pytest.mark.skipif(not shutil.which("apt-get"), reason="this system has no apt")
async def test_apt_shows_every_package(inbox):
    names = [f"package-{number}" for number in range(300)]
    fields = "Status: install ok installed\nVersion: 1\nArchitecture: all\n\n"
    (inbox.home / "status").write_text("".join(f"Package: {name}\n{fields}" for name in names))
    # All of apt's folders are in this home, and it could not run dpkg if it were told yes.
    (inbox.home / "apt.conf").write_text(
        f'Dir "{inbox.home}"; Dir::State::status "{inbox.home}/status";\n'
        'Dir::Bin::dpkg "/bin/false"; Debug::NoLocking "true"; APT::Architectures "all";\n'
    )
    for folder in ("var/cache/apt/archives/partial", "var/lib/apt/lists/partial", "etc/apt"):
        (inbox.home / folder).mkdir(parents=True)
    inbox.enter("APT_CONFIG=~/apt.conf apt-get remove 'package-*'")
    entry = await inbox.shows(lambda entry: entry.choices)
    listed = " ".join(inbox.lines).partition("REMOVED:")[2].split()
    assert set(names) <= set(listed)
    await inbox.pick(entry, "No")
    await until(lambda: "Abort" in text_of(inbox.pane), inbox.describe)


async def test_output_past_the_limit_is_counted(inbox, monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_HISTORY", 50)
    inbox.enter("sh -c 'seq 200; printf \"Go on? [y/N] \"; read answer'")
    await inbox.shows(lambda entry: entry.choices)
    assert inbox.reading.excerpt.missing == int(inbox.lines[0])  # with the command's own line
    assert inbox.lines[-1] == "200"


async def test_a_question_in_prose_has_its_last_lines_and_takes_the_next_prompt(inbox):
    await inbox.give("wonder")
    entry = await inbox.shows(lambda _: inbox.lines[-1].endswith("or drop it?"))
    assert (entry.mark, entry.takes_reply) == ("done", True)
    await inbox.reading.reply(entry, "drop it")
    await inbox.shows(lambda _: inbox.lines[-1] == "● You said drop it.")


async def test_a_failed_turn_has_its_error(inbox):
    await inbox.give("break down")
    entry = await inbox.shows(lambda entry: "API Error: 400" in entry.text)
    assert (entry.mark, inbox.pane.headline) == ("failed", "Claude Code failed")


@pytest.mark.parametrize("count", [2, 15, 100])
@pytest.mark.parametrize("clear", [r"\033[H\033[2J\033[3J", r"\033[H\033[J"])
async def test_what_follows_a_cleared_screen_is_shown_from_its_first_line(inbox, clear, count):
    inbox.enter("seq 501 508")
    await until(lambda: "507\n508\n" in text_of(inbox.pane))
    inbox.enter(f"""sh -c 'printf "{clear}"; seq {count}; printf "Go on? [y/N] "; read a'""")
    await inbox.shows(lambda entry: entry.choices)
    assert inbox.lines == [str(number + 1) for number in range(count)]
