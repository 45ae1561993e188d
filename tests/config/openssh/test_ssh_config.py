"""OpenSSH's own `ssh -G` is the reference throughout."""

import random

import pytest
from msgspec.structs import replace

from tests.support.programs import require
from vaulterm.config.models import ConfigError, TunnelSpec
from vaulterm.config.openssh import query as ssh_query

CONFIG = """\
Include conf.d/* "~/with space" missing
Host a b   # two at once
    HostName %h.Example.org  # a comment
    User=alice
  Port = 2201
Host=quoted "also-quoted"\r
\tHostName "10.0.0.7"\r
Host web-* !web-9 db?
    User wild
Host web-1 web-9 db1 inner
    Include inner.conf
    Port 2202
Match host *.example.org !originalhost b
    IdentityFile ~/matched
Match user wild host db*
    HostName database
Match final host 10.0.0.*
    Port 2203
Host full
    HostName full.example.org
    User me
    ProxyCommand nc %h %p # for %r
    ProxyJump ignored
    IdentityAgent ~/agent-%h
    IdentitiesOnly yes
    IdentityFile "~/my key-%r"
    CertificateFile %d/cert
    SetEnv A="b c" D=e=f
    RemoteCommand tmux new -As %n
    RequestTTY yes
    StrictHostKeyChecking accept-new
    UserKnownHostsFile ~/known "~/known too"
    ForwardAgent yes
    PasswordAuthentication no
    ConnectTimeout 1m5s
    LocalForward 8080 localhost:80
    LocalForward *:8081 [::1]:81
    LocalForward /tmp/socket /tmp/other
    RemoteForward 9000 localhost:3000
    DynamicForward localhost:1080
Host *
    User fallback
    IdentityFile ~/.ssh/everywhere
"""
ALIASES = ["first", "spaced", "a", "b", "quoted", "also-quoted", "web-1", "web-9", "db1", "inner"]


@pytest.fixture(autouse=True)
def ssh():
    require("ssh")


@pytest.fixture
def store(load, home):
    (home / ".ssh/conf.d").mkdir()
    (home / ".ssh/conf.d/1").write_text("Host first\n  Port 1\n")
    (home / "with space").write_text("host spaced\n  hostname far\n")
    (home / ".ssh/inner.conf").write_text("Host inner unreachable\n  HostName deep\n")
    return load(ssh=CONFIG)


def route(host):
    return [(hop.user, hop.address, hop.port) for hop in host.jump]


async def assert_listing_matches_ssh(store):
    for row in store.summaries():
        host = await store.resolve(row.name)
        assert (row.address, row.port, row.user) == (host.address, host.port, host.user), row.name


async def test_aliases_are_listed_with_the_values_that_ssh_gives(store):
    assert [row.name for row in store.summaries()] == [*ALIASES, "full"]
    assert store.summaries()[2] == ("a", "a.example.org", 2201, "alice", None, "ssh_config", ())
    await assert_listing_matches_ssh(store)


async def test_random_configs_are_listed_as_ssh_reads_them(load):
    lines = [
        *("Host a", "Host b c", "Host *", "Host ? !a", "Host d* a", "Match all", "Match host x,b"),
        *("Match user u", "Match !originalhost c", "Match final", "Match final host x"),
        *(
            "User u",
            "User=v # w",
            "Port 1",
            "port\t2",
            "HostName x",
            'HostName "%h.Y"',
            "HostName b",
        ),
    ]
    chance = random.Random(3)
    for _ in range(30):
        config = "\n".join([*chance.choices(lines, k=12), "Host a b"])
        await assert_listing_matches_ssh(load(ssh=config))


def test_no_damage_to_the_config_raises(load):
    chance = random.Random(4)
    pieces = [*"\0\n\"'\\=#*![%~\x1b", "Include ", "Match ", "Port ²", "Include ~\n", "Port 1" * 9]
    for _ in range(200):
        text = CONFIG
        for _ in range(5):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randint(0, 9) :]
        rows = load(ssh=text.encode()).summaries()
        assert all((row.name + row.address + row.user).isprintable() for row in rows)


