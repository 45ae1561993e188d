import asyncio
import codecs

import pytest
from msgspec.structs import replace

from vaulterm.config import files
from vaulterm.config.hosts.store import HostStore
from vaulterm.config.models import ConfigError, TunnelSpec

VITE = TunnelSpec("Port 5173", "local", 5173, "localhost:5173")
VITE_LINE = '- {name: Port 5173, type: local, listen: 5173, to: "localhost:5173"}'
FILE = """\
# My hosts
groups:
    prod: {user: deploy, jump: gate}   # everything live

hosts:
    gate: {address: 'gate.example.org'}
    # The shop
    web:
        group: prod
        port: "2222"      # not 22
        keep_session: On

    # Spare
    db:
        jump: me@gate:23
# The end
"""


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [
        (b"", "utf-8", "\n"),
        (codecs.BOM_UTF8, "utf-8", "\r\n"),
        (codecs.BOM_UTF16_LE, "utf-16-le", "\r\n"),
        (codecs.BOM_UTF32_LE, "utf-32-le", "\n"),
    ],
)
async def test_a_save_changes_only_its_own_lines(load, paths, mark, encoding, newline):
    def stored(text):
        return mark + text.replace("\n", newline).encode(encoding)

    store = load(stored(FILE))
    await store.save_tunnel("web", VITE)
    added = FILE.replace("On\n", f"On\n        tunnels:\n          {VITE_LINE}\n")
    assert paths.hosts_file.read_bytes() == stored(added)
    assert store.tunnels("web") == (VITE,)
    assert not store.changed_on_disk()
    await store.delete_tunnel("web", VITE.name)
    assert paths.hosts_file.read_bytes() == stored(FILE)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
async def test_a_big_endian_file_opens_and_keeps_its_text(load, paths, encoding):
    store = load(f"\ufeff{FILE}".encode(f"{encoding}-be"))
    await store.save_host("web", {"port": 23})
    assert paths.hosts_file.read_text(encoding) == FILE.replace('"2222"', "23")


async def test_a_form_rewrites_only_what_changed(load, paths):
    form = {"port": "23", "keep_session": True, "group": "prod", "user": "", "tags": [], "env": {}}
    await load(FILE).save_host("web", form)
    assert paths.hosts_file.read_text() == FILE.replace('"2222"', "23")


async def test_the_first_save_makes_a_private_file(load, paths):
    paths.config_dir.rmdir()
    store = load()
    await store.save_host("no", {"address": "::1", "user": "me", "port": 22}, create=True)
    expected = 'version: 1\nhosts:\n  "no":\n    address: "::1"\n    user: me\n    port: 22\n'
    assert paths.hosts_file.read_text() == expected
    assert paths.hosts_file.stat().st_mode & 0o777 == 0o600
    assert (await store.resolve("no")).saved


async def test_renaming_a_host_or_a_group_takes_the_references_along(load, paths):
    store = load(FILE)
    await store.save_host("door", {}, rename_from="gate")
    await store.save_group("live", {}, rename_from="prod")
    expected = FILE.replace("prod", "live").replace("gate: ", "door: ").replace("gate}", "door}")
    assert paths.hosts_file.read_text() == expected.replace("me@gate:23", '"me@door:23"')


async def test_a_host_that_was_known_by_its_name_keeps_its_address_when_renamed(load):
    store = load(FILE)
    await store.save_host("The shop", {}, rename_from="web")
    assert (await store.resolve("The shop")).address == "web"


