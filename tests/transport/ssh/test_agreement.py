"""ssh and Vaulterm, on the same files and the same server, agree on whether a login succeeds."""

import asyncio
import sys
from typing import NamedTuple

import pytest

from tests.support import linking, openssh
from tests.support.openssh import SshConfig, script, way
from tests.support.sshd import keygen, make_key, public_key
from vaulterm.system.environment import local_account
from vaulterm.transport.errors import ConnectError

client, start_sshd = linking.client, linking.start_sshd
agent, sockets = openssh.agent, openssh.sockets

BUILTIN, OPENSSH, REFUSED = "builtin", "openssh", "refused"
PASSPHRASE = "sesame"
RELAY = """
import os, socket, sys, threading
link = socket.create_connection((sys.argv[1], int(sys.argv[2])))
if len(sys.argv) > 3:
    socket.send_fds(socket.socket(fileno=1), [b"0"], [link.fileno()])
    sys.exit()
def up():
    while data := os.read(0, 65536):
        link.sendall(data)
    os._exit(0)
threading.Thread(target=up, daemon=True).start()
while data := link.recv(65536):
    os.write(1, data)
"""


class Case(NamedTuple):
    """`client` is ssh_config and `server` sshd_config, with `;` between lines.

    Names in braces are files from `files`. `known` replaces known_hosts.
    """

    outcome: str
    client: str = ""
    server: str = ""
    known: str | None = None
    answer: str | None = None  # to whatever is asked
    agent: str = ""  # the keys that it holds
    differs: bool = False  # on purpose, as docs/reference/ssh.md lists


GROUP1, CBC = "diffie-hellman-group1-sha1", "aes128-cbc"
OLD_SWITCH = f"KexAlgorithms {GROUP1}; Ciphers {CBC}"
SNTRUP = "sntrup761x25519-sha512@openssh.com"
UMAC = "Ciphers aes128-ctr; MACs umac-128-etm@openssh.com"
MD5 = "Ciphers aes128-ctr; MACs hmac-md5"
SHA1_HOST = "HostKey {rsa}; HostKeyAlgorithms ssh-rsa"
CERTIFIED = "HostKey {host}; HostCertificate {host}-cert.pub"
EXPIRED = "HostKey {host}; HostCertificate {folder}/expired-cert.pub"
TRUSTS_CA = "TrustedUserCAKeys {ca}.pub"
NO_KEY = "IdentityFile {stranger}"

