"""The subcommands that call the hub, and how each prints its result."""

import contextlib
import os
import sys
import time
from argparse import Namespace
from typing import Any

from vaulterm.base.text import clean_lines, escaped
from vaulterm.cli.output import print_json, print_records, print_table, print_text
from vaulterm.client.control import ControlClient
from vaulterm.client.instances import (
    ClientError,
    HubInstance,
    WrongUsage,
    choose_instance,
    instance_of,
    running_instances,
)
from vaulterm.client.remote_commands import BY_SUBCOMMAND

INSTANCE_ANSWER_SECONDS = 2.0
STOPPING_SECONDS = 20.0
STOPPING_POLL_SECONDS = 0.02


def _hub_client(arguments: Namespace) -> ControlClient:
    if (pane := getattr(arguments, "pane", None)) == "":
        raise WrongUsage("PANE is empty. `vaulterm panes` lists them.")
    return ControlClient(choose_instance(arguments.instance or instance_of(pane)))


def _call_hub(arguments: Namespace) -> Any:
    """Call the route of the subcommand that was typed, and return its result."""
    command = BY_SUBCOMMAND[arguments.subcommand]
    values = {each.name: getattr(arguments, each.name) for each in command.arguments}
    return _hub_client(arguments).call(command, **values)


def _print_value(result: object, *, as_json: bool) -> None:
    if isinstance(result, str) and not as_json:
        print_text(result)
    elif result is not None or as_json:
        print_json(result)


def print_result(arguments: Namespace) -> None:
    _print_value(_call_hub(arguments), as_json=arguments.json)


def do(arguments: Namespace) -> None:
    control = _hub_client(arguments)
    if not arguments.command:
        commands = control.get("commands")
        if arguments.json:
            print_json(commands)
        else:
            print_table((each["usage"], each["description"] or each["title"]) for each in commands)
        return
    answer = control.post("commands", arguments.command, args=arguments.args, pane=arguments.pane)
    for remark in answer.get("remarks", ()):
        print(f"vaulterm: {clean_lines(remark)}", file=sys.stderr)
    _print_value(answer["result"], as_json=arguments.json)


def panes(arguments: Namespace) -> None:
    records = _call_hub(arguments)
    if not arguments.json:
        records = [record | {"state": _state_text(record)} for record in records]
    advice = "No pane is open. `vaulterm do tab.new HOST` opens one."
    columns = "id tab host program state mark ports cwd"
    print_records(records, columns, as_json=arguments.json, if_empty=advice)


def _state_text(pane: dict[str, Any]) -> str:
    if pane["state"] is None or pane["connection"] in ("connecting", "reconnecting"):
        return str(pane["connection"])
    return f"{pane['state']} ({pane['reason']})" if pane["reason"] else str(pane["state"])


def send(arguments: Namespace) -> None:
    _call_hub(arguments)


def read(arguments: Namespace) -> None:
    if text := _call_hub(arguments)["text"]:
        print_text(text)


def wait(arguments: Namespace) -> None:
    pane = _call_hub(arguments)
    if not arguments.exit_code:
        print_json(pane)
    elif pane["exit_code"] is None:
        raise ClientError("The exit code is unknown. On a host, it needs shell integration.")
    else:
        print_text(str(pane["exit_code"]))


def explain(arguments: Namespace) -> None:
    answer = _call_hub(arguments)
    pane, evidence = answer["pane"], answer["evidence"]
    if arguments.json:
        print_json(evidence)
        return
    program = f"{pane['program']} ({pane['kind']})" if pane["program"] else "an unknown program"
    print_text(f"{pane['id']} on {pane['host'] or 'this computer'}: {program}, {_state_text(pane)}")
    if pane["note"]:
        print_text(f"Note: {pane['note']}")
    if not evidence:
        print_text("There is no evidence yet.")
        return
    rows = [
        ("*" if each["decisive"] else "", each["source"], f"{each['age']:g} s", each["detail"])
        for each in evidence
    ]
    print_text()
    print_table([("", "SOURCE", "AGE", "EVIDENCE"), *rows])
    print_text("\n* decided it")


def inbox(arguments: Namespace) -> None:
    questions = _call_hub(arguments)
    if arguments.json:
        print_json(questions)
    else:
        print_text("\n\n".join(map(_question_text, questions)) or "Nothing is asking.")


def _question_text(record: dict[str, Any]) -> str:
    lines = [f"  │ {line}" for line in record["subject"].splitlines()]
    if record["cut"]:
        lines.append("  Some of this may be missing. The Inbox or the pane may show more.")
    lines.append(f"  {record['question']}")
    for number, label in enumerate(record["choices"], 1):
        lines.append(f"  {number}  {label}{' (ticked)' if number in record['ticked'] else ''}")
    return "\n".join([f"{record['id']}  {record['pane']}  {record['program']}", *lines])


def answer(arguments: Namespace) -> None:
    if not arguments.id or (arguments.choice is None) == (arguments.text is None):
        raise WrongUsage("Usage: vaulterm answer ID (--choice N | --text TEXT)")
    _call_hub(arguments)


def diff(arguments: Namespace) -> None:
    """Print the patches as they are, with their tabs: the hub has escaped them."""
    report = _call_hub(arguments)
    if arguments.json:
        print_json([{k: v for k, v in file.items() if k != "patch"} for file in report["files"]])
    else:
        for file in report["files"]:
            name = escaped(file["path"], 4096)
            notes = "".join(f"# {name}: {note}\n" for note in file["notes"])
            print(notes + file["patch"], end="", flush=True)
    for note in report["notes"]:
        print(f"vaulterm: {note}", file=sys.stderr)


def events(arguments: Namespace) -> None:
    for event in _hub_client(arguments).events():
        print_json(event)


def stop(arguments: Namespace) -> None:
    if not (arguments.instance or running_instances()):
        print("Vaulterm is not running.")
        return
    named = arguments.instance or os.environ.get("VAULTERM_INSTANCE")
    instance = choose_instance(named) if named else _shared_hub()
    client = ControlClient(instance)
    try:
        answer = client.post("commands", "app.quit", answer_timeout=STOPPING_SECONDS)
        if warnings := answer["result"]:
            print(warnings)
    finally:
        deadline = time.monotonic() + STOPPING_SECONDS
        while instance.name in (each.name for each in running_instances()):
            if time.monotonic() > deadline:
                raise ClientError(f"Instance {instance.name} did not end. It may be suspended.")
            time.sleep(STOPPING_POLL_SECONDS)


def _shared_hub() -> HubInstance:
    """The hub that windows share, even if a demo is newer."""
    chosen = choose_instance()
    others = (each for each in running_instances() if each != chosen)
    shared = (each for each in others if ControlClient(each).get("instance")["shared"])
    return next(shared, chosen)


def instances(arguments: Namespace) -> None:
    records = []
    for instance in running_instances():
        record = {"instance": instance.name} | dict.fromkeys(("pid", "version", "panes", "windows"))
        with contextlib.suppress(ClientError):  # one that is suspended is listed all the same
            record |= ControlClient(instance).get(
                "instance", answer_timeout=INSTANCE_ANSWER_SECONDS
            )
        records.append(record | {"socket": instance.socket})
    columns = "instance pid panes windows socket"
    print_records(records, columns, as_json=arguments.json, if_empty="Vaulterm is not running.")
