"""The shape of the line at the cursor, or of the one above it."""

import re
from collections.abc import Sequence

from vaulterm.base.text import clean
from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.status import Choice
from vaulterm.smart.waiting.answers import numbered, spelled_out
from vaulterm.smart.waiting.shapes import MAX_PROMPT, Form, Shape, context_of

_STOP_ROWS = 30  # above a debugger's prompt
_INDENT = 6
_BLANK_ROWS = 3  # between a prompt and a cursor that has gone on

_PASSWORD = re.compile(
    r"(?i)\b(?:pass ?(?:word|phrase|code)|pin|otp|(?:verification|one-time|authentication) code)\b"
    r"(?:(?!\.\.\.|…).){0,200}: ?[*•]*$"
)
_DEFAULT = r"(?: ?[\[(][^\[\]()]{0,80}[\])])?"
_QUESTION = re.compile(rf"[?？؟]{_DEFAULT}[ :›»>]*$|[\])] ?:$|: [\[(][^\[\]()]{{0,80}}[\])]$")
_FIELD = re.compile(
    rf"\w.*[:：=›»]{_DEFAULT}$|\w \[[^\[\]]{{1,80}}\]$|[a-z] [a-zA-Z]\w* ?[-=]?>+$"
    r"|^[A-Z][a-z]+ [-=]?>+$"
)
_ORDER = re.compile(
    r"(?i)^\W*(?:please|enter|type|choose|select|pick|paste|provide|confirm)\b"
    r"(?!.*\b(?:help|to (?:quit|exit|stop|re-?\w+|show)))|\b(?:user ?name|login)\b.*:$"
    r"|\bplease\W*$"
)
_WAIT = re.compile(
    r"(?i)\b(?:wait|be patient|stand by|hold on|please (?:note|see|report|do not))\b"
)
_HINT = re.compile(
    r"(?i)\b(?:press|hit|type|use|ctrl|control)\b.{0,30}\b(?:to (?:stop|quit|exit|end|abort|cancel"
    r"|interrupt|shut|terminate|re-?\w+|show)|help)|\b(?:watching|listening|serving|waiting for)\b"
)
_PROGRESS = re.compile(
    r"(?i)^\W*(?:\w{3,}ing|status|progress|results?|total|elapsed|step|test|done|output|errors?"
    r"|time|eta|speed|epoch|info|note|debug)\b|[0-9]\S* ?[:=]$|\w{3,}ing ?:$"
)
_BANNER = re.compile(
    r"(?i)[0-9]\.[0-9]|[$#%>❯] |^\S+: |\b(?:help|quit|exit|copyright|warranty|welcome|version|shell"
    r"|console|repl|interactive|connect\w+|commands?)\b"
)
_PRICE = re.compile(
    r"[A-Z][a-z]+(?: [A-Za-z]+)+ [$#%]"
)  # a sentence, though it ends like a shell's
_ANY_KEY = re.compile(
    r"(?i)\b(?:press|hit) (?:any key|\W?(?:enter|return)\W?)(?: key)?"
    r"(?:[ .…:]*$| to (?:continue|proceed|begin|confirm|accept|keep|install|open)| when )"
)
_REPL = re.compile(
    r"(?:[$#❯λ]|(?<![0-9])%)$|^(?:\S+(?: \S+)? ?)?>+$|^(?:>>>|\.\.\.:?|➜|In \[[0-9]+\]:)(?: |$)"
    r"|^(?:\(\w[\w:+ -]{0,20}\)|[-:*+=|\]]{1,3}|\?-|\(%i[0-9]+\)|\W*More\W*(?:[0-9]+%\W*)?)$"
)
_PDB = re.compile(r"\(+Pdb\+*\)+|ipdb>")
_STOPPED = re.compile(
    r"[Bb]reakpoint [0-9.]+,|received signal|stop reason|^[Bb]reak .*in \S+:[0-9]|^Called from:"
    r"|^\s*=>\s*[0-9]+[:|]|^> *[0-9]+ [^-+*/]|^\S+::\S*\((?!-e:).+:[0-9]+\):"
)