async def test_every_option_arrives(store, home):
    host = await store.resolve("full")
    assert host.identity_files[:2] == (f"{home}/my key-me", f"{home}/.ssh/everywhere")
    assert (host.env, host.forward_agent, host.jump) == ({"A": "b c", "D": "e=f"}, True, ())
    assert host.ssh.proxy_command == "nc full.example.org 22 # for me"
    assert host.ssh.identity_agent == f"{home}/agent-full.example.org"
    assert host.ssh.identities_only
    assert host.ssh.certificate_files == (f"{home}/cert",)
    assert (host.ssh.remote_command, host.ssh.request_tty) == ("tmux new -As full", "yes")
    assert host.ssh.strict_host_key_checking == "accept-new"
    assert host.ssh.known_hosts_files == (f"{home}/known", f"{home}/known too")
    assert host.ssh.preferred_authentications == ("publickey", "keyboard-interactive")
    assert host.ssh.connect_timeout == 65
    assert [(t.type, t.bind, t.listen, t.to) for t in host.tunnels] == [
        ("local", None, 8080, "localhost:80"),
        ("local", "0.0.0.0", 8081, "[::1]:81"),
        ("local", None, 0, "/tmp/other"),
        ("remote", None, 9000, "localhost:3000"),
        ("dynamic", None, 1080, None),
    ]
    assert all(tunnel.autostart and tunnel.from_ssh_config for tunnel in host.tunnels)


async def test_without_ssh_the_values_are_the_same(store, monkeypatch, tmp_path):
    names = [*ALIASES, "full", "you@web-2:7"]

    async def values():
        # Which algorithms there are, and which values are the default, depends on the version.
        hosts = [await store.resolve(name) for name in names]
        plain = [(host, *host.jump) for host in hosts]
        same = {"algorithms": None, "review": None}
        return [[replace(h, jump=(), ssh=replace(h.ssh, **same)) for h in hops] for hops in plain]

    with_ssh = await values()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert await values() == with_ssh


@pytest.mark.parametrize("with_ssh", [True, False])
@pytest.mark.parametrize(
    ("keyword", "field"),
    [
        ("HostKeyAlgorithms", "host_keys"),
        ("PubkeyAcceptedAlgorithms", "user_keys"),
        ("PubkeyAcceptedKeyTypes", "user_keys"),
        ("CASignatureAlgorithms", "authorities"),
    ],
)
async def test_outdated_signatures_are_turned_on(load, monkeypatch, home, with_ssh, keyword, field):
    cases = {
        "+ssh-rsa": ("ssh-rsa",),
        "^ssh-rsa": ("ssh-rsa",),
        "ssh-ed25519,ssh-rs*": ("ssh-rsa",),
        "rsa-sha2-512": (),
        "-ssh-rsa": (),
    }
    if not with_ssh:
        monkeypatch.setenv("PATH", str(home))
    for value, expected in cases.items():
        host = await load(ssh=f"Host a\n {keyword} {value}").resolve("a")
        names = getattr(host.ssh.algorithms, field)
        assert tuple(name for name in names if name in ("ssh-rsa", "ssh-dss")) == expected, value


async def test_defaults_lie_in_our_home_folder(load, home):
    host = await load().resolve("ssh://me@[::1]:2222")
    assert (host.user, host.address, host.port, host.saved) == ("me", "::1", 2222, False)
    assert host.ssh.known_hosts_files[0] == f"{home}/.ssh/known_hosts"
    assert f"{home}/.ssh/id_ed25519" in host.identity_files
    assert not host.forward_agent


async def test_the_agent_to_forward_may_be_another_than_the_one_that_logs_in(load, home):
    (home / "limited").touch()
    host = await load(ssh=f"Host a\n ForwardAgent {home}/limited").resolve("a")
    assert (host.forward_agent, host.ssh.forwarded_agent) == (True, f"{home}/limited")


async def test_only_exact_summaries_run_match_exec(load, home):
    store = load(ssh=f'Match exec "touch {home}/ran"\n Port 7\nHost a')
    assert (store.summaries()[0].port, (home / "ran").exists()) == (22, False)
    assert (await store.exact_summaries())[0].port == 7


async def test_a_match_exec_that_hangs_is_an_error(load, monkeypatch):
    monkeypatch.setattr(ssh_query, "SSH_QUERY_TIMEOUT", 0.2)
    with pytest.raises(ConfigError, match="Match exec"):
        await load(ssh='Match exec "sleep 60"\nHost a').resolve("a")


