"""Gives asyncssh sntrup761x25519, the only post-quantum key exchange of OpenSSH 9.0 to 9.8."""

from collections.abc import Callable, Sequence
from hashlib import sha512
from types import SimpleNamespace
from typing import Any

from asyncssh import kex, kex_dh
from asyncssh.crypto import Curve25519DH

from vaulterm.transport.ssh import key_pairs

try:
    from pqcrypto.kem import sntrup_761
except ImportError:  # pqcrypto has no wheel for this system
    sntrup_761 = None

CIPHERTEXT_BYTES = 1039
SNTRUP_NAMES = ("sntrup761x25519-sha512", "sntrup761x25519-sha512@openssh.com")


def is_post_quantum(name: str) -> bool:
    return name.startswith(("sntrup", "mlkem"))


def on_exchanges_offered(connection: Any, callback: Callable[[list[str]], None]) -> None:
    """Call back with the server's key exchanges before one is chosen. The callback may raise."""

    def choose(kind: str, ours: Sequence[bytes], theirs: Sequence[bytes]) -> Any:
        del vars(connection)["_choose_alg"]  # the key exchange is chosen first
        callback([name.decode(errors="replace") for name in theirs])
        return connection._choose_alg(kind, ours, theirs)

    vars(connection)["_choose_alg"] = choose


class _SntrupExchange(kex_dh._KexHybridECDH):
    """The hybrid exchange, with a key pair made elsewhere. asyncssh's own blocks to make one."""

    def __init__(self, name: bytes, connection: Any, hash_function: Any) -> None:
        kex_dh._KexECDH.__init__(self, name, connection, hash_function, Curve25519DH)

    async def start(self) -> None:
        public_key, private_key = await key_pairs.take()
        vars(self)["_pq"] = SimpleNamespace(  # all that a client uses of asyncssh's KEM
            ciphertext_bytes=CIPHERTEXT_BYTES,
            decaps=lambda ciphertext: bytes(sntrup_761.decaps(private_key, ciphertext)),
        )
        self._client_pub = public_key + self._client_pub
        await super().start()


if sntrup_761:
    for _name in SNTRUP_NAMES:
        # Not a default, since the demo's server would then offer it too.
        kex.register_kex_alg(_name.encode(), _SntrupExchange, sha512, (), False)
