"""Why the built-in login failed, in a sentence."""

import logging

from vaulterm.base.text import clean
from vaulterm.config.models import Host
from vaulterm.transport.errors import ConnectError, endpoint, plain_reason
from vaulterm.transport.ssh.adapter import asyncssh, implemented
from vaulterm.transport.ssh.handshake import LoginClient

log = logging.getLogger(__name__)

# By asyncssh's word for each kind of algorithm.
_OPTIONS = {
    "key exchange": "KexAlgorithms",
    "host key": "HostKeyAlgorithms",
    "encryption": "Ciphers",
    "MAC": "MACs",
}


def explain(host: Host, client: LoginClient, error: Exception) -> ConnectError:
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
        lack = "did not finish the key exchange" if client.greeted else "sent no SSH greeting"
        sentence = f"Timed out after {client.patience:g} seconds: {place} {lack}."
    elif isinstance(error, OSError | asyncssh.ConnectionLost):
        sentence = f"{place} closed the connection before the login began."
    else:
        sentence = f"{place} did not answer as an SSH server should: {_reason(error)}."
    fix = "Check that this port is an SSH server's, and that it has not banned this computer."
    return ConnectError(sentence, step="SSH server", passing=True, fix=fix)


def ran_out_of_attempts(error: Exception) -> bool:
    return "too many authentication" in str(error).lower()


def unmatched_offer(error: Exception) -> list[str]:
    """What the server offered, of the kind of algorithm on which the two could not agree."""
    return str(error).partition(" and received ")[2].split(",")


def _disagreement(place: str, error: asyncssh.KeyExchangeFailed) -> str:
    kind, offered = str(error).partition(" algorithm found")[0], unmatched_offer(error)
    option = next((option for word, option in _OPTIONS.items() if word in kind), None)
    if option and (name := next(iter(implemented(offered)), None)):
        return (
            f"{place} offers only algorithms that are turned off, such as {name}; to allow it, "
            f"set {option} +{name} for it in ~/.ssh/config."
        )
    return f"Could not agree on encryption with {place}: {_reason(error).partition(',')[0]}."


def _explain_login(host: Host, client: LoginClient, error: Exception) -> ConnectError:
    login = f"Login to {host.label} as {host.user} failed"
    if client.asking:
        return ConnectError(f"{login}: the server stopped waiting for your answer.", step="Login")
    if ran_out_of_attempts(error):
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
        refusal = "the server accepts none of the login methods that were available"
    skipped = client.identities.skipped
    return f"{refusal} ({skipped[0]})" if skipped else refusal


def _reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return plain_reason(error)
    if not isinstance(error, asyncssh.Error):
        log.warning("Unexpected failure of a login", exc_info=error)
    words = clean(str(error) or type(error).__name__).rstrip(".")
    return words[:1].lower() + words[1:]
