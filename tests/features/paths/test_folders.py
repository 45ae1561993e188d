"""A printed path belongs to the folder that the pane was in, with no shell integration too."""

import pytest

from tests.support.app import config_file, save_host
from tests.support.headless import at_prompt, headless, text_of
from tests.support.waiting import until
from vaulterm.features.paths.commands import open_first
from vaulterm.features.paths.printed import newest_candidates
from vaulterm.workspace.commands.context import PERSON, Context

PROFILE = """\
PS1='$ '
alias to_b='cd ../b && echo plan.md:4'
to_a() { clear; cd ../a; echo plan.md:6; }
leave() { echo plan.md:7; sleep 0.6; cd ../b; }
"""


@pytest.mark.parametrize("engine", ["ghostty", "pyte"])
async def test_a_path_opens_in_the_folder_where_it_was_printed(sshd, engine):
    config_file("settings.yaml").write_text(f"engine: {engine}\n")
    save_host(sshd, keep_session=False)
    (sshd.home / ".bash_profile").write_text(PROFILE)
    for folder in "ab":
        (sshd.home / folder).mkdir()
        (sshd.home / folder / "plan.md").write_text("x\n" * 9)
    async with headless() as registry:
        pane = await at_prompt(registry, "web")
        opened = []
        registry.window.view_file = lambda _, path, line: opened.append((path, line))
        context = Context(registry.app, registry.window, PERSON)
        for typed, ends_in, line, printed_in in (
            ("cd a", "a", None, None),
            ("cd ../b && echo plan.md:$((1))", "b", 1, "b"),
            ("echo plan.md:$((2)); cd ../a", "a", 2, "b"),
            ("", "a", 1, "b"),
            ("clear; echo plan.md:$((3))", "a", 3, "a"),
            ("cd nowhere", "a", None, None),
            ("echo plan.md:$((5))", "a", 5, "a"),
            ("to_b", "b", 4, "b"),
            ("", "b", 5, "a"),
            ("to_a", "a", 6, "a"),
            ("leave", "b", 7, "a"),
        ):
            pane.write(f"{typed}\r".encode())
            await until(lambda at=ends_in: pane.cwd == str(sshd.home / at))
            if typed == "cd nowhere":
                await until(lambda: pane.status.settled)
            if line:
                await until(lambda n=line: f"plan.md:{n}" in text_of(pane))
                wanted = [c for c in newest_candidates(pane.emulator) if c.location.line == line]
                await open_first(context, pane, wanted)
                assert opened.pop() == (f"{sshd.home}/{printed_in}/plan.md", line), typed
        pane.write(b"echo plan.md:$((8))\r")
        await until(lambda: "plan.md:8" in text_of(pane) and pane.status.settled)
        wanted = [c for c in newest_candidates(pane.emulator) if c.location.line == 8]
        pane.write(b"cd ../a\r")  # and the click comes before that is noticed
        await open_first(context, pane, wanted)
        assert opened == [(f"{sshd.home}/b/plan.md", 8)]


async def test_a_reported_output_keeps_its_folder_while_the_next_cd_is_on_its_way(sshd):
    save_host(sshd, keep_session=False, shell_integration=True)
    for folder in (sshd.home, sshd.home / "a"):
        folder.mkdir(exist_ok=True)
        (folder / "plan.md").write_text("x\n")
    async with headless() as registry:
        pane = await at_prompt(registry, "web")
        opened = []
        registry.window.view_file = lambda _, path, line: opened.append(path)
        await until(lambda: pane.session.ready)
        pane.write(b"echo plan.md:$((1))\r")
        await until(lambda: "plan.md:1" in text_of(pane) and pane.status.settled)
        wanted = newest_candidates(pane.emulator)
        pane.write(b"cd a\r")
        context = Context(registry.app, registry.window, PERSON)
        await open_first(context, pane, [each for each in wanted if each.location.line == 1])
        assert opened == [f"{sshd.home}/plan.md"]