async def test_a_broken_config_names_its_line(load):
    with pytest.raises(ConfigError, match=r"config:? line 2: Bad configuration option: prot"):
        await load(ssh="Host a\n  Prot 22\n").resolve("a")
    assert "line 1: ssh cannot read a byte-order mark" in str(load(ssh="\ufeffHost a").error)
    assert "line 1: ssh cannot read lines" in str(load(ssh=b"Host a\rPort 22\r").error)
    assert "includes itself" in str(load(ssh="Include config\nInclude config").error)


@pytest.mark.parametrize("text", ["-oProxyCommand=touch ran", "a;touch ran", "`touch ran`@a", "-V"])
async def test_a_name_is_never_an_option_or_a_command(load, text, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    store = load(f'hosts: {{"{text}": }}', 'Match exec "echo %h %r"')
    for asked in (store, load("")):
        with pytest.raises(ConfigError):
            await asked.resolve(text)
    assert list(tmp_path.iterdir()) == []


async def test_the_config_is_live(store, home):
    assert not store.changed_on_disk()
    (home / ".ssh/conf.d/2").write_text("Host later\n  Port 9\n")
    assert store.changed_on_disk()
    assert (await store.resolve("later")).source == "ssh_config"


async def test_a_value_comes_from_the_host_then_the_group_then_the_ssh_config(load):
    store = load(
        """
        groups: {g: {user: group, port: 2, allow_mcp: none, env: {A: g, B: g}, keep_session: on}}
        hosts:
          a: {group: g, port: 1, env: {A: own}, keep_session: off}
          b: {address: 10.0.0.1}
          Nice name: {address: a}
          by-address: {address: 10.0.0.2}
        """,
        "Host a b\n HostName far\n User ssh\n Port 3\n SetEnv C=ssh\nHost 10.*\n Port 4",
    )
    a = await store.resolve("a")
    assert (a.env, a.keep_session) == ({"A": "own", "B": "g", "C": "ssh"}, False)
    assert (a.allow_mcp, store.mcp_access("a"), store.mcp_access("b")) == ("none", "none", "read")
    rows = [(row.address, row.port) for row in store.summaries()]
    assert rows == [("far", 1), ("10.0.0.1", 3), ("far", 3), ("10.0.0.2", 4)]
    await assert_listing_matches_ssh(store)
    inherited = await store.inherited("a", "g")
    assert inherited["port"] == ("2", "group g")
    assert inherited["address"] == ("far", "~/.ssh/config")
    assert inherited["shell_integration"] == ("false", "default")
    assert (await store.inherited("a", None))["user"] == ("ssh", "~/.ssh/config")
    assert (await store.inherited("", None))["port"] == ("22", "default")


async def test_saving_for_an_alias_adds_a_minimal_entry(store, paths):
    before, config = await store.resolve("full"), paths.ssh_config.read_bytes()
    tunnel = TunnelSpec("Port 1", "local", 1, "localhost:1")
    await store.save_tunnel("full", tunnel)
    assert list(store.host_values("full")) == ["tunnels"]
    expected = replace(before, source="hosts.yaml", tunnels=(tunnel, *before.tunnels))
    assert await store.resolve("full") == expected
    assert paths.ssh_config.read_bytes() == config


async def test_jump_chains_are_flattened(load):
    store = load(
        """
        groups: {inside: {jump: gate}}
        hosts:
          gate: {group: inside, user: keeper}
          web: {group: inside}
          direct: {group: inside, jump: none}
          far: {jump: "web, me@[::1]:23"}
        """,
        "Host gate\n ProxyJump edge\nHost edge\n HostName e\nHost direct\n ProxyCommand x\n"
        "Host *\n User u",
    )
    far, direct = await store.resolve("far"), await store.resolve("direct")
    assert route(far) == [
        ("u", "e", 22),
        ("keeper", "gate", 22),
        ("u", "web", 22),
        ("me", "::1", 23),
    ]
    assert far.jump[1] == await store.resolve("gate")
    assert (direct.jump, direct.ssh.proxy_command) == ((), None)


async def test_a_loop_across_both_files_is_named(load):
    with pytest.raises(ConfigError, match="loop: a → b → a"):
        await load("hosts: {a: {jump: b}}", "Host b\n ProxyJump a").resolve("a")


def test_two_thousand_aliases_are_listed_without_ssh(load, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    blocks = [f"Host h{n}\n  Port {n}\n" for n in range(1, 2001)]
    rows = load(ssh="".join(blocks) + "Host h2*\n  User two\n").summaries()
    assert [row.port for row in rows] == list(range(1, 2001))
    assert rows[-1].user == "two"
