"""The checks of `vaulterm doctor NAME`."""

from typing import Literal, NamedTuple


class CheckResult(NamedTuple):
    step: str
    outcome: Literal["ok", "warn", "fail"]  # a "fail" ends the checks; "warn" is a missing feature
    detail: str
    fix: str | None = None
