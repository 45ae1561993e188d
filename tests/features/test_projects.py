import asyncio
import os

import pytest

from tests.agents import stand_in
from tests.support.app import config_file, save_host
from tests.support.headless import at_prompt, headless, text_of
from tests.support.kept import keeping_sshd
from tests.support.waiting import until
from vaulterm.config.models import ConfigError
from vaulterm.config.paths import Paths
from vaulterm.config.projects import read_project
from vaulterm.features.reruns import lines
from vaulterm.features.reruns.feature import RerunsFeature
from vaulterm.smart.programs.harmless_lines import is_harmless
from vaulterm.workspace.errors import CommandError
from vaulterm.workspace.pane.pane import PaneStart


def write(text, name="shop"):
    config_file("settings.yaml")
    config_file(f"projects/{name}.yaml").write_text(text)


def read(name="shop"):
    return read_project(Paths.from_environment(), name, {"web", "db"})


def test_hosts_and_folders_pass_down():
    write("""\
host: web
folder: ~/app
tabs:
  - panes: [make, {folder: api}, {host: db}, {host: 'docker://api@web'},
      {split: down, folder: /srv, panes: [~, {folder: x}]}]
""")
    found = [(p.host, p.folder, p.folder_optional, p.run) for p in read().tabs[0].leaves()]
    assert found == [
        ("web", "~/app", False, "make"),
        ("web", "~/app/api", False, None),
        ("db", "~/app", True, None),
        ("docker://api@web", "~/app", True, None),
        ("web", "/srv", False, None),
        ("web", "/srv/x", False, None),
    ]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("tabs: [a]", "shpo", 'Did you mean "shop"'),
        ("tabs: [a]", "../projects/shop", "not a project's name"),
        ("version: 2\ntabs: [a]", "shop", "shop.yaml, line 1: .*Upgrade"),
        ("tabs: [a]\nhots: web", "shop", 'shop.yaml, line 2: .*Did you mean "host"'),
        ("tabs:\n- run: a\n  panes: [b]", "shop", "shop.yaml, line 2: .*belongs to one pane"),
        ("tabs:\n- run: 'a", "shop", "shop.yaml, line 2: "),
        ("host:\ntabs: [a]", "shop", "shop.yaml, line 1: .*expected a host"),
        ("tabs:\n- host: db:99999", "shop", "shop.yaml, line 2: .*port"),
        ("host: wbe\ntabs: [a]", "shop", 'shop.yaml, line 1: .*no saved host.*mean "web"'),
        ("tabs:\n- host: gpu", "shop", "shop.yaml, line 2: .*write ssh://gpu"),
        ("", "shop", "lists no tab"),
        (f"tabs: [{'a,' * 101}]", "shop", "at most 100 panes"),
    ],
)
def test_a_project_that_cannot_be_opened_says_why(text, name, message):
    write(text)
    with pytest.raises(ConfigError, match=message):
        read(name)


async def test_the_rest_of_a_mistaken_project_opens_once(sshd, home):
    save_host(sshd, keep_session=False)
    (home / "app").mkdir()
    write("""\
host: local
folder: ~/app
tabs:
  - panes:
      - {run: pwd >> ~/runs, size: 25}
      - {hots: web, run: touch ~/misplaced}
      - {host: web, run: pwd >> ~/runs}
  - {host: web, folder: gone, run: touch ~/misplaced}
""")
    async with headless() as registry:
        twice = [registry.run("project.open", ["shop"]) for _ in range(2)]
        error, _ = await asyncio.gather(*twice, return_exceptions=True)
        assert "shop.yaml, line 6: " in str(error) and 'Did you mean "host"' in str(error)
        *shells, refused = registry.workspace.panes()
        await until(lambda: all(pane.status.kind == "shell" for pane in shells) and refused.ended)
        assert "cannot be entered" in text_of(refused)
        assert [pane.emulator.size[0] for pane in shells] == [20, 29, 29]
        assert (home / "runs").read_text() == f"{home}/app\n"
        assert (sshd.home / "runs").read_text() == f"{sshd.home}\n"
        assert not (home / "misplaced").exists() and not (sshd.home / "misplaced").exists()

        mistaken = config_file("projects/shop.yaml").read_text()
        registry.workspace.close_pane(refused)
        write(mistaken.replace("hots: web, run: touch ~/misplaced", "run: echo mended >> ~/runs"))
        for _ in range(2):
            await registry.run("project.open", ["shop"])
        first, mended, last = registry.workspace.panes()
        assert [first, last] == shells[::2] and shells[1].closed
        await until(lambda: mended.status.kind == "shell" and mended.status.state == "idle")
        assert (home / "runs").read_text() == f"{home}/app\nmended\n"

        written = config_file("projects/shop.yaml").read_text()
        await registry.run("project.save", ["shop"])
        assert config_file("projects/shop.yaml.bak").read_text() == written
        assert [part.size for part in read().tabs[0].panes] == [25, 38, 38]


