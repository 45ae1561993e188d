"""Started by a launch, with the descriptors of its connection and, if it is shared, of the lock."""

import contextlib
import gc
import os
import socket
import sys

from vaulterm.base.attach_protocol import message


def main() -> None:
    launch, *lock = map(int, sys.argv[1:])
    for descriptor in (launch, *lock):
        os.set_inheritable(descriptor, False)
    first = socket.socket(fileno=launch)
    # Loading makes objects that live for good. Searching them for garbage would slow the launch.
    gc.disable()
    try:
        from vaulterm.cli.hub.process import run
    except ImportError as error:
        problem = f"The installation is incomplete ({error}). Install Vaulterm again."
        with contextlib.suppress(OSError):
            first.recv(1 << 20)  # unread input would turn our answer into a reset
            first.sendall(message("closed", problem=problem))
        return
    run(first, lock[0] if lock else None)


if __name__ == "__main__":
    main()
