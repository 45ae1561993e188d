"""The values of a request, checked. Each may come from the query or from the JSON body."""

import difflib
from collections.abc import Collection, Mapping, Sequence

from vaulterm.workspace.errors import UsageError

SWITCH = {"true": True, "1": True, "false": False, "0": False}


class Values:
    def __init__(self, values: Mapping[str, object], known: Collection[str]) -> None:
        self._values = {name: value for name, value in values.items() if value is not None}
        for name in values:
            if name not in known:
                close = difflib.get_close_matches(name[:40], known, n=1)
                advice = f" Did you mean {close[0]}?" if close else ""
                raise UsageError(f"This route takes no value called {name[:40]!r}.{advice}")

    def optional_text(self, name: str) -> str | None:
        value = self._values.get(name)
        if value is not None and not isinstance(value, str):
            raise UsageError(f"{name} must be a string.")
        return value

    def text(self, name: str) -> str:
        if (value := self.optional_text(name)) is None:
            raise UsageError(f"{name} is missing.")
        return value

    def switch(self, name: str) -> bool:
        value = SWITCH.get(str(self._values.get(name, False)).lower())
        if value is None:
            raise UsageError(f"{name} must be true or false.")
        return value

    def number(self, name: str, lowest: int, highest: int, *, whole: bool = True) -> float | None:
        if name not in self._values:
            return None
        try:
            value = float(str(self._values[name]))
            if lowest <= value <= highest and (value.is_integer() or not whole):
                return value
        except ValueError:
            pass
        kind = "a whole number" if whole else "a number"
        raise UsageError(f"{name} must be {kind} from {lowest} to {highest}.")

    def words(self, name: str) -> list[str]:
        value = self._values.get(name, [])
        if not isinstance(value, list) or not all(isinstance(each, str | int) for each in value):
            raise UsageError(f"{name} must be a list of strings.")
        return [str(each) for each in value]

    def choices(self, name: str, allowed: Sequence[str]) -> list[str]:
        """One or several, with commas between them."""
        text = self.optional_text(name)
        chosen = [] if text is None else [each.strip() for each in text.split(",")]
        for each in chosen:
            if each not in allowed:
                raise UsageError(f"{name} is one of {', '.join(allowed)}, not {each[:40]!r}.")
        return chosen
