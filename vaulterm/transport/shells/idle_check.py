"""Judging whether a shell can be replaced without the user losing anything."""

import asyncio
import re
import time
from collections.abc import Callable

from vaulterm.smart.events import ProcessReport
from vaulterm.transport.probe.probed_shell import ProbedShell
from vaulterm.transport.session import SCAN_AFTER_ENTER_SECONDS
from vaulterm.transport.shells.startup.prompt import TAIL_BYTES, waiting_shell

FRESH_REPORT_SECONDS = 5.0


class IdleCheck:
    """A shell is idle if it is at its prompt, with no job and with nothing typed there."""

    def __init__(self) -> None:
        self.unsubmitted = 0  # characters typed since a line was last entered or thrown away
        self._typed_at = 0.0
        self._reports: asyncio.Queue[ProcessReport] | None = None  # while one is awaited

    def input_received(self, data: bytes) -> None:
        self._typed_at = time.monotonic()
        *ended, rest = re.split(rb"[\r\n\x03\x15]", data[-TAIL_BYTES:])
        if ended:
            self.unsubmitted = 0
        for key in rest.decode(errors="replace").replace("\f", ""):
            self.unsubmitted = max(0, self.unsubmitted + (-1 if key in "\b\x7f" else 1))

    def process_report_received(self, report: ProcessReport) -> None:
        if report.foreground and report.asked_at > self._typed_at:
            self.unsubmitted = 0  # the keys were for that program
        if self._reports:
            self._reports.put_nowait(report)

    async def is_idle(self, probed: ProbedShell, request_report: Callable[[], None]) -> bool:
        """Whether the shell is idle, by a report taken after it had time to start the last line."""
        probed.awaits_prompt = True
        try:
            await asyncio.sleep(SCAN_AFTER_ENTER_SECONDS)
            since = time.monotonic()
            reports = self._reports = asyncio.Queue()
            request_report()
            async with asyncio.timeout(FRESH_REPORT_SECONDS):
                while (report := await reports.get()).asked_at < since:
                    request_report()
        except TimeoutError:
            return False
        finally:
            self._reports = None
            probed.awaits_prompt = False
        is_busy = report.foreground or report.jobs or self.unsubmitted
        return bool(waiting_shell(report)) and not is_busy
