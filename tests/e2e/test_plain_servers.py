"""The real app against an imitated switch, and a host whose smart panes are off."""

import asyncio

from tests.support.app import App
from tests.support.consoles import PROMPT, console_server
from tests.support.sshd import Sshd
from tests.support.waiting import wait_for
from vaulterm.config.paths import Paths


def use_them(tmp_path, sshd, device):
    paths = Paths.from_environment()
    login = f"address: 127.0.0.1, user: {sshd.user}, identity_file: {sshd.key_file}"
    paths.config_dir.mkdir(parents=True, exist_ok=True)
    paths.hosts_file.write_text(
        f"version: 1\nhosts:\n  switch: {{{login}, port: {device.host.port}}}\n"
        f"  quiet: {{{login}, port: {sshd.port}, smart_panes: false}}\n"
    )
    paths.ssh_config.parent.mkdir(exist_ok=True)
    paths.ssh_config.write_text(f"UserKnownHostsFile {sshd.known_hosts_file}\n")

    def both_answer(app, word):
        wait_for(lambda: app.screen().count(PROMPT.strip()) >= 2, app.screen)
        wait_for(lambda: [p["connection"] for p in app.json("panes")] == ["connected"] * 2)
        for count, towards in enumerate(("Left", "Right"), 1):
            app.command(towards)
            app.enter(word)
            wait_for(lambda n=count: app.screen().count(f"did {word}") == n, app.screen)

    with App(tmp_path / "first", "connect", "switch") as app:
        app.wait_text("plain terminals")
        app.command("|")
        both_answer(app, "show")
    with App(tmp_path / "second") as app:
        both_answer(app, "again")
        assert (device.hang_ups, len(device.commands)) == (1, 1)
        app.cli("do", "tab.new", "quiet")
        app.wait_pane(2, connection="connected", state=None)
        paths.hosts_file.write_text(paths.hosts_file.read_text().replace("false", "true"))
        app.wait_pane(2, kind="shell", state="idle")


async def test_a_switch_is_learnt_once_and_its_split_is_restored(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # it starts a dozen processes
    with Sshd(tmp_path) as sshd:
        async with console_server(sshd, hangs_up="after exec", delay=0.3) as device:
            await asyncio.to_thread(use_them, tmp_path, sshd, device)