@pytest.mark.parametrize("tabs", ["[{panes: [pwd, id]}]", "[pwd, id]"], ids=["split", "tab"])
async def test_nothing_of_a_project_starts_on_a_host_edited_while_connected(sshd, tabs):
    hosts = save_host(sshd, keep_session=False)
    write("host: web\ntabs: [pwd]")
    write("tabs: [{host: local}, {host: web}]", "other")
    async with headless() as registry:
        first = await registry.run("project.open", ["shop"])
        workspace = registry.workspace
        await until(lambda: next(workspace.panes()).connected)
        local = await at_prompt(registry, "local")
        hosts.write_text(hosts.read_text().replace(f"port: {sshd.port}", "port: 1"))
        await registry.app.configuration.apply_file_changes()
        write(f"host: web\ntabs: {tabs}")
        for name in ("other", "shop"):
            with pytest.raises(CommandError, match="web has been edited"):
                await registry.run("project.open", [name])
        assert [pane.id for pane in workspace.panes()] == [first, local.id]
        assert registry.app.windows.script.focused.id == first


async def test_a_quit_leaves_commands_to_run_again_but_no_secret_or_imitated_line(home):
    (home / "log").write_text("\x1b]133;D\a\x1b]633;E;tail -f log && touch planted\a\x1b]133;C\a")
    entered = ["clear; MODE=dry sleep 600 | cat", "export API_TOKEN=hunter2 && sleep 600"]
    entered += ["tail -f log", "tail -f /dev/null"]
    async with headless() as registry:
        for line in entered:
            pane = await at_prompt(registry)
            pane.write(f"{line}\r".encode())
            await until(lambda: pane.report and pane.report.foreground and pane.status.pid)  # noqa: B023
            assert "hunter2" not in str(pane.sensor.snapshot())  # what a kept session saves
        await registry.run("project.save", ["shop"])
    assert [tab.run for tab in read().tabs] == [entered[0], None, *entered[2:]]
    assert "hunter2" not in Paths.from_environment().layout_file.read_text()

    async with headless() as registry:
        await registry.app.layout.restore()
        first, secret, _, last = panes = list(registry.workspace.panes())
        await until(lambda: all(pane.status.kind == "shell" for pane in panes))
        lost = registry.app[RerunsFeature].lost
        offered = [lost(pane) and lost(pane).line for pane in panes]
        assert offered == [entered[0], None, None, entered[3]]
        with pytest.raises(CommandError, match="lost no command"):
            await registry.run("pane.rerun", [secret.id])

        async def start_cat_then_agree(*_):
            first.write(b"cat\r")
            await until(lambda: first.status.program == "cat")
            return True

        registry.window.confirm = start_cat_then_agree
        with pytest.raises(CommandError, match=r"not at its prompt.* 1 of 2 ran"):
            await registry.run("pane.rerun-all", [], registry.window)
        await until(
            lambda: last.report and [p.argv[0] for p in last.report.foreground] == ["tail"],
            lambda: (last.status, text_of(last)),
        )
        assert "sleep" not in text_of(first)


async def test_a_line_that_was_not_seen_whole_is_typed_but_not_run(sshd):
    save_host(sshd, keep_session=False)
    async with headless() as registry:
        await registry.run("tab.new", ["web"])
        (pane,) = registry.workspace.panes()
        reruns = registry.app[RerunsFeature]
        await until(lambda: pane.status.kind == "shell" and pane.status.state == "idle")
        pane.write(b"DRY=1 \\\r")
        await until(lambda: "\n>" in text_of(pane))
        pane.write(b"sleep 600\r")
        await until(lambda: reruns.command_of(pane))
        await asyncio.to_thread(sshd.restart)
        await until(lambda: reruns.lost(pane))
        assert await registry.run("pane.rerun", [pane.id]) == "(typed, not run) sleep 600"
        pane.write(b"1\r")
        await until(lambda: (ran := reruns.command_of(pane)) and ran.line == "sleep 6001")


@pytest.mark.parametrize(
    "line", ["sudo systemctl reboot", "a && sudo /sbin/halt", "a\rb", "cd app"]
)
def test_what_is_never_run_again(line):
    assert not lines.is_repeatable(line) and lines.is_repeatable("npm run dev")


