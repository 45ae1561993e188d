"""Key pairs for the sntrup761 key exchange, made while other work goes on.

A pair takes tens of milliseconds, and pqcrypto holds the interpreter's lock throughout. A thread
would stall every pane for that long, so a short-lived process makes it. Starting a process costs
as much again, so while many logins follow each other, one process makes several.
"""

import asyncio
import importlib.util
import os
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic

from vaulterm.system.processes import programs

PUBLIC_BYTES, PRIVATE_BYTES = 1158, 1763
PAIR_BYTES = PUBLIC_BYTES + PRIVATE_BYTES
PROCESS_SECONDS = 10.0
MAX_BATCH = 10
MAX_PROCESSES = 8
RECENT_SECONDS = 5.0
SCRIPT = """
import sys
sys.path = sys.argv[2:]
from pqcrypto.kem import sntrup_761
for _ in range(int(sys.argv[1])):
    sys.stdout.buffer.write(b"".join(sntrup_761.keygen()))
"""

_executor = ThreadPoolExecutor(min(MAX_PROCESSES, os.cpu_count() or 1), "key pair")
_prepared: deque[tuple[Future[bytes], int]] = deque()  # a batch, and where in it a pair begins
_taken_at: deque[float] = deque(maxlen=MAX_BATCH)


def make_ahead() -> None:
    """Start making a pair as a login begins. An unused pair is kept for the next login."""
    if not _prepared:
        count = max(1, sum(monotonic() - then < RECENT_SECONDS for then in _taken_at))
        batch = _executor.submit(_generate_pairs, count)
        _prepared.extend((batch, number * PAIR_BYTES) for number in range(count))


async def take() -> tuple[bytes, bytes]:
    """A public key and its private one, never given out twice."""
    make_ahead()
    _taken_at.append(monotonic())
    batch, start = _prepared.popleft()
    pair = (await asyncio.shield(asyncio.wrap_future(batch)))[start : start + PAIR_BYTES]
    if len(pair) != PAIR_BYTES:
        # An upgrade may have removed the files under a running hub. What it has loaded still works.
        from pqcrypto import kem

        pair = b"".join(await asyncio.to_thread(kem.sntrup_761.keygen))
    return pair[:PUBLIC_BYTES], pair[PUBLIC_BYTES:]


def _generate_pairs(count: int) -> bytes:
    """Make `count` public keys, each followed by its private one. Empty if the process fails."""
    if not importlib.util.find_spec("pqcrypto"):
        return b""
    try:
        argv = [sys.executable, "-IS", "-c", SCRIPT, str(count), *filter(None, sys.path)]
        return asyncio.run(programs.run(argv, os.environ, seconds=PROCESS_SECONDS)).stdout
    except OSError:
        return b""