def line_shape(screen: ScreenSeen) -> Shape:
    row = screen.cursor_row
    if not 0 <= row < len(screen.lines):
        return Shape(Form.TEXT)
    line, column = screen.lines[row], screen.cursor_column
    before = before_cursor(screen)
    if before.strip():
        # A line editor may show a suggestion, or a shell its clock, beyond the cursor.
        beyond = line[column:].partition("│")[0].strip()
        shape = _judge(clean(before, MAX_PROMPT), screen.lines[:row], before.endswith(" "))
        form = Form.TEXT if beyond and shape.form != Form.REPL else shape.form
        return shape._replace(form=form, last=not any(screen.lines[row + 1 :]))
    if line.strip() and "│" not in line:
        return Shape(Form.TEXT, clean(line), context_of(screen.lines[:row]), below=True)
    above = [index for index in range(row) if screen.lines[index].strip()]
    if not above:
        return Shape(Form.TEXT, below=True)
    text = clean(screen.lines[above[-1]][-MAX_PROMPT:], MAX_PROMPT)
    shape = _judge(text, screen.lines[: above[-1]], spaced=False)
    if shape.form is Form.TEXT and row == above[-1] + 1 and 0 < column <= _INDENT:
        return shape._replace(form=Form.OPEN)  # the answer has a line of its own
    if shape.form in (Form.REPL, Form.DEBUGGER) or row - above[-1] > _BLANK_ROWS:
        shape = shape._replace(form=Form.TEXT)  # a REPL would show its prompt again
    if shape.form is Form.TEXT and any(map(_HINT.search, shape.context)):
        shape = shape._replace(form=Form.HINT)
    if choices := numbered(screen.lines[: above[-1] + 1]):
        shape = shape._replace(choices=choices)
    return shape._replace(below=True)


def orders(text: str) -> bool:
    """It tells the user to enter or choose something."""
    return bool(_ORDER.search(text)) and not (text.endswith(("...", "…")) or _WAIT.search(text))


def before_cursor(screen: ScreenSeen) -> str:
    """Of a split tmux window, only the cursor's part of the row."""
    if not 0 <= screen.cursor_row < len(screen.lines):
        return ""
    line, column = screen.lines[screen.cursor_row], screen.cursor_column
    return line[:column].ljust(min(column, len(line) + 1)).rpartition("│")[2][-MAX_PROMPT:]


def _judge(text: str, above: Sequence[str], spaced: bool) -> Shape:
    context, listed = context_of(above), numbered(above)
    password = bool(_PASSWORD.search(text))
    if choices := spelled_out(text):
        return Shape(Form.OPTIONS, text, context, choices)
    if _ANY_KEY.search(text):
        return Shape(Form.OPTIONS, text, context, listed)
    if _PRICE.fullmatch(text):
        return Shape(Form.OPEN, text, context)
    if text in ("$", "#", "%") and not spaced:
        return Shape(Form.TEXT, text, context)
    if password or (_QUESTION.search(text) and not _REPL.search(text)):
        text = text.rstrip("*• ") if password else text
        return Shape(Form.QUESTION, text, context, listed, password=password)
    if _REPL.search(text) and not _FIELD.search(text.partition("In [")[0]):
        if _PDB.fullmatch(text) or _has_stopped(text, above):
            return Shape(Form.DEBUGGER, text, context)
        return _under_question(text, context, listed) or Shape(Form.REPL, text, context)
    if orders(text):
        return Shape(Form.QUESTION, text, context, listed)
    progress = bool(_PROGRESS.search(text))
    if _FIELD.search(text):
        form = Form.QUESTION if listed else Form.FIELD
        return Shape(form, text, context, listed, progress=progress and not listed)
    if _HINT.search(text):
        return Shape(Form.HINT, text, context)
    unfinished = spaced and (text[-1:].isalpha() or text.endswith((")", "]", "'", '"')))
    return Shape(Form.OPEN if unfinished else Form.TEXT, text, context, progress=progress)


def _under_question(
    prompt: str, context: tuple[str, ...], listed: tuple[Choice, ...]
) -> Shape | None:
    """A REPL's sort of prompt, with a question or a list just above it."""
    if not (context and prompt.endswith(">")) or prompt.endswith(">>>"):
        return None
    line = context[-1]
    if line.endswith(("?", "？", ":")) or orders(line):
        return Shape(Form.OPEN, f"{line} {prompt}", context, listed)
    if listed:
        return Shape(Form.FIELD, prompt, context, listed)
    if prompt in (">", ">>", "->") and " " in line and not any(map(_BANNER.search, context[-2:])):
        return Shape(Form.OPEN, f"{line} {prompt}", context)
    return None


def _has_stopped(prompt: str, above: Sequence[str]) -> bool:
    for row in reversed(above[-_STOP_ROWS:]):
        if row.startswith(prompt) or prompt.endswith(("$", "#", "%")):
            break
        if _STOPPED.search(row[:MAX_PROMPT]):
            return True
    return False
