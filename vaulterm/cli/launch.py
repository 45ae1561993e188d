"""The commands that hand over to another part of the program."""

from argparse import Namespace

from vaulterm.cli import open_app


def connect(arguments: Namespace) -> int:
    if not arguments.target:
        from vaulterm.client.control import WrongUsage

        raise WrongUsage("HOST is empty. Give a saved host, or [user@]address[:port].")
    return open_app("connect", arguments.target)


def local(_: Namespace) -> int:
    return open_app("local")


def demo(_: Namespace) -> int:
    from vaulterm.demo.run import run_demo

    return run_demo()


def mcp(arguments: Namespace) -> None:
    from vaulterm.client.mcp_server import serve

    serve(arguments.instance)


def agent_event(arguments: Namespace) -> int:
    from vaulterm.client.agent_event import report_quietly

    return report_quietly(arguments.state)
