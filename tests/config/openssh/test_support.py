"""No option of ssh's is dropped in silence."""

import os
import subprocess

import pytest

from tests.support.programs import require
from vaulterm.config.hosts.targets import with_flags
from vaulterm.config.models import ConfigError
from vaulterm.config.openssh.support import DESTINATION, SPELLINGS, review_options


def named(found):
    return {*found.applied, *found.for_openssh, *dict(found.not_applied), *found.cosmetic}


def test_every_option_that_ssh_prints_is_known():
    printed = subprocess.check_output([require("ssh"), "-GT", "-F", os.devnull, "web"], text=True)
    assert {line.split()[0].lower() for line in printed.splitlines()} <= SPELLINGS.keys()


@pytest.mark.parametrize("from_ssh", [True, False])
def test_each_option_is_named_and_a_new_one_is_left_to_openssh(from_ssh):
    found = review_options(
        dict.fromkeys([*SPELLINGS, "new"], "1"), from_ssh=from_ssh, also_for_openssh=[]
    )
    assert named(found) == {*SPELLINGS.values(), "new"} - set(DESTINATION.split())
    assert "new" in found.for_openssh
    assert ("CanonicalizeHostname" in found.applied) == from_ssh


@pytest.mark.parametrize(
    ("line", "fate", "name"),
    [
        ("SessionType none", "applied", "SessionType"),
        ("SessionType subsystem", "not_applied", "SessionType subsystem"),
        ("UpdateHostKeys ask", "for_openssh", "UpdateHostKeys ask"),
        ("AddKeysToAgent confirm 1h", "applied", "AddKeysToAgent"),
        ("ChallengeResponseAuthentication no", "applied", "KbdInteractiveAuthentication"),
        ("ForwardX11 yes\nForwardX11Trusted no", "for_openssh", "ForwardX11Trusted no"),
        ("VisualHostKey yes", "cosmetic", "VisualHostKey"),
        ("ControlPersist 10m", "not_applied", "ControlPersist"),
    ],
)
async def test_the_value_decides_an_option_s_fate(load, line, fate, name):
    found = (await load(ssh=f"Host web\n{line}\n").resolve("web")).ssh.review
    assert name in (dict(found.not_applied) if fate == "not_applied" else getattr(found, fate))


async def test_a_default_that_follows_from_another_option_is_not_named(load):
    host = await load(ssh="UserKnownHostsFile /dev/null\n").resolve("web")
    assert named(host.ssh.review) == {"UserKnownHostsFile"}


async def test_without_ssh_what_only_it_can_judge_is_named(load, monkeypatch, home):
    monkeypatch.setenv("PATH", str(home))
    store = load(ssh="Match exec true\nPort 2\n")
    assert "Match exec" in (await store.resolve("web")).ssh.review.for_openssh[0]
    with pytest.raises(ConfigError, match="-C needs the OpenSSH client"):
        await store.resolve("web -C")


async def test_flags_win_over_both_files(load):
    store = load("hosts: {web: {port: 2, forward_agent: true}}", ssh="ConnectTimeout 5\n")
    flags = ["-L1234:db:5432", "-D1080", "-oport 3", "-oConnectTimeout=7", "-N", "-C", "-a", "-4"]
    host = await store.resolve(with_flags("web", user="me", others=flags))
    assert (host.user, host.port, host.forward_agent, host.ssh.connect_timeout) == (
        "me",
        3,
        False,
        7,
    )
    assert (host.ssh.no_session, host.ssh.compression, host.ssh.address_family) == (
        True,
        True,
        "inet",
    )
    assert [(each.listen, each.to) for each in host.tunnels] == [(1234, "db:5432"), (1080, None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("web -oProxyCommand=id", "runs code on this computer"),
        ("web -o 'localcommand id'", "runs code on this computer"),
        ("web -o '\"ProxyCommand\" id'", "Keyword=value"),
        ("web -o 'HostName=$(id)'", "not a host name"),
        ("web -o 'User=`id`'", "not a user name"),
        ("web -oInclude=/tmp/x", "takes no option"),
        ("web -oCompresion=yes", 'Did you mean "Compression"'),
        ("web -C -F /tmp/x", "Expected a flag"),
        ("web -L nonsense", "Bad local forwarding specification"),
    ],
)
async def test_a_bad_flag_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(ConfigError, match=cause):
        await load().resolve(text)


def test_a_link_cannot_bring_flags():
    with pytest.raises(ConfigError, match="cannot hold flags"):
        with_flags("ssh://web -R9:localhost:22")
