"""`vaulterm hosts` and `tunnels`: lists from the hub, or from the files when no hub runs."""

from argparse import Namespace

from vaulterm.cli.output import print_records
from vaulterm.client.control import ControlClient
from vaulterm.client.instances import NotRunning, WrongUsage, choose_instance


def hosts(arguments: Namespace) -> None:
    try:
        records = ControlClient(choose_instance(arguments.instance)).get("hosts")
    except NotRunning:
        import asyncio

        from vaulterm.config.hosts.store import load_hosts

        records = [host._asdict() for host in asyncio.run(load_hosts().exact_summaries())]
    advice = "There are no saved hosts. Add one on the Hosts page, or in ~/.ssh/config."
    columns = "name address port user group source"
    print_records(records, columns, as_json=arguments.json, if_empty=advice)


def tunnels(arguments: Namespace) -> None:
    if arguments.action == "start":
        if arguments.name is None:
            raise WrongUsage("Usage: vaulterm tunnels start HOST NAME")
        from vaulterm.cli.hosts.tunnel import run_tunnel

        run_tunnel(arguments.host, arguments.name)
        return
    try:
        records = ControlClient(choose_instance(arguments.instance)).get("tunnels")
    except NotRunning:
        from vaulterm.config.hosts.store import load_hosts
        from vaulterm.features.ports.tunnels.entry import TunnelEntry

        store = load_hosts()
        names = [host.name for host in store.summaries()]
        records = [TunnelEntry(name, s).record() for name in names for s in store.tunnels(name)]
    advice = "There are no tunnels. Add one on the Tunnels page, or in hosts.yaml."
    print_records(
        records, "host name type listen to state", as_json=arguments.json, if_empty=advice
    )
