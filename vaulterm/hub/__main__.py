"""Started by a launch, with the descriptors of its connection and, if it is shared, of the lock."""

import os
import socket
import sys

from vaulterm.hub.loading import begin_loading


def main() -> None:
    launch, *lock = map(int, sys.argv[1:])
    for descriptor in (launch, *lock):
        os.set_inheritable(descriptor, False)
    begin_loading()
    from vaulterm.hub.process import run

    run(socket.socket(fileno=launch), lock[0] if lock else None)


if __name__ == "__main__":
    main()
