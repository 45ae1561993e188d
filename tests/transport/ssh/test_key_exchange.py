"""The key exchange is the one that ssh gets. What was used is read from the server's log."""

import asyncio
import re
import sys

import pytest

from tests.support import linking
from tests.support.control import run, write_config
from tests.support.openssh import SshConfig, way
from tests.support.prompter import MemorySecrets, ScriptedPrompter
from vaulterm.transport.doctor.login import diagnose
from vaulterm.transport.ssh import key_pairs

client, start_sshd = linking.client, linking.start_sshd

SNTRUP, CURVE = "sntrup761x25519-sha512@openssh.com", "curve25519-sha256"
WITHOUT_PQCRYPTO = (
    "import sys; sys.modules['pqcrypto'] = None; from vaulterm.cli import main; sys.exit(main())"
)


@pytest.fixture
def server(start_sshd):
    usual = {"LogLevel": "DEBUG1", "KexAlgorithms": f"{CURVE},{SNTRUP}"}
    return lambda **options: start_sshd(options=usual | options)


def exchanges(sshd):
    return re.findall(r"kex: algorithm: (\S+)", sshd.log())


@pytest.mark.parametrize(
    ("config", "offered", "expected"),
    [
        ("", f"{CURVE},{SNTRUP}", SNTRUP),
        ("", CURVE, CURVE),
        ("KexAlgorithms -sntrup*", f"{CURVE},{SNTRUP}", CURVE),
        (f"KexAlgorithms ^{CURVE}", f"{SNTRUP},{CURVE}", CURVE),
    ],
)
async def test_it_is_what_ssh_gets(client, server, config, offered, expected):
    sshd = server(KexAlgorithms=offered)
    ssh = SshConfig(sshd, config)
    assert ssh.run("web", "true").returncode == 0
    host = await ssh.host()
    assert await client.run(host) == "in"
    assert (exchanges(sshd), way(client.links.link(host))) == ([expected] * 2, "builtin")


async def test_a_bastion_and_the_hosts_behind_it_get_it(client, server):
    gate, inner = server(), server()
    jump = (gate.host(name="gate"),)
    await asyncio.gather(*(client.run(inner.host(name=f"web{n}", jump=jump)) for n in range(3)))
    assert (exchanges(gate), exchanges(inner)) == ([SNTRUP], [SNTRUP] * 3)


@pytest.mark.parametrize("asker", ["server", "client"])
async def test_rekeying_keeps_it_and_loses_no_byte(client, server, asker):
    sshd = server(RekeyLimit="1M") if asker == "server" else server()
    connection = await client.held(sshd.host(login="builtin")).connection()
    if asker == "client":
        connection._rekey_bytes = 256 << 10
    text = "".join(f"{number}\n" for number in range(600_000))
    assert (await connection.run("cat", input=text)).stdout == text
    assert len(exchanges(sshd)) > 1 and set(exchanges(sshd)) == {SNTRUP}


async def test_no_key_pair_is_used_twice_and_one_is_made_with_no_interpreter_on_disk(monkeypatch):
    key_pairs.make_ahead()
    pairs = await asyncio.gather(*(key_pairs.take() for _ in range(5)))
    key_pairs._prepared.clear()
    monkeypatch.setattr(sys, "executable", "/nonexistent")
    pairs.append(await key_pairs.take())
    assert len(set(pairs)) == 6 and {len(public) for public, _ in pairs} == {1158}


@pytest.mark.parametrize("login", ["builtin", "openssh"])
async def test_doctor_names_it_for_the_host_and_its_bastion(server, login):
    gate = server(KexAlgorithms=CURVE).host(name="gate", login=login)
    findings = diagnose(
        server().host(login=login, jump=(gate,)), ScriptedPrompter(), MemorySecrets()
    )
    said = {check: detail async for check, _, detail, _ in findings}
    assert said["Key exchange"] == f"{SNTRUP} (post-quantum)."
    assert f"{CURVE} (not post-quantum" in said["Jump host"]


@pytest.mark.parametrize(
    ("login", "offered", "used", "words"),
    [
        ("auto", f"{CURVE},{SNTRUP}", SNTRUP, f"OpenSSH, because only it has {SNTRUP}"),
        ("auto", CURVE, CURVE, "Built in"),
        ("builtin", f"{CURVE},{SNTRUP}", CURVE, "The key exchange is not post-quantum"),
    ],
)
async def test_without_pqcrypto_nothing_is_weaker_in_silence(server, login, offered, used, words):
    sshd = server(KexAlgorithms=offered)
    SshConfig(sshd)
    write_config("hosts.yaml", {"hosts": {"web": {"login": login}}})
    done = await run(sys.executable, "-c", WITHOUT_PQCRYPTO, "doctor", "web")
    assert words in " ".join((done.out + done.err).split())
    before_login = sshd.log().partition("Accepted publickey")[0]
    assert re.findall(r"kex: algorithm: (\S+)", before_login)[-1] == used
