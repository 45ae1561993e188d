"""Runs each case in a hidden tab, over SSH, as an unprivileged user who may use sudo.

It makes an account, so it needs root and CI=true. A case whose programs are missing is listed
as left out. The labels in the tables of cases are model-labelled.
"""

import argparse
import asyncio
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from time import monotonic
from typing import NamedTuple
from unittest import mock

import msgspec

from tests.support.accounts import throwaway_account
from tests.support.app import save_host
from tests.support.headless import HeadlessRegistry, at_prompt, headless, text_of
from tests.support.sshd import Sshd
from vaulterm.transport.scripts import remote_script
from vaulterm.workspace.pane.pane import Pane

SETS = ("development", "held_out")
TARGET_SECONDS = 2.0
STARTING_SECONDS = 40.0
TABS_AT_ONCE = 5
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin"


class Case(msgspec.Struct, forbid_unknown_fields=True):
    asks: bool
    run: str
    shows: str  # the clock starts at this text, which also proves that the program ran
    needs: list[str] = []
    setup: str = ""
    files: dict[str, str] = {}
    examinable: bool = True
    lasts: float = 4.0  # seconds for which it is watched after that text


class Outcome(NamedTuple):
    name: str
    case: Case
    shown: bool
    delay: float | None  # until Needs you
    note: str | None

    @property
    def right(self) -> bool:
        if self.case.asks:
            return self.delay is not None and self.delay <= TARGET_SECONDS
        return self.delay is None


async def watch(pane: Pane, name: str, case: Case) -> Outcome:
    began, shown_at, raised_at, note = monotonic(), None, None, None
    while monotonic() < (shown_at + case.lasts if shown_at else began + STARTING_SECONDS):
        await asyncio.sleep(0.05)
        if shown_at is None and case.shows in text_of(pane):
            shown_at = monotonic()
        if raised_at is None and pane.status.state == "needs_you":
            raised_at, note = monotonic(), pane.status.note
        if case.asks and shown_at and raised_at:
            break
    delay = None if raised_at is None else max(0.0, raised_at - (shown_at or raised_at))
    return Outcome(name, case, shown_at is not None, delay, note)


async def attempt(
    registry: HeadlessRegistry, sshd: Sshd, name: str, case: Case, verbose: bool
) -> Outcome:
    folder = Path(tempfile.mkdtemp(dir=sshd.home))
    for file, text in {**case.files, "setup": case.setup, "run": case.run}.items():
        (folder / file).write_text(text + "\n")
    for path in (folder, *folder.iterdir()):
        shutil.chown(path, sshd.user)
    pane = await at_prompt(registry, "web")
    pane.write(f"cd {folder}; . ./setup >log 2>&1 </dev/null; clear; touch ready\r".encode())
    while not ((folder / "ready").exists() and pane.status.settled):
        await asyncio.sleep(0.1)
    pane.write(b". ./run\r")
    outcome = await watch(pane, name, case)
    delay = "" if outcome.delay is None else f"{outcome.delay:.1f} s"
    verdict = "did not run" if not outcome.shown else "right" if outcome.right else "**wrong**"
    print(f"| {name} | {'yes' if case.asks else 'no'} | {delay} | {verdict} |", flush=True)
    if verbose:
        for question in pane.status.questions:
            print(f"    {question.text!r}", *(each.label for each in question.choices), sep=" · ")
        if not (outcome.right and outcome.shown):
            print(text_of(pane).rstrip(), pane.emulator.cursor, sep="\n")
            print(*(pane.sensor.explain() if pane.sensor else ()), sep="\n")
            print(pane.report and (pane.report.reading, pane.report.tmux))
    await registry.run("pane.close", [pane.id])
    return outcome


async def run_set(sshd: Sshd, cases: dict[str, Case], verbose: bool) -> list[Outcome]:
    queue, outcomes = iter(cases.items()), []
    async with headless() as registry:
        await at_prompt(registry, "web")  # keeps the connection between cases
        registry.app.windows.remove(registry.window)  # so nobody is looking

        async def work() -> None:
            for name, case in queue:
                outcomes.append(await attempt(registry, sshd, name, case, verbose))

        await asyncio.gather(*(work() for _ in range(TABS_AT_ONCE)))
    return outcomes


