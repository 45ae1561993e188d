"""Events with listeners."""

import logging
from collections.abc import Callable
from typing import Generic, ParamSpec

P = ParamSpec("P")

log = logging.getLogger(__name__)


class Signal(Generic[P]):
    """An event whose listeners are called at once, in the order in which they connected.

    A listener's failure is logged. It reaches neither the other listeners nor the emitter.
    """

    def __init__(self) -> None:
        self._listeners: tuple[Callable[P, object], ...] = ()

    def connect(self, listener: Callable[P, object]) -> Callable[[], None]:
        """Listen until the returned function is called."""
        self._listeners += (listener,)

        def disconnect() -> None:
            self._listeners = tuple(each for each in self._listeners if each is not listener)

        return disconnect

    def emit(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for listener in self._listeners:
            try:
                listener(*args, **kwargs)
            except Exception:
                log.exception("A listener failed")


def connect_all(listener: Callable[P, object], *signals: Signal[P]) -> Callable[[], None]:
    """Listen to several signals, until the returned function is called."""
    disconnects = [signal.connect(listener) for signal in signals]

    def disconnect() -> None:
        for each in disconnects:
            each()

    return disconnect
