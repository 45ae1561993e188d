from tests.support.headless import at_prompt, headless
from vaulterm.smart.status import Notify


async def test_a_notification_leaves_out_the_values_and_logins_of_a_line():
    titles = {
        "export KEY=hunter2; make && make test": "export KEY=…; make && make test",
        "A='b c' up --token=abc|tee log": "A=… up --token=…|tee log",
        "psql pg://me:p@ss@db/a | less": "psql pg://…@db/a | less",
        "make && curl http://web:80/a": "make && curl http://web:80/a",
    }
    async with headless() as registry:
        pane = await at_prompt(registry)
        for line in titles:
            registry.workspace.pane_events.notified.emit(pane, Notify("failed", line))
        sent = [title for _, _, title, _ in registry.window.notifications]
    assert sent == [f"{title} failed" for title in titles.values()]
