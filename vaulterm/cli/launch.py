"""The subcommands that open a window or start the hub, and those that other programs run."""

from argparse import Namespace

from vaulterm.client.attach import attach
from vaulterm.client.instances import WrongUsage
from vaulterm.system.environment import local_path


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

    # Read the project here too, so that a broken file fails before a hub or a window starts.
    return attach("open", project=read_project(Paths.from_environment(), arguments.name).name)


def launch(arguments: Namespace) -> int:
    """Handle the subcommands `local`, `demo` and `start`."""
    return attach(arguments.subcommand)


def mcp(arguments: Namespace) -> None:
    from vaulterm.client.mcp_server import serve

    serve(arguments.instance)


def agent_event(arguments: Namespace) -> int:
    from vaulterm.client.agent_event import report_quietly

    return report_quietly(arguments.state)
