"""Which operating system this is."""

import sys


def is_mac() -> bool:
    return sys.platform == "darwin"
