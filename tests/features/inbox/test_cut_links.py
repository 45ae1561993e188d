"""What a kept pane was waiting for can still be answered after a lost connection."""

import pytest

from tests.features.inbox.conftest import Visit
from tests.support.app import save_host
from tests.support.headless import at_prompt
from tests.support.kept import keeping_sshd
from tests.support.proxy import FaultyProxy
from tests.support.waiting import until
from vaulterm.features.inbox.answers import AnswerSender
from vaulterm.workspace.errors import CommandError


@pytest.fixture
async def kept(registry, tmp_path):
    with keeping_sshd(tmp_path) as sshd, FaultyProxy(sshd.port) as proxy:
        save_host(sshd, port=proxy.port, keep_session=True)
        visit = Visit(registry, await at_prompt(registry, "web"), sshd.home)
        registry.window.set_covered(True)
        visit.proxy = proxy
        yield visit
        visit.reading.close()


async def after_cut(kept, condition):
    before, report = await kept.shows(condition), kept.pane.report
    kept.proxy.delay = 0.15
    kept.proxy.cut()
    await until(lambda: not kept.pane.connected)
    await until(lambda: kept.pane.connected and kept.pane.report not in (None, report))
    return before, await kept.shows(lambda entry: entry.id != before.id and condition(entry))


async def test_an_agents_dialog(kept):
    await kept.give("make a file")
    _, entry = await after_cut(kept, lambda entry: entry.turn and entry.choices)
    await kept.pick(entry, "No")
    await until(lambda: kept.said == ["make a file", "No"], kept.describe)


async def test_a_finished_turn(kept):
    await kept.give("wonder")
    before, entry = await after_cut(kept, lambda entry: entry.turn and entry.mark == "done")
    with pytest.raises(CommandError, match="link to web was lost"):
        await AnswerSender(before).reply("keep it")
    await kept.reading.reply(entry, "drop it")
    await until(lambda: kept.said == ["wonder", "drop it"], kept.describe)


async def test_a_programs_question_keeps_its_name(kept):
    (kept.home / "ask.sh").write_text('printf "Go? [y/N] "; read answer')
    kept.enter("sh ask.sh")
    await after_cut(kept, lambda entry: entry.choices and entry.program == "ask.sh")
