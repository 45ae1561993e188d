"""SHA-1 and DSA signatures are used only where the ssh config turns them on."""

from pathlib import Path

import pytest

from tests.support import linking
from tests.support.sshd import builtin_only, keygen, make_key, public_key
from vaulterm.config.models import Algorithms
from vaulterm.transport.ssh.adapter import asyncssh

pytestmark = builtin_only
client, start_sshd, sshd = linking.client, linking.start_sshd, linking.sshd


def with_sha1(*kinds):
    usual = Algorithms()
    return usual._replace(**{kind: (*getattr(usual, kind), "ssh-rsa") for kind in kinds})


@pytest.fixture
def rsa_key(tmp_path):
    return make_key(tmp_path / "rsa", kind="rsa", options=["-b", "2048"])


@pytest.fixture
def old_sshd(start_sshd, rsa_key, monkeypatch):
    """Acts as OpenSSH before 7.2: takes SHA-1 only, and does not list what it takes."""
    # sshd has no switch for the list, but sends it only when asked.
    monkeypatch.setattr(asyncssh.SSHClientConnection, "_get_extra_kex_algs", lambda _: [])
    server = start_sshd(options={"PubkeyAcceptedAlgorithms": "ssh-rsa"})
    server.authorize(public_key(rsa_key))
    return server


@pytest.mark.parametrize("known", [False, True])
async def test_a_sha1_host_key_needs_turning_on(client, start_sshd, rsa_key, known):
    server = start_sshd(options={"HostKey": rsa_key, "HostKeyAlgorithms": "ssh-rsa"})
    server.known_hosts_file.write_text(f"[127.0.0.1]:{server.port} {public_key(rsa_key)}\n" * known)
    client.prompter.trust = True
    assert await client.failure(server.host()) == (
        f"127.0.0.1:{server.port} offers only algorithms that are turned off, such as ssh-rsa; "
        "to allow it, set HostKeyAlgorithms +ssh-rsa for it in ~/.ssh/config."
    )
    assert await client.run(server.host(name="allowed", algorithms=with_sha1("host_keys"))) == "in"


async def test_a_sha1_login_needs_turning_on(client, old_sshd, rsa_key):
    keys = (str(rsa_key),)
    assert "PubkeyAcceptedAlgorithms +ssh-rsa" in await client.failure(
        old_sshd.host(identity_files=keys)
    )
    allowed = old_sshd.host(name="allowed", identity_files=keys, algorithms=with_sha1("user_keys"))
    assert await client.run(allowed) == "in"


async def test_allowing_sha1_costs_nothing_on_a_current_server(client, start_sshd, rsa_key):
    server = start_sshd(options={"MaxAuthTries": 1})
    server.authorize(public_key(rsa_key))
    allowed = {"algorithms": with_sha1("host_keys", "user_keys")}
    assert await client.run(server.host(identity_files=(str(rsa_key),), **allowed)) == "in"


async def test_a_current_server_that_refuses_a_key_is_not_called_old(client, sshd, rsa_key):
    assert "+ssh-rsa" not in await client.failure(sshd.host(identity_files=(str(rsa_key),)))


async def test_a_sha1_authority_needs_turning_on(client, sshd, rsa_key):
    signing = ["-s", rsa_key, "-t", "ssh-rsa", "-h", "-I", "test", "-n", "127.0.0.1"]
    keygen(*signing, f"{sshd.host_key_file}.pub")
    sshd.options["HostCertificate"] = Path(f"{sshd.host_key_file}-cert.pub")
    sshd.restart()
    sshd.known_hosts_file.write_text(f"@cert-authority * {public_key(rsa_key)}\n")
    assert "not accepted" in await client.failure(sshd.host())
    assert await client.run(sshd.host(name="allowed", algorithms=with_sha1("authorities"))) == "in"
