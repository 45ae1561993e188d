"""Send, read and wait, declared once for the API's routes, the command line and MCP's tools."""

from typing import Literal, NamedTuple, TypeAlias, get_args

State: TypeAlias = Literal["running", "idle", "needs_you", "ended"]
Reason: TypeAlias = Literal["question", "prompt", "finished", "bell"]

MAX_LINES = 1_000_000
MAX_WAIT_SECONDS = 30 * 24 * 3600


class Value(NamedTuple):
    """One thing that a request may give."""

    name: str
    kind: type  # str, bool, int, float, or list for a list of strings
    text: str = ""
    required: bool = False
    bounds: tuple[int, int] = (0, 0)  # of a number
    choices: tuple[str, ...] = ()  # it is one of these, or several with commas between them


class Operation(NamedTuple):
    """Something done to a pane, at `/api/panes/PANE/<name>`."""

    name: str
    method: Literal["GET", "POST"]
    text: str
    values: tuple[Value, ...]
    blocks: bool = False  # it can take long, and is given up when the client leaves

    def value(self, name: str) -> Value:
        return next(each for each in self.values if each.name == name)


SEND = Operation(
    "send",
    "POST",
    "type into a pane",
    (
        Value("text", str, "what to type", required=True),
        Value("enter", bool, "then press Enter"),
        Value("paste", bool, "paste it, so that line breaks run nothing"),
    ),
    blocks=True,
)
READ = Operation(
    "read",
    "GET",
    "print a pane's text",
    (Value("lines", int, "this many last lines, not the screen", bounds=(1, MAX_LINES)),),
)
WAIT = Operation(
    "wait",
    "GET",
    "wait until a pane is in a state, then print it as JSON",
    (
        Value("state", str, "the state to wait for", required=True, choices=get_args(State)),
        Value("reason", str, "why it needs you", choices=get_args(Reason)),
        Value("timeout", float, "give up after this many seconds", bounds=(0, MAX_WAIT_SECONDS)),
    ),
    blocks=True,
)
