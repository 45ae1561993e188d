"""Shell completion. Each shell's script only asks `vaulterm --complete WORD…` what to offer."""

import contextlib
from argparse import Namespace
from collections.abc import Iterable, Sequence

from vaulterm.base.text import UNSAFE
from vaulterm.cli.parser import COMMANDS_BY_NAME, INSTANCE, Parameter, Subcommand
from vaulterm.client.instances import ClientError, choose_instance, running_instances
from vaulterm.config.paths import Paths

ANSWER_SECONDS = 1.0
# Names are never given to `compgen -W` or `eval`, which would run what they hold.
SCRIPTS = {
    "bash": """\
_vaulterm() {
    local line
    COMPREPLY=()
    while IFS= read -r line; do
        printf -v line %q "$line"
        [[ $line == "${COMP_WORDS[COMP_CWORD]}"* ]] && COMPREPLY+=("$line")
    done < <(vaulterm --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
    return 0
}
complete -F _vaulterm vaulterm
""",
    "zsh": """\
#compdef vaulterm
_vaulterm() {
    local -a offers
    offers=(${(f)"$(vaulterm --complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
    compadd -a offers
}
if [[ $funcstack[1] == _vaulterm ]]; then
    _vaulterm "$@"
else
    compdef _vaulterm vaulterm
fi
""",
    "fish": """\
function __vaulterm_offers
    set -l before (commandline -opc)
    set -e before[1]
    set -l current (commandline -ct)
    vaulterm --complete $before "$current" 2>/dev/null
end
complete -c vaulterm -f -a '(__vaulterm_offers)'
""",
}


def script(arguments: Namespace) -> None:
    print(SCRIPTS[arguments.shell], end="")


def complete(words: Sequence[str]) -> int:
    """Print the completions of the last word. The shell filters them by what is typed."""
    with contextlib.suppress(ClientError):
        for offer in _completions(words[:-1], words[-1] if words else ""):
            if not UNSAFE.search(offer):
                print(offer)
    return 0


def _completions(before: Sequence[str], current: str) -> Iterable[str]:
    if before[-1:] == [INSTANCE.name]:
        return _values_for(INSTANCE, ())
    if before[:1] == [INSTANCE.name]:
        before = before[2:]
    if not before:
        return ("--help", "--version", INSTANCE.name) if current[:1] == "-" else COMMANDS_BY_NAME
    command = COMMANDS_BY_NAME.get(before[0])
    return _completions_within(command, before[1:], current) if command else ()


def _completions_within(command: Subcommand, before: Sequence[str], current: str) -> Iterable[str]:
    options = {each.name: each for each in command.parameters if each.is_option}
    given: list[str] = []
    awaiting = None
    for word in before:
        if awaiting:
            awaiting = None
        elif word not in options:
            given.append(word)
        elif options[word].takes_value:
            awaiting = options[word]
    if awaiting:
        return _values_for(awaiting, given)
    if current.startswith("-"):
        return [*options, "--help"]
    remaining = [each for each in command.parameters if not each.is_option][len(given) :]
    return _values_for(remaining[0], given) if remaining else ()


def _values_for(parameter: Parameter, given: Sequence[str]) -> Iterable[str]:
    match parameter.completions:
        case "instances":
            return [each.name for each in running_instances()]
        case "panes" | "commands" as route:
            from vaulterm.client.control import ControlClient

            records = ControlClient(choose_instance()).get(route, answer_timeout=ANSWER_SECONDS)
            return [each["id" if route == "panes" else "name"] for each in records]
        case "projects":
            from vaulterm.config.projects import project_names

            return project_names(Paths.from_environment())
        case "hosts" | "tunnels" as kind:
            from vaulterm.config.hosts.store import HostStore

            store = HostStore(Paths.from_environment())
            found = store.summaries() if kind == "hosts" else store.tunnels(given[-1])
            return [each.name for each in found]
        case words:
            return words
