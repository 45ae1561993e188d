"""One request to the keyring. Run as a program, this reads it as JSON and prints the answer."""

import json
import sys
from typing import Literal, TypeAlias

KeyringAction: TypeAlias = Literal["available", "get", "remember", "forget"]

SERVICE = "vaulterm"
# Backends that store nothing, store plain text, or would ask for a password on our screen.
_UNFIT_BACKENDS = (
    "keyring.backends.fail",
    "keyring.backends.null",
    "keyrings.alt",
    "keyrings.cryptfile",
)


def perform(action: KeyringAction, key: str, secret: str) -> dict[str, str | bool | None]:
    """Run the request. The dict has `result` or `error`, or is empty if there is no keyring."""
    try:
        import keyring

        chosen = keyring.get_keyring()
        candidates = getattr(chosen, "backends", [chosen])
        fit = (each for each in candidates if not type(each).__module__.startswith(_UNFIT_BACKENDS))
        if (backend := next(fit, None)) is None:
            return {}
        if action == "get":
            return {"result": backend.get_password(SERVICE, key)}
        if action == "remember":
            backend.set_password(SERVICE, key, secret)
        elif action == "forget":
            if backend.get_password(SERVICE, key) is None:
                return {"result": False}
            backend.delete_password(SERVICE, key)
    except Exception as error:
        return {"error": type(error).__name__}  # a backend's message may quote the secret
    return {"result": True}


if __name__ == "__main__":
    print("", json.dumps(perform(*json.load(sys.stdin))), sep="\n")  # after what a backend prints