CASES = {
    "defaults": Case(BUILTIN),
    # Algorithms
    "an old switch": Case(REFUSED, "", OLD_SWITCH),
    "an old switch, allowed": Case(BUILTIN, f"KexAlgorithms +{GROUP1}; Ciphers +{CBC}", OLD_SWITCH),
    "an old switch, half allowed": Case(REFUSED, f"KexAlgorithms +{GROUP1}", OLD_SWITCH),
    "group14 with SHA-1": Case(REFUSED, "", "KexAlgorithms diffie-hellman-group14-sha1"),
    "group exchange": Case(BUILTIN, "", "KexAlgorithms diffie-hellman-group-exchange-sha256"),
    "only sntrup761 there": Case(BUILTIN, "", f"KexAlgorithms {SNTRUP}"),
    "only sntrup761 here": Case(BUILTIN, f"KexAlgorithms {SNTRUP}"),
    "sntrup761 turned off": Case(REFUSED, "KexAlgorithms -sntrup*", f"KexAlgorithms {SNTRUP}"),
    "a cipher turned off": Case(REFUSED, "Ciphers -*-ctr", "Ciphers aes256-ctr"),
    "3DES put first": Case(BUILTIN, "Ciphers ^3des-cbc", "Ciphers 3des-cbc"),
    "only UMAC": Case(OPENSSH, "", UMAC),
    "MD5": Case(REFUSED, "", MD5),
    "MD5, allowed": Case(BUILTIN, "MACs +hmac-md5", MD5),
    "compression": Case(BUILTIN, "Compression yes"),
    "rekeying": Case(OPENSSH, "RekeyLimit 1K"),
    # Host keys
    "an unknown host": Case(REFUSED, known=""),
    "an unknown host, accepted": Case(BUILTIN, known="", answer="yes"),
    "an unknown host, accept-new": Case(BUILTIN, "StrictHostKeyChecking accept-new", known=""),
    "an unknown host, strict": Case(REFUSED, "StrictHostKeyChecking yes", known="", answer="yes"),
    "an unknown host, in batch mode": Case(REFUSED, "BatchMode yes", known="", answer="yes"),
    "a changed key": Case(REFUSED, known="* {stranger_pub}", answer="yes"),
    "a changed key, handed over": Case(REFUSED, "", f"KexAlgorithms {SNTRUP}", "* {stranger_pub}"),
    "a known key of another kind": Case(REFUSED, known="* {rsa_pub}", answer="yes"),
    "a changed key, accept-new": Case(
        REFUSED, "StrictHostKeyChecking accept-new", known="* {stranger_pub}"
    ),
    "no known_hosts at all": Case(REFUSED, "StrictHostKeyChecking no; UserKnownHostsFile none"),
    "a known_hosts that forgets": Case(
        BUILTIN, "StrictHostKeyChecking no; UserKnownHostsFile /dev/null"
    ),
    "an entry with no port": Case(BUILTIN, "", "HostKey {host}", "127.0.0.1 {host_pub}"),
    "an expired certificate": Case(REFUSED, "", EXPIRED, "@cert-authority * {ca_pub}"),
    "an expired certificate of a known key": Case(
        BUILTIN, "", EXPIRED, "@cert-authority * {ca_pub}\n* {host_pub}"
    ),
    "a certificate for another name": Case(
        REFUSED, "HostKeyAlias other", CERTIFIED, "@cert-authority * {ca_pub}"
    ),
    "a revoked key": Case(REFUSED, "", "HostKey {host}", "* {host_pub}\n@revoked * {host_pub}"),
    "RevokedHostKeys": Case(
        REFUSED, "RevokedHostKeys {host}.pub", "HostKey {host}", "* {host_pub}"
    ),
    "RevokedHostKeys, of another": Case(OPENSSH, "RevokedHostKeys {stranger}.pub"),
    "an alias": Case(BUILTIN, "HostKeyAlias other", "HostKey {host}", "other {host_pub}"),
    "KnownHostsCommand": Case(
        OPENSSH, "KnownHostsCommand /bin/echo * {host_pub}", "HostKey {host}", ""
    ),
    "no check on localhost": Case(OPENSSH, "NoHostAuthenticationForLocalhost yes", known=""),
    "CheckHostIP": Case(OPENSSH, "CheckHostIP yes"),
    "a host certificate": Case(BUILTIN, "", CERTIFIED, "@cert-authority * {ca_pub}"),
    "certificates turned off": Case(
        REFUSED, "HostKeyAlgorithms -*cert*", CERTIFIED, "@cert-authority * {ca_pub}"
    ),
    "the authority's kind turned off": Case(
        REFUSED, "CASignatureAlgorithms -ssh-ed25519", CERTIFIED, "@cert-authority * {ca_pub}"
    ),
    "the host key's kind turned off": Case(REFUSED, "HostKeyAlgorithms -ssh-ed25519"),
    "a SHA-1 host key": Case(REFUSED, "", SHA1_HOST, "* {rsa_pub}"),
    "a SHA-1 host key, allowed": Case(
        BUILTIN, "HostKeyAlgorithms +ssh-rsa", SHA1_HOST, "* {rsa_pub}"
    ),
    "a short host key": Case(REFUSED, "RequiredRSASize 3072", "HostKey {rsa}", "* {rsa_pub}"),
    # The user's keys
    "a key that is not authorised": Case(REFUSED, NO_KEY),
    "an RSA key": Case(BUILTIN, "IdentityFile {rsa}"),
    "a short RSA key": Case(REFUSED, "IdentityFile {rsa}; RequiredRSASize 3072"),
    "the key's kind turned off": Case(REFUSED, "PubkeyAcceptedAlgorithms -ssh-ed25519"),
    "a key open to others": Case(REFUSED, "IdentityFile {exposed}"),
    "a locked key": Case(BUILTIN, "IdentityFile {locked}", answer=PASSPHRASE),
    "a locked key, in batch mode": Case(
        REFUSED, "IdentityFile {locked}; BatchMode yes", answer=PASSPHRASE
    ),
    "a locked key, no prompts": Case(
        REFUSED, "IdentityFile {locked}; NumberOfPasswordPrompts 0", answer=PASSPHRASE
    ),
    "keys turned off": Case(REFUSED, "PubkeyAuthentication no"),
    "unbound signatures": Case(OPENSSH, "PubkeyAuthentication unbound"),
    "only passwords": Case(REFUSED, "PreferredAuthentications password"),
    "two keys needed": Case(
        BUILTIN,
        "IdentityFile {rsa}; IdentityFile {user}",
        "AuthenticationMethods publickey,publickey",
    ),
    "a user certificate": Case(BUILTIN, "IdentityFile {certified}", TRUSTS_CA),
    "a user certificate turned off": Case(
        REFUSED, "IdentityFile {certified}; PubkeyAcceptedAlgorithms ssh-ed25519", TRUSTS_CA
    ),
    "a certificate for the agent's key": Case(
        BUILTIN, f"{NO_KEY}; CertificateFile {{certified}}-cert.pub", TRUSTS_CA, agent="bare"
    ),
    "the agent": Case(BUILTIN, NO_KEY, agent="user"),
    "the agent, with IdentitiesOnly": Case(REFUSED, f"{NO_KEY}; IdentitiesOnly yes", agent="user"),
    "the agent turned off": Case(REFUSED, f"{NO_KEY}; IdentityAgent none", agent="user"),
    "the agent, with one attempt": Case(OPENSSH, NO_KEY, "MaxAuthTries 1", agent="user"),
    "the agent, before a locked key": Case(BUILTIN, "IdentityFile {locked}", agent="user"),
    "the agent's key, named by its public half": Case(
        BUILTIN, "IdentityFile {user}.pub; IdentitiesOnly yes", agent="user"
    ),
    "a certificate named as the key": Case(
        OPENSSH,
        "IdentityFile {certified}-cert.pub; IdentitiesOnly yes",
        TRUSTS_CA,
        agent="certified",
    ),
    "a certificate kept elsewhere": Case(
        BUILTIN, "IdentityFile {bare}; CertificateFile {certified}-cert.pub", TRUSTS_CA
    ),
    "methods that are unknown here": Case(
        BUILTIN, "PreferredAuthentications gssapi-keyex,hostbased,publickey"
    ),
    "Kerberos on, with no ticket": Case(
        BUILTIN, "GSSAPIAuthentication yes", "GSSAPIAuthentication yes"
    ),
    # The way there
    "the wrong address family": Case(REFUSED, "AddressFamily inet6"),
    "the right address family": Case(BUILTIN, "AddressFamily inet"),
    "a source address that is needed": Case(
        OPENSSH, "BindAddress 127.0.0.2", "AllowUsers *@127.0.0.2"
    ),
    "a source address that is banned": Case(
        REFUSED, "BindAddress 127.0.0.2", "DenyUsers *@127.0.0.2"
    ),
    "a missing interface": Case(REFUSED, "BindInterface nothing0"),
    "a ProxyCommand": Case(BUILTIN, "ProxyCommand {relay} %h %p"),
    "a ProxyCommand that fails": Case(REFUSED, "ProxyCommand false"),
    "a passed descriptor": Case(OPENSSH, "ProxyCommand {relay} %h %p pass; ProxyUseFdpass yes"),
    "a jump": Case(BUILTIN, "ProxyJump gate"),
    "a jump with tokens": Case(BUILTIN, "ProxyJump %r@%h"),
    "two jumps, as URLs": Case(BUILTIN, "ProxyJump ssh://gate,ssh://other"),
    "a canonical name": Case(BUILTIN, "CanonicalizeHostname always"),
    "a jump, then UMAC": Case(OPENSSH, f"ProxyJump gate; {UMAC}"),
    "a jump that is prohibited": Case(REFUSED, "ProxyJump gate", "AllowTcpForwarding no"),
    "a LocalCommand behind a jump": Case(
        OPENSSH, "ProxyJump gate; PermitLocalCommand yes; LocalCommand echo %h"
    ),
    "a Match exec": Case(REFUSED, "Match exec true; PubkeyAuthentication no"),
    "a master that is not running": Case(BUILTIN, "ControlPath {folder}/none"),
    "an option for another system": Case(BUILTIN, "IgnoreUnknown UseKeychain; UseKeychain yes"),
    "a class of service": Case(OPENSSH, "IPQoS af21"),
    # Deliberate differences
    "a changed key, unchecked": Case(
        REFUSED, "StrictHostKeyChecking no", known="* {stranger_pub}", differs=True
    ),
    "a named key, and a wrong one in the agent": Case(
        BUILTIN, "", "MaxAuthTries 1", agent="stranger", differs=True
    ),
    "a forward that fails": Case(
        BUILTIN,
        "ExitOnForwardFailure yes; RemoteForward {folder}/socket localhost:9",
        "AllowStreamLocalForwarding no",
        differs=True,
    ),
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    names = ("ca", "host", "user", "certified", "stranger", "exposed")
    keys = {name: make_key(folder / name) for name in names}
    keys["rsa"] = make_key(folder / "rsa", kind="rsa", options=["-b", "2048"])
    keys["locked"] = make_key(folder / "locked", passphrase=PASSPHRASE)
    keys["exposed"].chmod(0o644)
    keygen("-qs", keys["ca"], "-h", "-I", "test", "-n", "127.0.0.1", f"{keys['host']}.pub")
    (folder / "expired.pub").write_text(public_key(keys["host"]))
    past = ("-V", "20200101:20200102", "-n", "127.0.0.1")
    keygen("-qs", keys["ca"], "-h", "-I", "test", *past, folder / "expired.pub")
    user = local_account()[0]
    keygen("-qs", keys["ca"], "-I", "test", "-n", user, f"{keys['certified']}.pub")
    (bare := folder / "bare").touch(mode=0o600)  # the same key, with no certificate beside it
    bare.write_bytes(keys["certified"].read_bytes())
    (folder / "relay.py").write_text(RELAY)
    relay = script(folder / "relay", f'exec {sys.executable} -IS {folder}/relay.py "$@"')
    publics = {f"{name}_pub": public_key(key) for name, key in keys.items()}
    return keys | publics | {"bare": bare, "relay": relay, "folder": folder}


def lines(text, files):
    return [line.strip() for line in text.format(**files).split(";") if line]


@pytest.mark.parametrize("name", CASES)
async def test_both_agree(client, start_sshd, files, tmp_path, request, name):
    case = CASES[name]
    sshd = start_sshd(options=dict(line.split(" ", 1) for line in lines(case.server, files)))
    for key in ("user", "rsa", "exposed", "locked"):
        sshd.authorize(files[f"{key}_pub"])
    config = SshConfig(sshd, *lines(case.client, files), key="IdentityFile" not in case.client)
    if case.agent:
        request.getfixturevalue("agent")(files[case.agent])
    known = sshd.known_hosts_line if case.known is None else case.known.format(**files)
    askpass = script(tmp_path / "askpass", f"echo {case.answer}" if case.answer else "exit 1")

    sshd.known_hosts_file.write_text(known + "\n")
    answering = {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force"}
    theirs = await asyncio.to_thread(config.run, "web", "echo in", env=answering)
    assert (theirs.returncode == 0) == ((case.outcome != REFUSED) != case.differs), theirs.stderr

    sshd.known_hosts_file.write_text(known + "\n")
    client.prompter.trust, client.prompter.answers = case.answer == "yes", [case.answer]
    host = await config.host()
    try:
        assert await client.run(host) == "in"
        ours, detail = way(client.links.link(host)), ""
    except ConnectError as error:
        ours, detail = REFUSED, str(error)
    assert ours == case.outcome, detail
