"""Logging what warnings and C libraries print, since the hub has no terminal."""

import asyncio
import logging
import os
import sys
import tempfile
from contextlib import suppress
from typing import IO

KEPT_BYTES = 16 * 1024
COLLECT_SECONDS = 10

log = logging.getLogger(__name__)


class DivertedStderr:
    """Logs what is written to descriptor 2, through a file: a full pipe would block the loop."""

    def __init__(self) -> None:
        self._original = os.dup(2)
        with _open_sink() as sink:
            os.dup2(sink.fileno(), 2)
        self._sink = os.dup(2)
        self._collect_regularly()

    def close(self) -> None:
        self._timer.cancel()
        with suppress(OSError, ValueError):
            sys.stderr.flush()
        os.dup2(self._original, 2)
        os.close(self._original)
        self._collect()
        os.close(self._sink)

    def _collect_regularly(self) -> None:
        self._collect()
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(COLLECT_SECONDS, self._collect_regularly)

    def _collect(self) -> None:
        with suppress(OSError):
            if size := os.fstat(self._sink).st_size:
                output = os.pread(self._sink, KEPT_BYTES, max(size - KEPT_BYTES, 0))
                os.ftruncate(self._sink, 0)
                os.lseek(self._sink, 0, os.SEEK_SET)
                log.warning("Written to stderr: %s", output.decode(errors="replace").rstrip())


def _open_sink() -> IO[bytes]:
    try:
        return tempfile.TemporaryFile()
    except OSError:
        return open(os.devnull, "wb")
