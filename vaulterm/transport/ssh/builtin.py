"""The built-in login: reach the server with asyncssh, check its key, and authenticate."""

import asyncio

from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError, Handover
from vaulterm.transport.ssh.adapter import asyncssh, implemented, lacking, skip_ignore_packets
from vaulterm.transport.ssh.adapter.packets import receive_in_bulk
from vaulterm.transport.ssh.auth.credentials import Credentials
from vaulterm.transport.ssh.auth.host_keys import HostKeys
from vaulterm.transport.ssh.console import Console, Watcher
from vaulterm.transport.ssh.failures import explain, ran_out_of_attempts, unmatched_offer
from vaulterm.transport.ssh.handshake import LoginClient
from vaulterm.transport.ssh.login import Login, connection_options
from vaulterm.transport.ssh.routes import Route, route_to

KERBEROS = "gssapi-with-mic"
AUTHENTICATION_METHODS = ("publickey", "keyboard-interactive", "password")


class BuiltinLogin(Login):
    """A login of asyncssh's, with what it took to make it."""

    def __init__(self, host: Host, client: LoginClient, route: Route) -> None:
        assert client.connection is not None
        super().__init__(host, client.connection, client)
        self.client = client
        self._route = route
        skip_ignore_packets(self.connection)
        receive_in_bulk(self.connection)
        if "ForwardX11Trusted no" in host.ssh.review.for_openssh:
            self.connection.set_extra_info(x11=False)  # it can only trust fully

    async def _release(self) -> None:
        self.connection.close()
        await self.connection.wait_closed()
        await self._route.release()


async def log_in(
    host: Host,
    credentials: Credentials,
    console: Console,
    bastion: asyncssh.SSHClientConnection | None,
    *,
    may_hand_over: bool,
) -> BuiltinLogin:
    """Raises ConnectError, or Handover if it may.

    An unknown host key ends the handshake. The user is asked with no connection open, so no
    clock runs and the server learns nothing; then the host is dialled again.
    """
    for kind, names in host.ssh.algorithms._asdict().items():
        if not implemented(names):
            lack = f"the built-in login has none of the config's {kind.replace('_', ' ')}"
            raise Handover(lack) if may_hand_over else ConnectError(f"{host.label}: {lack}.")
    host_keys = await asyncio.to_thread(HostKeys, host, credentials.accepted_host_keys)
    if may_hand_over and host_keys.foreign_kind:
        raise Handover(f"known_hosts lists it by an {host_keys.foreign_kind} key")
    certificates, settled = bool(host_keys.authorities), False
    while True:
        client = LoginClient(host, credentials, host_keys, may_hand_over=may_hand_over)
        # A ProxyCommand that talks to the user is left to OpenSSH, which runs it only once.
        audience = Console(console.prompter) if may_hand_over else console
        if may_hand_over:
            audience.watch(Watcher(lambda _: None, client.proxy_asked))
        try:
            return await _attempt(host, client, route_to(host, bastion, audience), certificates)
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
                f"Refused {host.label}: it showed a different host key on each connection.",
                step="Host key",
                fix="If several servers share this address, add the key of each to known_hosts.",
            )


async def _attempt(
    host: Host, client: LoginClient, route: Route, certificates: bool
) -> BuiltinLogin:
    try:
        try:
            await _handshake(host, client, route, certificates)
        except (ConnectError, Handover, asyncssh.HostKeyNotVerifiable):
            raise
        except Exception as error:
            if client.may_hand_over and (reason := _openssh_may_do_better(host, client, error)):
                raise Handover(reason) from error
            early = not client.authenticating
            complaint = await route.complaint() if early else None
            raise complaint or explain(host, client, error) from error
        finally:
            await client.stop_offering()
        await client.passwords.succeeded()
    except BaseException:
        if client.connection:
            client.connection.abort()
        await route.release()
        raise
    route.logged_in()
    return BuiltinLogin(host, client, route)


def _openssh_may_do_better(host: Host, client: LoginClient, error: Exception) -> str | None:
    if client.proxy_question:
        return "its ProxyCommand asks questions in the terminal"
    if isinstance(error, asyncssh.KeyExchangeFailed):
        allowed = {name for names in host.ssh.algorithms for name in names}
        if name := lacking(unmatched_offer(error), allowed):
            return f"the server needs {name}"
    if ran_out_of_attempts(error) and client.identities.kept_agent_waiting:
        return "the server hung up before the agent's keys had their turn"
    if isinstance(error, asyncssh.ProtocolError) and client.greeted and not client.authenticating:
        return "the built-in login did not understand the server"
    return None


async def _handshake(host: Host, client: LoginClient, route: Route, certificates: bool) -> None:
    host_keys, algorithms = client.host_keys, host.ssh.algorithms
    # asyncssh checks the key inside a certificate against this list, and tells us the rest.
    revoked = [key for key in host_keys.revoked if key not in host_keys.authorities]
    compression = ["zlib@openssh.com", "zlib", "none"]
    methods = host.ssh.preferred_authentications or AUTHENTICATION_METHODS
    if host.ssh.kerberos and KERBEROS not in methods:
        methods = (KERBEROS, *methods)
    async with asyncio.timeout(None) as deadline:
        with client.timed_by(deadline):
            await asyncssh.connect(
                host.address,
                host.port,
                tunnel=route,
                client_factory=lambda: client,
                known_hosts=([], [], revoked if certificates else []),
                host_key_alias=host.ssh.host_key_alias,
                server_host_key_algs=host_keys.algorithms(certificates=certificates),
                server_host_keys_handler=client.keys_announced if host_keys.updates else None,
                pubkey_signature_algs=implemented(algorithms.user_keys),
                ca_signature_algs=implemented(
                    n for n in algorithms.authorities if "-cert-" not in n
                ),
                preferred_auth=methods,
                kex_algs=implemented(algorithms.key_exchanges),
                encryption_algs=implemented(algorithms.ciphers),
                mac_algs=implemented(algorithms.macs),
                compression_algs=compression if host.ssh.compression else compression[::-1],
                **connection_options(host),
            )
