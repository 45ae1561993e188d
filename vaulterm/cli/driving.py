"""The commands that drive the running app."""

from argparse import Namespace
from typing import Any

from vaulterm.base.operations import READ, SEND, WAIT, Operation
from vaulterm.cli.listing import state_text
from vaulterm.cli.output import say, say_json, say_table
from vaulterm.client.control import Control, WrongUsage
from vaulterm.client.instances import ClientError, choose_instance, instance_of


def _control(arguments: Namespace) -> Control:
    if arguments.pane == "":
        raise WrongUsage("PANE is empty. `vaulterm panes` lists them.")
    return Control(choose_instance(arguments.instance or instance_of(arguments.pane)))


def do(arguments: Namespace) -> None:
    control = _control(arguments)
    if not arguments.command:
        commands = control.get("commands")
        if arguments.json:
            say_json(commands)
        else:
            say_table((each["usage"], each["description"] or each["title"]) for each in commands)
        return
    answer = control.post("commands", arguments.command, args=arguments.args, pane=arguments.pane)
    result = answer["result"]
    if isinstance(result, str) and not arguments.json:
        say(result)
    elif result is not None or arguments.json:
        say_json(result)


def _perform(operation: Operation, arguments: Namespace) -> Any:
    values = {value.name: getattr(arguments, value.name) for value in operation.values}
    return _control(arguments).perform(operation, arguments.pane, **values)


def send(arguments: Namespace) -> None:
    _perform(SEND, arguments)


def read(arguments: Namespace) -> None:
    if text := _perform(READ, arguments)["text"]:
        say(text)


def wait(arguments: Namespace) -> None:
    pane = _perform(WAIT, arguments)
    if not arguments.exit_code:
        say_json(pane)
    elif pane["exit_code"] is None:
        raise ClientError("The exit code is unknown. On a host, it needs shell integration.")
    else:
        say(str(pane["exit_code"]))


def explain(arguments: Namespace) -> None:
    answer = _control(arguments).get("panes", arguments.pane, "explain")
    pane, evidence = answer["pane"], answer["evidence"]
    if arguments.json:
        say_json(evidence)
        return
    program = f"{pane['program']} ({pane['kind']})" if pane["program"] else "an unknown program"
    say(f"{pane['id']} on {pane['host'] or 'this computer'}: {program}, {state_text(pane)}")
    if pane["note"]:
        say(f"Note: {pane['note']}")
    if not evidence:
        say("There is no evidence yet.")
        return
    rows = [
        ("*" if each["decisive"] else "", each["source"], f"{each['age']:g} s", each["detail"])
        for each in evidence
    ]
    say()
    say_table([("", "SOURCE", "AGE", "EVIDENCE"), *rows])
    say("\n* decided it")


def events(arguments: Namespace) -> None:
    for event in Control(choose_instance(arguments.instance)).events():
        say_json(event)
