"""What a docker or podman command line says about its containers and their ports."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.smart.programs.command_lines import command_name

ENGINES = frozenset(
    {"docker", "docker-compose", "podman", "podman-remote", "podman-compose", "nerdctl"}
)
MAX_PUBLISHED = 1024
# The endpoint of an engine that publishes ports on its client's own machine.
LOCAL_ENGINE = regex(r"|(?:unix|npipe|fd)://.*|tcp://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?/?")

# Options that take no value. Any other is taken to have one.
_SWITCHES = frozenset(
    "-d -i -t -P -q -T -D -r --rm --detach --interactive --tty --publish-all --privileged --init "  # noqa: SIM905
    "--read-only --no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust --quiet "
    "--replace --rmi --http-proxy --env-host --no-hosts --read-only-tmpfs --rootfs --tls-verify "
    "--passwd --unsetenv-all --use-api-socket --service-ports --no-deps --no-TTY --no-tty --build "
    "--remove-orphans --use-aliases --quiet-pull --debug --tls --tlsverify --remote --syslog "
    "--compatibility --dry-run --verbose --no-ansi --all-resources".split()
)
_VIEWING_SWITCHES = _SWITCHES | {
    *("-a", "-f", "--attach", "--follow", "--timestamps", "--details", "--no-stdin", "--no-color"),
    *("--no-log-prefix", "--force-recreate", "--watch", "-w", "-V", "--abort-on-container-exit"),
}
_PORTS = r"([0-9]{1,5})(?:-([0-9]{1,5}))?"
_PUBLISH = regex(rf"(?:\[?([0-9a-fA-F:.]*?)\]?:)?{_PORTS}:{_PORTS}(?:/tcp)?")
_PORT_ROW = regex(r"([0-9]{1,5})/tcp -> \[?([0-9a-fA-F:.]*?)\]?:([0-9]{1,5})")


class PublishedPort(NamedTuple):
    inner: int
    address: str
    port: int


class ContainerLine(NamedTuple):
    """A command that shows what runs in containers."""

    engine: tuple[str, ...]  # the program and its own options, to which a subcommand is added
    endpoint: str = ""  # of the engine, if an option names it
    context: str = ""
    published: tuple[PublishedPort, ...] = ()
    host_network: bool = False
    container: str | None = None
    listing: tuple[str, ...] = ()  # with no `container`, the command that lists its candidates
    needs_single_match: bool = False  # the listing may have containers that are not this command's
    started: "ContainerLine | None" = None  # for `run`: how to find it, whoever has its ports


def read_container_line(name: str, argv: Sequence[str]) -> ContainerLine | None:
    """None for a command that shows no container's output, such as `build`."""
    start = next((i for i, word in enumerate(argv[:3]) if command_name(word) == name), None)
    program, words = (name, argv[1:]) if start is None else (argv[start], argv[start + 1 :])
    own, rest = _split_options(words, _SWITCHES)
    engine = (program, *words[: len(words) - len(rest)])
    endpoint = _last_value(own, "-H", "--host", "--url", "--connection")
    context = _last_value(own, "-c", "--context")
    if name.startswith("podman"):
        endpoint, context = endpoint or context, ""
    compose: tuple[str, ...] = engine if name.endswith("-compose") else ()
    if compose:
        engine = (name.removesuffix("-compose"),)
    elif rest[:1] == ["compose"]:
        _, after = _split_options(rest[1:], _SWITCHES)
        compose, rest = (*engine, *rest[: len(rest) - len(after)]), after
    elif rest[:1] == ["container"]:
        rest = rest[1:]
    line = ContainerLine(engine, endpoint, context)
    verb = rest[0] if rest else ""
    switches = _SWITCHES if verb in ("run", "exec") else _VIEWING_SWITCHES
    options, operands = _split_options(rest[1:], switches)
    if verb == "run":
        return _read_run_command(line, options, operands, compose)
    if compose and verb in ("up", "logs", "watch"):
        return line._replace(listing=(*compose, "ps", "-q"))
    if verb not in ("exec", "attach", "logs", "start") or not operands:
        return None
    if compose:
        return line._replace(listing=(*compose, "ps", "-q", operands[0]), needs_single_match=True)
    return line._replace(container=operands[0])


def read_port_rows(rows: Iterable[str]) -> list[PublishedPort]:
    """Parse the output of `docker port`."""
    matches = filter(None, (_PORT_ROW.fullmatch(row.strip()) for row in rows))
    found = (PublishedPort(int(each[1]), each[2], int(each[3])) for each in matches)
    return [each for each in found if 0 < each.port < 65536]


def _read_run_command(
    line: ContainerLine,
    options: list[tuple[str, str]],
    operands: list[str],
    compose: tuple[str, ...],
) -> ContainerLine:
    flags = {flag for flag, _ in options}
    mappings = [value for flag, value in options if flag in ("-p", "--publish")]
    published = tuple(each for mapping in mappings for each in _parse_publish(mapping))
    network = _last_value(options, "--network", "--net")
    line = line._replace(published=published[:MAX_PUBLISHED], host_network=network == "host")
    own = line
    if name := _last_value(options, "--name"):
        own = line._replace(container=name)
    elif operands:
        by_image = (*line.engine, "ps", "-q", "--filter", f"ancestor={operands[0]}")
        listing = (*compose, "ps", "-q", "-a", operands[0]) if compose else by_image
        own = line._replace(listing=listing, needs_single_match=True)
    if network.startswith("container:"):
        return line._replace(container=network.partition(":")[2], started=own)
    chosen_by_engine = not all(map(_parse_publish, mappings))
    if not (chosen_by_engine or flags & {"-P", "--publish-all", "--service-ports", "--pod"}):
        return line._replace(started=own)
    return own


def _parse_publish(mapping: str) -> list[PublishedPort]:
    """The ports of one `-p` value. Empty where the engine chooses the port."""
    if not (match := _PUBLISH.fullmatch(mapping)):
        return []
    outer = range(int(match[2]), int(match[3] or match[2]) + 1)
    inner = range(int(match[4]), int(match[5] or match[4]) + 1)
    if len(outer) != len(inner) or not 0 < outer.start < outer.stop <= 65536:
        return []
    return [PublishedPort(a, match[1] or "", b) for a, b in zip(inner, outer, strict=True)]


def _split_options(
    words: Sequence[str], switches: Collection[str]
) -> tuple[list[tuple[str, str]], list[str]]:
    """The options before the first operand, each with its value, and the words from there on."""
    options, rest = [], list(words)
    while rest and rest[0].startswith("-") and (word := rest.pop(0)) != "--":
        if word.startswith("--"):
            flag, attached, value = word.partition("=")
        else:
            while len(word) > 2 and word[:2] in switches and word[2] != "=":
                options.append((word[:2], ""))
                word = f"-{word[2:]}"
            flag, attached, value = word[:2], word[2:], word[2:].removeprefix("=")
        if not attached and flag not in switches and rest and not rest[0].startswith("-"):
            value = rest.pop(0)
        options.append((flag, value))
    return options, rest


def _last_value(options: list[tuple[str, str]], *flags: str) -> str:
    return next((value for flag, value in reversed(options) if flag in flags), "")
