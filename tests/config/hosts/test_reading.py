import codecs
import random
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from vaulterm.config.files import MAX_FILE_BYTES
from vaulterm.config.hosts import schema as hosts_schema
from vaulterm.config.hosts.schema import TUNNEL_KEYS
from vaulterm.config.models import ConfigError, TunnelSpec

EXAMPLE = (Path(__file__).parents[3] / "hosts.example.yaml").read_text(encoding="utf-8")


async def test_the_example_loads(load, home):
    store = load(EXAMPLE)
    web = await store.resolve("web")
    assert store.error is None
    assert (web.address, web.port, web.user, web.group) == ("10.0.0.5", 22, "deploy", "staging")
    assert web.identity_files == (f"{home}/.ssh/id_ed25519",)
    assert [hop.address for hop in web.jump] == ["bastion.example.org"]
    assert web.tunnels[0] == TunnelSpec("Postgres", "local", 15432, "localhost:5432", True)
    assert web.tunnels == store.tunnels("web")
    assert store.snippets()["Disk usage"] == "df -h"


def test_the_example_shows_every_key():
    example = YAML(typ="safe").load(EXAMPLE)
    web = example["hosts"]["web"]
    assert set(example) == {"version", *hosts_schema.FILE_KEYS}
    assert {*web, *example["hosts"]["api"]} == set(hosts_schema.HOST_KEYS)
    assert {key for tunnel in web["tunnels"] for key in tunnel} == set(TUNNEL_KEYS)


@pytest.mark.parametrize(
    "content", [None, "", "# nothing\n", "---\n", "hosts:\n", "hosts: {}\n---\n"]
)
def test_an_absent_or_empty_file_is_no_error(load, content):
    store = load(content)
    assert (store.error, store.summaries()) == (None, [])


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + EXAMPLE.encode(),
        EXAMPLE.encode("utf-16"),
        EXAMPLE.replace("\n", "\r\n").encode(),
        EXAMPLE.replace("\n", "\r").encode(),
        EXAMPLE.replace("\n", "\t\n")
        .replace(": ", ":\t")
        .replace("  #", "\t#")
        .encode()
        .replace(b"\n\t#", b"\n#"),
        EXAMPLE.replace(": true", ": On").replace(": false", ": NO"),
        EXAMPLE.replace(": true", ': "yes"').replace("port: 22", 'port: "22"'),
        EXAMPLE.replace("type: local", "type: Local").replace("[eu]", "eu"),
        EXAMPLE.replace(" ", "\xa0").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "cr", "tabs", "on", "quoted", "loose", "no-break"],
)
def test_other_spellings_read_the_same(load, content):
    expected = load(EXAMPLE).host_values("web")
    store = load(content)
    assert store.error is None
    assert store.host_values("web") == expected


def test_a_tab_inside_text_is_kept(load):
    store = load(b'snippets:\n  a:\t"x\ty"\n  b: |\n    all:\n    \tmake\n')
    assert store.snippets() == {"a": "x\ty", "b": "all:\n\tmake\n"}


