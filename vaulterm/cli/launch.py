"""The commands that open a window, start or stop the hub, or hand over to a client."""

import os
import time
from argparse import Namespace

from vaulterm.client.attach import attach
from vaulterm.client.control import ControlClient
from vaulterm.client.instances import (
    ClientError,
    Instance,
    WrongUsage,
    choose_instance,
    running_instances,
)
from vaulterm.system.environment import local_path

STOPPING_SECONDS = 20.0
STOPPING_POLL_SECONDS = 0.02


def connect(arguments: Namespace) -> int:
    if not arguments.target:
        raise WrongUsage("HOST is empty. Give a saved host, or [user@]address[:port].")
    from vaulterm.config.hosts.targets import with_flags
    from vaulterm.config.models import ConfigError

    try:
        target = with_flags(
            arguments.target,
            user=arguments.user,
            port=arguments.port,
            identity_files=[str(local_path(key)) for key in arguments.keys or ()],
            jump=arguments.jump,
            others=arguments.flags or (),
        )
    except ConfigError as error:
        raise WrongUsage(str(error)) from None
    return attach("connect", target=target, command=" ".join(arguments.command) or None)


def open_project(arguments: Namespace) -> int:
    from vaulterm.config.paths import Paths
    from vaulterm.config.projects import read_project

    # Read here too, so that a broken file is told of before a hub or a window is started.
    return attach("open", project=read_project(Paths.from_environment(), arguments.name).name)


def launch(arguments: Namespace) -> int:
    """For `local`, `demo` and `start`."""
    return attach(arguments.subcommand)


def stop(arguments: Namespace) -> None:
    if not (arguments.instance or running_instances()):
        print("Vaulterm is not running.")
        return
    named = arguments.instance or os.environ.get("VAULTERM_INSTANCE")
    instance = choose_instance(named) if named else _shared_hub()
    try:
        answer = ControlClient(instance).post(
            "commands", "app.quit", answer_timeout=STOPPING_SECONDS
        )
        if unsent := answer["result"]:
            print(unsent)
    finally:
        deadline = time.monotonic() + STOPPING_SECONDS
        while instance.name in (each.name for each in running_instances()):
            if time.monotonic() > deadline:
                raise ClientError(f"Instance {instance.name} did not end. It may be suspended.")
            time.sleep(STOPPING_POLL_SECONDS)


def _shared_hub() -> Instance:
    """The hub that windows share, even if a demo is newer."""
    chosen = choose_instance()
    others = (each for each in running_instances() if each != chosen)
    shared = (each for each in others if ControlClient(each).get("instance")["shared"])
    return next(shared, chosen)


def mcp(arguments: Namespace) -> None:
    from vaulterm.client.mcp_server import serve

    serve(arguments.instance)


def agent_event(arguments: Namespace) -> int:
    from vaulterm.client.agent_event import report_quietly

    return report_quietly(arguments.state)
