"""The command lines that may be written to a file, or sent in a notification, without asking.

Any word can be a password, so nothing here looks for secrets. Each word must be on a fixed list,
or stand where a known program takes the name of a file, a script, a host or a port.
"""

from vaulterm.base.patterns import regex

_NAME = r"[\w./~][\w./~:+-]*"  # without the @ and = by which an address carries a credential
_VARIABLE = rf"(?:[A-Z]+_)*(?:ENV|MODE|LEVEL|LOG|DEBUG|PORT)={_NAME}"
_WRAPPER = "sudo|exec|time|watch|npx|uv run|poetry run|bundle exec"
_TAKES_FILES = "cd|ls|source|cat|tee|tail|less|man|vi|vim|nvim|nano|emacs|hx|sleep|pytest"
_TAKES_ONE_NAME = (
    r"(?:npm|pnpm|yarn|bun|go) run|make|just|node|nodemon|tsx|python3?(?: -m)?|ruby|bash|sh"
    r"|uvicorn|gunicorn|ssh(?: -p \d+)?|journalctl(?: -f)? -f?u"
    r"|docker[ -]compose (?:up|logs(?: -f)?)|(?:docker|kubectl) logs(?: -f)?"
)
_PROGRAM = (
    rf"(?:{_TAKES_FILES})(?: (?:{_NAME}|'[\w ./-]+'|-[a-zA-Z])(?![^ ;|&]))*+"
    rf"|(?:{_TAKES_ONE_NAME}) {_NAME}"
    rf"|(?:python3? -m http\.server|python3? manage\.py runserver) [\d.:]+"
    rf"|{_NAME}"
)
_ARGUMENT = (
    "run|dev|develop|start|serve|server|runserver|preview|storybook|watch|worker|console|build"
    "|check|lint|test|bench|install|compose|up|logs|lab|notebook"
    "|--|--watch|--reload|--host|--open|--release|--debug|--verbose|--build|--follow|-[dfvwx]"
    r"|--host[ =](?:0\.0\.0\.0|localhost)|--port[ =]\d{1,5}|-j ?\d{1,3}"
    rf"|>>? ?{_NAME}|2>&1"
)
# `(?>` and `*+` never backtrack, so a long line from a server cannot make the match slow.
_COMMAND = (
    rf"(?>(?:(?:{_VARIABLE}|{_WRAPPER}) )*+(?:{_PROGRAM})(?: (?:{_ARGUMENT}))*"
    r"(?= ?(?:[;|]|&&|\Z)))"
)
_LINE = regex(rf"{_COMMAND}(?: ?(?:;|&&|\|\|?) ?{_COMMAND})*")

# A command and the separator after it. Escapes, substitutions, comments and here-documents stop
# the match, since what looks like a separator after those may be part of an argument.
_WORD = r"""(?:'[^']*'|"(?:[^"\\`$]|\$\w)*"|\$\w|>&|<(?!<)|[^\s'"\\`$(<#;|&])"""
_NEXT_COMMAND = regex(rf"((?:\w+={_WORD}*+ +)*+)((?:{_WORD}| +(?![ ;|&]))*+)( *(?:&&|\|\|?|;) *)?")
_MAX_QUOTED_WORDS = 16  # of one command


def is_harmless(line: str) -> bool:
    """Whether the line is known to hold no secret. One that begins with a space never is."""
    return _LINE.fullmatch(line) is not None


def redact(line: str) -> str:
    """The line with each command cut short, at its first word that is not known to be harmless."""
    redacted = ""
    rest = line.strip()
    while rest and (found := _NEXT_COMMAND.match(rest)):
        variables, command, separator = found.groups("")
        rest, words = rest[found.end() :], command.split()
        kept = words[:_MAX_QUOTED_WORDS]
        while kept and not is_harmless(" ".join(kept)):
            kept.pop()
        if variables:
            redacted += variables if is_harmless(f"{variables}true") else "… "
        if rest and not separator:  # the last word may go on in what could not be read
            whole = words if command.endswith(" ") else words[:-1]
            return redacted + " ".join([*kept[: len(whole)], "…"])
        redacted += " ".join(kept if kept == words else [*kept, "…"]) + separator
    return redacted
