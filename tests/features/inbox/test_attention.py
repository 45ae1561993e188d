import pytest

from tests.support.app import config_file, save_host
from tests.support.headless import at_prompt, text_of
from tests.support.waiting import until
from vaulterm.features.inbox.feature import InboxFeature
from vaulterm.smart.events import HookReported


@pytest.fixture
def codex(home):
    program = home / "codex"
    program.write_text('#!/bin/sh\nwhile read line && [ "$line" != bye ]; do :; done\n')
    program.chmod(0o755)
    return program


async def start(registry, program):
    pane = await at_prompt(registry, "local")
    pane.write(f"{program}\r".encode())
    await until(lambda: pane.status.agent, lambda: text_of(pane))
    return pane


async def test_seven_idle_reminders_and_one_question_make_one_waiting_mark(registry, codex):
    attention, window = registry.app[InboxFeature], registry.window
    agents = [await start(registry, codex) for _ in range(8)]
    await at_prompt(registry)
    for pane in agents[:7]:
        pane.handle_event(HookReported("working"))
        pane.handle_event(HookReported("done"))
        pane.handle_event(HookReported("waiting", "Codex is waiting for your input", "idle_prompt"))
    agents[7].handle_event(HookReported("waiting", "May I run rm?", "permission_prompt"))

    assert [news.mark for news in attention.news()] == ["waiting"] + ["done"] * 7
    assert [title for _, _, title, _ in window.notifications].count("Codex needs you") == 1
    assert len(window.notifications) == 8
    visited = [await registry.run("news.jump") for _ in range(9)]
    assert visited == [pane.id for pane in (agents[7], *agents[:7], agents[7])]


async def test_the_notify_switch_silences_notifications_but_not_marks(registry, codex):
    await registry.app.configuration.set(("smart_panes", "notify"), False)
    pane = await start(registry, codex)
    registry.window.set_focus(False)
    pane.handle_event(HookReported("waiting", "May I?", "permission_prompt"))
    assert pane.status.mark == "waiting" and registry.window.notifications == []


async def test_schemes_go_by_agent_then_tab_then_host_then_global(registry, sshd, codex):
    config_file("settings.yaml").write_text("scheme: Monokai\nagent_schemes: {codex: Dracula}\n")
    save_host(sshd, scheme="nord")
    local, remote = await at_prompt(registry), await at_prompt(registry, "web")
    await until(lambda: (local.scheme.name, remote.scheme.name) == ("Monokai", "Nord"))
    assert b"2e2e/3434/4040" in remote.emulator.feed(b"\x1b]11;?\x07").replies
    await registry.run("tab.scheme", ["Gruvbox"])
    assert remote.scheme.name == "Gruvbox"
    remote.write(f"{codex}\r".encode())
    await until(lambda: remote.scheme.name == "Dracula")


@pytest.mark.parametrize("then", ["type", "unmap"])
async def test_a_scheme_outlasts_its_agent_when_a_client_wrote_last(registry, codex, then):
    await registry.run("agent.scheme", ["Dracula", "codex"])
    pane = await start(registry, codex)
    pane.write(b"bye\r", "client")
    await until(lambda: pane.status.agent is None)
    pane.output_received(b"\x1b[c")  # the terminal's own reply is no write
    assert pane.scheme.name == "Dracula"
    if then == "type":
        pane.write(b"x")
    else:
        await registry.run("agent.scheme", ["none", "codex"])
    assert pane.scheme.name == "Default"