@pytest.mark.parametrize("name", ["no", "123", "010", "1.10", "null", "0x1f", "2024-01-01", "1e3"])
async def test_names_and_text_are_never_taken_for_numbers_or_switches(load, name):
    store = load(f"hosts:\n  {name}: {{address: h}}\n  b: {{jump: '{name}', env: {{V: 010}}}}")
    host = await store.resolve("b")
    assert ([hop.name for hop in host.jump], host.env) == ([name], {"V": "010"})


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (
            "hosts:\n  a:\n    adress: x\n",
            3,
            'hosts.a.adress: unknown key. Did you mean "address"?',
        ),
        ("hosts:\n  a:\n    HostName: x\n", 3, 'Did you mean "address"?'),
        ("host:\n  a:\n", 1, 'Did you mean "hosts"?'),
        ("hosts:\n  a:\n    password: hunter2\n", 3, "keyring"),
        ("hosts:\n\ta: {}\n", 2, "tab"),
        ("hosts:\n  a:\n    port: 1\n\tuser: b\n", 4, "tab"),
        ("hosts:\n  a:\n    port: 70000\n", 3, "hosts.a.port: expected a port number"),
        ("hosts:\r\n  a:\r\n    keep_session: maybe\r\n", 3, "true or false"),
        ("hosts:\n  a: {allow_mcp: wrte}\n", 2, 'Did you mean "write"?'),
        ("hosts:\n  a:\n  b:\n  a:\n", 4, 'the key "a" is given twice'),
        ("groups: {prod: }\nhosts:\n  a:\n    group: prd\n", 4, 'Did you mean "prod"?'),
        ("hosts:\n  a: {jump: b}\n  b: {jump: me@a}\n", 2, "loop: a → b → a"),
        ("hosts:\n  a:\n    jump: 'b:x'\n", 3, "hosts.a.jump: expected a port"),
        ("version: 2\nnew_key: 1\n", 1, "Upgrade"),
        ("```yaml\nhosts:\n```\n", 1, "'`' at the start"),
        ("hosts:\n  - a\n", 1, "found a list"),
        ("hosts:\n  a: 10.0.0.1\n", 2, "hosts.a: expected"),
        ("hosts:\n  a:\n    address: me@b:22\n", 3, "separately"),
        ("hosts:\n  a:\n    address: -oProxyCommand=x\n", 3, "not a host name"),
        ("hosts:\n  a:\n    user: $(id)\n", 3, "not a user name"),
        ('hosts:\n  "a\\e[2J":\n', 2, "control characters"),
        ("hosts:\n  a:\n    startup: 'cd\n  b:\n", 3, "quoted"),
        ("hosts:\n  a:\n    startup: echo a: b\n", 3, "quotes"),
        ("hosts:\n  a:\n    port: 1\n   user: b\n", 4, "indentation"),
        ("hosts:\n  a: *b\n", 2, "no anchor"),
        ("hosts: &a\n  a: *a\n", 2, "no anchor"),
        ("hosts:\n  a:\n    startup: !make x\n", 3, "quotes"),
        ("hosts:\n---\nhosts:\n", 3, "second document"),
        ("x-a: " + "[" * 200, 1, "nested"),
        (b"hosts:\n  caf\xe9:\n", 2, "UTF-8"),
        ("hosts:\n  a:\n    tunnels:\n    - {listen: 1, to: 1}\n    - {listen: 2}\n", 5, "[2].to"),
        ("hosts:\n  a:\n    tunnels: [{listen: 1, to: 1}, {listen: 1, to: 2}]", 3, "already"),
    ],
)
async def test_a_broken_file_is_explained_and_never_overwritten(load, paths, content, line, words):
    store = load(content)
    before = paths.hosts_file.read_bytes()
    assert str(store.error).startswith(f"{paths.hosts_file}, line {line}: ")
    assert words in str(store.error)
    assert "hunter2" not in str(store.error)
    assert str(store.error).isprintable()
    with pytest.raises(ConfigError, match=f"line {line}"):
        await store.save_host("new", {}, create=True)
    assert paths.hosts_file.read_bytes() == before


def test_an_alias_bomb_is_refused(load):
    levels = [f"x-{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 20)]
    assert "too large" in str(load("\n".join(["x-0: &l0 lol", *levels])).error)


def test_a_huge_file_or_a_folder_is_refused(load, paths):
    assert "larger than" in str(load(b"#" * (MAX_FILE_BYTES + 1)).error)
    paths.hosts_file.unlink()
    paths.hosts_file.mkdir()
    assert "not a file" in str(load().error)


def test_anchors_and_merges_are_followed(load):
    store = load("x-base: &base {user: me, port: 2}\nhosts:\n  a: *base\n  b: {<<: *base, port: 3}")
    assert [(row.user, row.port) for row in store.summaries()] == [("me", 2), ("me", 3)]


async def test_the_last_good_content_outlives_a_broken_edit(load, paths):
    store = load("hosts: {a: {port: 2}}")
    assert not store.changed_on_disk()
    paths.hosts_file.write_text("hosts: {a: {port: two}}")
    assert store.changed_on_disk()
    assert (await store.resolve("a")).port == 2
    assert store.error
    paths.hosts_file.write_text("hosts: {a: {port: 3}}")
    assert (await store.resolve("a")).port == 3
    assert store.error is None


async def test_a_file_that_never_loaded_grants_nothing_and_blocks_only_its_own_names(load):
    store = load("hosts: {secret: {allow_mcp: none, prot: 1}}")
    assert store.mcp_access("secret") == "none"
    with pytest.raises(ConfigError, match="line 1"):
        await store.resolve("secret")
    assert (await store.resolve("me@example.org")).user == "me"


def test_a_launch_with_an_unchanged_file_imports_no_parser(load):
    load(EXAMPLE)
    launch = (
        "import sys; from vaulterm.config.hosts.store import HostStore, Paths;"
        "store = HostStore(Paths.from_environment());"
        "print(store.summaries()[1].name, 'ruamel.yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", launch], text=True) == "web False\n"


@pytest.mark.parametrize("cache", ["", "[1", "7", '["0", "hosts: {a: }", {"hosts": {"b": null}}]'])
def test_a_damaged_or_foreign_cache_is_ignored(load, paths, cache):
    load("hosts: {a: }")
    (paths.state_dir / "hosts.yaml.cache").write_text(cache)
    assert [row.name for row in load().summaries()] == ["a"]


def test_no_damage_to_the_file_raises(load):
    chance = random.Random(1)
    small = "\n".join(
        line.split(" #")[0].rstrip() for line in EXAMPLE.split("\n") if line[:1] != "#"
    )
    pieces = [*"\t\n\r\0:-?[]{},&*!|>'\"%@#\\\x85\ufeff", "<<: ", "&a ", "*a", "\\U", "---\n", "? "]
    for _ in range(150):
        text = small
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randint(0, 9) :]
        store = load(text.encode())
        assert store.error is None or ", line " in str(store.error)
        assert all(row.name.isprintable() or "\ufeff" in row.name for row in store.summaries())
