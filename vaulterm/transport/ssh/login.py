"""One login: reach the server, check its key, authenticate, or say in a sentence why not."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from vaulterm.base.text import clean
from vaulterm.config.models import OUTDATED_SIGNATURES, Host
from vaulterm.transport.errors import ConnectError, endpoint, plain_reason
from vaulterm.transport.ssh.adapter import asyncssh, skip_ignore_packets
from vaulterm.transport.ssh.auth.credentials import Credentials
from vaulterm.transport.ssh.auth.host_keys import HostKeys
from vaulterm.transport.ssh.auth.identities import agent_path
from vaulterm.transport.ssh.handshake import LoginClient
from vaulterm.transport.ssh.routes import Route, route_to

log = logging.getLogger(__name__)

KEEPALIVE_INTERVAL = 10.0
URGENT_KEEPALIVE_INTERVAL = 1.0
URGENT_KEEPALIVE_COUNT = 3
AUTHENTICATION_METHODS = ("publickey", "keyboard-interactive", "password")
CIPHERS = (
    "aes128-gcm@openssh.com",
    "aes256-gcm@openssh.com",
    "chacha20-poly1305@openssh.com",
    "aes128-ctr",
    "aes192-ctr",
    "aes256-ctr",
)
# Without these, asyncssh looks for configuration, keys and certificates in the home folder.
NOTHING_IMPLICIT: dict[str, Any] = {
    "config": None,
    "client_keys": None,
    "x509_trusted_certs": None,
    "x509_trusted_cert_paths": None,
    "gss_host": None,
    "login_timeout": 0,
}


class Login:
    """A live connection, with what it took to make it."""

    def __init__(self, host: Host, client: LoginClient, route: Route) -> None:
        assert client.connection is not None
        self.host = host
        self.client = client
        self.connection = client.connection
        self.on_lost: Callable[[str], None] | None = None
        self._route = route
        self._calm: asyncio.TimerHandle | None = None
        client.on_lost = self._lost
        skip_ignore_packets(self.connection)

    def check_now(self) -> None:
        """Find out within seconds whether the server is still there."""
        if self._calm:
            self._calm.cancel()
        self.connection.set_keepalive(URGENT_KEEPALIVE_INTERVAL, URGENT_KEEPALIVE_COUNT)
        self._calm = asyncio.get_running_loop().call_later(
            URGENT_KEEPALIVE_INTERVAL * (URGENT_KEEPALIVE_COUNT + 3),
            self.connection.set_keepalive,
            *_keepalive(self.host),
        )

    async def wait_closed(self) -> None:
        """Closes the connection if cancelled, and releases its route either way."""
        try:
            await self.connection.wait_closed()
        finally:
            self.on_lost = None
            self.connection.close()
            await self.connection.wait_closed()
            self._route.close()
            await self._route.wait_closed()

    def _lost(self, error: Exception | None) -> None:
        if self._calm:
            self._calm.cancel()
        if self.on_lost is None:
            return
        if "keepalive" in str(error):
            self.on_lost(f"{self.host.name} stopped answering.")
        else:
            self.on_lost(f"The connection to {self.host.name} was lost.")


async def log_in(
    host: Host, credentials: Credentials, bastion: asyncssh.SSHClientConnection | None
) -> Login:
    """Raises only ConnectError. The caller must await the result's `wait_closed`.

    An unknown host key ends the handshake. The user is asked with no connection open, so no
    clock runs and the server learns nothing; then the host is dialled again.
    """
    host_keys = await asyncio.to_thread(HostKeys, host, credentials.accepted_host_keys)
    certificates, settled = bool(host_keys.authorities), False
    while True:
        client = LoginClient(host, credentials, host_keys)
        try:
            return await _attempt(host, client, route_to(host, bastion), certificates)
        except asyncssh.HostKeyNotVerifiable:
            key = client.shown_key
        if certificates and (client.certified or key is None):
            if key:
                host_keys.refuse_if_revoked(key)
            certificates = False  # as OpenSSH does, judge the plain key of a bad certificate
        elif key and not settled:
            await host_keys.settle(key, credentials.prompter)
            settled = True
        else:
            raise ConnectError(
                f"Refused {host.name}: it showed a different host key on each connection.",
                step="Host key",
                fix="If several servers share this address, add the key of each to known_hosts.",
            )


async def _attempt(host: Host, client: LoginClient, route: Route, certificates: bool) -> Login:
    try:
        try:
            await _handshake(host, client, route, certificates)
        except (ConnectError, asyncssh.HostKeyNotVerifiable):
            raise
        except Exception as error:
            early = not client.authenticating
            complaint = await route.complaint() if early else None
            raise complaint or _explain(host, client, error) from error
        finally:
            await client.stop_offering()
        await client.passwords.succeeded()
    except BaseException:
        if client.connection:
            client.connection.abort()
        route.close()
        await route.wait_closed()
        raise
    return Login(host, client, route)


async def _handshake(host: Host, client: LoginClient, route: Route, certificates: bool) -> None:
    interval, count = _keepalive(host)
    host_keys = client.host_keys
    # asyncssh checks the key inside a certificate against this list, and tells us the rest.
    revoked = [key for key in host_keys.revoked if key not in host_keys.authorities]
    compression = ["zlib@openssh.com", "zlib", "none"]
    async with asyncio.timeout(None) as deadline:
        with client.timed_by(deadline):
            await asyncssh.connect(
                host.address,
                host.port,
                tunnel=route,
                username=host.user,
                client_factory=lambda: client,
                known_hosts=([], [], revoked if certificates else []),
                host_key_alias=host.ssh.host_key_alias,
                server_host_key_algs=host_keys.algorithms(certificates=certificates),
                pubkey_signature_algs=_usual_and(host.ssh.outdated_user_keys),
                ca_signature_algs=_usual_and(host.ssh.outdated_authorities),
                preferred_auth=host.ssh.preferred_authentications or AUTHENTICATION_METHODS,
                agent_forwarding=host.forward_agent and (agent_path(host) or False),
                encryption_algs=CIPHERS,
                compression_algs=compression if host.ssh.compression else compression[::-1],
                keepalive_interval=interval,
                keepalive_count_max=count,
                utf8_decode_errors="replace",
                **NOTHING_IMPLICIT,
            )


def _usual_and(algorithms: tuple[str, ...]) -> str:
    return "+" + ",".join(algorithms) if algorithms else "default"


def _keepalive(host: Host) -> tuple[float, int]:
    interval = host.ssh.server_alive_interval or KEEPALIVE_INTERVAL
    return interval, max(1, host.ssh.server_alive_count_max)


def _explain(host: Host, client: LoginClient, error: Exception) -> ConnectError:
    if client.authenticating:
        return _explain_login(host, client, error)
    place = endpoint(host.address, host.port)
    if client.connection is None:
        if isinstance(error, TimeoutError):
            sentence = f"Timed out after {client.patience:g} seconds waiting for {place}."
        else:
            sentence = f"Could not connect to {place}: {_reason(error)}."
        fix = "Check the address, your network or VPN, and any firewall on the way."
        return ConnectError(sentence, passing=True, fix=fix)
    if isinstance(error, asyncssh.KeyExchangeFailed):
        return ConnectError(
            _disagreement(place, error),
            step="SSH server",
            fix="The server offers only outdated algorithms; update it or enable current ones.",
        )
    if isinstance(error, TimeoutError):
        sentence = f"Timed out after {client.patience:g} seconds: {place} did not answer in SSH."
    elif isinstance(error, OSError | asyncssh.ConnectionLost):
        sentence = f"{place} closed the connection before the login began."
    else:
        sentence = f"{place} did not answer as an SSH server should: {_reason(error)}."
    fix = "Check that this port is an SSH server's, and that it has not banned this computer."
    return ConnectError(sentence, step="SSH server", passing=True, fix=fix)


def _disagreement(place: str, error: asyncssh.KeyExchangeFailed) -> str:
    offered = str(error).partition(" and received ")[2].split(",")
    for name in OUTDATED_SIGNATURES:
        if name in offered:
            return (
                f"{place} signs only with the outdated {name}; to allow that, "
                f"set HostKeyAlgorithms +{name} for it in ~/.ssh/config."
            )
    return f"Could not agree on encryption with {place}: {_reason(error).partition(',')[0]}."


def _explain_login(host: Host, client: LoginClient, error: Exception) -> ConnectError:
    login = f"Login to {host.name} as {host.user} failed"
    if client.asking:
        return ConnectError(f"{login}: the server stopped waiting for your answer.", step="Login")
    if "too many authentication" in str(error).lower():
        return ConnectError(
            f"{login}: the server hung up after too many wrong keys or passwords.",
            step="Login",
            fix="Name the right key in identity_file, or set IdentitiesOnly yes.",
        )
    if isinstance(error, asyncssh.PermissionDenied):
        return ConnectError(
            f"{login}: {_refusal(client)}.",
            step="Login",
            fix="Check the user name, and that your public key is in its ~/.ssh/authorized_keys.",
        )
    if isinstance(error, TimeoutError):
        reason = f"no answer in {client.patience:g} seconds"
    else:
        reason = _reason(error)
    passing = isinstance(error, OSError | asyncssh.ConnectionLost)
    return ConnectError(f"{login}: {reason}.", step="Login", passing=passing)


def _refusal(client: LoginClient) -> str:
    tried, keys = list(dict.fromkeys(client.tried)), client.keys_offered
    if len(keys) > 1:
        tried = [f"{len(keys)} keys", *(way for way in tried if way not in keys)]
    if tried:
        refusal = f"the server did not accept {clean(' or '.join(tried))}"
    else:
        refusal = "there is no key or other way in that the server takes"
    skipped = client.identities.skipped
    return f"{refusal} ({skipped[0]})" if skipped else refusal


def _reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return plain_reason(error)
    if not isinstance(error, asyncssh.Error):
        log.warning("Unexpected failure of a login", exc_info=error)
    words = clean(str(error) or type(error).__name__).rstrip(".")
    return words[:1].lower() + words[1:]