def summarise(outcomes: list[Outcome]) -> bool:
    ran = [each for each in outcomes if each.shown]
    asking = [each for each in ran if each.case.asks]
    delays = [each.delay for each in asking if each.delay is not None] or [0.0]
    found = sum(each.right for each in asking)
    print(f"\nAsking: {found} of {len(asking)} within {TARGET_SECONDS:.0f} s", end="; ")
    print(f"median {statistics.median(delays):.1f} s, longest {max(delays):.1f} s.")
    false = {}
    for examinable, words in ((True, "can"), (False, "cannot")):
        quiet = [each for each in ran if not each.case.asks and each.case.examinable == examinable]
        false[examinable] = sum(not each.right for each in quiet)
        print(f"False alarms where the terminal {words} be examined:", end=" ")
        print(f"{false[examinable]} of {len(quiet)}.")
    return found >= 0.95 * len(asking) and not false[True] and len(ran) == len(outcomes)


def is_installed(name: str, modules: Path | None, path: str) -> bool:
    """A program, a Node package, or `py:MODULE`."""
    if name.startswith("py:"):
        command = ["python3", "-c", f"import {name.removeprefix('py:')}"]
        return not subprocess.run(command, env={"PATH": path}, capture_output=True).returncode
    return bool(shutil.which(name, path=path) or (modules and (modules / name).exists()))


def load(part: str, modules: Path | None, path: str, wanted: list[str]) -> dict[str, Case]:
    table = tomllib.loads(Path(__file__).with_name(f"{part}.toml").read_text())
    cases = {}
    for name, case in msgspec.convert(table, dict[str, Case]).items():
        if wanted and not any(word in name for word in wanted):
            continue
        if all(is_installed(each, modules, path) for each in case.needs):
            cases[name] = case
        else:
            print(f"Left out: {name}, which needs {' and '.join(case.needs)}.")
    return cases


def hide_from_probe(name: str) -> None:
    def without(file: str) -> str:
        return remote_script(file).replace(name, "/absent")

    mock.patch("vaulterm.transport.probe.script_client.remote_script", without).start()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the cases whose names hold these")
    parser.add_argument("--set", choices=SETS)
    parser.add_argument("--modules", type=Path, help="a node_modules that any user can read")
    parser.add_argument("--path", default="", help="more folders of programs, as in PATH")
    parser.add_argument(
        "--no-tracing",
        action="store_true",
        help="hide /proc/PID/syscall from the probe, as Ubuntu does",
    )
    parser.add_argument("--verbose", action="store_true", help="print questions, and screens")
    options = parser.parse_args()
    met, path = True, f"{options.path}:{SYSTEM_PATH}".lstrip(":")
    if options.no_tracing:
        hide_from_probe("/syscall")
    with tempfile.TemporaryDirectory() as folder, throwaway_account(sudo=True) as account:
        os.environ.update(HOME=folder, VAULTERM_HOME=f"{folder}/vt")
        (account.home / ".bash_profile").write_text(
            f"PS1='$ ' LANG=C.UTF-8 PATH=~/node_modules/.bin:{shlex.quote(path)}; export LANG\n"
            "export NO_UPDATE_NOTIFIER=1 NPM_CONFIG_UPDATE_NOTIFIER=false\n"
        )
        (account.home / ".gitconfig").write_text("[user]\nname = a\nemail = a@example.org\n")
        if options.modules:
            (account.home / "node_modules").symlink_to(options.modules.resolve())
        with Sshd(folder, account=account) as sshd:
            save_host(sshd)
            for part in [options.set] if options.set else SETS:
                print(f"\n### The {part} set, at a load of {os.getloadavg()[0]:.1f}\n")
                cases = load(part, options.modules, path, options.names)
                print("| Program | Asks | Needs you after | Verdict |\n|---|---|--:|---|")
                met &= summarise(asyncio.run(run_set(sshd, cases, options.verbose)))
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
