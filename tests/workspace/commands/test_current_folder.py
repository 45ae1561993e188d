import asyncio
from pathlib import Path

import pytest

from tests.support.app import save_host
from tests.support.headless import at_prompt, headless
from tests.support.proxy import FaultyProxy
from vaulterm.features.files.commands import location_for_dialog
from vaulterm.features.review.checkouts import git_of, likely_git_of
from vaulterm.workspace.commands.context import SCRIPT


@pytest.mark.parametrize(
    ("integration", "line"), [(False, "cd n*"), (True, "cd n*"), (True, "cd n* && sleep 60")]
)
async def test_actions_follow_a_cd_that_was_just_entered(sshd, integration, line):
    (folder := sshd.home / "next").mkdir()
    with FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=False, shell_integration=integration)
        async with headless() as registry:
            pane = await at_prompt(registry, "web")
            context = registry.context_for(registry["file.fetch"], SCRIPT)
            proxy.delay = 0.15
            pane.write(f"{line}\r".encode())
            assert likely_git_of(pane, None) is None
            saving = asyncio.create_task(registry.run("project.save", ["work"]))
            copied, location, git, *opened = await asyncio.gather(
                registry.run("pane.copy-cwd"),
                location_for_dialog(context, pane),
                git_of(pane),
                registry.run("pane.popup", [], registry.window),
                registry.run("tab.new", [], registry.window),
            )
            proxy.delay = 0
            started_in = [registry.workspace.find_pane(each).start.cwd for each in opened]
            assert {copied, location.folder, git.folder, *started_in} == {str(folder)}
            saved = await saving
            if "sleep" not in line:  # a running line is saved with the folder that it began in
                assert str(folder) in Path(saved.splitlines()[0]).read_text()
