"""An event loop whose clock jumps to the next timer, so that minutes pass in milliseconds."""

import asyncio
import selectors
import sys
import time


class _JumpingSelector(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        if timeout is None:
            return super().select()
        self.now += timeout + 1e-6
        return super().select(0)


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _JumpingSelector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now

    def lend_clock(self, patch):
        """To every module of the product that has been imported."""
        for name, module in list(sys.modules.items()):
            if name.startswith("vaulterm") and getattr(module, "monotonic", None) is time.monotonic:
                patch.setattr(module, "monotonic", self.time)
