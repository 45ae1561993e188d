"""OpenSSH's pattern lists: `*`, `?`, and `!` to exclude.

Not fnmatch: the brackets in "[host]:2222" are literal.
"""

import re
from functools import lru_cache


@lru_cache(maxsize=4096)
def _wildcard(pattern: str) -> re.Pattern[str]:
    first, *rest = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    # Atomic groups keep a pattern of many stars from backtracking without end.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""))


def matches(name: str, patterns: list[str]) -> bool:
    matched = False
    for pattern in patterns:
        bare = pattern.removeprefix("!")
        if _wildcard(bare).fullmatch(name) if "*" in bare or "?" in bare else bare == name:
            if bare != pattern:
                return False
            matched = True
    return matched
