"""`vaulterm doctor`: what works on a host or on this computer, and how to mend the rest."""

import asyncio
import logging
import os
import platform
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from vaulterm import __version__
from vaulterm.base.text import clean_lines
from vaulterm.cli.login import TerminalPrompter
from vaulterm.cli.output import print_text
from vaulterm.client.instances import running_instances
from vaulterm.config.hosts.store import load_hosts
from vaulterm.config.models import ConfigError
from vaulterm.config.openssh.query import find_ssh
from vaulterm.config.paths import Paths
from vaulterm.config.secrets import Secrets
from vaulterm.config.state import StateStore
from vaulterm.notify.notifier import NotificationTarget
from vaulterm.system.desktop import has_desktop
from vaulterm.terminal.engines.loading import EngineUnavailable, load_engine
from vaulterm.transport.containers.doctor import diagnose_container
from vaulterm.transport.doctor import CheckResult
from vaulterm.transport.doctor.login import diagnose
from vaulterm.workspace.stores import Stores

STEP_WIDTH = 18
MIN_WIDTH = 60


def doctor(arguments: Namespace) -> int:
    logging.getLogger().addHandler(logging.NullHandler())  # errors are printed as findings
    if arguments.self_test:
        from vaulterm.cli.doctor.self_test import self_test

        if arguments.name:
            raise ConfigError("--self-test uses a server of its own, so it takes no host.")
        return asyncio.run(_print_findings(self_test()))
    findings = _check_host(arguments.name) if arguments.name else _check_this_computer()
    return asyncio.run(_print_findings(findings))


async def _print_findings(findings: AsyncIterator[CheckResult]) -> int:
    failed = False
    async for finding in findings:
        failed |= finding.outcome == "fail"
        label = f"{finding.outcome:<5} {finding.step:<{STEP_WIDTH}} "
        _print_wrapped(label, finding.detail)
        if finding.fix:
            _print_wrapped(" " * len(label), f"Fix: {finding.fix}")
    return int(failed)


def _print_wrapped(label: str, text: str) -> None:
    columns = max(MIN_WIDTH, shutil.get_terminal_size().columns)
    width = columns if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.wrap(
        clean_lines(text), width - len(label), break_long_words=False, break_on_hyphens=False
    )
    print_text(label + f"\n{' ' * len(label)}".join(lines))


async def _check_host(name: str) -> AsyncIterator[CheckResult]:
    host = await load_hosts().resolve(name)
    prompter = TerminalPrompter()
    state = StateStore(Paths.from_environment())
    check = diagnose_container if host.container else partial(diagnose, state=state)
    async for finding in check(host, prompter, prompter.secrets):
        yield finding


async def _check_this_computer() -> AsyncIterator[CheckResult]:
    stores = Stores.load(Paths.from_environment(), Secrets())
    versions = f"{__version__}, on Python {platform.python_version()} and {platform.system()}."
    yield CheckResult("Vaulterm", "ok", versions)
    yield _check_engine(stores.settings.current.engine)
    for problem in stores.problems:
        yield CheckResult("Configuration", "fail", problem, "Correct that file.")
    if not stores.problems:
        count = len(stores.hosts.summaries())
        yield CheckResult(
            "Configuration", "ok", f"In {stores.paths.config_dir}. Saved hosts: {count}."
        )
    yield _check_keyring(await stores.secrets.available())
    here = NotificationTarget(lambda _: None, os.environ)
    yield _check_notifications(here.route_name(stores.settings.current.notifications.route))
    yield _check_browser()
    yield _check_ssh()
    yield _check_control_socket(stores.paths.runtime_dir)


def _check_control_socket(folder: Path) -> CheckResult:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))
    if not os.access(nearest, os.W_OK):
        fix = "Make it writable, or set VAULTERM_HOME to a folder that is."
        return CheckResult("Control socket", "fail", f"{nearest} cannot be written.", fix)
    running = f"Running apps: {len(running_instances())}."
    return CheckResult("Control socket", "ok", f"In {folder}. {running}")


def _check_engine(wanted: str) -> CheckResult:
    try:
        engine = load_engine(wanted)
    except EngineUnavailable as error:
        return CheckResult("Engine", "fail", str(error))
    if engine == "pyte" and wanted == "auto":
        fix = "The faster one needs pyghostty, and so macOS 13 or Linux with glibc 2.28."
        return CheckResult("Engine", "warn", "pyte, because libghostty-vt does not load here.", fix)
    return CheckResult("Engine", "ok", f"{engine}.")


def _check_keyring(available: bool) -> CheckResult:
    if available:
        return CheckResult("Keyring", "ok", "Passwords can be remembered.")
    fix = "Run a Secret Service, such as GNOME Keyring or KeePassXC, or log in with keys."
    return CheckResult(
        "Keyring", "warn", "There is none, so passwords last only until you quit.", fix
    )


def _check_notifications(route: str) -> CheckResult:
    if route == "bell":
        fix = "Use a terminal that shows notifications, or a desktop with a notification service."
        return CheckResult("Notifications", "warn", "They can only ring the bell here.", fix)
    way = "the desktop's notification service" if route == "desktop" else f"the terminal ({route})"
    return CheckResult("Notifications", "ok", f"Sent through {way}.")


def _check_browser() -> CheckResult:
    if browser := os.environ.get("BROWSER"):
        return CheckResult("Browser", "ok", f"BROWSER is {browser}.")
    if has_desktop():
        return CheckResult("Browser", "ok", "Addresses go to the desktop's default browser.")
    detail = "There is no desktop, so addresses are shown and copied instead."
    return CheckResult("Browser", "warn", detail, "Set BROWSER to a command that opens an address.")


def _check_ssh() -> CheckResult:
    if path := find_ssh():
        return CheckResult(
            "OpenSSH", "ok", f"{path} reads ~/.ssh/config, and logs in where needed."
        )
    detail = "ssh is not installed, so Kerberos, smart cards and `Match exec` do not work."
    return CheckResult("OpenSSH", "warn", detail, "Install the OpenSSH client.")
