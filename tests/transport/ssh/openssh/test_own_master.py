"""Logins that only OpenSSH can make, and the life of the master that makes them."""

import asyncio
import contextlib
import glob
import subprocess
import sys

import psutil
import pytest
from msgspec.structs import replace

from tests.support import kerberos
from tests.support.openssh import SshConfig, script, way
from tests.support.programs import require
from tests.support.sshd import free_port, make_key, public_key
from tests.support.waiting import until
from vaulterm.system.environment import local_account

UMAC = {"Ciphers": "aes128-ctr", "MACs": "umac-128-etm@openssh.com"}  # only OpenSSH has it
HOLD_A_LOGIN = """
import asyncio
from vaulterm.cli.login import terminal_links
from vaulterm.config.hosts.store import load_hosts

async def main():
    async with terminal_links() as links:
        link = links.link(await load_hosts().resolve("web"))
        link.hold()
        await link.connection()
        print(link.login.master.control_path, flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


def masters(process=None):
    found = []
    for child in (process or psutil.Process()).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [child] if child.name() == "ssh" else []
    return found


def asking_proxy(tmp_path, config_file):
    """Asks for a code on its terminal, and then reaches the server as `ssh -W`."""
    body = f"""
        printf 'Gateway code: ' >/dev/tty; read -r code </dev/tty; echo "$code" >>{tmp_path}/codes
        [ "$code" = 1234 ] || {{ echo 'The gateway says no' >&2; exit 1; }}
        exec ssh -F {config_file} -W "$1" gate"""
    return f"ProxyCommand {script(tmp_path / 'gateway', body)} %h:%p"


async def test_kerberos_is_left_to_openssh_once_there_is_a_ticket(
    client, start_sshd, tmp_path, monkeypatch
):
    with kerberos.realm(tmp_path / "realm", monkeypatch, local_account()[0]) as get_ticket:
        options = {"GSSAPIAuthentication": "yes", "GSSAPIStrictAcceptorCheck": "no"}
        sshd, plain = start_sshd(options=options), start_sshd()
        host = await SshConfig(sshd, "GSSAPIAuthentication yes", key=False).host()
        assert "accepts none of the login methods" in await client.failure(host)
        get_ticket()
        assert await client.run(host) == "in"
        assert "Accepted gssapi-with-mic" in sshd.log()
        other = replace(await SshConfig(plain, "GSSAPIAuthentication yes").host(), name="plain")
        await client.run(other)
        assert way(client.links.link(other)) == "builtin"


async def test_a_pkcs11_key_asks_for_its_pin_in_the_pane(shells, sshd, tmp_path, monkeypatch):
    (tmp_path / "tokens").mkdir()
    (tmp_path / "softhsm.conf").write_text(f"directories.tokendir = {tmp_path}/tokens\n")
    monkeypatch.setenv("SOFTHSM2_CONF", str(tmp_path / "softhsm.conf"))
    key = make_key(tmp_path / "card", kind="ecdsa", options=["-m", "PKCS8"])
    sshd.authorize(public_key(key))
    for step in ("--init-token --free --so-pin 0000", f"--import {key} --token card --id 01"):
        command = [require("softhsm2-util"), *step.split(), "--label", "card", "--pin", "4321"]
        subprocess.run(command, check=True, capture_output=True)
    key.unlink()
    provider = glob.glob("/usr/lib*/**/libsofthsm2.so")[0]
    shell = shells.start(await SshConfig(sshd, f"PKCS11Provider {provider}", key=False).host())
    await shell.shows("Enter PIN for 'card'")
    assert shell.state.question == "Enter PIN for 'card':"
    shell.type("4321")
    await shell.ready()
    assert (await shell.ask("in"), shell.state.question) == ("in", None)
    assert b"4321" not in shell.output.partition(b"Enter PIN")[2][:30]


async def test_a_proxy_command_asks_once_in_every_waiting_pane(shells, sshd, tmp_path, home):
    host = await SshConfig(sshd, asking_proxy(tmp_path, home / ".ssh/config")).host()
    first = shells.start(host)
    await first.shows("Gateway code: ")
    second = shells.start(host)
    await second.shows("Gateway code: ")
    second.type("1234")
    for shell in (first, second):
        await shell.ready()
        assert b"Gateway code: 1234" in shell.output
    assert (tmp_path / "codes").read_text() == "1234\n"
    assert way(shells.links.link(host)) == "openssh"
    shells.links.link(host).login.connection.abort()
    await first.until(lambda: first.state.question)
    first.session.write(b"\x03")
    assert (await first.becomes("closed")).problem == "The login to web was cancelled."


async def test_with_no_pane_the_questions_go_to_the_prompter(client, start_sshd, tmp_path):
    sshd, key = start_sshd(options=UMAC), make_key(tmp_path / "locked", passphrase="sesame")
    sshd.authorize(public_key(key))
    sshd.known_hosts_file.write_text("")
    client.prompter.answers = ["yes", "wrong", "sesame"]
    assert await client.run(sshd.host(login="auto", identity_files=(str(key),))) == "in"
    trust, *passphrases = client.prompter.secret_questions
    assert trust.echo and "SHA256:" in trust.instructions
    assert [(each.echo, "passphrase" in each.prompt) for each in passphrases] == [(False, True)] * 2
    assert public_key(sshd.host_key_file) in sshd.known_hosts_file.read_text()


async def test_on_macos_the_keychain_is_left_to_openssh(client, sshd, tmp_path, monkeypatch):
    monkeypatch.setattr("vaulterm.config.openssh.options.is_mac", lambda: True)
    key = make_key(tmp_path / "locked", passphrase="sesame")
    sshd.authorize(public_key(key))
    lines = ("IgnoreUnknown UseKeychain", "UseKeychain yes", f"IdentityFile {key}")
    client.prompter.answers = ["sesame"]  # to ssh, which has no keychain here
    assert await client.run(host := await SshConfig(sshd, *lines, key=False).host()) == "in"
    assert "UseKeychain" in client.links.link(host).login.reason


async def test_a_refused_host_key_is_not_tried_the_other_way(client, sshd):
    sshd.known_hosts_file.write_text("")
    assert "was not accepted" in await client.failure(sshd.host(login="auto"))
    assert (len(client.prompter.host_key_questions), client.prompts, masters()) == (1, [], [])


@pytest.mark.parametrize(
    ("fault", "step", "retryable", "words"),
    [
        ("port", "Network", True, "Connection refused"),
        ("key", "Login", False, "Permission denied (publickey)"),
        ("host key", "Host key", False, "has changed"),
        ("proxy", "Network", True, "no route today"),
    ],
)
async def test_a_failure_is_told_in_ssh_s_words(client, sshd, fault, step, retryable, words):
    if fault == "host key":
        sshd.known_hosts_file.write_text(f"* {public_key(sshd.key_file)}\n")
    overrides = {
        "port": {"port": free_port()},
        "key": {"identity_files": ()},
        "proxy": {"proxy_command": "sh -c 'echo no route today >&2'"},
    }
    link = client.held(sshd.host(login="openssh", **overrides.get(fault, {})))
    error = (await asyncio.gather(link.connection(), return_exceptions=True))[0]
    assert (error.step, error.retryable, words in str(error)) == (step, retryable, True), error
    assert not masters()


async def test_hosts_behind_a_bastion_still_share_its_login(client, start_sshd):
    gate, inner = start_sshd(), start_sshd(options=UMAC)
    jump = (gate.host(name="gate", login="builtin"),)
    hosts = [inner.host(name=f"web{n}", login="auto", jump=jump) for n in range(3)]
    assert await asyncio.gather(*map(client.run, hosts)) == ["in"] * 3
    assert (gate.logins(), inner.logins()) == (1, 3)
    await client.links.close()
    assert not masters()


async def test_the_master_ends_even_when_the_hub_is_killed(start_sshd):
    sshd = start_sshd(options=UMAC)
    lasting = ("ControlPersist 1h", "ForkAfterAuthentication yes", "SessionType none")
    SshConfig(sshd, "ControlMaster auto", *lasting)
    hub = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOLD_A_LOGIN, stdout=subprocess.PIPE
    )
    try:
        folder = (await hub.stdout.readline()).decode().rpartition("/")[0]
        [master] = masters(psutil.Process(hub.pid))
    finally:
        hub.kill()
        await hub.wait()
    await until(lambda: not master.is_running() or master.status() == psutil.STATUS_ZOMBIE)
    await until(lambda: not sshd.processes())
    subprocess.run(["rmdir", folder], check=True)


async def test_waking_finds_a_dead_link_within_seconds(shells, sshd, proxy, monkeypatch):
    monkeypatch.setattr("vaulterm.transport.ssh.login.URGENT_KEEPALIVE_INTERVAL", 0.2)
    shell = await shells.open(sshd.host(login="openssh", port=proxy.port))
    proxy.stall()
    shells.links.check_all()
    assert (await shell.becomes("reconnecting")).problem == "web stopped answering."
    proxy.restore()
    await shell.becomes("connected")
    assert await shell.ask("back") == "back"
    assert len(masters()) == 1


async def test_a_forward_that_only_ssh_runs_is_run(client, sshd):
    port = free_port()
    host = await SshConfig(sshd, f"RemoteForward {port}").host()
    await client.run(host)
    assert (way(client.links.link(host)), host.tunnels) == ("openssh", ())
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(b"\x04\x01" + sshd.port.to_bytes(2) + bytes([127, 0, 0, 1, 0]))
    assert (await reader.readexactly(15))[8:] == b"SSH-2.0"
    writer.close()


async def test_without_ssh_an_option_is_not_dropped_in_silence(client, sshd, monkeypatch, home):
    monkeypatch.setenv("PATH", str(home))
    assert await client.run(await SshConfig(sshd, "BindAddress 127.0.0.2").host()) == "in"
    assert client.prompter.told == ["Not applied, because ssh is not installed: BindAddress."]
    revoking = replace(await SshConfig(sshd, "RevokedHostKeys /x").host(), name="other")
    assert "needs OpenSSH because of RevokedHostKeys" in await client.failure(revoking)