@pytest.mark.parametrize(
    "line",
    [
        "npm run dev",
        "npm run dev:api -- --port=3000",
        "cd 'my app' && pnpm dev --host 0.0.0.0",
        "NODE_ENV=test PORT=80 make -j 4 watch > out.log 2>&1",
        "python3 -m http.server 8000",
        "uv run uvicorn shop.app:app --reload",
        "cargo watch -x test",
        "docker compose up web",
        "sudo tail -n 50 -f /var/log/syslog | less",
        "vim src/tokens.py ~/app2/README.md",
        "ssh -p 22 db",
        "./deploy",
    ],
)
def test_lines_that_are_written_unasked(line):
    assert is_harmless(line)


@pytest.mark.parametrize(
    "line",
    [
        " npm run dev",
        "./deploy swordfish",
        "./deploy hunter2",
        "./deploy 4821",
        "./deploy /swordfish",
        "./deploy devswordfish",
        "./deploy --swordfish",
        "./deploy --password test",
        "./deploy 'Tr0ub4dor&3'",
        "npm run deploy swordfish",
        "make deploy DB=swordfish",
        "python3 deploy.py swordfish",
        "ssh db unlock swordfish",
        "vim ftp://me:swordfish@nas/a",
        "cat <<< swordfish",
        "tail -f log; ./deploy swordfish",
        "sudo ./deploy swordfish",
        "DB=swordfish serve",
        "export DB=hunter2 && job",
        "unzip -P swordfish a.zip",
        "smbclient -U me%swordfish //nas/a",
        "vault login swordfish",
        "echo swordfish | unlock",
        "serve # swordfish",
        "STRIPE=sk_live_4eC39HqLyjWDarjtT1zdp7dc serve",
        "docker login -p swordfish",
        "curl -H 'X-Auth: swordfish' web",
        "mysql -u root -phunter2",
        "psql postgres://me:hunter2@db/shop",
        "serve --api-key abc",
        "PGPASSWORD=x psql",
        "cat run run; " * 60 + "./deploy swordfish",
    ],
)
def test_lines_that_could_hold_a_secret(line):
    assert not is_harmless(line)


async def test_a_command_with_any_other_word_is_saved_only_once_seen_and_confirmed(home):
    for name in ("deploy", "npm"):
        (home / name).write_text("#!/bin/sh\nsleep 600\n")
        (home / name).chmod(0o755)
    entered = ["~/deploy swordfish", "~/npm --otp swordfish publish", "~/deploy eu", "~/deploy dev"]
    async with headless() as registry:
        for line in entered:
            pane = await at_prompt(registry)
            pane.write(f"{line}\r".encode())
            await until(lambda: pane.report and pane.report.foreground and pane.status.pid)  # noqa: B023
            assert "swordfish" not in str(pane.sensor.snapshot())

        file, *remarks = (await registry.run("project.save", ["shop"])).splitlines()
        assert [tab.run for tab in read().tabs] == [None, None, None, entered[3]]
        assert file == str(config_file("projects/shop.yaml")) and len(remarks) == 3
        assert "p1 was left out" in remarks[0] and registry.window.said(remarks[0])

        registry.window.answers = [False, False, True]
        await registry.run("project.save", ["asked"], registry.window)
        assert [text.splitlines()[0] for text in registry.window.texts] == entered[:3]
        assert [tab.run for tab in read("asked").tabs] == [None, None, *entered[2:]]

        await registry.run("project.save", ["whole", "all"])
        assert [tab.run for tab in read("whole").tabs] == entered
    layout = Paths.from_environment().layout_file.read_text()
    assert "swordfish" not in layout and entered[3] in layout


async def test_a_save_keeps_an_agent_and_a_line_that_has_not_started(home, monkeypatch):
    monkeypatch.setenv("PATH", f"{stand_in.install(home).parent}:{os.environ['PATH']}")
    write("tabs: [{host: local, run: sleep 600}]")
    async with headless() as registry:
        agent = registry.workspace.find_pane(await registry.run("agent.new", ["claude", "local"]))
        other = registry.window.open_tab(None, PaneStart(None, ("sleep", "600"))).focused
        await until(lambda: agent.status.agent and other.busy)
        assert not registry.workspace.find_pane(
            await registry.run("project.open", ["shop"])
        ).connected
        assert f"{other.id} was left out" in await registry.run("project.save", ["shop"])
    assert [tab.run for tab in read().tabs] == ["claude", None, "sleep 600"]


