"""Count the xterm.js escape-sequence cases that each engine passes.

The folder is test/fixtures/escape_sequence_files from the xterm.js repository.
"""

import argparse
import difflib
import sys
from pathlib import Path

from vaulterm.terminal.engines.loading import create_emulator

TARGETS = {"ghostty": 62, "pyte": 66}
COLUMNS, ROWS = 80, 25
# xterm.js leaves these out of its own run.
SKIPPED = {"t0055-EL", "t0084-CBT", "t0101-NLM", "t0103-reverse_wrap", "t0504-vim"}


def differences(engine: str, case: Path) -> list[str]:
    emulator = create_emulator(engine, COLUMNS, ROWS, 1000)
    emulator.feed(case.read_bytes().replace(b"\n", b"\r\n"))
    shown = emulator.screen_text()
    emulator.close()
    lines = case.with_suffix(".text").read_text(encoding="utf-8").split("\n")
    expected = [line.rstrip(" ") for line in [*lines, *[""] * ROWS][:ROWS]]
    return list(difflib.unified_diff(expected, shown, "xterm", engine, lineterm="", n=1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.in and NAME.text")
    parser.add_argument("--engine", choices=TARGETS, help="only this one")
    parser.add_argument("--diff", action="store_true", help="show how each failure differs")
    arguments = parser.parse_args()
    cases = [c for c in sorted(arguments.folder.glob("*.in")) if c.with_suffix(".text").exists()]
    cases = [case for case in cases if case.stem not in SKIPPED]
    if not cases:
        parser.error(f"there are no cases in {arguments.folder}")
    missed = False
    for engine in [arguments.engine] if arguments.engine else TARGETS:
        failures = {case.stem: diff for case in cases if (diff := differences(engine, case))}
        passed = len(cases) - len(failures)
        missed |= passed < TARGETS[engine]
        print(f"{engine}: {passed} of {len(cases)} (target {TARGETS[engine]})")
        for name, diff in failures.items():
            print(f"  {name}", *(diff if arguments.diff else ()), sep="\n    ")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
