"""MIT's KDC on loopback, with a realm of its own in a folder."""

import contextlib
import socket
import subprocess

from tests.support.openssh import running
from tests.support.programs import require
from tests.support.sshd import free_port

REALM = "VAULTERM.TEST"
CONFIG = """
[libdefaults]
default_realm = {realm}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
qualify_shortname = ""
udp_preference_limit = 1
forwardable = true
[kdcdefaults]
kdc_listen = 127.0.0.1:{port}
kdc_tcp_listen = 127.0.0.1:{port}
[realms]
{realm} = {{
kdc = 127.0.0.1:{port}
database_name = {folder}/principals
key_stash_file = {folder}/stash
}}
[logging]
kdc = FILE:{folder}/log
"""


def _run(program, *arguments):
    command = [require(program), *map(str, arguments)]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, capture_output=True)


@contextlib.contextmanager
def realm(folder, monkeypatch, user):
    """An sshd started inside it is host/127.0.0.1. Gives a function that fetches a ticket."""
    folder.mkdir()
    port, config = free_port(), folder / "krb5.conf"
    config.write_text(CONFIG.format(realm=REALM, port=port, folder=folder))
    variables = {
        "KRB5_CONFIG": config,
        "KRB5_KDC_PROFILE": config,
        "KRB5_KTNAME": folder / "keytab",
        "KRB5CCNAME": folder / "tickets",
        "KRB5RCACHEDIR": folder,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    _run("kdb5_util", "create", "-s", "-P", "test")
    for principal in (user, "host/127.0.0.1"):
        _run("kadmin.local", "addprinc", "-randkey", principal)
        _run("kadmin.local", "ktadd", "-k", folder / "keytab", principal)

    def listens():
        with socket.socket() as trial:
            return trial.connect_ex(("127.0.0.1", port)) == 0

    with running([require("krb5kdc"), "-n"], listens, stderr=subprocess.DEVNULL):
        yield lambda: _run("kinit", "-k", "-t", folder / "keytab", user)
