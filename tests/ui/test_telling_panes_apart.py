"""Agents that are alike, in each place that lists them, and notices beside an agent's prompt."""

import pytest

from tests.support.screens import open_ui
from tests.support.waiting import until
from vaulterm.features.notifications.feature import NotificationsFeature
from vaulterm.smart.status import News, Question
from vaulterm.ui.chrome.labels import TabFacts, fit_labels, place_labels
from vaulterm.workspace.pane.pane import PaneStart
from vaulterm.workspace.pane.place import PanePlace
from vaulterm.workspace.workspace import Notice

HOSTS = "hosts: {web: {address: 192.0.2.1}}"
CLAUDE = {"program": "Claude Code", "kind": "agent", "agent": "claude"}
ASKS = {
    "state": "needs_you",
    "reason": "question",
    "mark": "waiting",
    "questions": (Question("Claude Code", "Do you want to proceed?"),),
}
BOX = f"{'─' * 30}\n❯ my next prompt\n{'─' * 30}\n  ? for shortcuts\x1b[?25l"


@pytest.mark.parametrize(
    ("places", "width", "labels"),
    [
        (["1 web  fix /srv/shop/api"], 40, ["1 web · fix · …/shop/api"]),
        (["1 web  fix /srv/api", "2 web  new /srv/api"], 14, ["1 web · fix", "2 web · new"]),
        (["1 web  main /a/api", "2 web  main /a/site"], 14, ["1 main · api", "2 main · site"]),
        (["1 web   /shop/src", "2 web   /blog/src"], 12, ["1 web · shop", "2 web · blog"]),
        (["1 eu-prod-db  x /a", "2 eu-prod-web  x /a"], 11, ["1 …db · x", "2 …web · x"]),
    ],
)
def test_a_narrow_label_keeps_what_differs(places, width, labels):
    assert place_labels([PanePlace(*each.split(" ")) for each in places], width) == labels


def test_a_narrow_strip_does_not_repeat_a_program_that_tells_no_tabs_apart():
    names = ["web · main", "web · main", "web · login"]
    tabs = tuple(TabFacts(name, "Claude Code", "Idle", "app", False) for name in names)
    assert [each[:2] for each in fit_labels(tabs, 30)] == [("…main", "")] * 2 + [("…login", "")]


async def test_three_agents_differ_in_the_inbox_the_news_quit_and_a_notification():
    branches = {"/srv/shop": "main", "/srv/wt/login": "fix-login", "/srv/wt/cart": "new-cart"}
    async with open_ui(hosts=HOSTS) as ui:
        panes = [await ui.add_tab("web", cwd=cwd, **CLAUDE, **ASKS) for cwd in branches]
        panes[0].machine.inspector.answers["branch"] = branches.get
        await until(lambda: all(pane.branch for pane in panes))
        for command in ("agent.inbox", "news.list", "app.quit"):
            await ui.run(command)
            for number, branch in enumerate(branches.values(), 1):
                quits = command == "app.quit"
                await ui.wait_text(
                    f"(tab {number} · {branch} · " if quits else f"{number} web · {branch}"
                )
            await ui.keys("escape")
        assert "login" in ui.lines()[0] and "cart" in ui.lines()[0]
        posted = []
        ui.patch.setattr(ui.app[NotificationsFeature].notifier, "post", lambda *a: posted.append(a))
        ui.workspace.pane_events.news_raised.emit(panes[1], News("waiting", "Claude Code"))
        assert posted[0][3] == "web (tab 2 · fix-login · /srv/wt/login)"
        await ui.wait_text("needs you on web (tab 2 · fix-login · …/wt/login)")


@pytest.mark.parametrize("above", [0, 9, 40])
async def test_a_split_names_its_agent_and_no_notice_covers_the_prompt(above):
    async with open_ui(hosts=HOSTS) as ui:
        shell = await ui.add_tab("web", "$ ")
        agent = ui.window.split(shell, "right", shell.host, PaneStart())
        await ui.pose(agent, "said\n" * above + BOX, **CLAUDE)
        ui.window.go_to(shell)
        for count in range(3):
            ui.window.announce(Notice(f"Notice {count} is long enough to reach over both panes"))
            await ui.wait_text(f"Notice {count}")
            assert "❯ my next prompt" in ui.text() and "? for shortcuts" in ui.text()
        assert "web Claude Code · Idle" in ui.lines()[0]
