"""What a shell's prompt looks like. The upper-case strings are parts for regular expressions."""

from vaulterm.base.patterns import regex

# Line editors turn bracketed paste on while they wait, and off once they have a line.
LINE_EDITOR_ON, LINE_EDITOR_OFF = b"\x1b[?2004h", b"\x1b[?2004l"

_PERCENT = r"(?<![0-9])%|[^\W\d]\d+%"  # `host1%` is a prompt, but `50%` is not
# The sign that ends the prompt of a shell or a REPL.
PROMPT_SIGN = rf"(?:[$#>❯➜λ]|{_PERCENT})"
# A prompt's sign, or an arrow that some shell themes use, and many forms too.
POSSIBLE_SIGN = rf"(?:{PROMPT_SIGN}|[›»→])"
# A sign that no form uses. `Discount %` may be a form's label.
SHELL_SIGN = r"(?:[$#]|(?:^|[^\W\d]\d*|[]~/)] ?)%)"

_PROMPT_END = regex(rf"{PROMPT_SIGN} \Z")
_POSSIBLE_PROMPT_END = regex(rf"{POSSIBLE_SIGN} ?$|% $")
_SHELL_PROMPT = regex(r"[$#%] ?$|[❯➜λ]")
_ACCOUNT_PROMPT = regex(r"\w@[\w.-]+[: ].*[$#%] ?$")
_COMMAND_ROW = regex(r"(?:^|[\w~\])] ?)[$#%] ")
_AFTER_PROMPT = regex(rf"{PROMPT_SIGN} (\S.*?)(?: {{3,}}.*)?$")
_FIRST_SIGN = regex(rf".*?{PROMPT_SIGN} ")
# The folder follows oh-my-zsh's arrow, and powerline themes end with a symbol of their own.
_THEMED_PROMPT = regex(r"^➜.* $|[^\w\x00-\x7f] $")
_CONTINUATION_PROMPT = regex(r"[a-z ]*> ?|∙ ")
_RIGHT_PROMPT_GAP = " " * 8


def ends_with_prompt(text: str) -> bool:
    """Whether the text ends with a prompt's sign and a blank."""
    return bool(_PROMPT_END.search(text[-16:]))


def may_end_with_prompt(line: str) -> bool:
    """Whether the line ends with any sign that a prompt may have, with or without a blank."""
    return bool(_POSSIBLE_PROMPT_END.search(line))


def is_shell_prompt(line: str) -> bool:
    """Whether the line has a shell's sign, and not the `>` of a menu or a REPL."""
    return bool(_SHELL_PROMPT.search(line))


def is_account_prompt(line: str) -> bool:
    """Whether the line is like `user@host:~$` or `[user@host ~]#`."""
    return bool(_ACCOUNT_PROMPT.search(line))


def is_command_row(row: str) -> bool:
    """Whether the row holds a shell's prompt with a command behind it."""
    return bool(_COMMAND_ROW.search(row))


def text_after_prompt(row: str) -> str | None:
    """What was typed behind a row's prompt, without a clock or the like at the right edge."""
    found = _AFTER_PROMPT.search(row)
    return found[1] if found else None


def is_whole_prompt(text: str) -> bool:
    """Whether the text could be all that a shell shows before the first key of a command."""
    has_sign = may_end_with_prompt(text) or _THEMED_PROMPT.search(text)
    return bool(has_sign) and not _CONTINUATION_PROMPT.fullmatch(text)


def whole_command_line(row: str, prompt: str, *, to_edge: bool) -> str | None:
    """Exactly what was typed in the row, or None if that is in doubt.

    `prompt` is the last one seen, if any. A row that reaches the screen's edge either has a
    prompt on the right or may go on below.
    """
    if not (prompt and row.startswith(prompt)):
        found = _FIRST_SIGN.match(row)
        prompt = found[0] if found else ""
        # `>` is also a redirection, and the prompt of a command's second line.
        if not prompt or "➜" in prompt or (prompt.endswith("> ") and "@" not in prompt):
            return None
    line = row.removeprefix(prompt)
    if to_edge:
        line = line.rpartition(_RIGHT_PROMPT_GAP)[0].rstrip()
    return None if _RIGHT_PROMPT_GAP in line else line or None
