"""Regular expressions that are compiled at first use. Compiling all at import slows a launch."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    """Stands in for an `re.Pattern`, and keeps each attribute that it has fetched from it."""

    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, value)
        return value


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Like `re.compile`, for a constant. Call its methods: the functions of `re` refuse it."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(pattern, flags))
