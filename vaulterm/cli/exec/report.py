"""What `vaulterm exec` shows a person: a line of progress, and the hosts grouped by result."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from vaulterm.base.text import clean, without_sequences
from vaulterm.cli.output import print_text
from vaulterm.features.hosts.exec import HostResult

NAMES_IN_PROGRESS = 5


class ProgressLine:
    """One line on stderr that is written over, if that is a terminal."""

    def __init__(self) -> None:
        self.hidden = False  # a question has the terminal
        self._is_terminal = bool(sys.stderr and sys.stderr.isatty()) and os.getenv("TERM") != "dumb"
        self._latest = self._on_screen = ""

    def show_count(self, names: Sequence[str], results: Mapping[str, HostResult]) -> None:
        left = [name for name in names if name not in results]
        failed = sum(each.failed for each in results.values())
        done = f"{len(results)} of {len(names)} done" + (f", {failed} failed" if failed else "")
        awaited = ", ".join(left[:NAMES_IN_PROGRESS]) + ("…" if left[NAMES_IN_PROGRESS:] else "")
        self._latest = f"{done}. Waiting for {awaited}"
        self.show(self._latest)

    def show(self, text: str) -> None:
        if self._is_terminal and not self.hidden and text != self._on_screen:
            # Wrapping is off meanwhile, so that a long line stays one row.
            sys.stderr.write(f"\r\x1b[K\x1b[?7l{clean(text)}\x1b[?7h")
            sys.stderr.flush()
            self._on_screen = text

    @contextlib.contextmanager
    def hide(self) -> Iterator[None]:
        self.show("")
        self.hidden = True
        try:
            yield
        finally:
            self.hidden = False
            self.show(self._latest)


class ResultPrinter:
    """Prints each different result once, under the names of the hosts that gave it."""

    def __init__(self) -> None:
        self._printed: set[str] = set()
        self._first_host_with: dict[HostResult, str] = {}

    def print_new(self, results: Iterable[HostResult]) -> None:
        """Print the results that are new. Failures come last, where they stay in view."""
        groups: dict[HostResult, list[str]] = {}
        for result in results:
            if result.host not in self._printed:
                self._printed.add(result.host)
                groups.setdefault(result._replace(host=""), []).append(result.host)
        for result in sorted(groups, key=lambda each: (each.failed, -len(groups[each]))):
            names = groups[result]
            lines = _result_lines(result)
            first = self._first_host_with.setdefault(result, names[0])
            if lines and first != names[0]:
                lines = [f"  The same as {first}, above."]
            count = f" ({len(names)} hosts)" if len(names) > 1 else ""
            code = f": exit code {result.exit_code}" if result.exit_code else ""
            heading = f"{'✗' if result.failed else '✓'} {', '.join(names)}{count}{code}"
            print_text("\n".join([heading, *lines, ""]))

    def print_total(self, results: Sequence[HostResult]) -> None:
        if len(results) > 1:
            failed = sum(each.failed for each in results)
            print_text(f"{len(results) - failed} succeeded, {failed} failed.")


def _result_lines(result: HostResult) -> list[str]:
    """Every line from a host has a bar before it, so that none can pass for a heading."""
    lines = [f"  │ {line}" for line in _plain_lines(result.stdout)]
    lines += [f"  ! {line}" for line in _plain_lines(result.stderr)]
    return [*lines, f"  {clean(result.problem, 1000)}"] if result.problem else lines


def _plain_lines(text: str) -> list[str]:
    plain = without_sequences(text).expandtabs()
    return re.split(r"\r\r?\n|\n|\r", plain.removesuffix("\n").rstrip("\r")) if plain else []
