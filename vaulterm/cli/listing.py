"""The commands that list things. Hosts and tunnels come from the files when no app is running."""

import contextlib
from argparse import Namespace
from typing import TYPE_CHECKING, Any

from vaulterm.cli.output import say_records
from vaulterm.cli.saved_hosts import load_hosts
from vaulterm.client.control import Control, WrongUsage
from vaulterm.client.instances import ClientError, NotRunning, choose_instance, running_instances

if TYPE_CHECKING:
    from vaulterm.config.hosts.store import HostStore

INSTANCE_ANSWER_SECONDS = 2.0


def hosts(arguments: Namespace) -> None:
    try:
        records = Control(choose_instance(arguments.instance)).get("hosts")
    except NotRunning:
        import asyncio

        records = [each._asdict() for each in asyncio.run(load_hosts().exact_summaries())]
    advice = "There are no saved hosts. Add one on the Hosts page, or in ~/.ssh/config."
    columns = "name address port user group source"
    say_records(records, columns, as_json=arguments.json, if_empty=advice)


def tunnels(arguments: Namespace) -> None:
    if arguments.action == "start":
        if arguments.name is None:
            raise WrongUsage("Usage: vaulterm tunnels start HOST NAME")
        from vaulterm.cli.tunnel import run_tunnel

        run_tunnel(arguments.host, arguments.name)
        return
    try:
        records = Control(choose_instance(arguments.instance)).get("tunnels")
    except NotRunning:
        records = _saved_tunnels(load_hosts())
    advice = "There are no tunnels. Add one on the Tunnels page, or in hosts.yaml."
    say_records(records, "host name type listen to state", as_json=arguments.json, if_empty=advice)


def _saved_tunnels(store: "HostStore") -> list[dict[str, Any]]:
    stopped = {"state": "stopped", "problem": None}
    counts = dict.fromkeys(("connections", "bytes_sent", "bytes_received"), 0)
    return [
        {
            "host": host.name,
            "name": spec.name,
            "type": spec.type,
            "listen": spec.listen,
            "to": spec.to,
            "following": spec.follow,
            "program": None,
        }
        | stopped
        | counts
        for host in store.summaries()
        for spec in store.tunnels(host.name)
    ]


def panes(arguments: Namespace) -> None:
    records = Control(choose_instance(arguments.instance)).get("panes")
    if not arguments.json:
        records = [record | {"state": state_text(record)} for record in records]
    advice = "No pane is open. `vaulterm do tab.new HOST` opens one."
    columns = "id tab host program state mark ports cwd"
    say_records(records, columns, as_json=arguments.json, if_empty=advice)


def state_text(pane: dict[str, Any]) -> str:
    if pane["state"] is None or pane["connection"] in ("connecting", "reconnecting"):
        return str(pane["connection"])
    return f"{pane['state']} ({pane['reason']})" if pane["reason"] else str(pane["state"])


def instances(arguments: Namespace) -> None:
    records = []
    for instance in running_instances():
        record = {"instance": instance.name, "pid": None, "version": None, "panes": None}
        record |= {"windows": None}
        with contextlib.suppress(ClientError):  # one that is suspended is listed all the same
            record |= Control(instance).get("instance", patience=INSTANCE_ANSWER_SECONDS)
        records.append(record | {"socket": instance.socket})
    columns = "instance pid panes windows socket"
    say_records(records, columns, as_json=arguments.json, if_empty="Vaulterm is not running.")
