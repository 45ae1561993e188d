"""The built-in login: reach the server with asyncssh, check its key, and authenticate."""

import asyncio
import contextlib
import logging

from vaulterm.base.text import clean
from vaulterm.config.hosts.targets import join_port
from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError, NeedsOpenSsh, plain_reason
from vaulterm.transport.ssh.adapter import (
    asyncssh,
    first_unimplemented,
    skip_ignore_packets,
    supported_algorithms,
)
from vaulterm.transport.ssh.adapter.packets import receive_in_bulk
from vaulterm.transport.ssh.auth.credentials import Credentials
from vaulterm.transport.ssh.auth.host_keys import HostKeys
from vaulterm.transport.ssh.console import ConsoleListener, LoginConsole
from vaulterm.transport.ssh.handshake import ANSWERS, PASSWORD, LoginClient
from vaulterm.transport.ssh.login import Login, connection_options
from vaulterm.transport.ssh.routes import Route, route_to

log = logging.getLogger(__name__)

KERBEROS = "gssapi-with-mic"
AUTHENTICATION_METHODS = ("publickey", "keyboard-interactive", "password")
# The ssh config's option for each kind of algorithm, by asyncssh's word for it.
_ALGORITHM_OPTIONS = {
    "key exchange": "KexAlgorithms",
    "host key": "HostKeyAlgorithms",
    "encryption": "Ciphers",
    "MAC": "MACs",
}


class BuiltinLogin(Login):
    """A login that asyncssh made. `client` records how, for the doctor."""

    def __init__(self, client: LoginClient, route: Route) -> None:
        assert client.connection is not None
        super().__init__(client.host, client.connection)
        self.client = client
        self._route = route
        skip_ignore_packets(self.connection)
        receive_in_bulk(self.connection)
        if "ForwardX11Trusted no" in self.host.ssh.review.for_openssh:
            self.connection.set_extra_info(x11=False)  # asyncssh has only trusted forwarding

    async def _release(self) -> None:
        self.connection.close()
        await self.connection.wait_closed()
        await self._route.release()


async def log_in(
    host: Host,
    credentials: Credentials,
    console: LoginConsole,
    bastion: asyncssh.SSHClientConnection | None,
    *,
    may_use_openssh: bool,
) -> BuiltinLogin:
    """Log in with asyncssh. Raises ConnectError, or NeedsOpenSsh if `may_use_openssh`.

    An unknown host key ends the handshake. The user is asked with no connection open, so no
    timeout runs and the server learns nothing; then the host is dialled again.
    """
    for kind, names in host.ssh.algorithms._asdict().items():
        if not supported_algorithms(names):
            lack = f"the built-in login has none of the config's {kind.replace('_', ' ')}"
            raise NeedsOpenSsh(lack) if may_use_openssh else ConnectError(f"{host.label}: {lack}.")
    host_keys = await asyncio.to_thread(HostKeys, host, credentials.accepted_host_keys)
    if may_use_openssh and host_keys.unsupported_key_type:
        raise NeedsOpenSsh(f"known_hosts lists it by an {host_keys.unsupported_key_type} key")
    certificates = bool(host_keys.authorities)
    accepted = False
    while True:
        client = LoginClient(host, credentials, host_keys, may_use_openssh=may_use_openssh)
        # A ProxyCommand that talks to the user is left to OpenSSH, which runs it only once.
        proxy_console = LoginConsole(console.prompter) if may_use_openssh else console
        if may_use_openssh:
            proxy_console.watch(ConsoleListener(lambda _: None, client.on_proxy_question))
        try:
            route = route_to(host, bastion, proxy_console)
            return await _attempt_login(client, route, certificates)
        except asyncssh.HostKeyNotVerifiable:
            key = client.presented_key
        if certificates and (client.certified or key is None):
            if key:
                host_keys.refuse_if_revoked(key)
            certificates = False  # as OpenSSH does, judge the plain key of a bad certificate
        elif key and not accepted:
            await host_keys.accept_or_refuse(key, credentials.prompter)
            accepted = True
        else:
            raise host_keys.refusal(
                "it showed a different host key on each connection",
                "If several servers share this address, add the key of each to known_hosts.",
            )


async def _attempt_login(client: LoginClient, route: Route, certificates: bool) -> BuiltinLogin:
    async with contextlib.AsyncExitStack() as on_failure:
        on_failure.push_async_callback(route.release)
        on_failure.callback(client.abort)
        try:
            async with client.connecting():
                await _connect(client, route, certificates)
            await client.passwords.confirm()
        except (ConnectError, NeedsOpenSsh, asyncssh.HostKeyNotVerifiable):
            raise
        except Exception as error:
            if client.may_use_openssh and (reason := _reason_to_try_openssh(client, error)):
                raise NeedsOpenSsh(reason) from error
            if client.authenticating:
                raise _explain_login(client, error) from error
            raise await route.explain_failure() or _explain_handshake(client, error) from error
        finally:
            client.passwords.release_lock()
        on_failure.pop_all()
    route.on_logged_in()
    return BuiltinLogin(client, route)


def _reason_to_try_openssh(client: LoginClient, error: Exception) -> str | None:
    if client.proxy_question:
        return "its ProxyCommand asks questions in the terminal"
    if isinstance(error, asyncssh.KeyExchangeFailed):
        allowed = {name for names in client.host.ssh.algorithms for name in names}
        if name := first_unimplemented(_unmatched_offer(error), allowed):
            return f"the server needs {name}"
    if _ran_out_of_attempts(error) and client.identities.agent_keys_delayed:
        return "the server hung up before the agent's keys had their turn"
    in_handshake = client.server_greeted and not client.authenticating
    if in_handshake and isinstance(error, asyncssh.ProtocolError):
        return "the built-in login did not understand the server"
    return None


