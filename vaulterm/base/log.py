"""The app's log. It holds no secrets and no terminal content."""

import logging
import logging.handlers
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

LOG_BYTES = 1_000_000


class _TracebackFormatter(logging.Formatter):
    """Omits an exception's message, which can quote what was typed or printed."""

    def formatException(self, ei: Any) -> str:
        kind, _, trace = ei
        return "".join([*traceback.format_tb(trace), kind.__name__])


def start_log(path: Path) -> None:
    """Log only our own warnings, since libraries quote what they send and receive."""
    logging.raiseExceptions = False
    logging.getLogger().addHandler(logging.NullHandler())
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handler = logging.handlers.RotatingFileHandler(
            path, maxBytes=LOG_BYTES, backupCount=1, delay=True
        )
        handler.setFormatter(_TracebackFormatter("%(asctime)s %(name)s %(message)s"))
        logging.getLogger("vaulterm").addHandler(handler)
