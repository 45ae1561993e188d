"""What a hub makes of each value in the files that tests/compatibility holds."""

import pytest

from tests.agents import stand_in
from tests.support.headless import headless, text_of
from tests.support.releases import SECOND, start_kept_session
from tests.support.waiting import until
from vaulterm.features.agents.conversations import resumable_agent
from vaulterm.hub.commands import all_sections
from vaulterm.ui.input.keymap import Keymap

since_the_second = pytest.mark.parametrize("release", [SECOND], ids=[SECOND.commit])


async def test_its_hosts_settings_and_rules_open_whole(old_files, home):
    async with headless(all_sections()) as registry:
        stores, settings = registry.app.stores, registry.workspace.settings
        assert stores.problems == []
        db, web = [await stores.hosts.resolve(name) for name in ("db", "web")]
        assert (db.address, db.port, db.user, db.startup) == (
            "10.0.0.5",
            2200,
            "deploy",
            "cd ~/app",
        )
        assert (db.forward_agent, db.allow_mcp, db.tags) == (True, "none", ("eu", "sql"))
        assert [(hop.user, hop.address) for hop in db.jump] == [("gate", "bastion.example.org")]
        assert [(t.name, t.type, t.listen, t.to, t.autostart, t.follow) for t in db.tunnels] == [
            ("Postgres", "local", 15432, "localhost:5432", True, False),
            ("Webhook", "remote", 9000, "localhost:3000", False, False),
            ("Proxy", "dynamic", 1080, None, False, False),
        ]
        assert (web.shell_integration, web.keep_session, web.scheme) == (True, True, "Nord")
        assert (web.env, web.identity_files[0]) == ({"LC_TEAM": "web"}, f"{home}/.ssh/id_web")
        assert stores.hosts.snippets() == {"Disk usage": "df -h"}

        assert (settings.scheme, settings.agent_schemes) == ("Gruvbox", {"codex": "Dracula"})
        assert (settings.scrollback, settings.term_program) == (5000, "vaulterm")
        assert (settings.notifications.route, settings.local_mcp) == ("bell", "write")
        assert settings.pull_requests and not settings.clipboard_write
        assert not (settings.smart_panes.notify or settings.notifications.finished)
        keymap = Keymap(registry, settings)
        # `v` has since become a default key of another command.
        assert keymap.prefix == "ctrl+a"
        assert keymap.after_prefix["v"].command == "split.right" and "X" not in keymap.after_prefix

        assert stores.catalog.agents["robo"] == "Robo" and "Paper" in stores.schemes
        assert all(map(stores.state.has_seen, ["tour offered", "offered keep_session db"]))


async def test_its_layout_opens_whole_and_its_kept_session_is_joined(release, old_files, sshd):
    start_kept_session(release, sshd)
    async with headless() as registry:
        assert await registry.app.layout.restore()
        window, (pinned, build, *_) = registry.window, registry.workspace.tabs
        assert (pinned.pinned, pinned.scheme, window.view_of(pinned).zoomed) == (
            True,
            "Monokai",
            True,
        )
        # The probe may look at a new shell before it has entered its folder.
        await until(lambda: [pane.cwd for pane in pinned] == ["/"] * 3)
        assert (pinned.root.axis, pinned.root.second.axis) == ("right", "down")
        assert round(pinned.root.share, 2) == 0.46
        assert list(pinned).index(window.view_of(pinned).focused) == 2
        assert (build.name, build.colour, build.island) == ("build", "blue", "work")
        assert window.active is build
        (pane,) = build
        await until(lambda: "from before the upgrade" in text_of(pane), lambda: pane.state)
        assert pane.state.resumed and pane.session.kept_id == release.kept_id


@since_the_second
async def test_its_tabs_stay_whole_when_a_hub_that_did_not_reopen_them_saves(old_files):
    async with headless() as registry:
        await registry.run("tab.local")
    async with headless() as registry:
        assert await registry.app.layout.restore()
        pinned, build, review, _task, _new = registry.workspace.tabs
        assert (len(pinned.panes), build.focused.start.kept_id) == (3, SECOND.kept_id)
        assert build.focused.feature_data == {}
        assert review.focused.feature_data["conversation"]["cwd"] == "/usr"


@since_the_second
async def test_its_followed_tunnels_and_newer_settings_and_rules_open_whole(old_files):
    async with headless(all_sections()) as registry:
        stores, settings = registry.app.stores, registry.workspace.settings
        dev = await stores.hosts.resolve("dev")
        assert (dev.auto_forward, dev.keep_session, dev.login) == (True, False, "builtin")
        assert [(t.name, t.listen, t.to, t.autostart, t.follow) for t in dev.tunnels] == [
            ("Vite", 5174, "localhost:5173", True, True),
            ("Docker", 2375, "/var/run/docker.sock", False, False),
        ]
        assert (await stores.hosts.resolve("bastion")).login == "openssh"
        assert list(settings.notifications.command) == ["true", "--urgent"]
        assert (settings.sidebar, settings.predict_echo) == (True, "off")
        assert not (settings.background or settings.notifications.title_badge)
        robo = stores.catalog.agent_rule("robo")
        assert (robo.button_keys, robo.resume_last) == (("a", "d"), ("--continue",))


@since_the_second
async def test_its_agents_conversations_resume_after_the_server_lost_their_shells(old_files, sshd):
    stand_in.install(sshd.home)
    (sshd.home / ".bash_profile").write_text(f"PATH={sshd.home}:$PATH\n")
    async with headless() as registry:
        assert await registry.app.layout.restore()
        *_, review, task = tabs = registry.workspace.tabs
        assert [(tab.name, tab.island) for tab in (review, task)] == [
            ("review", "agents"),
            ("task", "agents"),
        ]
        assert tabs.collapsed == {"agents"}
        assert [tab.focused.feature_data["conversation"]["cwd"] for tab in (review, task)] == [
            "/usr",
            "/usr/lib",
        ]
        registry.window.go_to(pane := task.focused)
        await until(lambda: resumable_agent(pane), lambda: f"{pane.state}\n{text_of(pane)}")
        await registry.run("agent.resume")
        resumed = f"Claude Code --resume {stand_in.SESSION}"
        await until(lambda: resumed in text_of(pane), lambda: text_of(pane))
        await until(lambda: pane.cwd == "/usr/lib")