async def test_deleting_keeps_the_comments_around(load, paths):
    store = load(FILE)
    await store.delete_host("web")
    await store.delete_group("prod")
    assert ([row.name for row in store.summaries()], store.groups()) == (["gate", "db"], [])
    assert all(f"# {c}\n" in paths.hosts_file.read_text() for c in ("My hosts", "Spare", "The end"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: s.save_host("web", {"port": "x"}), "^port: expected a port number"),
        (lambda s: s.save_host("web", {"prot": 1}), 'Did you mean "port"'),
        (lambda s: s.save_host("web", {"group": "nope"}), "no group"),
        (lambda s: s.save_host("gate", {"jump": "web"}), "loop"),
        (lambda s: s.save_host("web", {}, create=True), "already"),
        (lambda s: s.save_host("db", {}, rename_from="web"), "already"),
        (lambda s: s.save_host("gone", {"port": 1}), "no saved host"),
        (lambda s: s.save_host("My box", {}, create=True), "^address:"),
        (lambda s: s.save_host(" ", {"address": "a"}, create=True), "^name:"),
        (lambda s: s.delete_host("gate"), "jump host of prod, db"),
        (lambda s: s.delete_host("alias"), "never writes"),
        (lambda s: s.delete_group("prod"), "still holds web"),
        (lambda s: s.save_group("prod", {}, create=True), "already"),
        (lambda s: s.save_group("prod", {"address": "a"}), "unknown key"),
        (lambda s: s.save_tunnel("web", replace(VITE, listen=0)), "port number"),
        (lambda s: s.save_tunnel("web", VITE, replacing="gone"), "no tunnel"),
        (lambda s: s.save_tunnel("web", replace(VITE, from_ssh_config=True)), "never writes"),
    ],
)
async def test_a_refused_change_leaves_the_file_alone(load, paths, change, words):
    with pytest.raises(ConfigError, match=words):
        await change(load(FILE, "Host alias"))
    assert paths.hosts_file.read_text() == FILE


async def test_tunnels_are_added_and_replaced_by_name(load):
    store = load(FILE)
    socks = TunnelSpec("Proxy", "dynamic", 1080, autostart=True, bind="0.0.0.0")
    await store.save_tunnel("gate", VITE)
    await store.save_tunnel("gate", replace(VITE, name="Other", listen=1))
    with pytest.raises(ConfigError, match="already"):
        await store.save_tunnel("gate", VITE)
    await store.save_tunnel("gate", socks, replacing=VITE.name)
    assert load().tunnels("gate") == (socks, replace(VITE, name="Other", listen=1))


async def test_snippets_keep_their_text(load):
    store = load(FILE)
    text = 'for f in *; do\n\techo "$f: é # \x1b"\ndone\n'
    await store.save_snippet("yes", text)
    await store.save_snippet("gone", "x")
    await store.save_snippet("gone", None)
    assert load().snippets() == {"yes": text}


async def test_changing_an_anchored_host_leaves_its_copies_as_they_were(load):
    store = load("hosts:\n  a: &a\n    port: 2\n  b: *a\n  c:\n    <<: *a\n    user: me\n")
    await store.save_host("a", {"port": 3, "scheme": "Nord"})
    values = [store.host_values(name) for name in "abc"]
    assert values == [{"port": 3, "scheme": "Nord"}, {"port": 2}, {"port": 2, "user": "me"}]
    with pytest.raises(ConfigError, match="anchor"):
        await store.delete_host("a")


async def test_an_edit_made_by_hand_since_loading_is_kept(load, paths):
    store = load(FILE)
    edited = FILE.replace("group: prod", "user: hand  # mine")
    paths.hosts_file.write_text(edited)
    await store.save_host("web", {"port": 23})
    assert paths.hosts_file.read_text() == edited.replace('"2222"', "23")


async def test_instances_that_save_at_once_lose_nothing(load):
    stores = [load() for _ in range(4)]
    saves = [s.save_host(f"h{i}-{n}", {}, create=True) for i, s in enumerate(stores) for n in "abc"]
    await asyncio.gather(*saves)
    assert len(load().summaries()) == len(saves)


async def test_saving_never_waits_for_its_own_lock_where_state_and_config_share_a_folder(
    paths, monkeypatch
):
    monkeypatch.setattr(files.time, "sleep", lambda _seconds: pytest.fail("waited for the lock"))
    paths.state_dir = paths.config_dir
    store = HostStore(paths)
    await store.save_host("a", {}, create=True)
    assert store.is_saved("a")