async def _connect(client: LoginClient, route: Route, certificates: bool) -> None:
    host, host_keys = client.host, client.host_keys
    algorithms = host.ssh.algorithms
    # asyncssh checks the key inside a certificate against this list, and leaves the rest to us.
    revoked = [key for key in host_keys.revoked if key not in host_keys.authorities]
    compression = ["zlib@openssh.com", "zlib", "none"]
    methods = host.ssh.preferred_authentications or AUTHENTICATION_METHODS
    if host.ssh.kerberos and KERBEROS not in methods:
        methods = (KERBEROS, *methods)
    await asyncssh.connect(
        host.address,
        host.port,
        tunnel=route,
        client_factory=lambda: client,
        known_hosts=([], [], revoked if certificates else []),
        host_key_alias=host.ssh.host_key_alias,
        server_host_key_algs=host_keys.algorithms(certificates=certificates),
        server_host_keys_handler=client.on_host_keys if host_keys.accepts_updates else None,
        pubkey_signature_algs=supported_algorithms(algorithms.user_keys),
        ca_signature_algs=supported_algorithms(
            n for n in algorithms.authorities if "-cert-" not in n
        ),
        preferred_auth=methods,
        kex_algs=supported_algorithms(algorithms.key_exchanges),
        encryption_algs=supported_algorithms(algorithms.ciphers),
        mac_algs=supported_algorithms(algorithms.macs),
        compression_algs=compression if host.ssh.compression else compression[::-1],
        **connection_options(host),
    )


def _explain_handshake(client: LoginClient, error: Exception) -> ConnectError:
    place = join_port(client.host.address, client.host.port)
    if client.connection is None:
        if isinstance(error, TimeoutError):
            sentence = f"Timed out after {client.timeout_seconds:g} seconds waiting for {place}."
        else:
            sentence = f"Could not connect to {place}: {_error_reason(error)}."
        fix = "Check the address, your network or VPN, and any firewall on the way."
        return ConnectError(sentence, retryable=True, fix=fix)
    if isinstance(error, asyncssh.KeyExchangeFailed):
        return ConnectError(
            _explain_algorithm_mismatch(place, error),
            step="SSH server",
            fix="The server offers only outdated algorithms; update it or enable current ones.",
        )
    if isinstance(error, TimeoutError):
        lack = (
            "did not finish the key exchange" if client.server_greeted else "sent no SSH greeting"
        )
        sentence = f"Timed out after {client.timeout_seconds:g} seconds: {place} {lack}."
    elif isinstance(error, OSError | asyncssh.ConnectionLost):
        sentence = f"{place} closed the connection before the login began."
    else:
        sentence = f"{place} did not answer as an SSH server should: {_error_reason(error)}."
    fix = "Check that this port is an SSH server's, and that it has not banned this computer."
    return ConnectError(sentence, step="SSH server", retryable=True, fix=fix)


def _ran_out_of_attempts(error: Exception) -> bool:
    return "too many authentication" in str(error).lower()


def _unmatched_offer(error: Exception) -> list[str]:
    """What the server offered, of the kind of algorithm on which the two could not agree."""
    return str(error).partition(" and received ")[2].split(",")


def _explain_algorithm_mismatch(place: str, error: asyncssh.KeyExchangeFailed) -> str:
    kind, offered = str(error).partition(" algorithm found")[0], _unmatched_offer(error)
    option = next((option for word, option in _ALGORITHM_OPTIONS.items() if word in kind), None)
    if option and (name := next(iter(supported_algorithms(offered)), None)):
        return (
            f"{place} offers only algorithms that are turned off, such as {name}; to allow it, "
            f"set {option} +{name} for it in ~/.ssh/config."
        )
    return f"Could not agree on encryption with {place}: {_error_reason(error).partition(',')[0]}."


def _explain_login(client: LoginClient, error: Exception) -> ConnectError:
    login = f"Login to {client.host.label} as {client.host.user} failed"
    if client.asking:
        return ConnectError(f"{login}: the server stopped waiting for your answer.", step="Login")
    if _ran_out_of_attempts(error):
        return ConnectError(
            f"{login}: the server hung up after too many wrong keys or passwords.",
            step="Login",
            fix="Name the right key in identity_file, or set IdentitiesOnly yes.",
        )
    if isinstance(error, asyncssh.PermissionDenied):
        return ConnectError(
            f"{login}: {_explain_refusal(client)}.",
            step="Login",
            fix="Check the user name, and that your public key is in its ~/.ssh/authorized_keys.",
        )
    if isinstance(error, TimeoutError):
        reason = f"no answer in {client.timeout_seconds:g} seconds"
    else:
        reason = _error_reason(error)
    retryable = isinstance(error, OSError | asyncssh.ConnectionLost)
    return ConnectError(f"{login}: {reason}.", step="Login", retryable=retryable)


def _explain_refusal(client: LoginClient) -> str:
    tried = list(dict.fromkeys(client.attempts))
    keys = [name for name in client.attempts if name not in (PASSWORD, ANSWERS)]
    if len(keys) > 1:
        tried = [f"{len(keys)} keys", *(way for way in tried if way not in keys)]
    if tried:
        refusal = f"the server did not accept {clean(' or '.join(tried))}"
    else:
        refusal = "the server accepts none of the login methods that were available"
    skipped = client.identities.skipped
    return f"{refusal} ({skipped[0]})" if skipped else refusal


def _error_reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return plain_reason(error)
    if not isinstance(error, asyncssh.Error):
        log.warning("Unexpected failure of a login", exc_info=error)
    words = clean(str(error) or type(error).__name__).rstrip(".")
    return words[:1].lower() + words[1:]