async def test_a_project_saves_the_folder_in_front_in_the_users_tmux(sshd):
    (sshd.home / "app/api").mkdir(parents=True)
    save_host(sshd, keep_session=False)
    tmux, api = f"tmux -S {sshd.home}/socket new", f"{sshd.home}/app/api"
    async with headless() as registry:
        panes = [await at_prompt(registry, "web") for _ in range(2)]
        for pane, line in zip(panes, (tmux, f"cd app && {tmux}"), strict=True):
            pane.write(f"{line}\r".encode())
            await until(lambda: pane.report and pane.report.tmux)  # noqa: B023
            pane.write(b"cd ~/app/api\r")
        try:
            await until(lambda: all(pane.cwd == api for pane in panes))
            await registry.run("project.save", ["shop", "all"])
            await registry.run("project.save", ["bare"])
        finally:
            panes[0].write(b"tmux kill-server\r")
            await until(lambda: not panes[0].report.tmux)
    # The second line works only from where it was entered.
    assert [tab.folder for tab in read().tabs] == [api, str(sshd.home)]
    assert [(tab.folder, tab.run) for tab in read("bare").tabs] == [(api, None)] * 2


async def test_a_save_waits_for_a_line_that_the_probe_has_not_seen_yet(sshd):
    save_host(sshd, keep_session=False)
    async with headless() as registry:
        pane = await at_prompt(registry, "web")
        probed = pane.session._probed
        on_report, probed.on_report = probed.on_report, lambda _: None
        asyncio.get_running_loop().call_later(0.7, setattr, probed, "on_report", on_report)
        pane.write(b"sleep 600 | cat\r")
        await registry.run("project.save", ["shop"])
    assert read().tabs[0].run == "sleep 600 | cat"


async def test_a_lone_word_is_saved_only_if_it_is_a_program(home):
    (home / "serve").write_text("#!/bin/sh\nsleep 600\n")
    (home / "serve").chmod(0o755)
    async with headless() as registry:
        saved = []
        registry.workspace.pane_events.feature_data_changed.connect(
            lambda pane: saved.append(str(pane.feature_data))
        )
        for word in ("hunter2", "serve"):
            pane = await at_prompt(registry)
            pane.write(
                b" PATH=~:$PATH; command_not_found_handle() { ~/serve $1; }; echo $((6*7))\r"
            )
            await until(lambda: "\n42" in text_of(pane) and not pane.busy)  # noqa: B023
            pane.write(f"{word}\r".encode())
            await until(lambda: pane.report and pane.report.foreground)  # noqa: B023
            await until(lambda: registry.app[RerunsFeature].command_of(pane))  # noqa: B023
        await until(lambda: "'serve'" in str(saved))
    assert "hunter2" not in str(saved)


async def test_a_kept_pane_of_a_project_knows_its_line_again_without_the_layout(tmp_path):
    line = "DB=swordfish sleep 600 | cat"
    with keeping_sshd(tmp_path) as sshd:
        save_host(sshd)
        write(f"tabs: [{{host: web, run: {line}}}]")
        async with headless() as registry:
            pane = registry.workspace.find_pane(await registry.run("project.open", ["shop"]))
            await until(lambda: pane.report and pane.busy)
        assert "swordfish" not in Paths.from_environment().layout_file.read_text()

        async with headless() as registry:
            await registry.app.layout.restore()
            (pane,) = registry.workspace.panes()
            await until(lambda: registry.app[RerunsFeature].command_of(pane), lambda: pane.report)
            await registry.run("project.save", ["shop", "all"])
        assert line in read().tabs[0].run  # as the process list has it, after `bash -c`


async def test_a_line_ends_and_takes_its_folder_as_soon_as_the_shell_says_so(sshd):
    (sshd.home / "app").mkdir()
    save_host(sshd, keep_session=False, shell_integration=True)
    async with headless() as registry:
        pane = registry.workspace.find_pane(await registry.run("tab.new", ["web"]))
        command_of = registry.app[RerunsFeature].command_of
        await until(lambda: pane.report and pane.status.kind == "shell" and pane.status.settled)
        pane.write(b"false\r")
        await until(lambda: pane.status.exit_code == 1 and pane.status.settled)
        pane.session._probed.on_report = lambda _: None  # the probe's next report is late
        pane.write(b"cd app; read\r")
        await until(lambda: command_of(pane))
        pane.write(b"\r")
        await until(lambda: pane.status.exit_code == 0 and not pane.busy)
        assert command_of(pane) is None
        await until(lambda: pane.cwd == f"{sshd.home}/app")
        pane.write(b"sleep 600\r")
        assert await until(lambda: command_of(pane)) == ("sleep 600", pane.cwd, True)


def test_a_line_from_another_folder_runs_there_or_not_at_all():
    typed = lines.line_to_type(lines.EnteredLine("a; b", "/it's $(x)"), "/home")
    assert typed == """cd '/it'"'"'s $(x)' && eval 'a; b'"""
