import asyncio

from tests.support.control import write_config
from vaulterm.config.hosts.store import load_hosts
from vaulterm.config.openssh import query
from vaulterm.config.paths import Paths


def test_a_symlink_to_the_home_folder_leaves_ssh_its_system_config(home, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(home)
    for account_home, is_replaced in ((tmp_path / "link", False), (tmp_path, True)):
        monkeypatch.setattr(query, "local_account", lambda at=account_home: ("me", str(at)))
        words = query.host_arguments(Paths.from_environment(), "web", {}, ())
        assert ("-F" in words) == is_replaced


async def test_ssh_runs_once_for_each_host_and_again_only_if_its_answer_may_differ(
    home, monkeypatch
):
    asked, run = [], query._run_ssh
    monkeypatch.setattr(query, "_defaults", {})
    monkeypatch.setattr(query, "_run_ssh", lambda *given: asked.append(given[0][-1]) or run(*given))
    write_config("hosts.yaml", {"hosts": {name: {} for name in "abc"}})
    store = load_hosts()
    await asyncio.gather(*map(store.resolve, "abc"))
    await store.resolve("a", reuse=True)
    assert sorted(asked) == ["a", "b", "c", "localhost"]
    (home / ".ssh").mkdir()
    (home / ".ssh/config").write_text(
        f'Match exec "test -e {home}/away"\n  Port 2\nMatch all\nPort 1'
    )
    assert (await store.resolve("a", reuse=True)).port == 1
    (home / "away").touch()
    assert (await store.resolve("a", reuse=True)).port == 2
